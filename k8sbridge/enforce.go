package k8sbridge

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/wait"
)

// An enforcer carries evictions out. It never judges: it records a fresh read of the objects
// concerned, and acts on the verdict that a worker makes of that.
//
// Its methods that take a context talk to the hub, on goroutines of their own. Those that take a
// time run as the session's tasks, and they alone touch the docket and the horizon.
type enforcer struct {
	*session
	docket  docket
	horizon horizon
	wake    chan struct{}
}

// A job is one step for one eviction. If it fails, it is put off and then chosen anew.
type job struct {
	eviction string
	do       func(context.Context) error
}

// errOvertaken means that something changed under a job, which is no fault.
var errOvertaken = errors.New("the hub has changed in the meantime")

func (s *session) newEnforcer(ctx context.Context) (*enforcer, error) {
	e := &enforcer{session: s, docket: newDocket(), horizon: newHorizon(), wake: make(chan struct{}, 1)}
	if s.appender.Head().Sequence == 0 {
		return e, nil
	}
	log, err := s.hub.Log(ctx)
	if err != nil {
		return nil, err
	}
	return e, eachBody(log.LastFacts(ctx, "enforcement.>"), func(body events.Body) {
		if taken, ok := body.(events.Enforcement); ok {
			e.docket.note(taken, true)
		}
	})
}

// work does one job at a time until ctx ends.
func (e *enforcer) work(ctx context.Context) {
	for {
		var next *job
		if e.call(ctx, func(at time.Time) error { next = e.nextJob(at); return nil }) != nil {
			return
		}
		if next == nil {
			select {
			case <-ctx.Done():
			case <-e.wake:
			case <-time.After(e.pace.retry / 4):
			}
		} else if err := next.do(ctx); err != nil {
			_ = e.post(ctx, func(at time.Time) error { e.putOff(at, next.eviction, err); return nil })
		}
	}
}

func (e *enforcer) putOff(at time.Time, eviction string, cause error) {
	delay := e.docket.putOff(at, eviction, backoff{least: e.pace.retry / 10, most: 60 * e.pace.retry})
	if errors.Is(cause, errOvertaken) {
		e.log.Debug("an eviction is put off", "eviction", eviction, "cause", cause, "retryIn", delay)
	} else {
		e.log.Warn("cannot carry an eviction out yet", "eviction", eviction, "error", cause, "retryIn", delay)
	}
}

// followVerdicts hands the eviction projection's verdicts to the docket until ctx ends.
func (e *enforcer) followVerdicts(ctx context.Context) {
	for {
		err := e.readVerdicts(ctx)
		if ctx.Err() == nil && !errors.Is(err, eventlog.ErrNoDecisions) {
			e.log.Warn("cannot read the eviction verdicts; trying again", "error", err)
		}
		if wait.For(ctx, e.pace.retry) != nil {
			return
		}
	}
}

func (e *enforcer) readVerdicts(ctx context.Context) error {
	decisions, err := e.hub.Decisions(ctx, events.ProjectionEviction)
	if err != nil {
		return err
	}
	filter := fmt.Sprintf("%s.%s.>", events.ProjectionEviction, events.EntityEviction)
	var last uint64
	take := func(decision eventlog.StoredDecision) error {
		last = decision.Sequence
		change, err := decision.Change()
		verdict, ok := change.Value.(*events.Eviction)
		if !ok {
			return err
		}
		return e.post(ctx, func(time.Time) error {
			e.docket.takeVerdict(change.Name, verdict)
			e.alert()
			return nil
		})
	}
	if err := each(decisions.Last(ctx, filter), take); err != nil {
		return err
	}
	return each(decisions.Read(ctx, last, eventlog.Follow, filter), take)
}

func (e *enforcer) alert() {
	select {
	case e.wake <- struct{}{}:
	default:
	}
}

// admit records a new request straight after a fresh read, so that its first verdict can be acted
// on. It reports whether it did. If not, the request is recorded as any object is, and requeued later.
func (e *enforcer) admit(ctx context.Context, seen *observation) bool {
	view := viewRequest(seen)
	if view == nil || view.Outcome() != nil {
		return false
	}
	err := e.afterFreshRead(ctx, view.Spec.PlacementName, func(at time.Time, fresh *freshRead) error {
		before := e.appender.Head().Sequence
		if err := e.takeWatched(at, seen, false); err != nil {
			return err
		}
		if e.appender.Head().Sequence > before {
			e.ask(seen.Name, fresh)
		}
		return nil
	})
	return err == nil
}

// requeue asks for a new verdict, on a fresh read.
func (e *enforcer) requeue(ctx context.Context, r request, reason string) error {
	return e.afterFreshRead(ctx, r.placement, func(at time.Time, fresh *freshRead) error {
		if !e.docket.holds(r) {
			return nil
		}
		err := e.takeStep(at, events.Enforcement{Step: events.StepRequeued, Eviction: r.name, EvictionUID: r.uid, Reason: reason})
		e.ask(r.name, fresh)
		return err
	})
}

// ask notes that the log's last fact calls for a verdict that may be acted on.
func (e *enforcer) ask(eviction string, fresh *freshRead) {
	if r := e.docket.requests[eviction]; r != nil {
		r.question = question{fact: e.appender.Head().Sequence, fresh: fresh, budget: e.recordedBudget(r.placement)}
	}
}

func (e *enforcer) recordedBudget(placement string) recorded {
	last, _ := e.recorder.last(events.Ref{Kind: events.KindBudget, Name: placement})
	return last
}

// announce appends the intent to delete an allowed verdict's target. An intent cannot be taken
// back, so the hub is first asked whether it would accept both the delete and the answer.
func (e *enforcer) announce(ctx context.Context, served endpoints, r request, target events.BindingRef) error {
	err := e.api.deleteBinding(ctx, served[events.KindClusterResourceBinding], target, dryRun)
	if err == nil {
		err = e.api.answer(ctx, served[events.KindEviction], r, events.Allowed, "", dryRun)
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return e.distrust(ctx, r, "the binding or the request changed after the verdict")
	}
	if err != nil {
		return err
	}
	return e.call(ctx, func(at time.Time) error {
		// Nothing but this fact commits the bridge, so all is checked again at its time.
		if !e.docket.holds(r) || e.docket.requests[r.name].fact != r.fact || e.yielded || !e.watchesAll() || e.doubt(at, &r) != "" {
			return nil
		}
		return e.takeStep(at, events.Enforcement{Step: events.StepIntent, Eviction: r.name, EvictionUID: r.uid, Target: target})
	})
}

// distrust drops a request's verdict, so that it is requeued.
func (e *enforcer) distrust(ctx context.Context, r request, reason string) error {
	_ = e.post(ctx, func(time.Time) error { e.docket.distrust(r.name, reason); return nil })
	return errOvertaken
}

// complete makes the delete of a stored intent, and appends the binding's new state and then the
// outcome. The preconditions make it safe to repeat, for this process or any other.
func (e *enforcer) complete(ctx context.Context, served endpoints, intent step) error {
	bindings := served[events.KindClusterResourceBinding]
	refusal := e.api.deleteBinding(ctx, bindings, intent.Target, forReal)
	if refusal != nil && !apierrors.IsConflict(refusal) && !apierrors.IsNotFound(refusal) {
		return refusal
	}
	now, err := e.api.readOne(ctx, bindings, intent.Target.Name)
	if err != nil {
		return err
	}
	outcome := intent.Enforcement
	outcome.Step, outcome.Reason = outcomeOf(intent, refusal == nil, now.seen)

	result := errOvertaken
	err = e.call(ctx, func(at time.Time) error {
		if !e.watchesAll() || !e.agreesWithDiscovery(now) {
			return nil
		}
		if err := e.takeReading(at, now); err != nil {
			return err
		}
		if outcome.Step == events.StepDeleted {
			result = nil
			e.log.Info("evicted", "eviction", outcome.Eviction, "binding", outcome.Target.Name)
		} else {
			e.docket.distrust(outcome.Eviction, outcome.Reason)
		}
		return e.takeStep(at, outcome)
	})
	if err != nil {
		return err
	}
	return result
}

// outcomeOf tells what became of an intent, from the binding as it is now, or nil if there is none.
func outcomeOf(intent step, accepted bool, now *observation) (events.EnforcementStep, string) {
	same := now != nil && now.uid == intent.Target.UID
	switch {
	case accepted:
		return events.StepDeleted, ""
	case now == nil, same && isDeleting(now):
		return events.StepDeleted, "the binding was already deleting or gone"
	case same:
		return events.StepConflict, "the binding changed after the verdict"
	case intent.tried:
		// The earlier attempt may well be what removed it.
		return events.StepDeleted, "the binding was already gone, and another has its name"
	}
	return events.StepConflict, "the binding was replaced after the verdict"
}

// settle writes a request's conditions.
func (e *enforcer) settle(ctx context.Context, served endpoints, r request, verdict events.Verdict, message string) error {
	err := e.api.answer(ctx, served[events.KindEviction], r, verdict, message, forReal)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		// The watch is about to show who changed the request, and how.
		return errOvertaken
	}
	if err != nil {
		return err
	}
	return e.post(ctx, func(time.Time) error {
		if e.docket.holds(r) {
			// Its step stays until the watch shows the answer, in case a listing shows the request without.
			delete(e.docket.requests, r.name)
		}
		return nil
	})
}

func (e *enforcer) takeStep(at time.Time, taken events.Enforcement) error {
	e.docket.note(taken, false)
	_, err := e.appender.Add(at, taken)
	return err
}
