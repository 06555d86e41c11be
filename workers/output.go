package workers

import (
	"context"
	"fmt"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/prune"
)

// An output continues one projection's stream from wherever it ends.
type output struct {
	*eventlog.Publisher
	// origin has the fields that all the stream's new decisions share.
	origin events.Origin
	// found is the stream's last decision when the session began. All up to it are stored.
	found eventlog.StoredDecision
	// correcting is set until the stream has been brought in line with this release's state as of
	// fact correctAt. Until then the fold's own changes mean nothing to it.
	correcting bool
	correctAt  uint64
	// torn is set if an error has kept some of a fact's decisions from being added.
	torn bool
}

func openOutput(ctx context.Context, log *eventlog.Log, pruning eventlog.Pruning, projection events.Projection, version int) (*output, error) {
	publisher, err := log.Hub().Publisher(ctx, projection)
	if err != nil {
		return nil, err
	}
	if pruning.Sealed != nil {
		if err := refill(ctx, log, pruning, projection, publisher); err != nil {
			return nil, err
		}
	}
	// The head is read second, so that a rival's latest decision cannot be ahead of it.
	head, err := log.Head(ctx)
	if err != nil {
		return nil, err
	}
	floor, pruned := pruning.Through.Sequence, pruning.Streams.Of(projection)
	o := &output{Publisher: publisher, found: publisher.End()}
	o.origin = events.Origin{Log: head.Log, Projection: projection, Epoch: events.Epoch(version, 0), RulesVersion: version}
	switch found := o.found; {
	case found.Sequence == 0:
		// What the pruned facts decided cannot be derived again, so the stream begins with the base's state.
		o.correcting, o.correctAt = floor > 0, floor
		if pruned.Sequence > 0 {
			o.origin.Epoch = events.Epoch(version, floor)
		}
	case found.Log != head.Log:
		return nil, fmt.Errorf("hub %q: %w", log.Hub().Name(), eventlog.ErrForeignDecisions)
	case found.RulesVersion > version:
		return nil, fmt.Errorf("the %s rules are at version %d in the stream, and %d here: %w", projection, found.RulesVersion, version, ErrNewerRules)
	case found.Fact > head.Sequence:
		return nil, fmt.Errorf("%s decisions go up to fact %d, and the log ends at %d: %w", projection, found.Fact, head.Sequence, ErrDiverged)
	case found.Epoch == pruned.Epoch && found.Sequence < pruned.Sequence || found.Epoch != pruned.Epoch && found.Fact < floor:
		return nil, fmt.Errorf("%s decisions end at fact %d, and the log is pruned through %d: %w", projection, found.Fact, floor, ErrDiverged)
	default:
		o.origin.Epoch = found.Epoch
		o.correcting, o.correctAt = found.RulesVersion < version || found.Correction && !found.Last, max(found.Fact, floor)
	}
	return o, nil
}

// refill gives a lost stream what a seal had left in it, or the rest of that. So it goes on from its segments, in the same epoch.
func refill(ctx context.Context, log *eventlog.Log, seal eventlog.Pruning, projection events.Projection, publisher *eventlog.Publisher) error {
	mark, end := seal.Streams.Of(projection), publisher.End()
	if end.Sequence >= mark.Sequence {
		return nil
	}
	kept, err := prune.KeptInSegments(ctx, log, seal, projection)
	if err != nil {
		return err
	}
	before := mark.Sequence - uint64(len(kept))
	if end.Sequence == 0 {
		err = publisher.BeginAfter(ctx, before)
	} else if end.Sequence <= before || !end.Equal(kept[end.Sequence-before-1]) {
		// It is an older copy, which the caller refuses.
		return nil
	}
	for i := publisher.End().Sequence - before; err == nil && i < uint64(len(kept)); i++ {
		if err = publisher.Add(kept[i]); err == nil && publisher.Pending() >= maxPending {
			err = publisher.Flush(ctx)
		}
	}
	if err != nil {
		return err
	}
	return publisher.Flush(ctx)
}

// continuesFrom reports whether the stream holds every decision that a fold from a snapshot would not make again.
func (o *output) continuesFrom(snapshot eventlog.Snapshot) bool {
	mark := snapshot.Streams[o.origin.Projection]
	return mark.Epoch == o.origin.Epoch && mark.Sequence <= o.found.Sequence &&
		(!o.correcting || snapshot.Position.Sequence <= o.correctAt || o.found.Sequence == 0)
}

// startAfter takes note of where the fold starts. It may start beyond the base only from a snapshot
// that shows the stream to have been empty by right.
func (o *output) startAfter(sequence uint64) {
	o.correcting = o.correcting && sequence <= o.correctAt
}

func (o *output) mark() eventlog.StreamMark {
	return eventlog.StreamMark{Epoch: o.origin.Epoch, Sequence: o.End().Sequence}
}

// take adds those of a fact's changes that the stream lacks.
func (o *output) take(ctx context.Context, fact events.Position, changes []events.Change) error {
	atEnd := fact.Sequence == o.found.Fact
	if o.correcting || fact.Sequence < o.found.Fact || atEnd && o.found.Correction || !atEnd && len(changes) == 0 {
		return nil
	}
	origin := o.originAt(fact)
	if atEnd {
		if !gives(origin, changes, o.found.Decision) {
			return fmt.Errorf("%s decision %d is not what fact %d gives: %w", o.origin.Projection, o.found.Sequence, fact.Sequence, ErrDiverged)
		}
		origin.Index = o.found.Index + 1
	}
	return o.add(ctx, origin, changes[origin.Index:])
}

// gives reports whether a decision is among those of a fact's changes, in its place.
func gives(origin events.Origin, changes []events.Change, stored events.Decision) bool {
	if stored.Index < 0 || stored.Index >= len(changes) {
		return false
	}
	origin.Index, origin.Last = stored.Index, stored.Index == len(changes)-1
	decision, err := origin.Decide(changes[stored.Index])
	return err == nil && decision.Equal(stored)
}

// correct appends what turns the stream's state into the fold's at correctAt. It starts from what is
// stored, so it also completes corrections that were cut short.
func (o *output) correct(ctx context.Context, at events.Position, state events.State) error {
	stored, err := o.State(ctx)
	if err != nil {
		return err
	}
	var changes []events.Change
	if from, to := o.found.RulesVersion, o.origin.RulesVersion; from != 0 && from != to {
		marker := events.Key{Entity: events.EntityRules, Name: string(o.origin.Projection)}
		changes = append(changes, events.NewChange(marker, nil, &events.RulesChange{From: from, To: to}))
	}
	origin := o.originAt(at)
	origin.Correction = true
	if o.found.Fact == o.correctAt {
		origin.Index = o.found.Index + 1
	}
	o.correcting = false
	return o.add(ctx, origin, append(changes, stored.Diff(state)...))
}

func (o *output) originAt(fact events.Position) events.Origin {
	origin := o.origin
	origin.Fact, origin.Time = fact.Sequence, fact.Time
	return origin
}

// add stores full batches as it goes, since the end of a listing can give a million decisions.
func (o *output) add(ctx context.Context, origin events.Origin, changes []events.Change) error {
	for decision, err := range origin.DecideAll(changes) {
		if err == nil {
			err = o.Add(decision)
		}
		if err == nil && o.Pending() >= maxPending {
			err = o.Flush(ctx)
		}
		if err != nil {
			o.torn = true
			return err
		}
	}
	return nil
}
