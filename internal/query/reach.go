package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

// Reach says how far a log goes, and how far each projection's stored decisions can be relied on.
type Reach struct {
	Head events.Position
	// Pruning is zero for a log that is whole. Confirmed has what only its pruned facts vouched for.
	Pruning   eventlog.Pruning
	Confirmed map[events.Kind]time.Time
	// Working is set while a worker has the hub.
	Working bool
	// Indexed is set if a state costs less than a fold.
	Indexed bool
	// HasSealed is set while an index also holds what a seal has taken out of the streams.
	HasSealed bool
	// Refolded is the last fact up to which an index has this release's states, whichever rules decided at the time.
	Refolded uint64
	Streams  map[events.Projection]Stream
}

// A Stream is the condition of one projection's stored decisions.
type Stream struct {
	// Decided is the last fact whose decisions are proved to be stored.
	Decided uint64
	// Unproved is set if Decided rests on a note of format 1, which does not say where the stream ended.
	Unproved bool
	// Versions are the rules that decided, in order.
	Versions []Version
	// Stopped, unless empty, says why the worker has stopped the projection.
	Stopped string
	// Damage, unless nil, is the first decision that is missing or cannot be read.
	Damage *eventlog.DecisionError
}

// A Version of a projection's rules has given its state from a fact on.
type Version struct {
	Number int
	From   uint64
}

// Decided returns the last fact through which some projections all are, or all if none is named.
func (r *Reach) Decided(projections ...events.Projection) uint64 {
	decided := r.Head.Sequence
	for projection, stream := range r.Streams {
		if len(projections) == 0 || slices.Contains(projections, projection) {
			decided = min(decided, stream.Decided)
		}
	}
	return decided
}

// Check returns the error that no answer from some projections' stored decisions can be given without.
func (r *Reach) Check(projections ...events.Projection) error {
	for _, projection := range projections {
		if damage := r.Streams[projection].Damage; damage != nil {
			return fmt.Errorf(`%w. Rebuild it from the facts with "fleetfold worker --once --rebuild %s"`, damage, projection)
		}
	}
	return nil
}

// Current reports whether the stored decisions give some projections' state at a fact as this release's rules do.
func (r *Reach) Current(fact uint64, projections ...events.Projection) bool {
	return !slices.ContainsFunc(projections, func(projection events.Projection) bool {
		stream := r.Streams[projection]
		ours := slices.ContainsFunc(stream.Versions, func(v Version) bool { return v.Number == projector.RulesVersion(projection) && v.From <= fact })
		return !ours || stream.Unproved || stream.Damage != nil || stream.Decided < fact
	})
}

// Outdated returns the last fact whose stored state is in part an earlier release's, or [End] if the last decision is too.
func (r *Reach) Outdated() (fact uint64) {
	for projection, stream := range r.Streams {
		switch n := len(stream.Versions); {
		case n > 0 && stream.Versions[n-1].Number < projector.RulesVersion(projection):
			return End
		case n > 1:
			fact = max(fact, max(stream.Versions[n-1].From, 1)-1)
		}
	}
	return fact
}

// Earlier returns the versions before this release's that decided on some of the facts from one on.
func (r *Reach) Earlier(projection events.Projection, from uint64) (numbers []int) {
	versions := r.Streams[projection].Versions
	for i, version := range versions {
		if version.Number < projector.RulesVersion(projection) && (i == len(versions)-1 || versions[i+1].From >= from) {
			numbers = append(numbers, version.Number)
		}
	}
	return numbers
}

// Take notes the next of a stream's decisions, and refuses one that no release before this one, nor this one, makes.
func (s *Stream) Take(decision eventlog.StoredDecision, log uuid.UUID) error {
	problem, ours := "", projector.RulesVersion(decision.Projection)
	switch n := len(s.Versions); {
	case decision.Log != log:
		problem = "was made from another log"
	case decision.RulesVersion < 1 || decision.RulesVersion > ours:
		problem = fmt.Sprintf("claims rules version %d, and this release knows 1 to %d: it is forged, or a later release made it", decision.RulesVersion, ours)
	case n == 0:
		s.Versions = []Version{{Number: decision.RulesVersion}}
	case decision.RulesVersion < s.Versions[n-1].Number:
		problem = fmt.Sprintf("goes back to rules version %d", decision.RulesVersion)
	case decision.RulesVersion > s.Versions[n-1].Number:
		s.Versions = append(slices.Clip(s.Versions), Version{decision.RulesVersion, decision.Fact})
	}
	if problem != "" {
		return &eventlog.DecisionError{Projection: decision.Projection, Sequence: decision.Sequence, Problem: problem}
	}
	return nil
}

// A Survey is the ends of a hub's streams at one time, and what its worker says of them.
type Survey struct {
	Reach
	Ends map[events.Projection]StreamEnd
}

// A StreamEnd has no stream if no worker has created one.
type StreamEnd struct {
	Decisions *eventlog.Decisions
	Last      eventlog.StoredDecision
}

// A Noter gives the worker's note on its progress.
type Noter func(context.Context) (eventlog.ProgressNote, error)

// TakeSurvey proves from each stream how far it is decided. A note counts only if the stream holds all that it did
// when the note was made. Of the rules it knows only the last.
func TakeSurvey(ctx context.Context, log *eventlog.Log, noter Noter) (s Survey, err error) {
	// In this order, no note is ahead of a stream that is whole, and no decision ahead of the head.
	note, err := noter(ctx)
	if err != nil {
		return s, err
	}
	worker, err := log.Hub().Holder(ctx, eventlog.RoleWorker)
	if err != nil {
		return s, err
	}
	s.Working, s.Streams, s.Ends = worker != nil, map[events.Projection]Stream{}, map[events.Projection]StreamEnd{}
	damage := map[events.Projection]*eventlog.DecisionError{}
	for _, projection := range events.Projections() {
		s.Ends[projection], err = findEnd(ctx, log.Hub(), projection)
		damage[projection], _ = errors.AsType[*eventlog.DecisionError](err)
		if err != nil && damage[projection] == nil {
			return s, err
		}
	}
	if s.Pruning, err = log.Pruning(ctx); err != nil {
		return s, err
	}
	if s.Head, err = log.Head(ctx); err != nil {
		return s, err
	}
	bare := note.Projections == nil && note.Log == s.Head.Log
	if bare {
		note.Projections = progressOfSnapshot(ctx, log, note.Position)
	}
	for _, projection := range events.Projections() {
		end := s.Ends[projection]
		if last := end.Last; last.Log == s.Head.Log && last.Fact > s.Head.Sequence {
			return s, fmt.Errorf("the facts end at %d, and %s decision %d follows from fact %d: %w", s.Head.Sequence, projection, last.Sequence, last.Fact, eventlog.ErrFactsLost)
		}
		stream := s.prove(projection, end.Last, note.Projections[projection])
		stream.Damage = cmp.Or(damage[projection], stream.Damage)
		if stream.Damage != nil {
			stream.Decided = min(stream.Decided, end.Last.Fact)
		} else if noted := min(note.Sequence, s.Head.Sequence); bare && end.Decisions != nil && noted > stream.Decided {
			stream.Decided, stream.Unproved = noted, true
		}
		s.Streams[projection] = stream
	}
	s.proveDormant(note)
	return s, nil
}

// proveDormant takes an optional projection of which a worker's note says nothing as decided as far as the
// others are. That worker is of an earlier release, which recorded nothing that wakes the projection.
func (s *Survey) proveDormant(note eventlog.ProgressNote) {
	decided := s.Decided(slices.DeleteFunc(events.Projections(), events.Projection.Optional)...)
	for _, projection := range events.Projections() {
		if _, noted := note.Projections[projection]; projection.Optional() && !noted && s.Ends[projection].Last.Sequence == 0 && s.Streams[projection].Damage == nil {
			s.Streams[projection] = Stream{Decided: decided, Versions: []Version{{Number: projector.RulesVersion(projection)}}}
		}
	}
}

func findEnd(ctx context.Context, hub *eventlog.Hub, projection events.Projection) (end StreamEnd, err error) {
	end.Decisions, err = hub.Decisions(ctx, projection)
	if errors.Is(err, eventlog.ErrNoDecisions) {
		return end, nil
	}
	if err == nil {
		end.Last, err = end.Decisions.Tail(ctx)
	}
	return end, err
}

func (s *Survey) prove(projection events.Projection, last eventlog.StoredDecision, noted eventlog.ProjectionProgress) Stream {
	stream := Stream{Decided: last.Fact, Stopped: noted.Fault}
	if last.Sequence > 0 {
		if err := stream.Take(last, s.Head.Log); errors.As(err, &stream.Damage) {
			return Stream{Damage: stream.Damage}
		}
		if !last.Last {
			stream.Decided--
		}
	}
	switch holds := noted.Stream.Sequence <= last.Sequence && (noted.Stream.Sequence == 0 || noted.Stream.Epoch == last.Epoch); {
	case noted.Through.Log != s.Head.Log:
	case holds:
		stream.Decided = max(stream.Decided, min(noted.Through.Sequence, s.Head.Sequence))
		if last.Sequence == 0 && noted.RulesVersion > 0 {
			stream.Versions = []Version{{Number: noted.RulesVersion}}
		}
	case !s.Working:
		// A worker would be putting it right.
		stream.Damage = &eventlog.DecisionError{
			Projection: projection, Sequence: last.Sequence + 1,
			Problem: fmt.Sprintf("is missing: the stream has had %d, and now ends at %d", noted.Stream.Sequence, last.Sequence),
		}
	}
	return stream
}

// progressOfSnapshot stands in for a note of format 1, which does not say where the streams ended. Its snapshots do.
func progressOfSnapshot(ctx context.Context, log *eventlog.Log, noted events.Position) map[events.Projection]eventlog.ProjectionProgress {
	progress := map[events.Projection]eventlog.ProjectionProgress{}
	take := func(snapshot eventlog.Snapshot) bool {
		clear(progress)
		for projection, mark := range snapshot.Streams {
			progress[projection] = eventlog.ProjectionProgress{Through: snapshot.Position, Stream: mark}
		}
		return true
	}
	if !log.Restore(ctx, noted.Sequence, take, func(eventlog.Lines) error { return nil }, func(error) {}) {
		return nil
	}
	return progress
}
