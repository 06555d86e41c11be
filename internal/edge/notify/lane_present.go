package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/subscribe"
)

// adoptRules brings the episodes in line with rules that are new or have changed, and keeps the position.
func (l *lane) adoptRules(ctx context.Context) error {
	encoded, err := events.Marshal(l.tracker.rules)
	digest := fmt.Sprintf("%.8x", sha256.Sum256(encoded))
	if err != nil || l.journal.record.Rules == digest {
		return err
	}
	l.journal.record.Rules = ""
	if err := l.tracker.withdraw(ctx); err != nil {
		return err
	}
	if l.journal.record.Began.IsZero() {
		err = l.skipToPresent(ctx)
	} else {
		err = l.reviewPresent(ctx)
	}
	if err != nil {
		return err
	}
	l.journal.record.Rules = digest
	return l.flush(ctx)
}

func (l *lane) skipToPresent(ctx context.Context) error {
	p, err := l.readPresent(ctx)
	if err != nil {
		return err
	}
	if err := l.tracker.skipTo(ctx, p); err != nil {
		return err
	}
	l.journal.record.Began = p.read
	return nil
}

// reviewPresent leaves a stream that has been replaced to the skip which is about to follow.
func (l *lane) reviewPresent(ctx context.Context) error {
	p, err := l.readPresent(ctx)
	if at := l.tracker.cursor; err != nil || p.cursor.Log != at.Log || p.cursor.Epoch != at.Epoch {
		return err
	}
	return l.tracker.review(ctx, p, l.tracker.cursor)
}

func (l *lane) readPresent(ctx context.Context) (*present, error) {
	p, caughtUp := newPresent(time.Now().UTC()), errors.New("caught up")
	if err := l.awaitWorker(ctx); err != nil {
		return nil, err
	}
	err := l.subscribe(ctx, subscribe.Options{CaughtUp: func(_ context.Context, position subscribe.Position) error {
		p.cursor = position.Streams[l.projection]
		return caughtUp
	}}, func(d decision) error {
		p.add(l.tracker.rules, d)
		return nil
	})
	if !errors.Is(err, caughtUp) {
		return nil, err
	}
	return p, nil
}

// awaitWorker waits until the facts that the log has now are decided on. A stream that is being
// rebuilt ends in the past, and the rest of it would pass for news.
func (l *lane) awaitWorker(ctx context.Context) (err error) {
	var head uint64
	ended := wait.Until(ctx, pollInterval/5, func() bool {
		var survey query.Survey
		survey, err = query.TakeSurvey(ctx, l.log, l.hub.ProgressNote)
		head = cmp.Or(head, survey.Head.Sequence)
		if stopped := survey.Streams[l.projection].Stopped; err == nil && stopped != "" {
			err = fmt.Errorf("the %s projection has stopped: %s", l.projection, stopped)
		}
		return err != nil || survey.Streams[l.projection].Decided >= head
	})
	return cmp.Or(ended, err)
}
