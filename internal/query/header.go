package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// Header returns the settings and the coverage at a fact. A kind may be confirmed for longer than it says.
func (p *Past) Header(ctx context.Context, at events.Position) (fold.Header, error) {
	changes, err := Collect(p.CoverageChanges(ctx, 0, at.Sequence))
	if err != nil {
		return fold.Header{}, err
	}
	facts, err := p.lastTicks(ctx, at.Sequence, changes)
	if err != nil {
		return fold.Header{}, err
	}
	settings, err := First(p.Facts(ctx, FactSelection{Subject: events.FactSubject(events.Settings{}), Through: at.Sequence}))
	if err != nil {
		return fold.Header{}, err
	}
	for _, change := range changes {
		facts = append(facts, change.Fact)
	}
	if settings.Sequence > 0 {
		facts = append(facts, settings)
	}
	slices.SortFunc(facts, func(a, b events.Fact) int { return cmp.Compare(a.Sequence, b.Sequence) })
	engine := (&fold.Rules{}).New(fold.Scope{})
	for _, fact := range facts {
		parsed, err := engine.Parser()(fact)
		if err != nil {
			return fold.Header{}, err
		}
		engine.Apply(parsed)
	}
	header := engine.World().Header
	header.Position = at
	for kind, coverage := range header.Coverage {
		if until := p.baseAt(at.Sequence).Confirmed[kind]; coverage.State == events.Watching && until.After(coverage.Confirmed) {
			coverage.Confirmed = until
		}
	}
	return header, nil
}

// baseAt returns the reach whose base is the last before a fact, and so stands for all ticks before it.
func (p *Past) baseAt(fact uint64) Reach {
	if p.sealed != nil && p.sealed.isLive(fact) {
		return p.sealed.live.Reach()
	}
	return p.Reach
}

// lastTicks returns the last tick up to a fact, and the last that names each watched kind which that leaves out.
// An import's ticks name only the kinds in its files. It begins with one of the facts about coverage, which are given newest first.
func (p *Past) lastTicks(ctx context.Context, at uint64, coverage []CoverageChange) (ticks []events.Fact, _ error) {
	unnamed := watchedSince(coverage)
	for through := at; ; {
		fact, err := First(p.Facts(ctx, FactSelection{Subject: events.FactSubject(events.Tick{}), Through: through}))
		if err != nil || fact.Sequence == 0 {
			return ticks, err
		}
		body, err := fact.Body()
		if err != nil {
			return nil, err
		}
		tick, _ := body.(events.Tick)
		ticks = append(ticks, fact)
		for kind, since := range unnamed {
			if since > fact.Sequence || !tick.Confirmed[kind].IsZero() {
				delete(unnamed, kind)
			}
		}
		earlier := slices.IndexFunc(coverage, func(change CoverageChange) bool { return change.Sequence < fact.Sequence })
		if len(unnamed) == 0 || coverage[earlier].Sequence <= p.baseAt(at).Pruning.Through.Sequence {
			return ticks, nil
		}
		through = coverage[earlier].Sequence
	}
}

// watchedSince takes the facts about coverage, newest first, and returns the one since which each watched kind has been so.
func watchedSince(coverage []CoverageChange) map[events.Kind]uint64 {
	since := map[events.Kind]uint64{}
	for _, change := range slices.Backward(coverage) {
		for _, kind := range change.Kinds {
			if kind.State == events.Watching {
				since[kind.Kind] = change.Sequence
			} else {
				delete(since, kind.Kind)
			}
		}
	}
	return since
}
