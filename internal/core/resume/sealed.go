package resume

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// fromBase hands start the lines of the latest base from which some projections can be folded, or nil for the log's first fact.
//
// A prune's base is all that is left. A seal's is a short cut, and is taken only under the rules that made it,
// so that the outcome is that of folding every fact.
func fromBase(ctx context.Context, log *eventlog.Log, options Options, projections []events.Projection, start func(eventlog.Lines) error) error {
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return err
	}
	usable := func(rules map[events.Projection]int) bool {
		return !options.FromStart && !slices.ContainsFunc(projections, func(p events.Projection) bool { return !options.Rules.Spec(p).MadeBy(rules) })
	}
	var base *events.Base
	if pruning.Sealed == nil || pruning.Through.Sequence <= options.Through && usable(pruning.Sealed.Rules) {
		base, err = log.PackedBase(ctx, pruning)
	} else {
		var sealed *segment.Reader
		if sealed, err = log.Segments(ctx, pruning); err == nil {
			base, err = sealed.Base(ctx, sealed.Nearest(options.Through, func(opening *segment.Opening) bool { return usable(opening.Rules) }))
		}
	}
	switch {
	case err != nil:
		return err
	case base == nil:
		return start(nil)
	}
	return start(base.All())
}
