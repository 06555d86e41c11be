package explain

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A source shows the projections' explanations a log up to one fact, for the length of one call. After its
// first failure it reads nothing more, and what was made of it is thrown away.
type source struct {
	ctx       context.Context
	past      *query.Past
	at        events.Position
	sightings query.Sightings
	owned     map[query.FactSelection][]fold.Version
	moments   map[momentKey]*moment
	// edits is nil until an explanation needs it.
	edits *edits.Reader
	err   error
}

func open(ctx context.Context, log *eventlog.Log, options Options) (*source, error) {
	ctx, past, err := query.Of(ctx, log)
	if err != nil {
		return nil, err
	}
	s := &source{
		ctx: ctx, past: past.Folding(resume.FoldOptions(options.Options)),
		owned: map[query.FactSelection][]fold.Version{}, moments: map[momentKey]*moment{},
	}
	if s.at, err = options.At.Locate(ctx, log); err != nil {
		return nil, err
	}
	s.sightings, err = past.Sightings(ctx, s.at.Sequence)
	return s, err
}

func (s *source) ok(err error) bool {
	s.err = cmp.Or(s.err, err)
	return s.err == nil
}

// each yields items until the source has failed.
func each[T any](s *source, items iter.Seq2[T, error]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for item, err := range items {
			if !s.ok(err) || !yield(item) {
				return
			}
		}
	}
}

func (s *source) notFound(name, cluster string) error {
	what := fmt.Sprintf("%q", name)
	if cluster != "" {
		what += fmt.Sprintf(" on cluster %q", cluster)
	}
	err := fmt.Errorf("%w: up to fact %d the log shows no %s of that kind", ErrNotFound, s.at.Sequence, what)
	if lag := s.past.Head.Sequence - s.past.Decided(); lag > 0 {
		return fmt.Errorf("%w, but the last %d facts may lack their decisions, which is where deleted objects are found", err, lag)
	}
	return err
}

func (s *source) Decisions(filter events.Filter) iter.Seq[fold.Decision] {
	return s.decisions(query.Selection{Filter: filter, ClusterScoped: filter.Namespace == "", Through: s.at.Sequence}, func(events.Key) bool { return true })
}

// decisionsOn yields the stored decisions on exactly one key up to a fact, the newest first.
func (s *source) decisionsOn(key events.Key, through uint64) iter.Seq[fold.Decision] {
	return s.decisions(query.Exactly(key).Between(0, through), func(other events.Key) bool { return other == key })
}

func (s *source) decisions(selection query.Selection, wanted func(events.Key) bool) iter.Seq[fold.Decision] {
	selection.Reverse = true
	s.ok(s.past.Check(selection.Reads()...))
	return func(yield func(fold.Decision) bool) {
		for row := range each(s, s.past.History(s.ctx, selection)) {
			if !wanted(row.Key) {
				continue
			}
			if change, err := row.Change(); !s.ok(err) || !yield(fold.Decision{Origin: row.Origin, Change: change}) {
				return
			}
		}
	}
}

func (s *source) Versions(ref events.Ref, through uint64) iter.Seq[fold.Version] {
	return s.versions(query.FactsAbout(ref, through))
}

func (s *source) Lifecycle(ref events.Ref, through uint64) iter.Seq[fold.Version] {
	return s.versions(query.FactSelection{Subject: events.FactSubject(events.ObjectChange{Ref: ref}), Through: through, Lifecycle: true})
}

func (s *source) EverOwned(kind events.Kind, namespace, owner string) []fold.Version {
	versions := slices.Clone(s.lastOwned(query.FactSelection{Kind: kind, Namespace: namespace, Owner: owner, Through: s.at.Sequence}))
	// One that is gone or malformed shows no owner, but an earlier version may.
	return slices.DeleteFunc(versions, func(last fold.Version) bool {
		readable := &last
		if last.View == nil {
			readable = fold.Find(s.Versions(last.Ref, last.Fact), func(v fold.Version) bool { return v.View != nil })
		}
		return readable == nil || products.Rules.Owner(kind, readable.View) != owner
	})
}

func (s *source) lastOwned(selection query.FactSelection) []fold.Version {
	if _, known := s.owned[selection]; !known {
		s.owned[selection] = slices.Collect(s.versions(selection))
	}
	return s.owned[selection]
}

func (s *source) versions(selection query.FactSelection) iter.Seq[fold.Version] {
	selection.Through = min(selection.Through, s.at.Sequence)
	return each(s, flow.Map(s.past.Facts(s.ctx, selection), s.sightings.Version))
}

// describeFact says in a few words what a fact recorded.
func (s *source) describeFact(sequence uint64) string {
	fact, err := query.First(s.past.Facts(s.ctx, query.FactSelection{Through: sequence}))
	if !s.ok(err) || fact.Sequence != sequence {
		return "its fact is pruned"
	}
	body, err := fact.Body()
	s.ok(err)
	switch body := body.(type) {
	case events.ObjectChange:
		text := fmt.Sprintf("%s was %s", body.Ref, body.Change)
		if body.Inferred {
			text += " (inferred)"
		}
		return text
	case events.Tick:
		return "time passed"
	case events.Coverage:
		if len(body.Kinds) > 0 && body.Kinds[0].State == events.Watching {
			return "a listing ended, so this is the net result of all that it found"
		}
		return "the coverage of some kinds changed"
	case events.Settings:
		return "the settings changed"
	case events.Enforcement:
		return fmt.Sprintf("the enforcing bridge took the step %q for eviction %s", body.Step, body.Eviction)
	}
	return "a fact of type " + fact.Type + " was recorded"
}
