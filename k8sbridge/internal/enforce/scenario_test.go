package enforce_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/transcript"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/enforce"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
)

//go:generate go test -run Scenarios -update

// TestScenarios runs each testdata/*.txt against a hub in memory, which begins with the placement web, its
// budget, and its bindings a and b. A line that starts with ">" is what happened, and the others are commands:
//
//	put KIND NAME [KEY=VALUE...]       change the hub, as [hub.put] says
//	delete KIND NAME
//	absent KIND                        the hub does not serve it
//	start                              a new process lists the hub and goes on from the log
//	watch [KIND]                       the watches deliver what has changed
//	interrupt|resume KIND
//	verdict NAME VERDICT REASON [BINDING [early|late]]
//	idle                               begin the next job
//	reply [ERROR]                      finish the oldest call, or fail it with one of faults
//	send                               the oldest call reaches the hub, and its result waits
//	run                                reply and begin jobs for as long as the enforcer asks for that
//	after DURATION                     time passes
//
// KIND is placement, binding, budget or request.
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
	"forbidden":   apierrors.NewForbidden(schema.GroupResource{Resource: "things"}, "", errors.New("no role")),
	"unreachable": io.ErrUnexpectedEOF,
}

type scenario struct {
	t    *testing.T
	text *transcript.Transcript
	now  time.Time
	hub  *hub
	// facts is the log, which outlasts the enforcer.
	facts []events.Fact
	chain record.Chain
	quiet bool

	enforcer    *enforce.Enforcer
	interrupted map[events.Kind]bool
	// calls have not been replied to. sent is the first one's result, if the hub has had it.
	calls []*enforce.Call
	sent  *enforce.Result
	// awake and deadline say when the enforcer wants an Idle.
	awake    bool
	deadline time.Time
}

func newScenario(t *testing.T, text *transcript.Transcript) *scenario {
	s := &scenario{t: t, text: text, now: time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC), hub: newHub()}
	s.chain.Made = s.store
	for _, object := range []string{"placement web", "budget web", "binding a parent=web", "binding b parent=web"} {
		s.run(strings.Fields("put " + object))
	}
	return s
}

func (s *scenario) store(fact events.Fact) error {
	s.facts = append(s.facts, fact)
	body, err := fact.Body()
	switch body := body.(type) {
	case events.ObjectChange:
		if !s.quiet {
			s.text.Printf("fact %d: %s %s, inferred: %t", fact.Sequence, body.Change, nameOf(body.Ref), body.Inferred)
		}
	case events.Enforcement:
		s.text.Printf("fact %d: %s", fact.Sequence, strings.Join(strings.Fields(fmt.Sprintln(body.Step, body.Eviction, describe(body.Target), body.Reason)), " "))
	}
	return err
}

func describe(target events.BindingRef) string {
	if target.Name == "" {
		return ""
	}
	return fmt.Sprintf("%s (%s at %s)", target.Name, target.UID, target.ResourceVersion)
}

// lastSteps returns the log's last step of each eviction.
func (s *scenario) lastSteps() []events.Enforcement {
	last := map[string]events.Enforcement{}
	for _, fact := range s.facts {
		body, _ := fact.Body()
		if step, ok := body.(events.Enforcement); ok {
			last[step.Eviction] = step
		}
	}
	return slices.Collect(maps.Values(last))
}

func (s *scenario) start() {
	s.quiet = s.enforcer == nil
	past, err := record.Replay(func(yield func(events.Fact, error) bool) {
		for _, fact := range s.facts {
			yield(fact, nil)
		}
	})
	check(s.t, err)
	recorder := record.New(past, &s.chain, 0)
	s.interrupted, s.calls, s.sent, s.hub.changes, s.awake = map[events.Kind]bool{}, nil, nil, nil, true
	s.enforcer = enforce.New(enforce.Config{
		Evictions: products.Evictions, Recorder: recorder, Pace: pace.New(), Log: s.text.Logger(),
		Interrupted: func(kind events.Kind) bool { return s.interrupted[kind] },
	}, s.lastSteps())
	for _, kind := range s.enforcer.Kinds() {
		cover := func(state events.CoverageState) {
			recorder.Cover(s.now, events.KindCoverage{Kind: kind, State: state})
		}
		if s.hub.absent[kind] {
			cover(events.Absent)
			continue
		}
		cover(events.Listing)
		page := enforce.Listed{Kind: kind, Page: apiserver.Page{Objects: s.hub.list(kind), ResourceVersion: fmt.Sprint(s.hub.revision)}}
		for _, seen := range page.Objects {
			recorder.Listed(s.now, seen)
		}
		s.step(page)
		recorder.RemoveUnlisted(s.now, kind)
		cover(events.Watching)
	}
	s.quiet = false
}

func (s *scenario) step(event any) {
	if event == (enforce.Idle{}) {
		s.awake, s.deadline = false, time.Time{}
	}
	actions := s.enforcer.Step(s.now, event)
	check(s.t, s.enforcer.Recorder.Err)
	s.awake, s.deadline = s.awake || actions.Wake, cmp.Or(actions.Deadline, s.deadline)
	if actions.Rediscover {
		s.text.Printf("discover again")
	}
	if actions.Call != nil {
		s.calls = append(s.calls, actions.Call)
		s.printCall(actions.Call)
	}
}

func (s *scenario) printCall(call *enforce.Call) {
	verb := "call"
	if call.DryRun {
		verb = "dry run"
	}
	switch {
	case call.Read != nil:
		var names []string
		for _, ref := range call.Read.Objects {
			names = append(names, nameOf(ref))
		}
		s.text.Printf("%s: read %q, %s", verb, call.Read.Selector, strings.Join(names, ", "))
	case call.Delete != nil:
		s.text.Printf("%s: delete %s", verb, describe(*call.Delete))
		// Whatever a scenario expects, this must hold.
		if !call.DryRun && !slices.ContainsFunc(s.lastSteps(), func(last events.Enforcement) bool {
			return last.Step == events.StepIntent && last.Target == *call.Delete
		}) {
			s.t.Fatalf("a delete without an open intent in the log\n%s", s.text)
		}
	default:
		last := call.Answer.Conditions[len(call.Answer.Conditions)-1]
		s.text.Printf("%s: answer %s at %s with %s=%s, %s, %q", verb, call.Answer.Name, call.Answer.ResourceVersion, last.Type, last.Status, last.Reason, last.Message)
	}
}

func (s *scenario) reply(fault error) {
	if len(s.calls) == 0 {
		s.t.Fatalf("there is no call\n%s", s.text)
	}
	result := enforce.Result{Call: s.calls[0], Err: fault}
	if s.sent != nil && fault == nil {
		result = *s.sent
	} else if fault == nil {
		result = s.hub.serve(result.Call)
	}
	if result.Err != nil && fault == nil {
		s.text.Printf("the hub refuses: %s", apierrors.ReasonForError(result.Err))
	}
	s.calls, s.sent = s.calls[1:], nil
	s.step(result)
}

func (s *scenario) watch(only events.Kind) {
	changes := s.hub.changes
	s.hub.changes = nil
	for _, change := range changes {
		switch kind := change.Object.Kind; {
		case only != "" && kind != only:
			s.hub.changes = append(s.hub.changes, change)
		case change.Added && kind == kinds["request"]:
			s.step(enforce.Added{Request: change.Object})
		default:
			s.step(enforce.Watched(change))
		}
	}
}

// verdict is made at the last fact that calls for one, about the binding that the log has.
func (s *scenario) verdict(words []string) {
	verdict := &events.Eviction{Verdict: events.Verdict(words[1]), Reason: events.EvictionReason(words[2]), Message: words[2] + "."}
	for _, fact := range s.facts {
		switch body, _ := fact.Body(); body := body.(type) {
		case events.ObjectChange:
			if body.Name == words[0] && body.Change == events.ObjectAdded {
				verdict.DecidedFact = fact.Sequence
			} else if body.Name == words[3] {
				verdict.Target = events.BindingRef{Name: body.Name, UID: body.UID}
			}
		case events.Enforcement:
			if body.Eviction == words[0] && body.Step == events.StepRequeued {
				verdict.DecidedFact = fact.Sequence
			}
		}
	}
	switch words[4] {
	case "early":
		verdict.DecidedFact--
	case "late":
		verdict.DecidedFact++
	}
	s.step(enforce.Decided{Eviction: words[0], Verdict: verdict})
}

func (s *scenario) run(words []string) {
	words = append(words, "", "", "")
	kind := kinds[words[1]]
	switch words[0] {
	case "put":
		s.hub.put(events.Ref{Kind: kind, Name: words[2]}, words[3:])
	case "delete":
		s.hub.delete(events.Ref{Kind: kind, Name: words[2]})
	case "absent":
		s.hub.absent[kind] = true
	case "start":
		s.start()
	case "watch":
		s.watch(kind)
	case "interrupt":
		s.interrupted[kind] = true
	case "resume":
		s.interrupted[kind], s.awake = false, true
	case "verdict":
		s.verdict(words[1:])
	case "idle":
		s.step(enforce.Idle{})
	case "reply":
		s.reply(faults[words[1]])
	case "send":
		s.sent = new(s.hub.serve(s.calls[0]))
	case "run":
		for len(s.calls) > 0 || s.awake || !s.deadline.IsZero() && !s.now.Before(s.deadline) {
			if len(s.calls) > 0 {
				s.reply(nil)
			} else {
				s.step(enforce.Idle{})
			}
		}
	case "after":
		delay, err := time.ParseDuration(words[1])
		check(s.t, err)
		s.now = s.now.Add(delay)
	default:
		s.t.Fatalf("unknown command %q", words[0])
	}
}
