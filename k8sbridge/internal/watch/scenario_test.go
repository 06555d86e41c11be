package watch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/transcript"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/watch"
)

//go:generate go test -run Scenarios -update

// TestScenarios runs each testdata/*.txt. A line that starts with ">" is a step's report or request, and the others are commands:
//
//	start KIND                            a new watcher
//	page RESOURCEVERSION [CONTINUE]       the answer to a list
//	probed REVISION
//	opened
//	change|bookmark RESOURCEVERSION
//	ended [unchecked]
//	ready                                 the wait has passed
//	fail ERROR                            one of faults
//	after DURATION                        time passes
func TestScenarios(t *testing.T) {
	transcript.Run(t, func(t *testing.T, text *transcript.Transcript) func([]string) { return newScenario(t, text).run })
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var faults = map[string]error{
	"unreachable":  io.ErrUnexpectedEOF,
	"timeout":      context.DeadlineExceeded,
	"silent":       apiserver.ErrSilent,
	"cut-short":    apiserver.ErrCutShort,
	"throttled":    apiserver.ErrThrottled,
	"forbidden":    &apiserver.PermissionError{Verb: "watch", Resource: schema.GroupResource{Group: "example.com", Resource: "things"}},
	"unauthorized": apierrors.NewUnauthorized("who?"),
	"not-found":    apierrors.NewNotFound(schema.GroupResource{}, ""),
	"expired":      apierrors.NewResourceExpired("too old"),
	"busy-for-30s": apierrors.NewTooManyRequests("busy", 30),
	"internal":     apierrors.NewInternalError(errors.New("oops")),
}

type scenario struct {
	t       *testing.T
	text    *transcript.Transcript
	watcher *watch.Watcher
	now     time.Time
	// request is the one that awaits its answer.
	request any
}

func newScenario(t *testing.T, text *transcript.Transcript) *scenario {
	return &scenario{t: t, text: text, now: time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)}
}

// answer fails unless the watcher has made a request of the type R.
func answer[R any](s *scenario, event any) {
	if _, asked := s.request.(R); !asked {
		s.t.Fatalf("%T does not answer %T\n%s", event, s.request, s.text)
	}
	var report any
	report, s.request = s.watcher.Step(s.now, event)
	switch report := report.(type) {
	case nil:
	case watch.Listed:
		s.text.Printf("report a page: first %t, last %t", report.First, report.Continue == "")
	case apiserver.Event:
		s.text.Printf("report the change at %s", report.ResourceVersion)
	case watch.Failure:
		s.text.Printf("report %s (%s), a gap at once: %t", report.Coverage.State, report.Coverage.Reason, report.Lasting)
	default:
		s.text.Printf("report %s", describe(report))
	}
	if s.request != nil {
		s.text.Printf("%s", describe(s.request))
	}
}

func describe(action any) string {
	if delay, ok := action.(watch.Wait); ok {
		return "wait " + time.Duration(delay).String()
	}
	return strings.ToLower(reflect.TypeOf(action).Name()) + " " + strings.Trim(fmt.Sprint(action), "{}")
}

func (s *scenario) run(words []string) {
	words = append(words, "", "")
	switch command, argument := words[0], words[1]; command {
	case "start":
		s.watcher, s.request = &watch.Watcher{Kind: events.Kind(argument), Pace: pace.New(), First: 40 * time.Second, Log: s.text.Logger()}, watch.Wait(0)
		answer[watch.Wait](s, watch.Ready{})
	case "page":
		answer[watch.List](s, apiserver.Page{ResourceVersion: argument, Continue: words[2]})
	case "probed":
		answer[watch.Probe](s, watch.Probed(trim.Revision(argument)))
	case "opened":
		answer[watch.Open](s, watch.Opened{})
	case "change":
		answer[watch.Receive](s, apiserver.Event{Object: &trim.Observation{}, ResourceVersion: argument})
	case "bookmark":
		answer[watch.Receive](s, apiserver.Event{ResourceVersion: argument})
	case "ended":
		answer[watch.Receive](s, watch.Ended{Unchecked: argument == "unchecked"})
	case "ready":
		delay, _ := s.request.(watch.Wait)
		s.now = s.now.Add(time.Duration(delay))
		answer[watch.Wait](s, watch.Ready{})
	case "fail":
		answer[any](s, faults[argument])
	case "after":
		delay, err := time.ParseDuration(argument)
		check(s.t, err)
		s.now = s.now.Add(delay)
	default:
		s.t.Fatalf("unknown command %q", command)
	}
}
