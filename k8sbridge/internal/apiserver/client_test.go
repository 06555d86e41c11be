package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var things = Endpoint{"Thing.example.com", schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "things"}}

// answering returns a client of a server that gives every request one answer. After it, the server may hang or break the connection.
func answering(t *testing.T, status int, body, then string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		_ = http.NewResponseController(w).Flush()
		switch then {
		case "hang":
			<-r.Context().Done()
		case "break":
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	err := os.WriteFile(path, fmt.Appendf(nil,
		"{current-context: hub, contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: %q}}]}", server.URL), 0o600)
	client, connectErr := Connect(path, "", slog.New(slog.DiscardHandler))
	if err := cmp.Or(err, connectErr); err != nil {
		t.Fatal(err)
	}
	return client
}

func TestOnlyAWatchThatTheServerFinishesOnTimeEndsWithoutAnError(t *testing.T) {
	const (
		added    = `{"type":"ADDED","object":{"metadata":{"name":"a","resourceVersion":"2"}}}`
		bookmark = `{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"3"}}}` + "\n"
		expired  = `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`
	)
	is := func(want error) func(error) bool { return func(err error) bool { return errors.Is(err, want) } }
	failed := func(err error) bool { return err != nil }
	for name, c := range map[string]struct {
		body, then string
		lasting    time.Duration
		events     int
		ends       func(error) bool
	}{
		"finished":       {added + "\n" + bookmark, "", 0, 2, is(nil)},
		"finished early": {added, "", time.Hour, 1, is(ErrCutShort)},
		"broken":         {bookmark, "break", 0, 1, failed},
		"half an event":  {added[:20], "", 0, 0, failed},
		"silent":         {added, "hang", 0, 1, is(ErrSilent)},
		"expired":        {added + expired, "", 0, 1, apierrors.IsResourceExpired},
		"not an event":   {`{"type":"ADDED"}`, "", 0, 0, failed},
		"not JSON":       {"<html>", "", 0, 0, failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stream, err := answering(t, http.StatusOK, c.body, c.then).Watch(t.Context(), things, "1", c.lasting, time.Minute)
			if err != nil {
				t.Fatal(err)
			}
			defer stream.Close()
			for count := 0; ; count++ {
				if c.then == "hang" && count == c.events {
					stream.overdue = 0
				}
				if event, err := stream.Next(); event == nil {
					if count != c.events || !c.ends(err) {
						t.Errorf("it ends with %v after %d events", err, count)
					}
					return
				}
			}
		})
	}
}

func TestOnlyAListIsReadAsOne(t *testing.T) {
	const list = `{"kind":"ThingList","metadata":{"resourceVersion":"7","continue":"more"},"items":[{"metadata":{"name":"a"}}]}`
	page, err := answering(t, http.StatusOK, list, "").List(t.Context(), things, metav1.ListOptions{})
	if err != nil || len(page.Objects) != 1 || page.Objects[0].Name != "a" || page.ResourceVersion != "7" || page.Continue != "more" {
		t.Errorf("got %+v and %v", page, err)
	}
	for _, body := range []string{"", "<html>", "{}", list[:len(list)-5], `{"kind":"Status","metadata":{"resourceVersion":"7"}}`} {
		if _, err := answering(t, http.StatusOK, body, "").List(t.Context(), things, metav1.ListOptions{}); err == nil {
			t.Errorf("%q is read as a listing", body)
		}
	}
	if _, err := answering(t, http.StatusOK, list, "break").List(t.Context(), things, metav1.ListOptions{}); err == nil {
		t.Error("an answer that broke off is read as a listing")
	}
	_, err = answering(t, http.StatusForbidden, "{}", "").List(t.Context(), things, metav1.ListOptions{})
	if _, named := errors.AsType[*PermissionError](err); !named {
		t.Errorf("a refusal gives %v", err)
	}
}

func TestPagesOfSmallObjectsGrow(t *testing.T) {
	for size, want := range map[int]int64{1 << 10: maxLimit, 4 << 10: 1024, 64 << 10: firstLimit} {
		list := `{"kind":"ThingList","metadata":{"resourceVersion":"7","continue":"more"},"items":[{"metadata":{"name":"a"}}]}`
		page, err := answering(t, http.StatusOK, fmt.Sprintf("%-*s", size, list), "").List(t.Context(), things, metav1.ListOptions{})
		if err != nil || page.Limit != want {
			t.Errorf("after objects of %d bytes, the limit is %d, not %d: %v", size, page.Limit, want, err)
		}
	}
}
