package hubs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/replay"
)

// present returns a hub's coverage for someone who follows some projections. It needs no index, and so can be asked again and again.
// A running worker is behind only if it has not decided on the fact that is due.
func present(ctx context.Context, store *eventlog.Store, name string, projections []events.Projection, due uint64) Coverage {
	c := Coverage{Hub: name, State: Fresh}
	log, _, err := Open(ctx, store, name)
	var status replay.HubStatus
	if err == nil {
		status, err = replay.Status(ctx, log)
	}
	switch {
	case errors.Is(err, eventlog.ErrDenied):
		c.State, c.Reason = Unchecked, "how well it is observed cannot be seen, since "+err.Error()
	case err != nil:
		c.Fail(err)
	default:
		c.take(status, projections, due)
	}
	return c
}

func (c *Coverage) take(status replay.HubStatus, projections []events.Projection, due uint64) {
	c.Fact, c.DecidedThrough, c.ObservedUntil = status.Head.Sequence, status.Head.Sequence, status.Head.Time
	var (
		active []events.Projection
		fault  string
	)
	for _, p := range status.Projections {
		if !slices.Contains(projections, p.Projection) {
			continue
		}
		c.DecidedThrough = min(c.DecidedThrough, p.DecidedThrough)
		if p.Fault != "" {
			fault = fmt.Sprintf("projection %s: %s", p.Projection, p.Fault)
		}
		if p.Freshness != nil || len(projections) == 1 || alwaysDecides(p.Projection) {
			active = append(active, p.Projection)
		}
		if p.Freshness != nil && p.Freshness.Stale && p.Freshness.Since.Before(c.ObservedUntil) {
			c.ObservedUntil = p.Freshness.Since
		}
	}
	reads := readBy(active)
	kinds := slices.DeleteFunc(status.Coverage, func(kind events.KindStatus) bool { return !reads(kind.Kind) })
	for _, kind := range kinds {
		if kind.State == events.Watching && kind.Confirmed.Before(c.ObservedUntil) {
			c.ObservedUntil = kind.Confirmed
		}
	}
	if reason := waitingFor(kinds); reason != "" {
		c.State, c.Reason = Stale, reason
	} else {
		c.awaitConfirmation(status.Bridge, time.Now())
	}
	if fault != "" {
		c.worsen(Failed, fault)
	} else if status.Worker == nil || c.DecidedThrough < due {
		c.Lack(c.Fact-c.DecidedThrough, status.Worker != nil)
	}
}

// alwaysDecides reports whether a projection is neither optional nor switched by a setting.
func alwaysDecides(projection events.Projection) bool {
	return !projection.Optional() && products.Rules.Spec(projection).Enabled == nil
}
