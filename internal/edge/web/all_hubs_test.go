package web

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/hubs"
)

func (f *fixture) hub(name string) *eventlog.Hub { return logtest.Must(f.Store.Hub(name))(f.t) }

// askAll returns each hub's state, and its answer if it has one.
func (f *fixture) askAll(path string) (states string, answers map[string]string) {
	var all hubs.Answer[jsontext.Value]
	logtest.Check(f.t, json.Unmarshal([]byte(f.expect(http.StatusOK, "", apiPrefix+allHubsPrefix+path)), &all))
	states, answers = fmt.Sprintf("partial=%t stale=%t", all.Partial, all.Stale), map[string]string{}
	for _, part := range all.Hubs {
		states += fmt.Sprintf(" %s:%s", part.Hub, part.State)
		if part.Answer != nil {
			answers[part.Hub] = string(*part.Answer) + "\n"
		}
	}
	return states, answers
}

func TestEachHubIsAnsweredAsItWouldBeAloneAndNoneHidesAnother(t *testing.T) {
	t.Parallel()
	f := serve(t, calm, troubled)
	simtest.Record(t, f.hub("undecided"), calm)
	states, _ := f.askAll("/overview?at=" + point(5))
	equal(t, states, "partial=false stale=false default:Fresh undecided:Fresh")

	simtest.Play(t, f.hub("young"), troubled)
	head := simtest.Play(t, f.hub("damaged"), calm)
	head.Sequence++
	logtest.Check(t, f.hub("damaged").SetProgress(t.Context(), head))

	for path, want := range map[string]string{
		"/overview":                  "partial=true stale=true damaged:Failed default:Stale undecided:Stale young:Stale",
		"/overview?at=" + point(5):   "partial=true stale=false damaged:Failed default:Fresh undecided:Fresh young:Unrecorded",
		"/overview?at=" + point(11):  "partial=true stale=true damaged:Failed default:Stale undecided:Stale young:Unrecorded",
		"/state?at=" + point(30):     "partial=true stale=true damaged:Failed default:Fresh undecided:Stale young:Fresh",
		"/decisions?to=" + point(30): "partial=true stale=false damaged:Failed default:Fresh undecided:Behind young:Fresh",
	} {
		states, answers := f.askAll(path)
		equal(t, path+" "+states, path+" "+want)
		for hub, answer := range answers {
			equal(t, answer, f.expect(http.StatusOK, "", apiPrefix+"/hubs/"+hub+path))
		}
		if answers["damaged"] != "" || answers["default"] == "" || answers["undecided"] == "" {
			t.Errorf("%s has the wrong hubs' answers: %.500v", path, answers)
		}
	}
	f.expect(http.StatusOK, fmt.Sprint(head.Sequence), apiPrefix+"/all-hubs/overview?limit=1")
	for _, path := range []string{"/overview?at=9", "/decisions?from=9", "/decisions?to=9", "/stream?from=9"} {
		f.expect(http.StatusBadRequest, "each hub numbers its own facts", apiPrefix+allHubsPrefix+path)
	}
	f.expect(http.StatusBadRequest, "single hub", apiPrefix+"/all-hubs/stream", "Last-Event-ID", "12")
	f.expect(http.StatusBadRequest, "no decision can match", apiPrefix+"/all-hubs/stream?entity=policy&cluster=west-1")
}

func TestAHubThatRunsOutOfTimeIsNamed(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	hurried := defaultLimits
	hurried.time = 3 * time.Millisecond
	err := f.with(Access{}, hurried).site.askHub(t.Context(), "default", request{}, func(ctx context.Context, _ *request) error {
		<-ctx.Done()
		return ctx.Err()
	})
	equal(t, fmt.Sprint(err), "there was no answer within 1ms: try again, or ask this hub alone")
}

func TestTheStreamOfAllHubsTakesInANewOne(t *testing.T) {
	t.Parallel()
	f := serve(t)
	r := f.open(http.MethodGet, apiPrefix+"/all-hubs/stream?entity=policy-cluster&cluster=edge-2")
	l := listener{t: t, lines: bufio.NewReader(r.body)}
	equal(t, l.next().data, `{"hubs":[],"default":"default"}`)
	simtest.Play(t, f.hub("late"), calm)
	for seen := map[string]bool{}; !seen["coverage"] || !seen["decision"] || !seen["caught-up"]; {
		event := l.next()
		var got hubDecision
		logtest.Check(t, json.Unmarshal([]byte(event.data), &got))
		if got.Hub != "late" || event.id != "" || (event.name == "decision") != (got.Event != nil) {
			t.Fatalf("the stream sends %+v", event)
		}
		seen[event.name] = true
	}
}
