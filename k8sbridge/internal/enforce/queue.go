package enforce

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// A request is an eviction that exists on the hub and has no answer.
type request struct {
	name, uid, resourceVersion string
	generation                 int64
	created                    time.Time
	placement                  string
	question
}

// A question is a fact that calls for a verdict, appended straight after a fresh read.
type question struct {
	// fact is 0 if there is no such question, and reason then says why not.
	fact   uint64
	reason string
	fresh  freshRead
	budget record.Entry
	// verdict is nil until a worker has made it.
	verdict *events.Eviction
	overdue bool
}

type step struct {
	events.Enforcement
	// tried is set on an intent whose delete may have been sent before.
	tried bool
}

type delay struct {
	pace.Backoff
	until time.Time
}

func (e *Enforcer) note(taken events.Enforcement, tried bool) {
	if taken.Step == events.StepIntent || taken.Step == events.StepDeleted {
		e.steps[taken.Eviction] = step{taken, tried}
	} else {
		delete(e.steps, taken.Eviction)
	}
}

// holds reports whether a request is still waiting for its answer.
func (e *Enforcer) holds(r request) bool {
	present := e.requests[r.name]
	return present != nil && present.uid == r.uid
}

// drop forgets a request. An intent outlives it.
func (e *Enforcer) drop(name string) {
	delete(e.requests, name)
	if e.steps[name].Step != events.StepIntent {
		delete(e.steps, name)
		delete(e.delays, name)
	}
}

// distrust drops a request's verdict, so that it is requeued.
func (e *Enforcer) distrust(name, reason string) {
	if r := e.requests[name]; r != nil {
		r.question = question{reason: reason}
	}
}

func (e *Enforcer) takeVerdict(decided Decided) {
	e.actions.Wake = true
	switch r := e.requests[decided.Eviction]; {
	case r == nil || r.fact == 0 || decided.Verdict.DecidedFact < r.fact:
	case decided.Verdict.DecidedFact > r.fact:
		e.distrust(r.name, "the verdict had to wait for a listing")
	default:
		r.verdict = decided.Verdict
	}
}

// sawRequest keeps the queue in line with a request on the hub.
func (e *Enforcer) sawRequest(seen *trim.Observation) {
	if known := e.requests[seen.Name]; known != nil && known.uid != seen.UID {
		e.drop(seen.Name)
	}
	view, err := products.Rules.Decode(seen.Kind, seen.Trimmed)
	if err != nil {
		// A malformed request gets no answer.
		e.drop(seen.Name)
		return
	}
	known, metadata := e.requests[seen.Name], view.Meta().Metadata
	placement, answer := e.Read(view)
	if answer != nil {
		if known != nil && !strings.HasPrefix(answer.Message, signature) && !e.Yielded {
			e.Yielded = true
			e.Log.Error("another controller settles evictions on this hub, so enforcement has stopped: "+
				"turn the other one off and restart the bridge, or drop --enforce", "eviction", seen.Name)
		}
		e.drop(seen.Name)
		return
	}
	if known == nil {
		known = &request{name: seen.Name, uid: seen.UID, created: metadata.CreationTimestamp}
		known.reason = "the request was not recorded straight after a fresh read"
		e.requests[seen.Name] = known
	}
	if known.placement != "" && known.generation != metadata.Generation {
		e.distrust(seen.Name, "the request changed")
	}
	known.resourceVersion, known.generation, known.placement = seen.ResourceVersion, metadata.Generation, placement
	e.actions.Wake = true
}

// startJob chooses what to do, if anything. Open intents come first. Verdicts come before
// requeues, or a burst of requests could go stale faster than it is worked off.
func (e *Enforcer) startJob() {
	if !e.watchesAll() || e.Recorder.Coverage[e.Request].State == events.Absent {
		return
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(e.requests)), slices.Collect(maps.Keys(e.steps))) {
		if _, exists := e.Recorder.Last(events.Ref{Kind: e.Request, Name: name}); !exists {
			e.drop(name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.steps)) {
		if intent := e.steps[name]; intent.Step == events.StepIntent && e.reached(e.delays[name].until) {
			e.note(intent.Enforcement, true)
			e.complete(intent)
			return
		}
	}
	var doubted *request
	for _, r := range slices.SortedFunc(maps.Values(e.requests), compareRequests) {
		switch last := e.steps[r.name]; {
		case !e.reached(e.delays[r.name].until) || last.Step == events.StepIntent:
		case last.Step == events.StepDeleted && last.EvictionUID == r.uid:
			message := "Binding " + last.Target.Name + " was deleted."
			if r.verdict != nil {
				message = r.verdict.Message + " " + message
			}
			e.settle(*r, events.Allowed, message)
			return
		case e.Yielded:
		case r.fact != 0 && r.verdict == nil:
			if !r.overdue && e.reached(r.fresh.began.Add(e.Pace.Verdict)) {
				r.overdue = true
				e.Log.Warn("an eviction is waiting for its verdict: is a worker running for this hub?", "eviction", r.name)
			}
		case e.doubt(r) == "":
			e.act(*r)
			return
		case doubted == nil:
			doubted = r
		}
	}
	if doubted != nil {
		e.requeue(*doubted, e.doubt(doubted))
	}
}

func compareRequests(a, b *request) int {
	return cmp.Or(cmp.Compare(a.fact, b.fact), a.created.Compare(b.created), cmp.Compare(a.name, b.name))
}

// reached reports whether a time has come. If not, it asks for an Idle by then.
func (e *Enforcer) reached(t time.Time) bool {
	if e.now.Before(t) && (e.actions.Deadline.IsZero() || t.Before(e.actions.Deadline)) {
		e.actions.Deadline = t
	}
	return !e.now.Before(t)
}

// doubt says why a request's verdict may not be acted on, or nothing if it may.
func (e *Enforcer) doubt(r *request) string {
	switch {
	case r.fact == 0:
		return r.reason
	case e.now.Sub(r.fresh.began) > e.Pace.Verdict:
		return "the verdict went stale before it was acted on"
	case r.budget != e.recordedBudget(r.placement):
		return "the budget changed after the verdict"
	}
	return ""
}

func (e *Enforcer) recordedBudget(placement string) record.Entry {
	last, _ := e.Recorder.Last(events.Ref{Kind: e.Budget, Name: placement})
	return last
}

// errOvertaken means that something changed under a job, which is no fault.
var errOvertaken = errors.New("the hub has changed in the meantime")

// putOff ends a job that failed. After a delay, the eviction's job is chosen anew.
func (e *Enforcer) putOff(eviction string, cause error) {
	waiting := e.delays[eviction]
	waiting.Least, waiting.Most = e.Pace.Retry/10, 60*e.Pace.Retry
	waiting.until = e.now.Add(waiting.Next())
	e.delays[eviction], e.actions.Wake = waiting, true
	if errors.Is(cause, errOvertaken) {
		e.Log.Debug("an eviction is put off", "eviction", eviction, "cause", cause, "retryIn", waiting.Last)
	} else {
		e.Log.Warn("cannot carry an eviction out yet", "eviction", eviction, "error", cause, "retryIn", waiting.Last)
	}
}
