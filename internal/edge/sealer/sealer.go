// Package sealer keeps hubs' logs within their bound for as long as a process runs.
package sealer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/edge/signer"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay/archive"
)

// A failed attempt may have written a whole segment, so they come less and less often.
const minPause, maxPause, maxRetry = time.Second, 15 * time.Second, 5 * time.Minute

var errCheckpoint = errors.New("the log is sealed, but its checkpoint is not signed or not sent")

// Options say what to seal, and how.
type Options struct {
	archive.SealOptions
	// Keys, if there are any, sign a checkpoint after each seal. It goes into the archive and to the destinations.
	Keys         []signed.PrivateKey
	Destinations []signer.Destination
}

// Once seals what is due, and notes in the store whether that failed.
func Once(ctx context.Context, log *eventlog.Log, options Options) (archive.SealResult, error) {
	result, err := archive.Seal(ctx, log, options.SealOptions)
	if _, held := errors.AsType[*eventlog.HeldError](err); held || ctx.Err() != nil {
		return result, err
	}
	err = cmp.Or(err, log.Hub().NoteSealing(ctx, err))
	if result.Facts > 0 && len(options.Keys) > 0 {
		err = cmp.Or(err, checkpoint(ctx, log, options))
	}
	return result, err
}

func checkpoint(ctx context.Context, log *eventlog.Log, options Options) error {
	published, err := (&signed.Signer{Keys: options.Keys}).Sign(ctx, log)
	if err == nil {
		note := []byte(published.Note)
		err = options.Archive.Put(ctx, published.Head.Log.String()+"/"+signer.FileName(published), io.NewSectionReader(bytes.NewReader(note), 0, int64(len(note))))
		for _, destination := range options.Destinations {
			err = errors.Join(err, destination(ctx, log.Hub().Name(), published))
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errCheckpoint, err)
	}
	return nil
}

// Run seals one hub's log, or with no name every hub's, until the context ends. It logs a fault and tries again.
func Run(ctx context.Context, store *eventlog.Store, hub string, options Options, logger *slog.Logger) {
	pause := maxPause
	if options.Keep.Age > 0 {
		pause = min(max(options.Keep.Age/16, minPause), maxPause)
	}
	hubs := map[string]*hubSealer{}
	for more := true; more; more = wait.For(ctx, pause) == nil {
		names := []string{hub}
		if hub == "" {
			names, _ = store.Hubs(ctx) // The workers report a store that is away.
		}
		for _, name := range names {
			if hubs[name] == nil {
				hubs[name] = &hubSealer{Options: options, logger: logger.With("hub", name)}
			}
			hubs[name].round(ctx, store, name)
		}
	}
}

type hubSealer struct {
	Options
	logger *slog.Logger
	// retryAt is the end of the delay after a failure, and waiting the last reason that was logged.
	retryAt time.Time
	delay   time.Duration
	waiting string
}

func (h *hubSealer) round(ctx context.Context, store *eventlog.Store, name string) {
	if time.Now().Before(h.retryAt) {
		return
	}
	result, err := h.seal(ctx, store, name)
	if result.Facts > 0 && result.Sealed != nil {
		h.logger.Info("sealed", "facts", result.Facts, "through", result.Sealed.Through.Sequence, "archive", result.Sealed.Archive)
	}
	if result.Waiting != "" && h.waiting == "" {
		h.logger.Warn("sealing waits, since " + result.Waiting)
	}
	h.waiting = result.Waiting
	switch _, held := errors.AsType[*eventlog.HeldError](err); {
	case err == nil || held || ctx.Err() != nil || errors.Is(err, eventlog.ErrNoLog):
		h.delay = 0
	case errors.Is(err, errCheckpoint):
		h.logger.Error("a checkpoint is not signed or not sent", "error", err)
	default:
		h.delay = min(max(2*h.delay, minPause), maxRetry)
		h.retryAt = time.Now().Add(h.delay)
		h.logger.Error("sealing has failed, so the store keeps growing", "error", err, "retryIn", h.delay)
	}
}

func (h *hubSealer) seal(ctx context.Context, store *eventlog.Store, name string) (none archive.SealResult, _ error) {
	hub, err := store.Hub(name)
	if err != nil {
		return none, err
	}
	log, err := hub.Log(ctx)
	if err != nil {
		return none, err
	}
	return Once(ctx, log, h.Options)
}
