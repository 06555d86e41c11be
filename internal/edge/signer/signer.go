// Package signer publishes signed checkpoints at intervals, and sends each to where the store's writers cannot reach it.
package signer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/signed"
)

// retryAfter is the longest wait after a round in which something failed, or a hub had no log yet.
const retryAfter = 30 * time.Second

// Options say what to sign, and where to send it.
type Options struct {
	Store *eventlog.Store
	// Hub, unless empty, is the only one.
	Hub          string
	Keys         []signed.PrivateKey
	Every        time.Duration
	Destinations []Destination
	Logger       *slog.Logger
}

// Run signs at once and then at intervals, until the context ends. It logs a fault and tries again.
func Run(ctx context.Context, options Options) {
	r := runner{Options: options, hubs: map[string]*hubSigner{}}
	for {
		pause := options.Every
		if !r.round(ctx) {
			pause = min(pause, retryAfter)
		}
		if wait.For(ctx, pause) != nil {
			return
		}
	}
}

type runner struct {
	Options
	hubs map[string]*hubSigner
}

type hubSigner struct {
	signed.Signer
	// logged is the last note that was announced, and sent the last that each destination took.
	logged string
	sent   []string
}

func (r runner) round(ctx context.Context) (ok bool) {
	names, err := []string{r.Hub}, error(nil)
	if r.Hub == "" {
		names, err = r.Store.Hubs(ctx)
	}
	ok = r.report(ctx, err) && len(names) > 0
	for _, name := range names {
		ok = r.report(ctx, r.sign(ctx, name), "hub", name) && ok
	}
	return ok
}

func (r runner) report(ctx context.Context, err error, about ...any) (ok bool) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, eventlog.ErrNoLog) {
		r.Logger.Error("a checkpoint is not signed or not sent", append(about, "error", err)...)
	}
	return err == nil
}

func (r runner) sign(ctx context.Context, name string) error {
	hub, err := r.Store.Hub(name)
	if err != nil {
		return err
	}
	log, err := hub.Log(ctx)
	if err != nil {
		return err
	}
	if r.hubs[name] == nil {
		r.hubs[name] = &hubSigner{Signer: signed.Signer{Keys: r.Keys}, sent: make([]string, len(r.Destinations))}
	}
	s := r.hubs[name]
	published, err := s.Sign(ctx, log)
	if err != nil {
		return err
	}
	if s.logged != published.Note {
		s.logged = published.Note
		r.Logger.Info("signed a checkpoint", "hub", name, "origin", published.Origin().String(), "fact", published.Head.Sequence)
	}
	var errs []error
	for i, destination := range r.Destinations {
		if s.sent[i] == published.Note {
			continue
		}
		if err := destination(ctx, name, published); err != nil {
			errs = append(errs, err)
		} else {
			s.sent[i] = published.Note
		}
	}
	return errors.Join(errs...)
}
