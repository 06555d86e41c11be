package report

import (
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// An EvictionReport lists the eviction requests that were decided in a range.
type EvictionReport struct {
	Header
	// Rows are in the order of the verdicts.
	Rows []EvictionRow `json:"rows"`
}

// An EvictionRow is a verdict, with what had become of it by the range's end.
type EvictionRow struct {
	replay.Verdict
	// Executed is true if the log shows that the eviction was carried out, not merely allowed.
	Executed bool `json:"executed"`
	// Author says who asked, in a log with audit events.
	Author *replay.Author `json:"author,omitzero"`
}

// Evictions reports on requests whether or not they still exist.
func Evictions(ctx context.Context, log *eventlog.Log, options Options) (EvictionReport, error) {
	ctx, w, header, err := options.open(ctx, log, events.ProjectionEviction)
	if err != nil {
		return EvictionReport{}, err
	}
	verdicts, err := w.Verdicts(ctx)
	if err != nil {
		return EvictionReport{}, err
	}
	report, reader := EvictionReport{Header: header}, edits.Open(ctx, query.In(ctx, log.Hub()))
	for _, verdict := range verdicts {
		if options.wants(verdict.Cluster) {
			report.Rows = append(report.Rows, EvictionRow{verdict, verdict.CarriedOut(), whoAsked(reader, verdict)})
		}
	}
	return report, reader.Err()
}

func whoAsked(reader *edits.Reader, verdict replay.Verdict) *replay.Author {
	if !reader.Audited() {
		return nil
	}
	request := events.Ref{Kind: products.Evictions.Request, Name: verdict.Name}
	if added := reader.Last(request, verdict.RequestFact, func(e *edits.Edit) bool { return e.Action != edits.Changed }); added != nil && added.Action == edits.Added {
		return added.Author
	}
	return nil
}
