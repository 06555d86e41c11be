package query

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/prune"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// unsealed answers as if no seal had taken anything out of the streams. The live queries see a log that is
// pruned at the seal, and get every question that they can answer in full. The rest is read from segments, when it is asked for.
type unsealed struct {
	live   Queries
	seal   eventlog.Pruning
	sealed *segment.Reader
	reach  Reach
}

func unseal(ctx context.Context, log *eventlog.Log, live Queries) (*unsealed, error) {
	reach := live.Reach()
	sealed, err := log.Segments(ctx, reach.Pruning)
	if err != nil {
		return nil, err
	}
	u := &unsealed{live: live, seal: reach.Pruning, sealed: sealed, reach: reach}
	u.reach.Pruning, u.reach.Confirmed = eventlog.Pruning{Pruned: sealed.Start, Fact: u.seal.Sealed.Pruned}, sealed.Confirmed
	u.reach.Streams = maps.Clone(reach.Streams)
	for projection, stream := range reach.Streams {
		var versions []Version
		for _, version := range sealed.Versions[projection] {
			versions = append(versions, Version(version))
		}
		if len(versions) == 0 {
			continue
		}
		versions[0].From = 0
		last := versions[len(versions)-1].Number
		stream.Versions = append(versions, slices.DeleteFunc(slices.Clone(stream.Versions), func(v Version) bool { return v.Number <= last })...)
		u.reach.Streams[projection] = stream
	}
	return u, nil
}

// ArchiveAway reports whether an error comes from segments that are out of reach, rather than missing or damaged.
func ArchiveAway(err error) bool {
	unread, sealed := errors.AsType[*segment.Error](err)
	return sealed && !unread.Lost()
}

func (u *unsealed) Reach() Reach { return u.reach }

func (u *unsealed) Close() { Close(u.live) }

// isLive reports whether the live queries know the state at a fact.
func (u *unsealed) isLive(fact uint64) bool { return fact >= u.seal.Through.Sequence }

func (u *unsealed) Locate(ctx context.Context, bound Bound) (events.Position, error) {
	before := func(p events.Position) bool {
		return bound.Fact < p.Sequence || !bound.Time.IsZero() && bound.Time.Before(p.Time)
	}
	switch {
	case !before(u.seal.Through):
		return u.live.Locate(ctx, bound)
	case before(u.sealed.Start.Through):
		return events.Position{}, nil
	}
	return u.sealed.Locate(ctx, bound.Fact, bound.Time)
}

func (u *unsealed) History(ctx context.Context, selection Selection) iter.Seq2[Row, error] {
	if u.isLive(selection.After) {
		return u.live.History(ctx, selection)
	}
	return u.historyFrom(ctx, &u.sealed.Segments[0], selection)
}

// historyFrom yields a segment's opening in place of the decisions before it.
func (u *unsealed) historyFrom(ctx context.Context, from *segment.Entry, selection Selection) iter.Seq2[Row, error] {
	var streams []iter.Seq2[Row, error]
	for _, projection := range selection.Reads() {
		streams = append(streams, u.sealedRows(ctx, from, projection, selection))
	}
	if !u.isLive(selection.Through) {
		return Merge(selection.Order(), streams...)
	}
	// A change of rules may have added corrections to the last sealed fact.
	at := u.seal.Through.Sequence
	streams = append(streams, keep(u.live.History(ctx, selection.Between(at-1, at)), func(row Row) bool {
		kept := u.seal.Streams.Of(row.Projection)
		return row.Epoch != kept.Epoch || row.Sequence > kept.Sequence
	}))
	return inOrder(selection.Reverse, Merge(selection.Order(), streams...), u.live.History(ctx, selection.Between(at, selection.Through)))
}

func (u *unsealed) sealedRows(ctx context.Context, from *segment.Entry, projection events.Projection, selection Selection) iter.Seq2[Row, error] {
	subjects, _ := selection.Subjects(projection)
	wanted := segment.Selection{Filter: segment.Filter{Subjects: subjects}, After: selection.After, Through: selection.Through, Reverse: selection.Reverse}
	var decisions iter.Seq2[segment.Decision, error]
	if len(selection.Entities) > 0 && !slices.ContainsFunc(selection.Entities, func(e events.Entity) bool { return !segment.HasDecisions(e) }) {
		decisions = keep(inSliceOrder(selection.Reverse, u.sealed.Catalog.Decisions), func(d segment.Decision) bool {
			return d.Projection == projection && d.Fact > wanted.After && d.Fact <= wanted.Through
		})
	} else {
		decisions = inOrder(selection.Reverse, u.sealed.Kept(ctx, from, projection, wanted), u.sealed.From(from).Decisions(ctx, projection, wanted))
	}
	return keep(flow.Map(prune.Stored(decisions), NewRow), func(row Row) bool {
		return selection.Has(projection, row.Key) && selection.HasState(row.State)
	})
}

func (u *unsealed) Tracks(ctx context.Context, selection Selection) iter.Seq2[Row, error] {
	if u.isLive(selection.After) {
		return u.live.Tracks(ctx, selection)
	}
	from := u.sealed.Nearest(selection.After, func(*segment.Opening) bool { return true })
	return tracks(selection, func(all Selection) iter.Seq2[Row, error] { return u.historyFrom(ctx, from, all) })
}

func (u *unsealed) Tallies(ctx context.Context, at Selection) iter.Seq2[Tally, error] {
	if u.isLive(at.Through) {
		return u.live.Tallies(ctx, at)
	}
	return count(items(u.Tracks(ctx, Selection{}.At(at.Through)), ""))
}

func inOrder[T any](reverse bool, earlier, later iter.Seq2[T, error]) iter.Seq2[T, error] {
	if reverse {
		return Concat(later, earlier)
	}
	return Concat(earlier, later)
}

func inSliceOrder[T any](reverse bool, items []T) iter.Seq2[T, error] {
	if reverse {
		items = slices.Clone(items)
		slices.Reverse(items)
	}
	return Slice(items)
}
