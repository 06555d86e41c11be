package pasts

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/index/remote"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

// keptFor is how long the index of a hub that nobody asks about stays open.
const keptFor = time.Hour

// A Server is the way of a process that keeps running. It keeps the index of each hub that is asked about,
// and offers it to commands. It is safe for concurrent use.
type Server struct {
	Options
	// Home's index is kept whether or not anybody asks. Live, unless nil, is its worker in this process.
	Home *eventlog.Hub
	Live *workers.Live

	mu sync.Mutex
	// ctx is that of Run, and nil outside it.
	ctx     context.Context
	hubs    map[string]*kept
	running sync.WaitGroup
}

type kept struct {
	// follower is nil while another process has the folder.
	follower *index.Follower
	folder   *query.Folder
	expiry   *time.Timer
	warned   bool
}

// Run keeps the indexes until the context ends. Until then, and afterwards, questions scan.
func (s *Server) Run(ctx context.Context) {
	s.mu.Lock()
	s.ctx = ctx
	s.mu.Unlock()
	// A command may have the folder for a while.
	_ = wait.Until(ctx, time.Second, func() bool { return s.keep(s.Home).follower != nil })
	<-ctx.Done()
	s.mu.Lock()
	s.ctx = nil
	s.mu.Unlock()
	s.running.Wait()
}

// keep opens a hub's index if it can.
func (s *Server) keep(hub *eventlog.Hub) kept {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hubs == nil {
		s.hubs = map[string]*kept{}
	}
	k := s.hubs[hub.Name()]
	if k == nil {
		warn := func(err error) { s.Logger.Warn("folding from an earlier point", "hub", hub.Name(), "cause", err) }
		k = &kept{folder: &query.Folder{FoldOptions: resume.FoldOptions{Warn: warn}, Timeout: 10 * time.Minute}}
		s.hubs[hub.Name()] = k
	}
	if k.follower == nil && s.ctx != nil {
		s.follow(hub, k)
	}
	if k.expiry != nil {
		k.expiry.Reset(keptFor)
	}
	return *k
}

func (s *Server) follow(hub *eventlog.Hub, k *kept) {
	home := hub.Name() == s.Home.Name()
	x, err := s.open(hub, index.Options{Progress: s.logProgress(hub), Note: func(ctx context.Context) (eventlog.ProgressNote, error) {
		if home && s.Live != nil {
			if note, ok := s.Live.Note(); ok {
				return note, nil
			}
		}
		return hub.ProgressNote(ctx)
	}})
	if err != nil {
		if !k.warned && !errors.Is(err, index.ErrInUse) {
			k.warned = true
			s.Logger.Warn("questions read the streams in full, since no index can be kept: give XDG_CACHE_HOME a writable folder", "hub", hub.Name(), "cause", err)
		}
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	follower := index.NewFollower(x)
	k.follower = follower
	if !home {
		k.expiry = time.AfterFunc(keptFor, stop)
	}
	s.running.Go(func() {
		var offering sync.WaitGroup
		offering.Go(func() {
			if err := remote.Serve(ctx, s.Conn, hub.Name(), follower.Queries); err != nil {
				s.Logger.Warn("commands cannot use this process's index", "hub", hub.Name(), "error", err)
			}
		})
		follower.Run(ctx)
		stop()
		offering.Wait()
		s.mu.Lock()
		delete(s.hubs, hub.Name())
		s.mu.Unlock()
		_ = x.Close() // The lock also ends with the process.
	})
}

// logProgress tells now and then of an update that takes long.
func (s *Server) logProgress(hub *eventlog.Hub) func(done, total uint64) {
	const every = 250_000
	return func(done, total uint64) {
		if total >= every && (done%every == 1 || done == total) {
			s.Logger.Info("indexing", "hub", hub.Name(), "events", done, "of", total)
		}
	}
}

// Past returns a hub's, after giving a running worker a moment to decide on the facts up to one.
func (s *Server) Past(ctx context.Context, log *eventlog.Log, through uint64) (*query.Past, error) {
	// A worker in another process notes its progress twice a second.
	k, timeout := s.keep(log.Hub()), 700*time.Millisecond
	if s.Live != nil && log.Hub().Name() == s.Home.Name() {
		timeout = 50 * time.Millisecond
	}
	past, err := query.Open(ctx, log, through, timeout, func(ctx context.Context) (query.Queries, error) {
		if k.follower != nil {
			return k.follower.Queries(ctx)
		}
		if client, err := remote.Open(ctx, s.Conn, log.Hub().Name()); err == nil {
			return client, nil
		}
		return query.Scan(ctx, log)
	})
	if err != nil {
		return nil, err
	}
	past.Folder = k.folder
	return past, nil
}

// Needs returns the last fact that a question about a point may have to wait for.
func Needs(point replay.Point) uint64 {
	if fact, ok := point.Fact(); ok {
		return fact
	}
	if at, ok := point.Time(); ok && time.Since(at) > time.Minute {
		return 0
	}
	return query.End
}
