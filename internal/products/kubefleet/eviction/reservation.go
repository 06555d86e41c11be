package eviction

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// reservationLife is the observed time after which a hub is taken not to be acting on a verdict.
const reservationLife = 2 * time.Minute

const reservationRule = "An allowed eviction reserves its binding until the log shows it deleting or gone, the hub refuses or withdraws the request, " +
	"or two minutes of observed time pass. A delete that an enforcing bridge has announced keeps it until the outcome."

func reservationKey(placement, cluster, binding string) events.Key {
	return events.Key{Entity: events.EntityReservation, Name: placement, Cluster: cluster, Item: binding}
}

func (d decider) reservation(key events.Key) *events.Reservation {
	return fold.Published[events.Reservation](d.ledger, key)
}

// reserve makes a verdict's target count as deleting, unless it does already.
func (d decider) reserve(request string, verdict *events.Eviction) {
	key := reservationKey(verdict.Placement, verdict.Cluster, verdict.Target.Name)
	if d.reservation(key) != nil {
		return
	}
	d.reserving.Add(verdict.Placement)
	d.ledger.Set(key, &events.Reservation{
		Eviction: request, DecidedFact: verdict.DecidedFact, Target: verdict.Target, Since: d.world.Now(),
	})
	d.ledger.Remember(key, "", 0)
	d.ledger.Elapsed(key, reservationLife)
}

// release ends the reservation that a verdict made, unless a delete has been announced for it.
func (d decider) release(request string, verdict *events.Eviction) {
	key := reservationKey(verdict.Placement, verdict.Cluster, verdict.Target.Name)
	if held := d.reservation(key); held != nil && held.Eviction == request && held.DecidedFact == verdict.DecidedFact && !d.intended(held) {
		d.ledger.Clear(key)
	}
}

func (d decider) intended(held *events.Reservation) bool {
	step := d.world.Steps[held.Eviction]
	return step.Step == events.StepIntent && step.Fact > held.DecidedFact && step.Target.Name == held.Target.Name
}

func (d decider) reviewReservations(placement string) {
	remaining := 0
	for key := range d.ledger.Keys(events.EntityReservation, "", placement) {
		held := d.reservation(key)
		switch {
		case d.intended(held):
			pinned := *held
			pinned.Intended = true
			d.ledger.Set(key, &pinned)
		case d.ended(key, held):
			d.ledger.Clear(key)
			continue
		}
		remaining++
	}
	if remaining == 0 {
		delete(d.reserving, placement)
	}
}

// ended reports whether a reservation without an open intent is over.
func (d decider) ended(key events.Key, held *events.Reservation) bool {
	if held.Intended || d.world.Steps[held.Eviction].Fact > held.DecidedFact {
		return true
	}
	target := d.bindings[key.Name][held.Target.Name]
	if target == nil || target.Deleting() || target.Metadata.UID != held.Target.UID || target.Spec.TargetCluster != key.Cluster {
		return true
	}
	return d.ledger.Elapsed(key, reservationLife)
}
