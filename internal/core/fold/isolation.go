package fold

import (
	"maps"

	"github.com/fleetfold/fleetfold/events"
)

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
	maps.DeleteFunc(e.world.objects, func(_ events.Ref, object *Object) bool { return !e.rules.needs(e.scope, object.Kind) })
}

// Merge takes over the projections of an engine that has folded the same facts, and which must not be used again.
func (e *Engine) Merge(other *Engine) {
	if len(e.Projections()) == 0 {
		clear(e.world.objects)
	}
	for ref, object := range other.world.objects {
		if e.world.objects[ref] == nil {
			e.world.objects[ref] = object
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
