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
		err = errors.Join(err, checkpoint(ctx, log, options))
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
		return fmt.Errorf("the log is sealed, but its checkpoint is not signed or not sent: %w", err)
	}
	return nil
}

// Run seals one hub's log, or with no name every hub's, until the context ends. It logs a fault and tries again.
func Run(ctx context.Context, store *eventlog.Store, hub string, options Options, logger *slog.Logger) {
	pause := maxPause
	if options.Keep.Age > 0 {
		pause = min(max(options.Keep.Age/16, minPause), maxPause)
	}
	retries := map[string]retry{}
	for more := true; more; more = wait.For(ctx, pause) == nil {
		names := []string{hub}
		if hub == "" {
			names, _ = store.Hubs(ctx) // The workers report a store that is away.
		}
		for _, name := range names {
			last := retries[name]
			if time.Now().Before(last.at) {
				continue
			}
			delete(retries, name)
			if err := round(ctx, store, name, options, logger.With("hub", name)); err != nil && ctx.Err() == nil {
				delay := min(max(2*last.delay, pause), maxRetry)
				retries[name] = retry{time.Now().Add(delay), delay}
				logger.Error("sealing has failed, so the store keeps growing", "hub", name, "error", err, "retryIn", delay)
			}
		}
	}
}

type retry struct {
	at    time.Time
	delay time.Duration
}

func round(ctx context.Context, store *eventlog.Store, name string, options Options, logger *slog.Logger) error {
	hub, err := store.Hub(name)
	if err != nil {
		return err
	}
	log, err := hub.Log(ctx)
	var result archive.SealResult
	if err == nil {
		result, err = Once(ctx, log, options)
	}
	if result.Facts > 0 && result.Sealed != nil {
		logger.Info("sealed", "facts", result.Facts, "through", result.Sealed.Through.Sequence, "archive", result.Sealed.Archive)
	}
	if result.Waiting != "" {
		logger.Warn("sealing waits, since " + result.Waiting)
	}
	if _, held := errors.AsType[*eventlog.HeldError](err); held || errors.Is(err, eventlog.ErrNoLog) {
		return nil
	}
	return err
}
