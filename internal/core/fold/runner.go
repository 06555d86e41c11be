package fold

import (
	"cmp"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// A runner drives one projection, and publishes what all of them have in common.
type runner struct {
	spec Spec
	// skipped is set outside the engine's scope.
	skipped bool
	ledger  Ledger
	// projection is nil while the spec is skipped or not enabled.
	projection Projection
	// malformed are the objects whose entry of that entity has to be decided again.
	malformed Queue[events.Ref]
	// woken is set once the world has had an object that [Spec.Wakes] holds for.
	woken bool
}

func newRunner(spec Spec, world *World, skipped bool) *runner {
	return &runner{
		spec:    spec,
		skipped: skipped,
		ledger:  Ledger{clock: clock{world: world, kinds: spec.Kinds}, families: map[familyName]*family{}, memos: map[events.Key]Memo{}},
	}
}

func (r *runner) enabled() bool {
	return r.spec.Enabled == nil || r.spec.Enabled(r.ledger.world.Settings)
}

// reset replaces the projection by one with empty indexes, which will decide every key again.
func (r *runner) reset() {
	r.projection = nil
	if !r.enabled() || r.skipped {
		for name := range r.ledger.families {
			for key := range r.ledger.Keys(name.entity, name.namespace, name.name) {
				r.ledger.Remove(key)
			}
		}
		clear(r.ledger.memos)
		return
	}
	r.projection = r.spec.New(r.ledger.world)
	for _, f := range r.ledger.families {
		if f.entity == events.EntityMalformed {
			for _, e := range f.entries {
				r.malformed.Add(events.Ref{Kind: events.Kind(e.part.Value().item), Namespace: f.namespace, Name: f.name})
			}
		} else if f.entity != events.EntityFreshness {
			r.projection.Touch(f.key(part{}))
		}
	}
	for key := range r.ledger.memos {
		r.projection.Touch(key)
	}
}

// decide returns the changes that the present fact causes. Coverage is looked at only if it may have changed.
func (r *runner) decide(coverageChanged bool) []events.Change {
	if r.projection == nil {
		return r.ledger.takeChanges()
	}
	if r.dormant() {
		return nil
	}
	key := events.Key{Entity: events.EntityFreshness, Name: string(r.spec.Name)}
	before := Published[events.Freshness](&r.ledger, key)
	freshness := before
	if coverageChanged || before == nil && r.spec.Wakes != nil {
		freshness = r.freshness(before)
	}
	if freshness == nil && r.spec.Wakes != nil {
		// It says when it woke, and so stays awake.
		freshness = &events.Freshness{Since: r.ledger.world.Now()}
	}
	if freshness == nil || !freshness.Stale {
		r.ledger.resumed = before != nil && before.Stale
		if r.ledger.resumed {
			r.ledger.unobserved += freshness.Since.Sub(before.Since)
		}
		r.ledger.ring(r.projection.Touch)
		r.projection.Decide(&r.ledger)
		r.decideMalformed()
	}
	changes := r.ledger.takeChanges()
	if freshness != before {
		// This comes last, so that a subscriber who sees "Fresh" has the net change already.
		r.ledger.Set(key, freshness)
		changes = append(changes, r.ledger.takeChanges()...)
	}
	return changes
}

// freshness returns before itself if the projection was not stale, still is not, and has seen the same kinds.
func (r *runner) freshness(before *events.Freshness) *events.Freshness {
	now := &events.Freshness{Since: r.ledger.world.Now()}
	for coverage := range r.ledger.coverage() {
		if coverage.State == events.Forbidden {
			now.Forbidden = append(now.Forbidden, coverage.KindCoverage)
		}
		if coverage.Unseen {
			now.Unseen = append(now.Unseen, coverage.Kind)
		}
		now.Stale = now.Stale || coverage.State == events.Forbidden || coverage.State == events.Listing
	}
	slices.SortFunc(now.Forbidden, func(a, b events.KindCoverage) int { return cmp.Compare(a.Kind, b.Kind) })
	slices.Sort(now.Unseen)
	if now.Stale {
		now.Unseen = nil
	}

	wasStale := before != nil && before.Stale
	switch {
	case !now.Stale && !wasStale && (before == nil || slices.Equal(now.Unseen, before.Unseen)):
		return before
	case now.Stale == wasStale:
		now.Since = before.Since
	case now.Stale:
		// A kind that finished listing early was last confirmed before the previous gap ended.
		now.Since = r.ledger.confirmed()
		if before != nil && now.Since.Before(before.Since) {
			now.Since = before.Since
		}
	}
	return now
}

func (r *runner) decideMalformed() {
	for _, ref := range r.malformed.Take() {
		key := events.Key{Entity: events.EntityMalformed, Namespace: ref.Namespace, Name: ref.Name, Item: string(ref.Kind)}
		if object := r.ledger.world.objects.get(ref); object != nil && object.View == nil {
			r.ledger.Set(key, &events.Malformed{Error: object.Error})
		} else {
			r.ledger.Remove(key)
		}
	}
}
