package fold

import (
	"fmt"
	"slices"
)

// Difference names a part of the engine that is not as in one which runs every projection, or else nothing.
func (e *Engine) Difference(whole *Engine) string {
	ours, theirs := e.world.Header, whole.world.Header
	if !slices.ContainsFunc(e.runners, func(r *runner) bool { return !r.skipped && r.spec.Requests != "" }) {
		ours.Steps, theirs.Steps = nil, nil
	}
	if !Equal(ours, theirs) {
		return "the settings or the coverage"
	}
	objects := 0
	for object := range whole.world.Objects() {
		if !e.rules.needs(e.scope, object.Kind) {
			continue
		}
		if !object.equal(e.world.objects.get(object.Ref)) {
			return "the hub's objects"
		}
		objects++
	}
	if objects != e.Size() {
		return "the hub's objects"
	}
	for _, projection := range e.Projections() {
		if !e.ledger(projection).equal(whole.ledger(projection)) {
			return fmt.Sprintf("the %s projection", projection)
		}
	}
	return ""
}

func (o *Object) equal(other *Object) bool {
	if other == nil {
		return false
	}
	a, b := *o, *other
	a.View, b.View = nil, nil
	return a == b && Equal(o.View, other.View)
}

func (l *Ledger) equal(other *Ledger) bool {
	sameEntry := func(a, b entry) bool { return a.part == b.part && Equal(a.value, b.value) }
	sameFamily := func(a, b lentFamily) bool {
		return a.familyName == b.familyName && slices.EqualFunc(a.entries, b.entries, sameEntry)
	}
	return l.unobserved == other.unobserved && Equal(l.memos, other.memos) &&
		slices.EqualFunc(stateOf(l).families, stateOf(other).families, sameFamily)
}
