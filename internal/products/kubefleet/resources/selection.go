package resources

import (
	"cmp"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A selection keeps the keys of one placement up to date while its plan stays the same.
type selection struct {
	name      events.NamespacedName
	inventory *inventory
	plan      plan

	// duplicate is set while two sources gather one object. It comes before the plan's own fault,
	// which is that of a later selector.
	duplicate *fault
	// selected are the published resources, and envelopes counts those among them.
	selected  map[events.Ref]*resource
	envelopes int
}

// redo decides every key, whatever the ledger holds.
func (s *selection) redo(ledger *fold.Ledger) {
	var gathered map[events.Ref]*resource
	gathered, s.duplicate = s.gather()
	if s.failure() != nil {
		gathered = nil
	}
	// The ledger publishes net changes, so a resource that is selected again causes none.
	s.withdraw(ledger)
	s.selected, s.envelopes = make(map[events.Ref]*resource, len(gathered)), 0
	for _, r := range gathered {
		s.add(ledger, r)
	}
	s.summarise(ledger)
}

// gather takes the sources in order, and stops at the first that repeats an object.
func (s *selection) gather() (map[events.Ref]*resource, *fault) {
	gathered := map[events.Ref]*resource{}
	for i := range s.plan.sources {
		from := &s.plan.sources[i]
		var repeated *resource
		for _, where := range from.buckets() {
			for r := range s.inventory.on(where) {
				switch {
				case !from.gathers(r):
				case gathered[r.ref] == nil:
					gathered[r.ref] = r
				case repeated == nil || r.ref.Compare(repeated.ref) < 0:
					repeated = r
				}
			}
		}
		if repeated != nil {
			earlier := s.gatherers(repeated)[0]
			return nil, newFault(events.DuplicateResource, from.selector, "takes %s, which selector %d has taken already", repeated.ref, earlier+1)
		}
	}
	return gathered, nil
}

// gatherers returns the selectors that gather a resource, which may be nil.
func (s *selection) gatherers(r *resource) []int {
	var selectors []int
	for i := range s.plan.sources {
		if from := &s.plan.sources[i]; r != nil && from.gathers(r) {
			selectors = append(selectors, from.selector)
		}
	}
	return selectors
}

// update decides the keys of some objects, and the others only if a duplicate is involved.
func (s *selection) update(ledger *fold.Ledger, changed map[events.Ref]struct{}) {
	for ref := range changed {
		now := s.inventory.resources[ref]
		times := len(s.gatherers(now))
		if s.duplicate != nil || times > 1 {
			s.redo(ledger)
			return
		}
		if before := s.selected[ref]; before != nil {
			s.remove(ledger, before)
		}
		if times == 1 && s.plan.fault == nil {
			s.add(ledger, now)
		}
	}
	s.summarise(ledger)
}

func (s *selection) add(ledger *fold.Ledger, r *resource) {
	s.selected[r.ref] = r
	if r.envelope {
		s.envelopes++
	}
	ledger.Set(s.key(events.EntitySelectedResource, r.item()), r.value)
}

func (s *selection) remove(ledger *fold.Ledger, r *resource) {
	delete(s.selected, r.ref)
	if r.envelope {
		s.envelopes--
	}
	ledger.Remove(s.key(events.EntitySelectedResource, r.item()))
}

func (s *selection) failure() *fault { return cmp.Or(s.duplicate, s.plan.fault) }

func (s *selection) summarise(ledger *fold.Ledger) {
	summary := &events.ResourceSelection{Envelopes: s.envelopes, Descending: s.inventory.world.Settings.Rules == events.Fleet014, Unseen: s.plan.unseen}
	if f := s.failure(); f != nil {
		summary.Error, summary.Message = f.code, f.message
	}
	ledger.Set(s.key(events.EntityResourceSelection, ""), summary)
}

func (s *selection) withdraw(ledger *fold.Ledger) {
	for key := range ledger.Keys(events.EntitySelectedResource, s.name.Namespace, s.name.Name) {
		ledger.Remove(key)
	}
	ledger.Remove(s.key(events.EntityResourceSelection, ""))
}

func (s *selection) key(entity events.Entity, item string) events.Key {
	return events.Key{Entity: entity, Namespace: s.name.Namespace, Name: s.name.Name, Item: item}
}
