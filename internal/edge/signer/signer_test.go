package signer

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Must and Check are most of every line.
	"github.com/fleetfold/fleetfold/internal/signed"
)

func TestAWebhookGetsEachCheckpointUntilItTakesIt(t *testing.T) {
	private, public, err := signed.NewKey("test")
	Check(t, err)
	statuses, received := make(chan int, 1), make(chan string, 10)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received <- r.Method + " " + r.Header.Get("Fleetfold-Hub") + " " + string(body)
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(<-statuses)
	}))
	defer hook.Close()
	var logged strings.Builder
	s := StartUnsynced(t)
	r := runner{hubs: map[string]*hubSigner{}, Options: Options{
		Store: s.Store, Keys: []signed.PrivateKey{Must(note.NewSigner(private))(t)}, Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		Destinations: []Destination{Must(ParseDestination(hook.URL + "/secret"))(t)},
	}}
	if r.round(t.Context()) || logged.Len() > 0 {
		t.Errorf("a store without a log counts as signed, or is a fault: %s", &logged)
	}
	head := s.Append(t, time.Now(), events.UnknownKinds{})
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusFound, http.StatusAccepted} {
		statuses <- status
		if ok := r.round(t.Context()); ok != (status == http.StatusAccepted) {
			t.Errorf("with status %d the round's success is %v", status, ok)
		}
		text, _ := strings.CutPrefix(<-received, "POST default ")
		if got := Must(signed.Open(text, Must(signed.PublicKeys([]string{public}))(t)))(t); got.Fact() != head.Sequence {
			t.Errorf("got %+v", got)
		}
	}
	if !r.round(t.Context()) || len(received) > 0 {
		t.Error("a checkpoint that was taken is sent again")
	}
	hook.Close()
	s.Append(t, time.Now(), events.UnknownKinds{})
	r.round(t.Context())
	if text := logged.String(); strings.Count(text, "level=ERROR") != 3 || strings.Contains(text, "secret") {
		t.Errorf("the log lacks a fault, or shows the URL:\n%s", text)
	}
}
