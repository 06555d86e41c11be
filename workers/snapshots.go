package workers

import (
	"context"
	"sync"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A snapshotter saves a fold now and then, in the background. Snapshots are only a cache, so its
// failures are logged and stop nothing.
type snapshotter struct {
	*session
	// kept is the fact of the last snapshot that stays, and latest that of the last of any sort.
	kept, latest uint64
	// tidy is set while snapshots of other rules may have become useless.
	tidy   bool
	saving sync.WaitGroup
}

// newSnapshotter looks for the last snapshot that stays, up to the fact at which a lane starts.
func newSnapshotter(ctx context.Context, session *session, start uint64) *snapshotter {
	s := &snapshotter{session: session, latest: start}
	snapshots, _ := s.log.Hub().Snapshots(ctx) // Restoring has just reported any such error.
	for _, snapshot := range snapshots {
		if !snapshot.Interim && snapshot.Sequence <= start {
			s.kept = max(s.kept, snapshot.Sequence)
		}
	}
	return s
}

// due waits for the end of a listing, which would otherwise save its first objects again and again. One that never ends is not waited for.
func (s *snapshotter) due(engine *fold.Engine) bool {
	since, size := engine.World().Position.Sequence-s.kept, uint64(engine.Size()) //nolint:gosec // A count is not negative.
	return since >= max(s.options.SnapshotEvery, size/5) && (since >= 2*size || !engine.World().Listing())
}

// saveInterim spares the next start the facts since the last snapshot.
func (s *snapshotter) saveInterim(ctx context.Context, l *lane) {
	if l.position() > s.latest {
		s.save(ctx, l, true)
		s.wait()
	}
}

func (s *snapshotter) save(ctx context.Context, l *lane, interim bool) {
	s.wait()
	world, all := l.engine.World(), s.rules.Projections(fold.Scope{})
	snapshot := eventlog.Snapshot{
		Position: world.Position, Rules: s.rules.Fingerprint(l.engine.Projections()...), Coverage: world.Statuses(), Interim: interim,
		Streams: map[events.Projection]eventlog.StreamMark{},
	}
	for _, o := range l.outputs {
		snapshot.Streams[o.origin.Projection] = o.mark()
	}
	s.latest = snapshot.Position.Sequence
	if !interim {
		s.kept = s.latest
	}
	if len(l.outputs) == 0 {
		return
	}
	tidy := s.tidy && len(l.outputs) == len(all)
	s.tidy = s.tidy && !tidy
	var lines eventlog.Lines
	l.live.change(func() { lines = l.engine.Snapshot() })
	s.saving.Go(func() {
		err := s.log.Hub().AddSnapshot(ctx, snapshot, lines)
		if err == nil && tidy {
			// The others stay for as long as some projection can start from them at a past moment.
			err = s.log.Hub().RemoveSnapshots(ctx, snapshot.Rules, func(other eventlog.Snapshot) bool {
				return other.Interim || len(s.rules.Restorable(other.Rules, all...)) == 0
			})
		}
		if err != nil && ctx.Err() == nil {
			s.options.Logger.Warn("the next start will take longer", "error", err)
		}
	})
}

func (s *snapshotter) wait() { s.saving.Wait() }
