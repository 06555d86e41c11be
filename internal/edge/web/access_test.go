package web

import (
	"encoding/base64"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func TestWhoIsLetIn(t *testing.T) {
	t.Parallel()
	f := serve(t)
	basic := func(password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
	}
	token, named := Access{Token: "secret"}, Access{BehindProxy: true, Hosts: []string{"fleet.example"}}
	for _, c := range []struct {
		access              Access
		host, authorization string
		status              int
	}{
		{Access{}, "localhost:8080", "", http.StatusOK},
		{Access{}, "[::1]:8080", "", http.StatusOK},
		{Access{}, "other.example:8080", "", http.StatusMisdirectedRequest},
		{Access{}, "localhost.example", "", http.StatusMisdirectedRequest},
		{Access{BehindProxy: true}, "other.example", "", http.StatusOK},
		{named, "Fleet.Example:443", "", http.StatusOK},
		{named, "other.example", "", http.StatusMisdirectedRequest},
		{token, "other.example", "Bearer secret", http.StatusOK},
		{token, "localhost", basic("secret"), http.StatusOK},
		{token, "localhost", "", http.StatusUnauthorized},
		{token, "localhost", "Bearer secre", http.StatusUnauthorized},
		{token, "localhost", basic(""), http.StatusUnauthorized},
		{Access{Token: "secret", BehindProxy: true}, "localhost", "", http.StatusUnauthorized},
	} {
		site := f.with(c.access, defaultLimits)
		for _, path := range []string{"/", "/app.js", apiPrefix + "/hubs"} {
			site.expect(c.status, "", path, "Host", c.host, "Authorization", c.authorization)
		}
		site.expect(http.StatusOK, "ok", "/healthz", "Host", c.host)
		site.expect(http.StatusOK, "ok", "/readyz", "Host", c.host)
	}
}

func TestThePageHasAStrictPolicyAndKeepsToIt(t *testing.T) {
	t.Parallel()
	policy := serve(t).open(http.MethodGet, "/").header.Get("Content-Security-Policy")
	if !strings.HasPrefix(policy, "default-src 'none';") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	forbidden := regexp.MustCompile(`innerHTML|outerHTML|insertAdjacentHTML|<style| style=| on\w+=|(src|href)="(https?:)?//`)
	for _, name := range slices.Concat(logtest.Must(fs.Glob(assets, "assets/*.*"))(t), logtest.Must(fs.Glob(assets, "assets/*/*"))(t)) {
		if found := forbidden.Find(logtest.Must(assets.ReadFile(name))(t)); found != nil {
			t.Errorf("%s holds %s", name, found)
		}
	}
}

func TestBadRequestsAreToldWhatIsWrong(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	for status, texts := range map[int]map[string]string{
		http.StatusBadRequest: {
			"/state?limit=1001": "from 1 to 1000",
			"/state?entity=pod": "is not one of schedule",
			"/state?at=soon":    "is not a point",
			"/state?at=1&at=2":  "give it once",
			"/state?at=%zz":     "cannot be read",
			"/state?after=x":    "no such value",
			"/state?names=a":    `no parameter \"names\"`,
			"/state?name=" + strings.Repeat("a", maxText+1): "longer than",
			"/stream?entity=policy&cluster=a":               "no decision can match",
			"/timeline?name=a":                              "of: this parameter is needed",
			"/timeline?of=policy&name=a&from=1h&to=2h":      "after its end",
			"/explanation?entity=policy,placement&name=a":   "is not one of",
			"/position?tz=Mars":                             "is not a zone",
			"/diff?from=1&name=a":                           "both or neither",
			"/attention?of=cluster&namespace=a&name=b":      "a cluster has none",
			"/report?format=pdf":                            "is not one of",
			"/facts/0":                                      "from 1",
			"_/state":                                       "hub",
		},
		http.StatusNotFound: {
			"/state?at=99999": "the log ends at",
			"/state?after=" + opaque(statePlace{Fact: 99999}): "the log ends at",
			"/timeline?of=policy&name=a&from=99999":           "the log ends at",
			"/facts/99999":                                    "the log ends at",
			"/diff?from=99999":                                "the log ends at",
			"/episodes?from=99999":                            "the log ends at",
			"/member?name=none":                               "no cluster of that name",
			"/run?name=none":                                  "no run",
			"/evidence":                                       "no signed checkpoint",
			"/drain?cluster=none":                             "not known",
			"/explanation?entity=policy&name=none":            "nothing to explain",
			"-2/state":                                        "nothing has been recorded",
			"-2/stream":                                       "nothing has been recorded",
			"/pods":                                           "not a route",
		},
		http.StatusConflict: {"/drain?cluster=east-1&at=0": "cannot answer"},
	} {
		for path, text := range texts {
			f.expect(status, text, hubPath+path)
		}
	}
	// A name is never part of a subject as it is.
	f.expect(http.StatusOK, `"items":[]`, hubPath+"/decisions?name=%3E&namespace=*+.")
	if status := f.open(http.MethodPost, hubPath+"/state").status; status != http.StatusMethodNotAllowed {
		t.Errorf("a POST gets %d", status)
	}
}

func TestWorkIsBounded(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	tight := defaultLimits
	tight.streams, tight.resultKeys = 1, 10
	small := f.with(Access{}, tight)
	small.expect(http.StatusUnprocessableEntity, "page through", hubPath+"/result")
	first := small.follow("")
	small.expect(http.StatusServiceUnavailable, "most streams", hubPath+"/stream")
	first.close()
	logtest.Eventually(t, "a stream's place is free again", func() bool { return small.open(http.MethodHead, hubPath+"/stream").status == http.StatusOK })

	tight.time = 200 * time.Millisecond
	hurried := f.with(Access{}, tight)
	logtest.Check(t, hurried.site.past.Acquire(t.Context(), tight.past))
	hurried.expect(http.StatusServiceUnavailable, "busy", hubPath+"/overview?at=20")
	tight.time = time.Nanosecond
	f.with(Access{}, tight).expect(http.StatusServiceUnavailable, "no answer within", hubPath+"/overview")

	crowded := f.with(Access{}, defaultLimits)
	logtest.Check(t, crowded.site.past.Acquire(t.Context(), defaultLimits.past))
	crowded.expect(http.StatusOK, "storefront", hubPath+"/overview")
}

func TestReadinessFollowsTheBridgeAndTheStore(t *testing.T) {
	t.Parallel()
	f := serve(t)
	answer := httptest.NewRecorder()
	Health(f.Store, func() error { return errors.New("a private address") }, http.NotFoundHandler()).
		ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
	if answer.Code != http.StatusServiceUnavailable || strings.Contains(answer.Body.String(), "private") {
		t.Errorf("a bridge that is not ready gives %d %s", answer.Code, answer.Body)
	}
	f.Folder.Close()
	f.expect(http.StatusServiceUnavailable, "the store does not answer", "/readyz")
	f.expect(http.StatusOK, "ok", "/healthz")
}
