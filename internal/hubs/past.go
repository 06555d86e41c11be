package hubs

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// Assess finds out how well the kinds that some projections read were observed at a point. It goes by the
// facts, so that it holds for a hub whose decisions are missing or damaged too.
func (c *Coverage) Assess(ctx context.Context, past *query.Past, point replay.Point, projections []events.Projection) error {
	at, err := point.Locate(query.With(ctx, past), past.Log)
	*c = Coverage{Hub: c.Hub, State: Fresh, Fact: at.Sequence, DecidedThrough: past.Decided(projections...)}
	if err != nil {
		return err
	}
	if at.Sequence == 0 {
		moment, _ := point.Time()
		return NotRecorded("nothing had been recorded by " + fold.Stamp(moment))
	}
	for _, projection := range projections {
		if stopped := past.Streams[projection].Stopped; stopped != "" {
			c.Notef("The worker has stopped the %s projection: %s.", projection, stopped)
		}
	}
	header, err := past.Header(ctx, at)
	if err != nil {
		return err
	}
	active, staleSince, err := activeAt(ctx, past, at.Sequence, header.Settings, projections)
	if err != nil {
		return err
	}
	reads := readBy(active)
	if reason := waitingFor(slices.DeleteFunc(header.Statuses(), func(kind events.KindStatus) bool { return !reads(kind.Kind) })); reason != "" {
		c.State, c.Reason, c.ObservedUntil = Stale, reason, staleSince
		return nil
	}
	end, interrupted, err := observationEnd(ctx, past, at.Sequence, reads)
	if err == nil {
		c.ObservedUntil, err = past.WatchedUntil(ctx, end, reads)
	}
	if err != nil {
		return err
	}
	return c.compare(ctx, past, point, interrupted)
}

// NoteFolded names the missing and damaged decisions that a whole answer did without.
func (c *Coverage) NoteFolded(past *query.Past, projections []events.Projection) {
	if !past.Working && !c.Lacking() && c.DecidedThrough < c.Fact && past.Check(projections...) == nil {
		c.Notef("The answer is folded from the facts, since no worker is running and the stored decisions reach only fact %d.", c.DecidedThrough)
	}
	for _, projection := range projections {
		if err := past.Check(projection); err != nil {
			c.Notef("The answer is folded from the facts, since %v.", err)
		}
	}
}

// compare holds the time up to which the hub was observed against the moment asked about.
func (c *Coverage) compare(ctx context.Context, past *query.Past, point replay.Point, interrupted bool) error {
	bridge, err := past.Log.Hub().Holder(ctx, eventlog.RoleBridge)
	switch moment, isTime := point.Time(); {
	case isTime && !moment.After(c.ObservedUntil):
		c.ObservedUntil = moment
	case interrupted:
		c.State, c.Reason = Stale, reasonGap
	case isTime && moment.Before(time.Now()):
		c.awaitConfirmation(bridge, moment)
	default:
		c.awaitConfirmation(bridge, time.Now())
	}
	return err
}

// awaitConfirmation judges a moment that nothing has confirmed yet. A running bridge may still do so.
func (c *Coverage) awaitConfirmation(bridge *eventlog.Holder, moment time.Time) {
	if bridge == nil {
		c.State, c.Reason = Stale, reasonNoBridge
	} else if moment.Sub(c.ObservedUntil) > confirmationLag {
		c.State, c.Reason = Stale, reasonSilent
	}
}

// activeAt leaves out the projections that are switched off or dormant, unless nothing else is asked about: a
// role from before their kinds makes no hub stale. It also returns since when the stored decisions have one of the others stale.
func activeAt(
	ctx context.Context, past *query.Past, fact uint64, settings events.Settings, projections []events.Projection,
) (active []events.Projection, staleSince time.Time, _ error) {
	for _, projection := range projections {
		var freshness *events.Freshness
		if past.Check(projection) == nil {
			key := events.Key{Entity: events.EntityFreshness, Name: string(projection)}
			selection := query.Exactly(key).BackFrom(fact)
			selection.Projections = []events.Projection{projection}
			last, err := query.First(past.History(ctx, selection))
			var change events.Change
			if err == nil && last.Sequence > 0 {
				change, err = last.Change()
			}
			if err != nil {
				return nil, time.Time{}, err
			}
			freshness, _ = change.Value.(*events.Freshness)
		}
		enabled := products.Rules.Spec(projection).Enabled
		if len(projections) == 1 || (enabled == nil || enabled(settings)) && (!projection.Optional() || freshness != nil) {
			active = append(active, projection)
		}
		if freshness != nil && freshness.Stale && (staleSince.IsZero() || freshness.Since.Before(staleSince)) {
			staleSince = freshness.Since
		}
	}
	return active, staleSince, nil
}

func readBy(projections []events.Projection) func(events.Kind) bool {
	return func(kind events.Kind) bool {
		return slices.ContainsFunc(projections, func(projection events.Projection) bool { return projector.Reads(projection, kind) })
	}
}

// observationEnd returns the last fact before the watch of some kinds was next interrupted, or else the head.
// A gap is learnt afterwards, so only that fact can tell whether an earlier moment was observed.
func observationEnd(ctx context.Context, past *query.Past, after uint64, reads func(events.Kind) bool) (_ events.Position, interrupted bool, _ error) {
	end := past.Head.Sequence
	for change, err := range past.CoverageChanges(ctx, after, end) {
		if err != nil {
			return events.Position{}, false, err
		}
		if slices.ContainsFunc(change.Kinds, func(kind events.KindCoverage) bool {
			return reads(kind.Kind) && (kind.State == events.Listing || kind.State == events.Forbidden)
		}) {
			end, interrupted = change.Sequence-1, true
		}
	}
	position, err := past.Find(ctx, query.Bound{Fact: end})
	return position, interrupted, err
}
