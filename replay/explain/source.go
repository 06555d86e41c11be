package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// A source reads a log up to one fact, for the length of one call. After its first failure it
// reads nothing more, and what was made of it is thrown away.
type source struct {
	ctx     context.Context
	log     *eventlog.Log
	options replay.Options
	// present is the fold at the point asked for.
	present *projector.Fold
	// coverage has each kind's changes of coverage, in order.
	coverage map[events.Kind][]covered
	objects  map[string][]version
	// namedBinding is the binding that was asked about, if one was.
	namedBinding string
	pruning      eventlog.Pruning
	err          error
}

type covered struct {
	fact  uint64
	state events.CoverageState
}

func open(ctx context.Context, log *eventlog.Log, options Options) (*source, error) {
	fold, err := replay.FoldAt(ctx, log, options.At, options.Options)
	if err != nil {
		return nil, err
	}
	s := &source{ctx: ctx, log: log, options: options.Options, present: fold, coverage: map[events.Kind][]covered{}, objects: map[string][]version{}}
	if s.pruning, err = log.Pruning(ctx); err != nil {
		return nil, err
	}
	for fact, body := range s.facts(events.FactSubject(events.Coverage{})) {
		changes, _ := body.(events.Coverage)
		for _, change := range changes.Kinds {
			s.coverage[change.Kind] = append(s.coverage[change.Kind], covered{fact.Sequence, change.State})
		}
	}
	return s, s.err
}

func (s *source) through() uint64 { return s.present.Position().Sequence }

func (s *source) ok(err error) bool {
	s.err = cmp.Or(s.err, err)
	return s.err == nil
}

func (s *source) notFound(name, cluster string) error {
	what := fmt.Sprintf("%q", name)
	if cluster != "" {
		what += fmt.Sprintf(" on cluster %q", cluster)
	}
	err := fmt.Errorf("%w: up to fact %d the log shows no %s of that kind", ErrNotFound, s.through(), what)
	if lag, _ := replay.Lag(s.ctx, s.log); lag > 0 {
		return fmt.Errorf("%w, but the last %d facts may lack their decisions, which is where deleted objects are found", err, lag)
	}
	return err
}

func (s *source) foldAt(fact uint64) *projector.Fold {
	if fact == s.through() {
		return s.present
	}
	fold, err := replay.FoldAt(s.ctx, s.log, replay.AtFact(fact), s.options)
	if !s.ok(err) {
		return s.present
	}
	return fold
}

func (s *source) facts(subject string) iter.Seq2[events.Fact, events.Body] {
	return func(yield func(events.Fact, events.Body) bool) {
		for fact, err := range s.log.FactsOn(s.ctx, 0, s.through(), subject) {
			if !s.ok(err) {
				return
			}
			if body, err := fact.Body(); !s.ok(err) || !yield(fact, body) {
				return
			}
		}
	}
}

func (s *source) history(query replay.Query) iter.Seq[replay.Entry] {
	query.To = replay.AtFact(s.through())
	return func(yield func(replay.Entry) bool) {
		for entry, err := range replay.History(s.ctx, s.log.Hub(), query) {
			if !s.ok(err) || !yield(entry) {
				return
			}
		}
	}
}

// decisionsOn returns the stored decisions on exactly one key.
func (s *source) decisionsOn(key events.Key) []replay.Entry {
	var entries []replay.Entry
	filter := events.Filter{Entities: []events.Entity{key.Entity}, Namespace: key.Namespace, Name: key.Name, Cluster: key.Cluster}
	for entry := range s.history(replay.Query{Filter: filter}) {
		if entry.Change.Key == key {
			entries = append(entries, entry)
		}
	}
	return entries
}

// A version is one fact about an object.
type version struct {
	events.ObjectChange
	Citation
	// view is nil if the object is malformed, or was deleted unseen.
	view kube.Object
}

func (v version) deleted() bool { return v.Change == events.ObjectDeleted }

// leaving reports whether the object is deleting or gone.
func (v version) leaving() bool { return v.deleted() || v.view != nil && v.view.Meta().Deleting() }

// versions returns every fact about the objects that have had a name.
func (s *source) versions(ref events.Ref) []version {
	return s.versionsOn(events.FactSubject(events.ObjectChange{Ref: ref}))
}

func (s *source) versionsOn(subject string) []version {
	if known, ok := s.objects[subject]; ok {
		return known
	}
	var versions []version
	for fact, body := range s.facts(subject) {
		change, ok := body.(events.ObjectChange)
		if !ok {
			continue
		}
		v := version{ObjectChange: change, Citation: Citation{Fact: fact.Sequence, Time: fact.Time, Seen: s.seen(change, fact.Sequence)}}
		if len(change.Object) > 0 {
			var err error
			if v.view, err = kube.Decode(change.Kind, change.Object); err != nil {
				v.Error = err.Error()
			}
		}
		versions = append(versions, v)
	}
	s.objects[subject] = versions
	return versions
}

func (s *source) seen(change events.ObjectChange, fact uint64) Seen {
	if change.Inferred {
		return Inferred
	}
	seen := Watched
	if fact <= s.pruning.Through.Sequence {
		// Only the last change of coverage outlives a prune.
		seen = ""
	}
	for _, c := range s.coverage[change.Kind] {
		if c.fact > fact {
			break
		}
		if seen = Watched; c.state == events.Listing {
			seen = Listed
		}
	}
	return seen
}

// Seen says how the bridge learned of a change, and so what its fact's time means. It is empty
// where a prune has left that unknown.
type Seen string

// The ways to learn of a change.
const (
	// Watched is a change that was seen as it happened.
	Watched Seen = "watched"
	// Listed is an object that a first listing found. It may have been so for long.
	Listed Seen = "listed"
	// Inferred is a difference that was found later. It happened at some moment that was not observed.
	Inferred Seen = "inferred"
)

// A Citation names the fact that shows something.
type Citation struct {
	// Fact is 0 if the log holds none: the object never existed, or its deletion was pruned.
	Fact uint64    `json:"fact,omitzero"`
	Time time.Time `json:"time,omitzero"`
	Seen Seen      `json:"seen,omitempty"`
}

// String writes the citation for a sentence, as in "fact 12, 2030-01-31T12:00:00Z, found by a listing".
func (c Citation) String() string {
	if c.Fact == 0 {
		return "no fact in the log"
	}
	text := fmt.Sprintf("fact %d, %s", c.Fact, stamp(c.Time))
	switch c.Seen {
	case Listed:
		return text + ", found by a listing"
	case Inferred:
		return text + ", inferred: it happened earlier, unobserved"
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// describeFact says in a few words what a fact recorded.
func (s *source) describeFact(sequence uint64) string {
	fact, err := s.log.Fact(s.ctx, sequence)
	if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
		return "its fact is pruned"
	}
	if !s.ok(err) {
		return ""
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
