package report

import (
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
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
}

// Evictions reports on requests whether or not they still exist.
func Evictions(ctx context.Context, log *eventlog.Log, options Options) (EvictionReport, error) {
	ctx, w, header, err := options.open(ctx, log, events.ProjectionEviction)
	if err != nil {
		return EvictionReport{}, err
	}
	verdicts, err := w.Verdicts(ctx)
	report := EvictionReport{Header: header}
	for _, verdict := range verdicts {
		if options.wants(verdict.Cluster) {
			report.Rows = append(report.Rows, EvictionRow{verdict, verdict.CarriedOut()})
		}
	}
	return report, err
}
