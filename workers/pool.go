package workers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
)

// rebalanceInterval, added to the lease's life, is how long a dead worker's hubs can be without one.
const rebalanceInterval = time.Second

// RunPool decides for a share of all the store's hubs, until the context ends. The processes that
// call it spread the hubs evenly among themselves, and take over those of one that dies.
//
// A hub whose fault no retry can mend is logged and left to the others. A newer release's
// decisions end the call with [ErrNewerRules].
func RunPool(ctx context.Context, store *eventlog.Store, options Options) error {
	options.Live = nil
	p := &pool{
		store: store, options: options.withDefaults(),
		running: map[string]context.CancelFunc{}, ended: make(chan ending), resting: map[string]time.Time{},
	}
	defer p.stop()
	for due := time.After(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-due:
			due = time.After(rebalanceInterval)
			if err := p.rebalance(ctx); err != nil && ctx.Err() == nil {
				p.options.Logger.Warn("could not share out the hubs", "error", err)
			}
		case end := <-p.ended:
			if err := p.finish(end); err != nil {
				return err
			}
		}
	}
}

type pool struct {
	store   *eventlog.Store
	options Options
	member  *eventlog.Member
	// running has the hubs whose sessions have not reported their end. A nil entry is being given up.
	running map[string]context.CancelFunc
	ended   chan ending
	// resting says until when a hub that failed is left alone.
	resting map[string]time.Time
}

type ending struct {
	hub string
	err error
}

func (p *pool) rebalance(ctx context.Context) error {
	if err := p.join(ctx); err != nil {
		return err
	}
	hubs, err := p.store.Hubs(ctx)
	if err != nil {
		return err
	}
	share, err := p.member.Share(ctx, len(hubs))
	if err != nil {
		return err
	}
	held := 0
	for _, name := range slices.Sorted(maps.Keys(p.running)) {
		if cancel := p.running[name]; cancel != nil && held < share {
			held++
		} else if cancel != nil {
			cancel()
			p.running[name] = nil
		}
	}
	for _, name := range hubs {
		if _, ours := p.running[name]; ours || held >= share || time.Now().Before(p.resting[name]) {
			continue
		}
		started, err := p.start(ctx, name)
		if err != nil {
			return err
		}
		if started {
			held++
		}
	}
	return nil
}

func (p *pool) join(ctx context.Context) (err error) {
	if p.member != nil && p.member.Context().Err() == nil {
		return nil
	}
	if p.member != nil {
		p.member.Release()
	}
	p.member, err = p.store.JoinPool(ctx)
	return err
}

// start reports whether the hub was free.
func (p *pool) start(ctx context.Context, name string) (bool, error) {
	hub, err := p.store.Hub(name)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancel(ctx)
	lease, err := hub.Lease(ctx, eventlog.RoleWorker, "worker")
	if err != nil {
		cancel()
		if _, taken := errors.AsType[*eventlog.HeldError](err); taken {
			err = nil
		}
		return false, err
	}
	p.running[name] = cancel
	go func() {
		defer cancel()
		p.ended <- ending{name, work(lease, hub, eventlog.Follow, p.options)}
	}()
	return true, nil
}

func (p *pool) finish(end ending) error {
	delete(p.running, end.hub)
	log := p.options.Logger.With("hub", end.hub)
	switch {
	case errors.Is(end.err, context.Canceled):
		log.Info("the worker gave the hub up")
	case errors.Is(end.err, ErrNewerRules):
		return fmt.Errorf("hub %q: %w", end.hub, end.err)
	case permanent(end.err):
		log.Error("the hub needs an operator", "error", end.err)
		p.resting[end.hub] = time.Now().Add(time.Minute)
	default:
		log.Warn("the worker starts again", "error", end.err)
	}
	return nil
}

func (p *pool) stop() {
	// Leaving first lets the others' shares grow by the time the hubs are free.
	if p.member != nil {
		p.member.Release()
	}
	for _, cancel := range p.running {
		if cancel != nil {
			cancel()
		}
	}
	for range p.running {
		<-p.ended
	}
}
