package enforce

import (
	"cmp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// signature begins every message that the bridge writes, which tells its answers from another controller's.
const signature = "fleetfold: "

// admit records a new request straight after a fresh read, so that its first verdict can be acted
// on. If that fails, the request is recorded as any object is, and requeued later.
func (e *Enforcer) admit(seen *trim.Observation) {
	view, malformed := products.Rules.Decode(seen.Kind, seen.Trimmed)
	justRecord := func(error) { e.takeWatched(Watched{Object: seen}) }
	if malformed != nil {
		justRecord(nil)
		return
	}
	placement, answer := e.Read(view)
	if answer != nil || !e.watchesAll() || e.Yielded {
		justRecord(nil)
		return
	}
	e.readAfresh(placement, justRecord, func(fresh freshRead) {
		before := e.Recorder.Sequence
		justRecord(nil)
		if e.Recorder.Sequence > before {
			e.ask(seen.Name, fresh)
		}
	})
}

// requeue asks for a new verdict, on a fresh read.
func (e *Enforcer) requeue(r request, reason string) {
	e.readAfresh(r.placement, func(cause error) { e.putOff(r.name, cause) }, func(fresh freshRead) {
		if e.holds(r) {
			e.takeStep(events.Enforcement{Step: events.StepRequeued, Eviction: r.name, EvictionUID: r.uid, Reason: reason})
			e.ask(r.name, fresh)
		}
	})
}

// ask notes that the log's last fact calls for a verdict that may be acted on.
func (e *Enforcer) ask(eviction string, fresh freshRead) {
	if r := e.requests[eviction]; r != nil {
		r.question = question{fact: e.Recorder.Sequence, fresh: fresh, budget: e.recordedBudget(r.placement)}
	}
}

// AskedAfter reports whether a request waits for the verdict on a fact after one.
func (e *Enforcer) AskedAfter(fact uint64) bool {
	for _, r := range e.requests {
		if r.fact > fact {
			return true
		}
	}
	return false
}

// act does what a trusted verdict calls for.
func (e *Enforcer) act(r request) {
	verdict := r.verdict
	switch target := r.fresh.objects[events.Ref{Kind: e.Binding, Name: verdict.Target.Name}]; {
	case verdict.Verdict != events.Allowed:
		e.settle(r, verdict.Verdict, verdict.Message)
	case target == nil || target.UID != verdict.Target.UID:
		e.startOver(r.name, "the binding changed while it was being read")
	case metadataOf(target).Deleting():
		e.settle(r, events.Allowed, verdict.Message)
	case verdict.Reason == events.ReasonAlreadyRemoving:
		// That eviction may yet be refused, so its reservation is no ground for calling this one executed.
		e.startOver(r.name, "another eviction had reserved the binding")
	default:
		// The log's resourceVersion may be behind the hub's, since noise adds no fact.
		e.announce(r, events.BindingRef{Name: target.Name, UID: target.UID, ResourceVersion: target.ResourceVersion})
	}
}

func (e *Enforcer) startOver(eviction, reason string) {
	e.distrust(eviction, reason)
	e.putOff(eviction, errOvertaken)
}

// announce appends the intent to delete an allowed verdict's target. An intent cannot be taken
// back, so the hub is first asked whether it would accept both the delete and the answer.
func (e *Enforcer) announce(r request, target events.BindingRef) {
	decide := func(tried Result) {
		switch {
		case changed(tried.Err):
			e.startOver(r.name, "the binding or the request changed after the verdict")
		case tried.Err != nil:
			e.putOff(r.name, tried.Err)
		case !e.holds(r) || e.requests[r.name].fact != r.fact || e.Yielded || !e.watchesAll() || e.doubt(&r) != "":
			// Nothing but the intent commits the bridge, so all is checked again at its time.
		default:
			e.takeStep(events.Enforcement{Step: events.StepIntent, Eviction: r.name, EvictionUID: r.uid, Target: target})
		}
	}
	e.call(Call{Delete: &target, DryRun: true}, func(tried Result) {
		if tried.Err != nil {
			decide(tried)
		} else {
			e.call(Call{Answer: e.answerFor(r, events.Allowed, ""), DryRun: true}, decide)
		}
	})
}

// changed reports whether a write was refused because its object is no longer the one that was read.
func changed(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// complete makes the delete of a stored intent. The preconditions make it safe to repeat, for this process or any other.
func (e *Enforcer) complete(intent step) {
	e.call(Call{Delete: &intent.Target}, func(deleted Result) {
		if deleted.Err != nil && !changed(deleted.Err) {
			e.putOff(intent.Eviction, deleted.Err)
			return
		}
		read := &Read{Objects: []events.Ref{{Kind: e.Binding, Name: intent.Target.Name}}}
		e.call(Call{Read: read}, func(result Result) { e.conclude(intent, deleted.Err == nil, result) })
	})
}

// conclude appends the binding's new state, and then the intent's outcome.
func (e *Enforcer) conclude(intent step, accepted bool, read Result) {
	if read.Err != nil || !e.watchesAll() || !e.agreesWithDiscovery(read.Readings[0]) {
		e.putOff(intent.Eviction, cmp.Or(read.Err, errOvertaken))
		return
	}
	outcome := intent.Enforcement
	outcome.Step, outcome.Reason = outcomeOf(intent, accepted, read.Readings[0].Object)
	e.takeReading(read.Readings[0])
	e.takeStep(outcome)
	if outcome.Step != events.StepDeleted {
		e.startOver(outcome.Eviction, outcome.Reason)
	} else if e.Recorder.Err == nil {
		e.Log.Info("evicted", "eviction", outcome.Eviction, "binding", outcome.Target.Name)
	}
}

// outcomeOf tells what became of an intent, from the binding as it is now, or nil if there is none.
func outcomeOf(intent step, accepted bool, now *trim.Observation) (events.EnforcementStep, string) {
	same := now != nil && now.UID == intent.Target.UID
	switch {
	case accepted:
		return events.StepDeleted, ""
	case now == nil, same && metadataOf(now).Deleting():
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
func (e *Enforcer) settle(r request, verdict events.Verdict, message string) {
	e.call(Call{Answer: e.answerFor(r, verdict, message)}, func(written Result) {
		switch {
		case changed(written.Err):
			// The watch is about to show who changed the request, and how.
			e.putOff(r.name, errOvertaken)
		case written.Err != nil:
			e.putOff(r.name, written.Err)
		case e.holds(r):
			// Its step stays until the watch shows the answer, in case a listing shows the request without.
			delete(e.requests, r.name)
		}
	})
}

func (e *Enforcer) answerFor(r request, verdict events.Verdict, message string) *Answer {
	answer := &Answer{Name: r.name, ResourceVersion: r.resourceVersion}
	for _, c := range e.Answer(verdict, message) {
		answer.Conditions = append(answer.Conditions, metav1.Condition{
			Type: c.Type, Status: metav1.ConditionStatus(c.Status), Reason: c.Reason, Message: signature + c.Message, ObservedGeneration: r.generation,
		})
	}
	return answer
}

func (e *Enforcer) takeStep(taken events.Enforcement) {
	e.note(taken, false)
	e.Recorder.Append(e.now, taken)
}
