package workers

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// errDefect is a panic in a projection's rules.
var errDefect = errors.New("a defect of fleetfold")

// isProjectionFault reports whether an error of a projection's rules or stream says nothing of the others'.
func isProjectionFault(err error) bool {
	_, damaged := errors.AsType[*eventlog.DecisionError](err)
	_, sealed := errors.AsType[*segment.Error](err)
	return damaged || sealed || slices.ContainsFunc([]error{errDefect, ErrDiverged, eventlog.ErrForeignDecisions, eventlog.ErrReplaced, eventlog.ErrFull, eventlog.ErrTooLarge},
		func(fault error) bool { return errors.Is(err, fault) })
}

// progress is how far each projection of a session has got. It is safe for concurrent use.
type progress struct {
	hub    *eventlog.Hub
	logger *slog.Logger

	// storing guards noted, and keeps the notes in order.
	storing sync.Mutex
	noted   map[events.Projection]eventlog.ProjectionProgress

	mu sync.Mutex
	// latest is the last fact that any projection has reached.
	latest  events.Position
	reached map[events.Projection]eventlog.ProjectionProgress
	stopped map[events.Projection]error
	retry   map[events.Projection]time.Duration
}

// begin takes the last session's note, which still holds for a projection that does not start.
func (p *progress) begin(ctx context.Context) {
	note, _ := p.hub.ProgressNote(ctx) // Without it, such a projection shows too much lag.
	p.reached, p.stopped, p.retry = map[events.Projection]eventlog.ProjectionProgress{}, map[events.Projection]error{}, map[events.Projection]time.Duration{}
	for _, projection := range events.Projections() {
		reached := note.Projections[projection]
		reached.Fault = ""
		p.reached[projection] = reached
	}
}

// reach must follow a flush.
func (p *progress) reach(position events.Position, outputs []*output) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if position.Sequence >= p.latest.Sequence {
		p.latest = position
	}
	for _, o := range outputs {
		p.reached[o.origin.Projection] = eventlog.ProjectionProgress{Through: position, Stream: o.mark(), RulesVersion: o.origin.RulesVersion}
		if o.correcting {
			// Its stream is still as other rules left it.
			p.reached[o.origin.Projection] = eventlog.ProjectionProgress{}
		}
	}
}

func (p *progress) note() eventlog.ProgressNote {
	p.mu.Lock()
	defer p.mu.Unlock()
	note := eventlog.ProgressNote{Position: p.latest, Projections: maps.Clone(p.reached)}
	for projection, reached := range note.Projections {
		if reached.Through.Log != p.latest.Log {
			reached = eventlog.ProjectionProgress{}
		}
		if fault := p.stopped[projection]; fault != nil {
			reached.Fault = fault.Error()
		}
		if reached.Through.Sequence < note.Sequence {
			note.Position = reached.Through
		}
		note.Projections[projection] = reached
	}
	return note
}

// store stops nothing if it fails, and the next call makes up for that.
func (p *progress) store(ctx context.Context) {
	p.storing.Lock()
	defer p.storing.Unlock()
	note := p.note()
	if maps.Equal(note.Projections, p.noted) {
		return
	}
	if err := p.hub.SetProgressNote(ctx, note); err == nil {
		p.noted = note.Projections
	} else if ctx.Err() == nil {
		p.logger.Warn("status will show too much lag", "error", err)
	}
}

func (p *progress) stop(projection events.Projection, fault error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped[projection] = fault
}

func (p *progress) resume(outputs []*output) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, o := range outputs {
		delete(p.stopped, o.origin.Projection)
	}
}

func (p *progress) fault(projection events.Projection) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stopped[projection]
}

// faults joins those of all projections.
func (p *progress) faults() (err error) {
	for _, projection := range events.Projections() {
		err = errors.Join(err, p.fault(projection))
	}
	return err
}

func (p *progress) nextRetry(projection events.Projection) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retry[projection] = min(max(2*p.retry[projection], minRetry), maxRetry)
	return p.retry[projection]
}
