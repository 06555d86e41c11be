package web

import (
	"bufio"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/subscribe"
)

type sentEvent struct{ name, id, data string }

type listener struct {
	t     testing.TB
	lines *bufio.Reader
	close func()
}

func (f *fixture) follow(query string, headers ...string) listener {
	r := f.open(http.MethodGet, hubPath+"/stream"+query, headers...)
	if r.header.Get("Content-Type") != "text/event-stream" {
		f.t.Fatalf("the stream answers %d %s", r.status, r.text(f.t))
	}
	return listener{f.t, bufio.NewReader(r.body), func() { _ = r.body.Close() }}
}

func (l listener) next() (event sentEvent) {
	for {
		field, value, _ := strings.Cut(strings.TrimSuffix(logtest.Must(l.lines.ReadString('\n'))(l.t), "\n"), ": ")
		switch field {
		case "event":
			event.name = value
		case "id":
			event.id = value
		case "data":
			event.data = value
		case "":
			if event.name != "" {
				return event
			}
		}
	}
}

func (e sentEvent) decisionID(t testing.TB) string {
	var d listedDecision
	if err := json.Unmarshal([]byte(e.data), &d); err != nil || e.name != "decision" {
		t.Fatalf("%+v is no decision: %v", e, err)
	}
	return d.Event.ID
}

func TestAStreamThatIsCutResumesWithoutLossOrRepeat(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	idle := f.follow("")
	last := idle.next()
	if last.name != "caught-up" {
		t.Fatalf("a stream of new decisions begins with %+v", last)
	}
	idle.close()
	simtest.Play(t, f.Hub, troubled)

	var got []string
	for caughtUp := false; !caughtUp; {
		l := f.follow("", "Last-Event-ID", last.id)
		for i := 0; i < 11 && !caughtUp; i++ {
			last = l.next()
			caughtUp = last.name == "caught-up"
			if !caughtUp {
				got = append(got, last.decisionID(t))
			}
		}
		l.close()
	}
	want := f.listAll("from="+point(11), 1000)
	slices.Sort(got)
	slices.Sort(want)
	equal(t, got, want)
	if len(want) < 30 {
		t.Errorf("only %d decisions were compared", len(want))
	}

	f.expect(http.StatusBadRequest, "another filter", hubPath+"/stream?entity=policy", "Last-Event-ID", last.id)
	f.expect(http.StatusBadRequest, "no such value", hubPath+"/stream", "Last-Event-ID", "12")
	var foreign subscribe.Position
	logtest.Check(t, readOpaque("id", last.id, &foreign))
	for projection, cursor := range foreign.Streams {
		cursor.Log = uuid.New()
		foreign.Streams[projection] = cursor
	}
	f.expect(http.StatusGone, "position is gone", hubPath+"/stream", "Last-Event-ID", opaque(foreign))
}

func TestAnOpenStreamGetsNewDecisionsAsText(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	l := f.follow("?entity=policy-cluster&cluster=edge-2")
	l.next()
	simtest.Play(t, f.Hub, troubled)
	var got decision
	logtest.Check(t, json.Unmarshal([]byte(l.next().data), &got))
	equal(t, got.Detail, simtest.Hostile)
}
