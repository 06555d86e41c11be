package workers

import (
	"context"
	"sync"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// A snapshotter saves a fold now and then, in the background. Snapshots are only a cache, so its
// failures are logged and stop nothing.
type snapshotter struct {
	hub     *eventlog.Hub
	options Options
	// kept is the fact of the last snapshot that stays, and latest that of the last of any sort.
	kept, latest uint64
	saving       sync.WaitGroup
}

// begin looks for the last snapshot that stays, up to the fact at which a session starts.
func (s *snapshotter) begin(ctx context.Context, start uint64) {
	s.latest = start
	snapshots, _ := s.hub.Snapshots(ctx) // Restoring has just reported any such error.
	for _, snapshot := range snapshots {
		if !snapshot.Interim && snapshot.Sequence <= start {
			s.kept = max(s.kept, snapshot.Sequence)
		}
	}
}

func (s *snapshotter) due(f fold) bool {
	return f.Position().Sequence-s.kept >= max(s.options.SnapshotEvery, uint64(f.Objects())/5) //nolint:gosec // A count is not negative.
}

// saveInterim spares the next start the facts since the last snapshot.
func (s *snapshotter) saveInterim(ctx context.Context, f fold, outputs []*output) {
	if f.Position().Sequence > s.latest {
		s.save(ctx, f, outputs, true)
		s.wait()
	}
}

func (s *snapshotter) save(ctx context.Context, f fold, outputs []*output, interim bool) {
	s.wait()
	snapshot := eventlog.Snapshot{
		Position: f.Position(), Rules: s.options.rules.identity(), Coverage: f.Coverage(), Interim: interim,
		Streams: map[events.Projection]eventlog.StreamMark{},
	}
	for _, o := range outputs {
		snapshot.Streams[o.origin.Projection] = o.mark()
	}
	if s.latest = snapshot.Position.Sequence; !interim {
		s.kept = s.latest
	}
	lines := f.Snapshot()
	s.saving.Go(func() {
		if err := s.hub.SaveSnapshot(ctx, snapshot, lines); err != nil && ctx.Err() == nil {
			s.options.Logger.Warn("the next start will take longer", "error", err)
		}
	})
}

func (s *snapshotter) wait() { s.saving.Wait() }
