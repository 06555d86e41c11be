package workers

import (
	"context"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/wait"
	"github.com/fleetfold/fleetfold/projector"
)

const livePoll = 2 * time.Millisecond

// Live shows one worker's state to the rest of its process, which then needs no fold of its own.
// The zero value is ready for [Options]. It is safe for concurrent use.
type Live struct {
	mu sync.Mutex
	// fold is nil between sessions. away is set unless the next one is about to begin.
	fold fold
	away bool
}

// View waits until the worker has folded a fact, and returns its state then. It reports false if the
// worker is standing by, has no log or has failed, or if the context ends.
func (l *Live) View(ctx context.Context, through uint64) (projector.View, bool) {
	for {
		view, reached, away := l.look(through)
		if reached || away || wait.For(ctx, livePoll) != nil {
			return view, reached
		}
	}
}

func (l *Live) look(through uint64) (view projector.View, reached, away bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.fold == nil || l.fold.Position().Sequence < through {
		return view, false, l.away
	}
	return l.fold.View(), true, false
}

func (l *Live) setAway(away bool) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fold, l.away = nil, away
}

// share returns the fold that the session uses from now on.
func (l *Live) share(f fold) fold {
	if l == nil {
		return f
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fold = f
	return sharedFold{f, &l.mu}
}

// A sharedFold takes turns with the viewers in all that changes the fold or lends its memory.
type sharedFold struct {
	fold
	mu *sync.Mutex
}

func (s sharedFold) Apply(input projector.Input) []projector.Output {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fold.Apply(input)
}

func (s sharedFold) State(projections ...events.Projection) events.State {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fold.State(projections...)
}

func (s sharedFold) Snapshot() eventlog.Lines {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fold.Snapshot()
}
