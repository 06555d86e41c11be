package workers

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/projector"
)

// Live shows one worker's state to the rest of its process, which then needs no fold of its own.
// The zero value is ready for [Options]. It is safe for concurrent use.
type Live struct {
	mu sync.Mutex
	// engine is nil between sessions. away is set unless the next one is about to begin.
	engine *fold.Engine
	away   bool
	// progress is that of the engine's session.
	progress atomic.Pointer[progress]
	// changed, unless nil, is closed by the next change.
	changed chan struct{}
}

// View waits until the worker has folded a fact, and returns its state then. It reports false if the
// worker is standing by, has no log, has failed or lacks a projection, or if the context ends.
func (l *Live) View(ctx context.Context, through uint64) (projector.View, bool) {
	for {
		view, reached, changed := l.look(through)
		if changed == nil {
			return view, reached
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return view, false
		}
	}
}

// Note returns the worker's progress as it is now, where [eventlog.Hub.ProgressNote] may be half a second old.
// It reports false while the worker has stored nothing for the hub.
func (l *Live) Note() (note eventlog.ProgressNote, ok bool) {
	if progress := l.progress.Load(); progress != nil {
		note = progress.note()
	}
	return note, note.Sequence > 0
}

// look returns a channel if the answer has to be waited for.
func (l *Live) look(through uint64) (view projector.View, reached bool, changed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.away || l.engine != nil && len(l.engine.Projections()) < len(events.Projections()):
		return view, false, nil
	case l.engine != nil && l.engine.World().Position.Sequence >= through:
		return (*projector.Fold)(l.engine).View(), true, nil
	case l.changed == nil:
		l.changed = make(chan struct{})
	}
	return view, false, l.changed
}

func (l *Live) setAway(away bool) {
	if l != nil {
		l.change(func() { l.engine, l.away = nil, away })
		l.progress.Store(nil)
	}
}

func (l *Live) show(engine *fold.Engine, progress *progress) {
	if l != nil {
		l.change(func() { l.engine = engine })
		l.progress.Store(progress)
	}
}

// change takes turns with the viewers, and wakes them.
func (l *Live) change(call func()) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.changed != nil {
			close(l.changed)
			l.changed = nil
		}
	}
	call()
}
