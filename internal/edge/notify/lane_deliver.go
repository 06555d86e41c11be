package notify

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

// The pause after a failure starts at firstRetry, and grows to about lastRetry.
const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 2 * time.Minute
)

func newBackOff() *backoff.ExponentialBackOff {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = firstRetry, lastRetry
	return pauses
}

// deliver empties the journal's outbox, however long that takes.
func (l *lane) deliver(ctx context.Context) error {
	d := &l.journal.entry.Deliveries
	return l.send(ctx, &l.journal.record.Outbox, func(count int) {
		d.Delivered, d.LastDelivery, l.unsaved = d.Delivered+uint64(count), time.Now().UTC(), true //nolint:gosec // A count is not negative.
	})
}

// repeat sends all that is firing again, for a receiver that would otherwise forget it. The outbox must be empty.
func (l *lane) repeat(ctx context.Context) error {
	l.repeated = time.Now()
	var firing []Notification
	for _, e := range l.tracker.episodes {
		if !e.Fired {
			continue
		}
		alert := e.Alert
		if l.tracker.clock.Stale {
			alert.Detail = strings.TrimSpace("The hub is not being observed, so this is as last known. " + alert.Detail)
		}
		firing = append(firing, alert)
	}
	for batch := range slices.Chunk(firing, batchSize) {
		if err := l.send(ctx, &batch, func(int) {}); err != nil {
			return err
		}
	}
	return nil
}

// send takes notifications off a list as the receiver takes them, and notes in the journal when it does not.
func (l *lane) send(ctx context.Context, list *[]Notification, taken func(count int)) error {
	for pauses := newBackOff(); len(*list) > 0; {
		left, problem := l.courier.attempt(ctx, *list)
		if count := len(*list) - len(left); count > 0 {
			taken(count)
			pauses.Reset()
		}
		*list = left
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if problem == nil {
			l.recovered()
			break
		}
		isNew, err := l.journal.fail(ctx, problem)
		if err != nil {
			return err
		}
		if isNew {
			l.logger.Error("the receiver takes no notifications; they are kept", "error", problem)
		}
		if err := wait.For(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
	return nil
}

func (l *lane) recovered() {
	if d := &l.journal.entry.Deliveries; !d.FailingSince.IsZero() {
		l.logger.Info("the receiver is being notified again", "failingSince", d.FailingSince)
		d.FailingSince, l.unsaved = time.Time{}, true
	}
}
