package fold

import "github.com/fleetfold/fleetfold/events"

// guard runs a projection's own code, and drops the projection if that panics and the rules ask for it.
func (e *Engine) guard(r *runner, call func()) {
	if e.rules.Recovered != nil {
		defer func() {
			if cause := recover(); cause != nil {
				e.rules.Recovered(r.spec.Name, cause)
				e.Drop(r.spec.Name)
			}
		}()
	}
	call()
}

// Drop stops a projection, and forgets all that only it needed.
func (e *Engine) Drop(projection events.Projection) {
	for _, r := range e.runners {
		if r.spec.Name == projection {
			*r = *newRunner(r.spec, &e.world, true)
		}
	}
	e.scope.Projections = e.Projections()
	for object := range e.world.Objects() {
		if !e.rules.needs(e.scope, object.Kind) {
			e.world.objects.remove(object.Ref)
		}
	}
}

// Merge takes over the projections of an engine that has folded the same facts, and which must not be used again.
func (e *Engine) Merge(other *Engine) {
	if len(e.Projections()) == 0 {
		e.world.objects = objectSet{}
	}
	for object := range other.world.Objects() {
		if e.world.objects.get(object.Ref) == nil {
			e.world.objects.put(object)
		}
	}
	var taken []*runner
	for i, r := range other.runners {
		if r.skipped {
			continue
		}
		if r.spec.Requests != "" {
			e.world.Steps = other.world.Steps
		}
		r.ledger.world = &e.world
		e.runners[i], taken = r, append(taken, r)
	}
	e.scope.Projections = e.Projections()
	e.rebuild(taken)
}
