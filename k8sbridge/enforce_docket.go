package k8sbridge

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// A docket holds the evictions that an enforcer has yet to finish, by name.
type docket struct {
	// requests come only from the hub itself, so one that was merely imported is never among them.
	requests map[string]*request
	// steps holds the open intents, and the deletes whose requests may lack their answer.
	steps  map[string]step
	delays map[string]delay
}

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
	fresh  *freshRead
	budget recorded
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
	backoff
	until time.Time
}

func newDocket() docket {
	return docket{requests: map[string]*request{}, steps: map[string]step{}, delays: map[string]delay{}}
}

func (d docket) note(taken events.Enforcement, tried bool) {
	if taken.Step == events.StepIntent || taken.Step == events.StepDeleted {
		d.steps[taken.Eviction] = step{taken, tried}
	} else {
		delete(d.steps, taken.Eviction)
	}
}

// holds reports whether a request is still waiting for its answer.
func (d docket) holds(r request) bool {
	present := d.requests[r.name]
	return present != nil && present.uid == r.uid
}

// drop forgets a request. An intent outlives it.
func (d docket) drop(name string) {
	delete(d.requests, name)
	if d.steps[name].Step != events.StepIntent {
		delete(d.steps, name)
		delete(d.delays, name)
	}
}

func (d docket) distrust(name, reason string) {
	if r := d.requests[name]; r != nil {
		r.question = question{reason: reason}
	}
}

func (d docket) takeVerdict(name string, verdict *events.Eviction) {
	switch r := d.requests[name]; {
	case r == nil || r.fact == 0 || verdict.DecidedFact < r.fact:
	case verdict.DecidedFact > r.fact:
		d.distrust(name, "the verdict had to wait for a listing")
	default:
		r.verdict = verdict
	}
}

func (d docket) putOff(at time.Time, name string, first backoff) time.Duration {
	waiting, again := d.delays[name]
	if !again {
		waiting.backoff = first
	}
	waiting.until = at.Add(waiting.next())
	d.delays[name] = waiting
	return waiting.last
}

func viewRequest(seen *observation) *kube.Eviction {
	view, _ := kube.Decode(events.KindEviction, seen.trimmed) // A malformed request has no view, and gets no answer.
	request, _ := view.(*kube.Eviction)
	return request
}

// sawRequest keeps the docket in line with a request on the hub.
func (e *enforcer) sawRequest(seen *observation) {
	view, known := viewRequest(seen), e.docket.requests[seen.Name]
	if known != nil && known.uid != seen.uid {
		e.docket.drop(seen.Name)
		known = nil
	}
	if view == nil {
		e.docket.drop(seen.Name)
		return
	}
	if outcome := view.Outcome(); outcome != nil {
		if known != nil && !strings.HasPrefix(outcome.Message, signature) && !e.yielded {
			e.yielded = true
			e.log.Error("another controller settles evictions on this hub, so enforcement has stopped: "+
				"turn the other one off and restart the bridge, or drop --enforce", "eviction", seen.Name)
		}
		e.docket.drop(seen.Name)
		return
	}
	if known == nil {
		known = &request{name: seen.Name, uid: seen.uid, created: view.Metadata.CreationTimestamp}
		known.reason = "the request was not recorded straight after a fresh read"
		e.docket.requests[seen.Name] = known
	}
	if known.placement != "" && known.generation != view.Metadata.Generation {
		e.docket.distrust(seen.Name, "the request changed")
	}
	known.resourceVersion, known.generation, known.placement = seen.resourceVersion, view.Metadata.Generation, view.Spec.PlacementName
	e.alert()
}

// nextJob chooses what to do, or returns nil. Open intents come first. Verdicts come before
// requeues, or a burst of requests could go stale faster than it is worked off.
func (e *enforcer) nextJob(at time.Time) *job {
	if !e.watchesAll() || e.recorder.coverage[events.KindEviction].State == events.Absent {
		return nil
	}
	served := e.endpoints()
	e.forgetGone()
	due := func(name string) bool { return !at.Before(e.docket.delays[name].until) }
	for _, name := range slices.Sorted(maps.Keys(e.docket.steps)) {
		if intent := e.docket.steps[name]; intent.Step == events.StepIntent && due(name) {
			e.docket.note(intent.Enforcement, true)
			return &job{name, func(ctx context.Context) error { return e.complete(ctx, served, intent) }}
		}
	}
	var requeue *job
	for _, r := range slices.SortedFunc(maps.Values(e.docket.requests), compareRequests) {
		last, snapshot := e.docket.steps[r.name], *r
		switch {
		case !due(r.name) || last.Step == events.StepIntent:
		case last.Step == events.StepDeleted && last.EvictionUID == r.uid:
			message := "Binding " + last.Target.Name + " was deleted."
			if r.verdict != nil {
				message = r.verdict.Message + " " + message
			}
			return &job{r.name, func(ctx context.Context) error { return e.settle(ctx, served, snapshot, events.Allowed, message) }}
		case e.yielded:
		case r.fact != 0 && r.verdict == nil:
			e.warnIfOverdue(at, r)
		case e.doubt(at, r) == "":
			return &job{r.name, func(ctx context.Context) error { return e.act(ctx, served, snapshot) }}
		case requeue == nil:
			reason := e.doubt(at, r)
			requeue = &job{r.name, func(ctx context.Context) error { return e.requeue(ctx, snapshot, reason) }}
		}
	}
	return requeue
}

func compareRequests(a, b *request) int {
	return cmp.Or(cmp.Compare(a.fact, b.fact), a.created.Compare(b.created), cmp.Compare(a.name, b.name))
}

// forgetGone drops what concerns requests that the log no longer holds.
func (e *enforcer) forgetGone() {
	for _, name := range slices.Concat(slices.Collect(maps.Keys(e.docket.requests)), slices.Collect(maps.Keys(e.docket.steps))) {
		if _, exists := e.recorder.last(events.Ref{Kind: events.KindEviction, Name: name}); !exists {
			e.docket.drop(name)
		}
	}
}

// doubt says why a request's verdict may not be acted on, or nothing if it may.
func (e *enforcer) doubt(at time.Time, r *request) string {
	switch {
	case r.fact == 0:
		return r.reason
	case at.Sub(r.fresh.began) > e.pace.verdict:
		return "the verdict went stale before it was acted on"
	case r.budget != e.recordedBudget(r.placement):
		return "the budget changed after the verdict"
	}
	return ""
}

func (e *enforcer) warnIfOverdue(at time.Time, r *request) {
	if !r.overdue && at.Sub(r.fresh.began) > e.pace.verdict {
		r.overdue = true
		e.log.Warn("an eviction is waiting for its verdict: is a worker running for this hub?", "eviction", r.name)
	}
}

// act does what a trusted verdict calls for.
func (e *enforcer) act(ctx context.Context, served endpoints, r request) error {
	verdict := r.verdict
	if verdict.Verdict != events.Allowed {
		return e.settle(ctx, served, r, verdict.Verdict, verdict.Message)
	}
	switch target := r.fresh.binding(verdict.Target.Name); {
	case target == nil || target.uid != verdict.Target.UID:
		return e.distrust(ctx, r, "the binding changed while it was being read")
	case isDeleting(target):
		return e.settle(ctx, served, r, events.Allowed, verdict.Message)
	case verdict.Reason == events.ReasonAlreadyRemoving:
		// That eviction may yet be refused, so its reservation is no ground for calling this one executed.
		return e.distrust(ctx, r, "another eviction had reserved the binding")
	default:
		// The log's resourceVersion may be behind the hub's, since noise adds no fact.
		return e.announce(ctx, served, r, events.BindingRef{Name: target.Name, UID: target.uid, ResourceVersion: target.resourceVersion})
	}
}
