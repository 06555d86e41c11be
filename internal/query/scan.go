package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/prune"
)

// readAhead is how many decisions of each projection may be read before they are taken apart.
const readAhead = 1024

// ErrOvertaken means that a prune or a seal has purged what was being read. The question may be asked again.
var ErrOvertaken = errors.New("the log was pruned or sealed while it was being read")

// Overtaken reports whether an error comes from a purge that new queries would not meet.
func Overtaken(err error) bool {
	refusal, pruned := errors.AsType[*eventlog.PrunedError](err)
	return pruned && refusal.Sealed != nil || errors.Is(err, ErrOvertaken)
}

// scan answers each question by reading the streams.
type scan struct {
	log *eventlog.Log
	Survey

	mu sync.Mutex
	// whole is how far the facts are known to be whole.
	whole events.Position
}

// Scan returns queries that need nothing but the log, and whose cost grows with it. They read every
// decision between their bounds, and every fact up to the last asked for, since the server passes
// over a damaged one without a word.
func Scan(ctx context.Context, log *eventlog.Log) (Queries, error) {
	survey, err := TakeSurvey(ctx, log, log.Hub().ProgressNote)
	if err != nil {
		return nil, err
	}
	s := &scan{log: log, Survey: survey, whole: survey.Pruning.Through}
	for projection, end := range s.Ends {
		if err := s.findVersions(ctx, projection, end); err != nil {
			return nil, err
		}
	}
	base, err := log.PackedBase(ctx, s.Pruning)
	if base != nil {
		s.Confirmed = base.Confirmed
	}
	return s, err
}

// findVersions searches for each change of the rules.
func (s *scan) findVersions(ctx context.Context, projection events.Projection, end StreamEnd) error {
	stream := s.Streams[projection]
	if end.Last.Sequence == 0 || stream.Damage != nil || strings.HasPrefix(end.Last.Epoch, strconv.Itoa(end.Last.RulesVersion)+".") {
		return nil //nolint:nilerr // The damage is in the reach.
	}
	stream.Versions = nil
	for version := 0; version < end.Last.RulesVersion && stream.Damage == nil; {
		before, err := end.Decisions.Search(ctx, func(d events.Decision) bool { return d.RulesVersion <= version })
		var first eventlog.StoredDecision
		if err == nil {
			first, err = First(end.Decisions.Read(ctx, before, end.Last.Sequence, ">"))
		}
		if err == nil {
			err = stream.Take(first, s.Head.Log)
		}
		if err != nil && !errors.As(err, &stream.Damage) {
			return err
		}
		version = max(version+1, first.RulesVersion)
	}
	s.Streams[projection] = stream
	return nil
}

func (s *scan) Reach() Reach { return s.Survey.Reach }

func (s *scan) Locate(ctx context.Context, bound Bound) (events.Position, error) {
	sequence := min(bound.Fact, s.Head.Sequence)
	if !bound.Time.IsZero() && !bound.Time.Before(s.Pruning.Through.Time) {
		dated, err := s.log.SequenceAt(ctx, bound.Time)
		if err != nil {
			return events.Position{}, err
		}
		sequence = min(sequence, dated)
	} else if !bound.Time.IsZero() {
		sequence = 0
	}
	switch {
	case sequence == s.Pruning.Through.Sequence:
		return s.Pruning.Through, nil
	case sequence < s.Pruning.Through.Sequence:
		return events.Position{}, nil
	}
	fact, err := s.log.Fact(ctx, sequence)
	return fact.Position, err
}

func (s *scan) History(ctx context.Context, selection Selection) iter.Seq2[Row, error] {
	var streams []iter.Seq2[Row, error]
	for _, projection := range selection.Reads() {
		streams = append(streams, s.read(ctx, projection, selection))
	}
	if selection.Reverse {
		return Sorted(Merge((*Row).Compare, streams...), slices.Reverse)
	}
	return Merge((*Row).Compare, streams...)
}

func (s *scan) read(ctx context.Context, projection events.Projection, selection Selection) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		queue := flow.Ahead(ctx, readAhead, func(ctx context.Context) iter.Seq2[eventlog.StoredDecision, error] {
			return s.between(ctx, s.Ends[projection], selection.After, selection.Through)
		})
		defer queue.Stop()
		var stream Stream
		for decision, err := range queue.All {
			var row Row
			if err == nil {
				err = stream.Take(decision, s.Head.Log)
			}
			if err == nil {
				row, err = NewRow(decision)
			}
			if err != nil {
				yield(Row{}, err)
				return
			}
			if row.Fact > selection.After && selection.Has(projection, row.Key) && selection.HasState(row.State) && !yield(row, nil) {
				return
			}
		}
	}
}

// between yields the decisions up to a fact's, and may leave out those up to another's.
func (s *scan) between(ctx context.Context, end StreamEnd, after, through uint64) iter.Seq2[eventlog.StoredDecision, error] {
	var (
		first, last = uint64(0), end.Last.Sequence
		err         error
	)
	if last > 0 && after > s.Pruning.Through.Sequence {
		first, err = end.Decisions.Search(ctx, func(d events.Decision) bool { return d.Fact <= after })
	}
	if err != nil {
		return Failed[eventlog.StoredDecision](err)
	}
	return func(yield func(eventlog.StoredDecision, error) bool) {
		for decision, err := range ReadStream(ctx, end, s.Pruning, first) {
			if err == nil && decision.Fact > through || !yield(decision, err) {
				return
			}
		}
	}
}

// ReadStream yields the decisions after one, up to a stream's end. From the start it yields of the pruned ones
// only those that a pruning keeps, whether or not the others are purged yet.
func ReadStream(ctx context.Context, end StreamEnd, pruning eventlog.Pruning, after uint64) iter.Seq2[eventlog.StoredDecision, error] {
	return flow.Fallible(func(yield func(eventlog.StoredDecision, error) bool) error {
		if end.Last.Sequence <= after {
			return nil
		}
		last := after
		if after == 0 {
			start, err := prune.StartOf(ctx, end.Decisions, pruning)
			if err == nil {
				err = checkKept(start, pruning.Streams.Of(end.Last.Projection))
			}
			if err != nil {
				return err
			}
			for decision, err := range start.State {
				if err != nil || !yield(decision, nil) {
					return err
				}
			}
			last = start.Sequence
		}
		for decision, err := range end.Decisions.Read(ctx, last, end.Last.Sequence) {
			// A read from 0 passes over what the log's first pruning has purged since the survey.
			last++
			if err == nil && decision.Sequence != last {
				err = ErrOvertaken
			}
			if err != nil || !yield(decision, nil) {
				return err
			}
		}
		return nil
	})
}

// checkKept reads them once before anybody relies on one, since a damaged one is passed over among the holes.
func checkKept(start prune.Start, want events.PrunedStream) error {
	var kept uint64
	for _, err := range start.State {
		if err != nil {
			return err
		}
		kept++
	}
	if start.Sequence == 0 || kept == want.Kept {
		return nil
	}
	return &eventlog.DecisionError{
		Projection: want.Projection, Sequence: start.Sequence,
		Problem: fmt.Sprintf("and those before it should be the %d that the pruning kept, and are %d", want.Kept, kept),
	}
}

func (s *scan) Tracks(ctx context.Context, selection Selection) iter.Seq2[Row, error] {
	return tracks(selection, func(all Selection) iter.Seq2[Row, error] { return s.History(ctx, all) })
}

// tracks makes them from a history that begins with the log, or with a state.
func tracks(selection Selection, history func(Selection) iter.Seq2[Row, error]) iter.Seq2[Row, error] {
	all := selection.Between(0, selection.Through)
	all.States, all.Reverse = nil, false
	tracks := map[events.Key][]Row{}
	for row, err := range history(all) {
		if err != nil {
			return Failed[Row](err)
		}
		if row.Fact <= selection.After {
			delete(tracks, row.Key)
		}
		if row.Fact > selection.After || row.Event != events.KeyRemoved || selection.Removed {
			tracks[row.Key] = append(tracks[row.Key], row)
		}
	}
	return func(yield func(Row, error) bool) {
		for _, key := range slices.SortedFunc(maps.Keys(tracks), events.Key.Compare) {
			for _, row := range tracks[key] {
				if key.Compare(selection.From) >= 0 && selection.HasState(row.State) && !yield(row, nil) {
					return
				}
			}
		}
	}
}

func (s *scan) Tallies(ctx context.Context, at Selection) iter.Seq2[Tally, error] {
	return count(items(s.Tracks(ctx, Selection{}.At(at.Through)), ""))
}

func (s *scan) Facts(ctx context.Context, selection FactSelection) iter.Seq2[events.Fact, error] {
	through := max(min(selection.Through, s.Head.Sequence), s.Pruning.Through.Sequence)
	subject := selection.subjects()
	return flow.Fallible(func(yield func(events.Fact, error) bool) error {
		if err := s.checkFacts(ctx, through); err != nil {
			return err
		}
		// Most who ask want only the newest, which the server finds at once.
		newest, err := s.newest(ctx, subject, through)
		if err != nil {
			return err
		}
		seen := map[string]bool{}
		take := func(fact events.Fact) bool {
			wanted := fact.Sequence <= selection.Through && (!selection.Lifecycle || fact.Type != events.FactObjectChanged)
			if wanted && selection.Owner != "" {
				wanted = !seen[fact.Subject] && strings.HasPrefix(fact.Subject, NamespaceSubject(selection.Kind, selection.Namespace))
				seen[fact.Subject] = true
			}
			return !wanted || yield(fact, nil)
		}
		if newest != nil && !take(*newest) {
			return nil
		}
		for fact, err := range Sorted(s.log.FactsOn(ctx, 0, through, cmp.Or(subject, ">")), slices.Reverse) {
			if err != nil || (newest == nil || fact.Sequence < newest.Sequence) && !take(fact) {
				return err
			}
		}
		return nil
	})
}

// checkFacts follows the chain up to a fact, so that a search by subject cannot pass off an older fact as the last.
func (s *scan) checkFacts(ctx context.Context, through uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if through <= s.whole.Sequence {
		return nil
	}
	for fact, err := range s.log.Facts(ctx, s.whole, through) {
		if err != nil {
			return err
		}
		s.whole = fact.Position
	}
	return nil
}

// newest returns nil unless the last fact up to one that has a subject is cheap to find.
func (s *scan) newest(ctx context.Context, subject string, through uint64) (*events.Fact, error) {
	if subject == "" && through > s.Pruning.Through.Sequence {
		fact, err := s.log.Fact(ctx, through)
		return &fact, err
	}
	fact, err := s.log.LastFact(ctx, cmp.Or(subject, ">"))
	if fact == nil || fact.Sequence > through {
		return nil, err
	}
	return fact, nil
}

// NamespaceSubject returns what the subjects of the facts about a kind's objects in a namespace begin with.
func NamespaceSubject(kind events.Kind, namespace string) string {
	subject := events.FactSubject(events.ObjectChange{Ref: events.Ref{Kind: kind, Namespace: namespace}})
	return subject[:strings.LastIndexByte(subject, '.')+1]
}
