package replay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// HubStatus says how well a hub is being recorded and decided on.
type HubStatus struct {
	Hub   string          `json:"hub"`
	Head  events.Position `json:"head"`
	Facts eventlog.Size   `json:"facts"`
	// Bridge and Worker are the processes that have those roles now, if any.
	Bridge *eventlog.Holder `json:"bridge,omitzero"`
	Worker *eventlog.Holder `json:"worker,omitzero"`
	// Lag is what [Lag] returns. A worker notes its progress twice a second.
	Lag         uint64              `json:"lag"`
	Snapshots   int                 `json:"snapshots"`
	Projections []ProjectionStatus  `json:"projections"`
	Coverage    []events.KindStatus `json:"coverage"`
}

// ProjectionStatus describes one decision stream.
type ProjectionStatus struct {
	Projection events.Projection `json:"projection"`
	Decisions  eventlog.Size     `json:"decisions"`
	// RulesVersion and Epoch are those of the last decision.
	RulesVersion int    `json:"rulesVersion,omitzero"`
	Epoch        string `json:"epoch,omitempty"`
	// Freshness is nil for a projection that has never waited for a kind.
	Freshness *events.Freshness `json:"freshness,omitzero"`
}

// Status describes a hub without folding its facts.
func Status(ctx context.Context, log *eventlog.Log) (HubStatus, error) {
	hub := log.Hub()
	status := HubStatus{Hub: hub.Name()}
	snapshots, snapshotsErr := hub.Snapshots(ctx)
	status.Snapshots = len(snapshots)
	var headErr, lagErr, sizeErr, bridgeErr, workerErr, coverageErr, projectionsErr error
	status.Head, headErr = log.Head(ctx)
	status.Lag, lagErr = Lag(ctx, log)
	status.Facts, sizeErr = log.Size(ctx)
	status.Bridge, bridgeErr = hub.Holder(ctx, eventlog.RoleBridge)
	status.Worker, workerErr = hub.Holder(ctx, eventlog.RoleWorker)
	status.Coverage, coverageErr = coverage(ctx, log, status.Head.Sequence)
	status.Projections, projectionsErr = projections(ctx, hub)
	return status, cmp.Or(headErr, lagErr, snapshotsErr, sizeErr, bridgeErr, workerErr, coverageErr, projectionsErr)
}

// Lag counts the facts whose decisions are not known to be stored.
func Lag(ctx context.Context, log *eventlog.Log) (uint64, error) {
	progress, err := log.Hub().Progress(ctx)
	if err != nil {
		return 0, err
	}
	head, err := log.Head(ctx)
	if progress.Log != head.Log {
		return head.Sequence, err
	}
	return head.Sequence - min(progress.Sequence, head.Sequence), err
}

func coverage(ctx context.Context, log *eventlog.Log, head uint64) ([]events.KindStatus, error) {
	kinds, err := log.Coverage(ctx, head)
	if err != nil {
		return nil, err
	}
	var tick events.Tick
	fact, err := log.LastFact(ctx, events.FactSubject(tick))
	if fact != nil {
		var body events.Body
		body, err = fact.Body()
		tick, _ = body.(events.Tick)
	}
	for i := range kinds {
		if status := &kinds[i]; status.State != events.Watching {
			status.Confirmed = time.Time{}
		} else if until := tick.Confirmed[status.Kind]; until.After(status.Confirmed) {
			status.Confirmed = until
		}
	}
	return kinds, err
}

func projections(ctx context.Context, hub *eventlog.Hub) ([]ProjectionStatus, error) {
	var all []ProjectionStatus
	for _, projection := range events.Projections() {
		status := ProjectionStatus{Projection: projection}
		stream, err := hub.Decisions(ctx, projection)
		if err == nil {
			err = status.read(ctx, stream)
		}
		if err != nil && !errors.Is(err, eventlog.ErrNoDecisions) {
			return nil, err
		}
		all = append(all, status)
	}
	return all, nil
}

func (s *ProjectionStatus) read(ctx context.Context, stream *eventlog.Decisions) (err error) {
	if s.Decisions, err = stream.Size(ctx); err != nil {
		return err
	}
	tail, err := stream.Tail(ctx)
	if err != nil {
		return err
	}
	s.RulesVersion, s.Epoch = tail.RulesVersion, tail.Epoch
	key := events.Key{Entity: events.EntityFreshness, Name: string(s.Projection)}
	last, err := stream.LastOn(ctx, key)
	if last.Sequence == 0 {
		return err
	}
	change, err := last.Change()
	s.Freshness, _ = change.Value.(*events.Freshness)
	return err
}
