// Package resume finds the latest place in a log from which each projection can be folded.
package resume

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// Options say which projections are wanted, and where they may start.
type Options struct {
	Rules *fold.Rules
	Scope fold.Scope
	// Through is the last fact that a snapshot may hold.
	Through uint64
	// Usable is asked about each projection that the rules can restore from a snapshot. Nil takes no snapshot.
	Usable func(eventlog.Snapshot, events.Projection) bool
	// FromStart passes over the bases of seals too.
	FromStart bool
	// Skipped is told of a snapshot that could not be read.
	Skipped func(error)
}

// Engines returns engines that run each wanted projection once, the furthest first. There is more
// than one only if a rule change or a fault has left some projections without the others' snapshot.
func Engines(ctx context.Context, log *eventlog.Log, options Options) (engines []*fold.Engine, err error) {
	for rest := options.Rules.Projections(options.Scope); len(rest) > 0; {
		var engine *fold.Engine
		scope := options.Scope
		usable := func(snapshot eventlog.Snapshot) bool {
			scope.Projections = slices.DeleteFunc(options.Rules.Restorable(snapshot.Rules, rest...), func(projection events.Projection) bool {
				return !options.Usable(snapshot, projection)
			})
			return len(scope.Projections) > 0
		}
		restore := func(lines eventlog.Lines) (err error) {
			engine = options.Rules.New(scope)
			if lines != nil {
				engine, err = options.Rules.Restore(scope, lines)
			}
			return err
		}
		if options.Usable == nil || !log.Restore(ctx, options.Through, usable, restore, options.Skipped) {
			scope.Projections = rest
			if err := fromBase(ctx, log, options, rest, restore); err != nil {
				return nil, err
			}
		}
		engines = append(engines, engine)
		rest = slices.DeleteFunc(slices.Clone(rest), func(projection events.Projection) bool { return slices.Contains(scope.Projections, projection) })
	}
	return engines, nil
}
