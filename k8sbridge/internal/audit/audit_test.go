package audit_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/audit"
)

// patch is an event at the level RequestResponse, with a marker wherever a secret can be.
const patch = `{"kind":"Event","level":"RequestResponse","auditID":"id","stage":"ResponseComplete","verb":"patch",
"requestURI":"/apis/x?fieldManager=kubectl-patch&other=CANARY","userAgent":"helm/3 CANARY","annotations":{"a":"CANARY"},
"user":{"username":"release-bot","extra":{"token":["CANARY"]}},"impersonatedUser":{"username":"deployer"},
"objectRef":{"apiGroup":"policy.open-cluster-management.io","resource":"policies","namespace":"ns","name":"p"},
"responseStatus":{"code":200,"message":"CANARY"},"requestObject":[{"op":"add","value":"CANARY"}],
"responseObject":{"metadata":{"name":"p","uid":"u","resourceVersion":"7","annotations":{"a":"CANARY"}},"data":{"k":"CANARY"}},
"requestReceivedTimestamp":"2030-01-01T00:00:00.000001Z","stageTimestamp":"2030-01-01T00:00:00.000002Z"}`

func edited(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(patch) }

func TestOnlyWhoDidWhatAndWhenIsKept(t *testing.T) {
	const policies = `"apiGroup":"policy.open-cluster-management.io","resource":"policies"`
	for name, c := range map[string]struct{ event, want string }{
		"a patch": {patch, `{"kind":"Policy.policy.open-cluster-management.io","namespace":"ns","name":"p","verb":"patch","user":"release-bot","impersonated":"deployer",` +
			`"manager":"kubectl-patch","received":"2030-01-01T00:00:00.000001Z","completed":"2030-01-01T00:00:00.000002Z","auditID":"id","uid":"u","result":"7"}`},
		"an unnamed manager":      {edited("fieldManager", "x"), `"manager":"helm"`},
		"an apply that creates":   {edited("200", "201"), `"created":true`},
		"a generated name":        {edited(`,"name":"p"},`, "},"), `"name":"p"`},
		"an update":               {edited(`"patch"`, `"update"`, `"namespace"`, `"resourceVersion":"6","namespace"`), `"previous":"6"`},
		"a delete without a body": {edited(`"patch"`, `"delete"`, "RequestResponse", "Metadata"), `"maybeDryRun":true`},
		"a Secret":                {edited(policies, `"resource":"secrets"`), `"kind":"Secret"`},
		"a namespace":             {edited(policies, `"resource":"namespaces"`), `{"kind":"Namespace","name":"p"`},
		"a dry run":               {edited("other=", "dryRun=All&other="), ""},
		"a delete's dry run":      {edited(`"patch"`, `"delete"`, `[{"op":"add","value":"CANARY"}]`, `{"dryRun":["All"]}`), ""},
		"a refusal":               {edited("200", "403"), ""},
		"a read":                  {edited(`"patch"`, `"get"`), ""},
		"an earlier stage":        {edited("ResponseComplete", "RequestReceived"), ""},
		"a status":                {edited(`"namespace"`, `"subresource":"status","namespace"`), ""},
		"a lease":                 {edited(policies, `"apiGroup":"coordination.k8s.io","resource":"leases"`), ""},
		"Kubernetes' own":         {edited(policies, `"resource":"configmaps"`, `"ns"`, `"kube-system"`), ""},
	} {
		var batch audit.Batch
		logtest.Check(t, batch.Read(strings.NewReader(c.event)))
		got := string(logtest.Must(events.Marshal(batch.Requests))(t))
		if batch.Events != 1 || strings.Contains(got, "CANARY") || !strings.Contains(got, c.want) || c.want == "" && got != "[]" {
			t.Errorf("%s gives %s, want %s", name, got, c.want)
		}
	}
}

func TestAFileIsReadAsPeopleSaveItOrTheCauseIsNamed(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	logtest.Must(io.WriteString(w, patch+patch))(t)
	logtest.Check(t, w.Close())
	for content, want := range map[string]string{
		"\ufeff" + patch + "\r\n\r\n" + patch: "2", zipped.String(): "2", "[" + patch + "," + patch + "]": "2", "": "0",
		`{"kind":"EventList","items":[` + patch + `]}` + patch: "2", `{"kind":"EventList","items":null}`: "0",
		patch + patch[:300]:                                                  "event 2: it is cut short",
		zipped.String()[:zipped.Len()-20]:                                    "unexpected EOF",
		patch + "\nAUDIT: id=CANARY":                                         "event 2: it is not valid JSON",
		`{"kind":"ConfigMap","data":"CANARY"}`:                               "event 1: it is no Kubernetes audit event",
		edited("2030-01-01T00:00:00", "CANARY"):                              "event 1: it is no Kubernetes audit event",
		strings.Repeat("[", 100_000):                                         "event 1: it is no Kubernetes audit event",
		"\xff\xfe" + strings.Join(strings.Split(patch, ""), "\x00") + "\x00": "1",
	} {
		var batch audit.Batch
		err := batch.ReadFile(strings.NewReader(content))
		got := fmt.Sprint(batch.Events)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (err == nil) != (len(want) == 1) || strings.Contains(got, "CANARY") {
			t.Errorf("%.40q gives %q, want %q", content, got, want)
		}
	}
}

const token = "a-token-for-the-hub"

func post(t *testing.T, webhook http.Handler, authorization string, body io.Reader) *httptest.ResponseRecorder {
	request, response := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body), httptest.NewRecorder()
	request.Header.Set("Authorization", authorization)
	webhook.ServeHTTP(response, request)
	return response
}

type spaces struct{}

func (spaces) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte{' '}, len(p))), nil }

func TestTheWebhookStoresNothingOfABatchThatItRefuses(t *testing.T) {
	t.Parallel()
	store := func(context.Context, []events.Request) error {
		t.Error("a refused batch was stored")
		return errors.New("refused")
	}
	for _, c := range []struct {
		token, given string
		body         io.Reader
		status       int
	}{
		{token, "", strings.NewReader(patch), http.StatusUnauthorized},
		{token, "Bearer " + token[1:], strings.NewReader(patch), http.StatusUnauthorized},
		{"", "Bearer ", strings.NewReader(patch), http.StatusUnauthorized},
		{token, "Bearer " + token, strings.NewReader(patch + "{"), http.StatusBadRequest},
		{token, "Bearer " + token, io.MultiReader(strings.NewReader(patch), spaces{}), http.StatusRequestEntityTooLarge},
	} {
		if got := post(t, audit.NewWebhook(c.token, store, slog.New(slog.DiscardHandler)), c.given, c.body); got.Code != c.status {
			t.Errorf("got %d %s, want %d", got.Code, got.Body, c.status)
		}
	}
}

func TestTheWebhookAcknowledgesOnlyWhatTheLogHolds(t *testing.T) {
	t.Parallel()
	server := logtest.StartUnsynced(t)
	bridge := logtest.Must(k8sbridge.New(k8sbridge.Config{
		Simulation: func(since time.Time) func(time.Time) []byte { return sim.NewFleet("a", since).Watch },
	}))(t)
	send := func() *httptest.ResponseRecorder {
		// Two users have chosen the same audit ID.
		return post(t, bridge.AuditWebhook(token), "Bearer "+token, strings.NewReader(patch+edited("release-bot", "node-admin")))
	}
	expectRefusal := func() {
		if got := send(); got.Code != http.StatusServiceUnavailable || got.Header().Get("Retry-After") == "" {
			t.Errorf("a bridge that is not recording answers %d %v", got.Code, got.Header())
		}
	}
	expectRefusal()
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- bridge.Run(ctx, server.Hub) }()
	for range 2 {
		logtest.Eventually(t, "the batch is acknowledged", func() bool { return send().Code == http.StatusOK })
		stored := 0
		for _, fact := range server.Facts(t) {
			if fact.Type == events.FactRequest && bytes.Contains(fact.Data, []byte(`"auditID":"id"`)) {
				stored++
			}
		}
		if stored != 2 {
			t.Errorf("the log has %d of the batch's 2 requests", stored)
		}
	}
	stop()
	logtest.Check(t, <-stopped)
	expectRefusal()
}
