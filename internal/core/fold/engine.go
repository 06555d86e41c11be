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

// An Engine folds facts through the projections of a scope.
type Engine struct {
	world   World
	rules   *Rules
	scope   Scope
	runners []*runner
}

// New returns an engine that has seen no fact.
func (r *Rules) New(scope Scope) *Engine {
	e := &Engine{rules: r, scope: scope, world: World{
		Header: Header{Settings: events.DefaultSettings(), Coverage: map[events.Kind]*Coverage{}, Steps: map[string]Step{}},
	}}
	for _, spec := range r.Specs {
		e.runners = append(e.runners, newRunner(spec, &e.world, !scope.runs(spec.Name)))
	}
	e.rebuild(e.runners)
	return e
}

// Scope returns what the engine folds. It is meaningless once no projection runs.
func (e *Engine) Scope() Scope { return e.scope }

// Parser returns [Rules.Parse] for the projections that run now. It may be called on another goroutine.
func (e *Engine) Parser() func(events.Fact) (Fact, error) {
	scope := e.scope
	return func(fact events.Fact) (Fact, error) { return e.rules.Parse(scope, fact) }
}

// Projections returns those that run.
func (e *Engine) Projections() (names []events.Projection) {
	for _, r := range e.runners {
		if !r.skipped {
			names = append(names, r.spec.Name)
		}
	}
	return names
}

// Runs reports whether a projection does.
func (e *Engine) Runs(projection events.Projection) bool { return e.ledger(projection) != nil }

// World returns the world, for reading.
func (e *Engine) World() *World { return &e.world }

// Size returns the number of objects in the world.
func (e *Engine) Size() int { return e.world.objects.size() }

// Apply folds the next fact.
func (e *Engine) Apply(input Fact) []Output {
	e.world.Position = input.position
	coverageChanged := false
	switch body := input.body.(type) {
	case nil, events.Request:
		// Not even time passes, so that the decisions are those of a log without this fact.
		return nil
	case events.ObjectChange:
		e.changeObject(body, input.object)
	case events.Tick:
		for kind, until := range body.Confirmed {
			e.world.confirm(kind, until)
		}
	case events.Coverage:
		e.cover(body.Kinds)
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
		e.guard(r, func() {
			if changes := r.decide(coverageChanged); len(changes) > 0 {
				outputs = append(outputs, Output{r.spec.Name, changes})
			}
		})
	}
	return outputs
}

// Absorb is [Engine.Apply] for a caller that wants only the state, and is spared working out the changes.
func (e *Engine) Absorb(input Fact) {
	e.world.unwatched = true
	defer func() { e.world.unwatched = false }()
	e.Apply(input)
}

// IncludeOmitted has the engine decide the keys that the settings leave out, now and from now on. Its outputs
// are then no longer the log's decisions, so it is for an engine that only answers questions.
func (e *Engine) IncludeOmitted() {
	omitted := e.world.OmitsCandidates()
	e.world.includeOmitted = true
	if !omitted {
		return
	}
	runners := slices.DeleteFunc(slices.Clone(e.runners), func(r *runner) bool {
		return !slices.Contains(events.EntityCandidate.Projections(), r.spec.Name)
	})
	e.world.unwatched = true
	defer func() { e.world.unwatched = false }()
	e.rebuild(runners)
	for _, r := range runners {
		// One that is stale has no last known candidates to show, so it decides on the objects as they are.
		if r.projection != nil {
			e.guard(r, func() { r.projection.Decide(&r.ledger) })
			r.ledger.takeChanges()
		}
	}
}

// cover rebuilds the projections to which the absence of some kind's objects now means something else.
func (e *Engine) cover(changes []events.KindCoverage) {
	var changed []events.Kind
	for _, change := range changes {
		if e.world.cover(change) {
			changed = append(changed, change.Kind)
		}
	}
	if len(changed) > 0 {
		e.rebuild(slices.DeleteFunc(slices.Clone(e.runners), func(r *runner) bool { return !slices.ContainsFunc(changed, r.spec.Reads) }))
	}
}

func (e *Engine) changeObject(change events.ObjectChange, after *Object) {
	e.world.confirm(change.Kind, e.world.Now())
	before := e.world.objects.get(change.Ref)
	if after != nil && !e.rules.needs(e.scope, after.Kind) {
		after = nil
	}
	switch {
	case after == nil:
		e.world.objects.remove(change.Ref)
	case before != nil && change.Change == events.ObjectChanged:
		continued := *after
		continued.Added = before.Added
		after = &continued
		fallthrough
	default:
		e.world.objects.put(after)
	}
	for _, r := range e.runners {
		if r.spec.Requests == change.Kind && !r.skipped {
			e.world.retireStep(change.Kind, change.Name)
		}
	}
	if before != nil || after != nil {
		e.notify(e.runners, before, after)
	}
}

func (e *Engine) notify(runners []*runner, before, after *Object) {
	ref := cmp.Or(after, before).Ref
	for _, r := range runners {
		if r.projection != nil && r.spec.Reads(ref.Kind) {
			e.guard(r, func() {
				r.woken = r.woken || r.spec.Wakes != nil && after != nil && r.spec.Wakes(after)
				r.projection.Observe(before, after)
			})
		}
	}
	if before != nil && before.View == nil || after != nil && after.View == nil {
		// One projection reports a malformed object: the first that reads it.
		if i := slices.IndexFunc(e.runners, func(r *runner) bool { return r.enabled() && r.spec.Reads(ref.Kind) }); i >= 0 && !e.runners[i].skipped {
			e.runners[i].malformed.Add(ref)
		}
	}
}

func (e *Engine) takeStep(step events.Enforcement) {
	for _, r := range e.runners {
		if r.spec.Requests != "" && r.projection != nil {
			e.world.Steps[step.Eviction] = Step{Enforcement: step, Fact: e.world.Position.Sequence}
			e.world.retireStep(r.spec.Requests, step.Eviction)
			e.guard(r, func() { r.projection.Touch(events.Key{Entity: events.EntityEviction, Name: step.Eviction}) })
		}
	}
}

func (e *Engine) rebuild(runners []*runner) {
	for _, r := range runners {
		e.guard(r, r.reset)
	}
	for object := range e.world.Objects() {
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
