package fold

import (
	"cmp"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// An Output is what one fact changed in one projection.
type Output struct {
	Projection events.Projection
	Changes    []events.Change
}

// An Engine folds facts through a set of projections.
type Engine struct {
	world   World
	specs   []Spec
	focus   Focus
	runners []*runner
}

// NewEngine returns an engine that has seen no fact.
func NewEngine(specs ...Spec) *Engine { return Focus{}.NewEngine(specs...) }

// NewEngine is [NewEngine] for the focus.
func (f Focus) NewEngine(specs ...Spec) *Engine {
	e := &Engine{specs: specs, focus: f, world: World{
		Header:  Header{Settings: events.DefaultSettings(), Coverage: map[events.Kind]*Coverage{}, Steps: map[string]Step{}},
		objects: map[events.Ref]*Object{},
	}}
	for _, spec := range specs {
		e.runners = append(e.runners, newRunner(spec, &e.world, !f.runs(spec)))
	}
	e.rebuild(e.runners)
	return e
}

// World returns the world, for reading.
func (e *Engine) World() *World { return &e.world }

// Size returns the number of objects in the world.
func (e *Engine) Size() int { return len(e.world.objects) }

// Apply folds the next fact.
func (e *Engine) Apply(input Input) []Output {
	e.world.Position = input.position
	coverageChanged := false
	switch body := input.body.(type) {
	case nil:
		// Not even time passes, so that the decisions are those of a log without this fact.
		return nil
	case events.ObjectChange:
		e.changeObject(body, input.object)
	case events.Tick:
		for kind, until := range body.Confirmed {
			e.world.confirm(kind, until)
		}
	case events.Coverage:
		for _, change := range body.Kinds {
			e.world.cover(change)
		}
		coverageChanged = true
	case events.Settings:
		e.world.Settings, coverageChanged = body, true
		e.rebuild(e.runners)
	case events.Catalog:
		e.world.Catalog = body
		e.rebuild(slices.DeleteFunc(slices.Clone(e.runners), func(r *runner) bool { return r.spec.Kinds != nil }))
	case events.Enforcement:
		e.takeStep(body)
	}
	var outputs []Output
	for _, r := range e.runners {
		if changes := r.decide(coverageChanged); len(changes) > 0 {
			outputs = append(outputs, Output{r.spec.Name, changes})
		}
	}
	return outputs
}

func (e *Engine) changeObject(change events.ObjectChange, after *Object) {
	e.world.confirm(change.Kind, e.world.Now())
	before := e.world.objects[change.Ref]
	if after != nil && !e.keeps(after) {
		after = nil
	}
	switch {
	case after == nil:
		delete(e.world.objects, change.Ref)
	case before != nil && change.Change == events.ObjectChanged:
		continued := *after
		continued.Added = before.Added
		after = &continued
		fallthrough
	default:
		e.world.objects[change.Ref] = after
	}
	if change.Kind == events.KindEviction {
		e.world.retireStep(change.Name)
	}
	if before != nil || after != nil {
		e.notify(e.runners, before, after)
	}
}

func (e *Engine) keeps(object *Object) bool {
	need := e.focus.need(e.specs, object.Kind)
	return need == needsAll || need == needsNamed && e.focus.names(object)
}

func (e *Engine) notify(runners []*runner, before, after *Object) {
	ref := cmp.Or(after, before).Ref
	for _, r := range runners {
		if r.projection != nil && r.spec.Reads(ref.Kind) {
			r.projection.Observe(before, after)
		}
	}
	if before != nil && before.View == nil || after != nil && after.View == nil {
		// One projection reports a malformed object: the first that reads it.
		if i := slices.IndexFunc(e.runners, func(r *runner) bool { return r.enabled() && r.spec.Reads(ref.Kind) }); i >= 0 {
			e.runners[i].malformed.Add(ref)
		}
	}
}

func (e *Engine) takeStep(step events.Enforcement) {
	e.world.Steps[step.Eviction] = Step{Enforcement: step, Fact: e.world.Position.Sequence}
	e.world.retireStep(step.Eviction)
	for _, r := range e.runners {
		if r.spec.Name == events.ProjectionEviction && r.projection != nil {
			r.projection.Touch(events.Key{Entity: events.EntityEviction, Name: step.Eviction})
		}
	}
}

func (e *Engine) rebuild(runners []*runner) {
	for _, r := range runners {
		r.reset()
	}
	for _, object := range e.world.objects {
		e.notify(runners, nil, object)
	}
}

// State returns the published keys of some projections, or of all if none is named.
func (e *Engine) State(projections ...events.Projection) State {
	var ledgers []*Ledger
	for _, r := range e.runners {
		if len(projections) == 0 || slices.Contains(projections, r.spec.Name) {
			ledgers = append(ledgers, &r.ledger)
		}
	}
	return stateOf(ledgers...)
}

// ledger returns nil for a projection that is skipped or not known.
func (e *Engine) ledger(projection events.Projection) *Ledger {
	for _, r := range e.runners {
		if r.spec.Name == projection && !r.skipped {
			return &r.ledger
		}
	}
	return nil
}
