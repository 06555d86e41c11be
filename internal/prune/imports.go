package prune

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// UnfinishedImport returns the fact that began an import which can still be completed, or 0. That needs the log as
// it was before, so nothing from the fact before it on may be purged. Once a bridge has recorded, it cannot be completed.
func UnfinishedImport(ctx context.Context, log *eventlog.Log) (uint64, error) {
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return 0, err
	}
	var begun uint64
	subjects := []string{events.FactSubject(events.Import{}), events.FactSubject(events.Coverage{})}
	for fact, err := range log.FactsOn(ctx, pruning.Through.Sequence, eventlog.Follow-1, subjects...) {
		var body events.Body
		if err == nil {
			body, err = fact.Body()
		}
		if err != nil {
			return 0, err
		}
		mark, isImport := body.(events.Import)
		coverage, _ := body.(events.Coverage)
		if isImport && !mark.Finished {
			begun = fact.Sequence
		} else if isImport || slices.ContainsFunc(coverage.Kinds, func(kind events.KindCoverage) bool { return kind.Reason == streams.BridgeStarted }) {
			begun = 0
		}
	}
	return begun, nil
}
