// Package eviction judges requests to take a placement off a cluster, reserves the bindings that
// it lets go, and warns of placements below their disruption budget and of requests that the hub ignores.
package eviction

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	return fold.Spec{
		Name:       events.ProjectionEviction,
		Version:    2,
		Kinds:      kubefleet.Product.ReadBy(events.ProjectionEviction),
		OwnerLabel: kube.LabelParent,
		Requests:   events.KindEviction,
		Explain:    explain,
		New:        func(world *fold.World) fold.Projection { return &projection{world: world} },
	}
}

type projection struct {
	world *fold.World
	// bindings are by placement, then name. down are those among them that are not available, reservations aside.
	bindings, down fold.Index[string, string, *kube.Binding]
	// reserving includes every placement that has a reservation.
	reserving fold.Set[string]

	dirtyPlacements, dirtyRequests fold.Queue[string]
}

func (p *projection) Observe(before, after *fold.Object) {
	switch ref := cmp.Or(after, before).Ref; ref.Kind {
	case events.KindClusterResourceBinding:
		was, is := fold.View[kube.Binding](before), fold.View[kube.Binding](after)
		if placement, owned := kubefleet.OwnerOf(was); owned {
			p.dirtyPlacements.Add(placement)
			p.bindings.Remove(placement, ref.Name)
			p.down.Remove(placement, ref.Name)
		}
		if placement, owned := kubefleet.OwnerOf(is); owned {
			p.dirtyPlacements.Add(placement)
			p.bindings.Put(placement, ref.Name, is)
			if !isAvailable(is) {
				p.down.Put(placement, ref.Name, is)
			}
		}
	case events.KindEviction:
		p.dirtyRequests.Add(ref.Name)
	default:
		p.dirtyPlacements.Add(ref.Name)
	}
}

func (p *projection) Touch(key events.Key) {
	if key.Entity == events.EntityEviction {
		p.dirtyRequests.Add(key.Name)
		return
	}
	p.dirtyPlacements.Add(key.Name)
	if key.Entity == events.EntityWarning {
		p.dirtyRequests.Add(key.Name)
	}
	if key.Entity == events.EntityReservation {
		p.reserving.Add(key.Name)
	}
}

func (p *projection) Decide(ledger *fold.Ledger) {
	d := decider{projection: p, ledger: ledger}
	placements, requests := p.dirtyPlacements.Take(), p.dirtyRequests.Take()

	var waiting []*fold.Object
	for _, name := range requests {
		if request := d.followUp(name); request != nil {
			waiting = append(waiting, request)
		}
	}
	// Reservations end before any verdict is made. One may have outlived its request, so a step
	// on any request has them all reviewed.
	reviewed := placements
	if len(requests) > 0 {
		reviewed = slices.Collect(maps.Keys(p.reserving))
	}
	for _, placement := range reviewed {
		d.reviewReservations(placement)
	}
	// Several requests wait only at the end of a listing, which does not say in what order they came.
	slices.SortFunc(waiting, func(a, b *fold.Object) int {
		byAge := a.View.Meta().Metadata.CreationTimestamp.Compare(b.View.Meta().Metadata.CreationTimestamp)
		return cmp.Or(byAge, cmp.Compare(a.Name, b.Name))
	})
	for _, request := range waiting {
		d.answer(request)
	}
	for _, placement := range placements {
		d.watchBudget(placement)
	}
	for _, name := range requests {
		d.watchAnswer(name)
	}
}

// A decider is the projection during one Decide.
type decider struct {
	*projection
	ledger *fold.Ledger
}

func verdictKey(request string) events.Key {
	return events.Key{Entity: events.EntityEviction, Name: request}
}

// followUp adds to an existing verdict what has become of its request. It returns the request if
// that needs a verdict.
func (d decider) followUp(name string) *fold.Object {
	object := d.world.Object(events.KindEviction, "", name)
	request := fold.View[kube.Eviction](object)
	verdict := fold.Published[events.Eviction](d.ledger, verdictKey(name))
	if verdict != nil && (object == nil || object.Added != verdict.RequestFact) {
		// Deleting a request that was carried out withdraws nothing: its binding is still on its way out.
		if !verdict.CarriedOut() {
			d.release(name, verdict)
		}
		d.ledger.Remove(verdictKey(name))
		verdict = nil
	}
	if request == nil {
		return nil
	}
	if verdict == nil {
		return object
	}

	updated := *verdict
	updated.Hub = request.Outcome()
	if updated.Hub != nil {
		if verdict.Reason == events.ReasonSettledByHub {
			updated.Verdict = updated.Hub.Verdict
		} else if updated.Hub.Verdict != events.Undetermined && verdict.Unseen == "" {
			updated.Hub.Agrees = new(updated.Hub.Verdict == verdict.Verdict)
		}
		if updated.Hub.Verdict == events.Blocked || updated.Hub.Verdict == events.Invalid {
			d.release(name, verdict)
		}
	}
	// The UID is the request's and not the verdict's, which has none if it was made on an imported manifest.
	if step := d.world.Steps[name]; step.Fact > verdict.DecidedFact && step.EvictionUID == request.Metadata.UID {
		if step.Step == events.StepRequeued && updated.Hub == nil {
			d.release(name, verdict)
			return object
		}
		updated.Enforcement = step.Step
		if step.Step == events.StepIntent && verdict.Verdict == events.Allowed {
			d.reserve(name, verdict)
		}
	}
	d.ledger.Set(verdictKey(name), &updated)
	return nil
}

// answer makes a request's verdict.
func (d decider) answer(object *fold.Object) {
	request := fold.View[kube.Eviction](object)
	verdict := &events.Eviction{
		UID:         request.Metadata.UID,
		Placement:   request.Spec.PlacementName,
		Cluster:     request.Spec.ClusterName,
		RequestFact: object.Added,
		DecidedFact: d.world.Position.Sequence,
		DecidedAt:   d.world.Now(),
		Hub:         request.Outcome(),
	}
	if verdict.Hub != nil {
		// The objects may already show what the hub did about it, so they cannot be judged on.
		verdict.Verdict, verdict.Reason = verdict.Hub.Verdict, events.ReasonSettledByHub
		verdict.Message = "The hub had answered this request before fleetfold could judge it."
	} else {
		d.judge(verdict)
		spareReplacement(verdict, fold.Published[events.Eviction](d.ledger, verdictKey(object.Name)))
		if verdict.Verdict == events.Allowed && verdict.Reason != events.ReasonAlreadyRemoving && verdict.Unseen == "" {
			d.reserve(object.Name, verdict)
		}
	}
	d.ledger.Set(verdictKey(object.Name), verdict)
}
