package replay

import (
	"cmp"
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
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
	// UnknownKinds are KubeFleet's and Open Cluster Management's kinds that the hub serves and no rule reads.
	UnknownKinds []events.Kind `json:"unknownKinds,omitempty"`
	// Sealed is set if the log has segments. Facts and the projections' sizes count only what is still in the store.
	Sealed *eventlog.Sealed `json:"sealed,omitzero"`
	// SealingFault is set while attempts to seal the log fail.
	SealingFault *eventlog.SealingFault `json:"sealingFault,omitzero"`
	// Receivers are those that a notifier has served from this hub.
	Receivers []eventlog.ReceiverStatus `json:"receivers,omitempty"`
}

// ProjectionStatus describes one decision stream.
type ProjectionStatus struct {
	Projection events.Projection `json:"projection"`
	Decisions  eventlog.Size     `json:"decisions"`
	// RulesVersion and Epoch are those of the last decision.
	RulesVersion int    `json:"rulesVersion,omitzero"`
	Epoch        string `json:"epoch,omitempty"`
	// DecidedThrough is the last fact whose decisions the stream is proved to hold.
	DecidedThrough uint64 `json:"decidedThrough"`
	// Fault, unless empty, says how the stream is damaged, or why the worker has stopped the projection.
	Fault string `json:"fault,omitempty"`
	// Freshness is nil for a projection that has never waited for a kind.
	Freshness *events.Freshness `json:"freshness,omitzero"`
}

// Status describes a hub without folding its facts.
func Status(ctx context.Context, log *eventlog.Log) (HubStatus, error) {
	hub := log.Hub()
	status := HubStatus{Hub: hub.Name()}
	snapshots, snapshotsErr := hub.Snapshots(ctx)
	status.Snapshots = len(snapshots)
	unknown, unknownErr := log.UnknownKinds(ctx)
	status.UnknownKinds = unknown.Kinds
	survey, surveyErr := query.TakeSurvey(ctx, log, hub.ProgressNote)
	status.Head, status.Lag = survey.Head, survey.Head.Sequence-survey.Decided()
	var sizeErr, bridgeErr, workerErr, coverageErr, projectionsErr, sealedErr, sealingErr, receiversErr error
	status.Facts, sizeErr = log.Size(ctx)
	status.Bridge, bridgeErr = hub.Holder(ctx, eventlog.RoleBridge)
	status.Worker, workerErr = hub.Holder(ctx, eventlog.RoleWorker)
	status.Coverage, coverageErr = coverage(ctx, log, status.Head.Sequence)
	status.Projections, projectionsErr = projections(ctx, survey)
	status.Sealed, sealedErr = log.Sealed(ctx)
	status.SealingFault, sealingErr = hub.SealingFault(ctx)
	status.Receivers, receiversErr = hub.Receivers(ctx)
	return status, cmp.Or(surveyErr, snapshotsErr, sizeErr, bridgeErr, workerErr, coverageErr, unknownErr, projectionsErr, sealedErr, sealingErr, receiversErr)
}

// Lag counts the facts whose decisions the streams do not prove to be stored.
func Lag(ctx context.Context, log *eventlog.Log) (uint64, error) {
	survey, err := query.TakeSurvey(ctx, log, log.Hub().ProgressNote)
	return survey.Head.Sequence - survey.Decided(), err
}

func projections(ctx context.Context, survey query.Survey) ([]ProjectionStatus, error) {
	var all []ProjectionStatus
	for _, projection := range events.Projections() {
		stream, end := survey.Streams[projection], survey.Ends[projection]
		status := ProjectionStatus{
			Projection: projection, RulesVersion: end.Last.RulesVersion, Epoch: end.Last.Epoch, DecidedThrough: stream.Decided, Fault: stream.Stopped,
		}
		if err := survey.Check(projection); err != nil {
			status.Fault = err.Error()
		} else if end.Decisions != nil {
			if err := status.read(ctx, end.Decisions); err != nil {
				return nil, err
			}
		}
		all = append(all, status)
	}
	return all, nil
}

func (s *ProjectionStatus) read(ctx context.Context, stream *eventlog.Decisions) (err error) {
	if s.Decisions, err = stream.Size(ctx); err != nil {
		return err
	}
	key := events.Key{Entity: events.EntityFreshness, Name: string(s.Projection)}
	last, err := stream.LastOn(ctx, key)
	if last.Sequence == 0 {
		return err
	}
	change, err := last.Change()
	s.Freshness, _ = change.Value.(*events.Freshness)
	return err
}
