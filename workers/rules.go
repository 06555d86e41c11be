package workers

import (
	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

// rules is what a worker needs of one release's projections.
type rules interface {
	version(events.Projection) int
	// identity tells which snapshots the release can use.
	identity() string
	// start returns a new fold, or restores one if there are lines.
	start(eventlog.Lines) (fold, error)
}

// fold is as much of a [projector.Fold] as a worker uses.
type fold interface {
	Apply(projector.Input) []projector.Output
	Position() events.Position
	Objects() int
	Coverage() []events.KindStatus
	View(...events.Projection) projector.View
	State(...events.Projection) events.State
	Snapshot() eventlog.Lines
}

type thisRelease struct{}

func (thisRelease) version(projection events.Projection) int {
	return projector.RulesVersion(projection)
}
func (thisRelease) identity() string { return projector.Rules() }

func (thisRelease) start(lines eventlog.Lines) (fold, error) {
	if lines == nil {
		return projector.New(), nil
	}
	return projector.Restore(lines)
}
