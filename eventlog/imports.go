package eventlog

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// UnfinishedImport returns the fact that began an import which can still be completed, or 0. That needs the log as
// it was before, so nothing from the fact before it on may be purged. Once a bridge has recorded, it cannot be completed.
//
// Deprecated: internal to fleetfold.
func (l *Log) UnfinishedImport(ctx context.Context) (uint64, error) {
	last, err := l.stream.lastOn(ctx, events.FactPrefix(l.hub.name)+events.FactSubject(events.Import{}), l.firstFault)
	// An archive may end anywhere, and then only looks as if its import had been interrupted.
	if last == nil || last.header.Get(headerRestored) != "" {
		return 0, err
	}
	var body events.Body
	fact, err := l.parse(last)
	if err == nil {
		body, err = fact.Body()
	}
	if mark, known := body.(events.Import); !known || mark.Finished {
		return 0, err
	}
	for body, err := range flow.Map(l.FactsOn(ctx, fact.Sequence, Follow-1, events.FactSubject(events.Coverage{})), events.Fact.Body) {
		coverage, _ := body.(events.Coverage)
		if err != nil || streams.StartsBridge(coverage) {
			return 0, err
		}
	}
	return fact.Sequence, nil
}
