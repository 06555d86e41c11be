package notify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/subscribe"
)

const (
	// batchSize is about the most that one entry of a journal lists, and so the most that a crash repeats.
	batchSize = 256
	// pollInterval is how often a lane looks how far time has come, and saveInterval how often it stores a bare position.
	pollInterval = 500 * time.Millisecond
	saveInterval = 2 * time.Second
	// clockSkew is how far before a lane began a fact may be dated, and still be news. It outlasts a tick's interval.
	clockSkew = time.Minute
)

// A lane notifies one receiver of one projection of one hub. Only the goroutine that runs it touches it.
type lane struct {
	conn       *nats.Conn
	domain     string
	hub        *eventlog.Hub
	projection events.Projection
	courier    *courier
	logger     *slog.Logger

	facts
	tracker *tracker
	journal journal
	// saved and repeated are when the journal was last written, and the firing episodes last sent again.
	saved, repeated time.Time
	// unsaved is set while the journal does not show how the last deliveries went.
	unsaved bool
	// working is set once the fault of any earlier run has been taken back.
	working bool
	// vouched is the last fact that time has been let pass to.
	vouched uint64
}

// run returns nil only if no rule is left, once all that they had fired is resolved.
func (l *lane) run(ctx context.Context, rules []*Rule) (err error) {
	if l.log, err = l.hub.Log(ctx); err != nil {
		return err
	}
	if l.journal.stream, err = l.hub.Journal(ctx, l.courier.Name, l.projection); err != nil {
		return err
	}
	l.tracker = newTracker(l, l.hub.Name(), rules)
	if err := l.journal.load(ctx, l.tracker); err != nil {
		return err
	}
	// The first poll then finds out whether the journal can be written.
	l.unsaved = true
	err = l.serve(ctx)
	if ctx.Err() != nil && l.unsaved && !errors.Is(err, errNotStored) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_, _ = l.journal.append(ctx) // It only spares the receiver a repeat.
	}
	return err
}

// errNotStored marks an error after which the journal's state in memory is ahead of the stored one.
var errNotStored = errors.New("the receiver's position is not stored")

func (l *lane) serve(ctx context.Context) error {
	if err := l.deliver(ctx); err != nil {
		return err
	}
	if err := l.adoptRules(ctx); err != nil {
		return err
	}
	if len(l.tracker.rules) == 0 {
		return l.journal.stream.Clear(ctx)
	}
	for {
		err := l.follow(ctx)
		if !errors.Is(err, subscribe.ErrPositionGone) {
			return err
		}
		l.logger.Error("decisions are gone that the receiver was not told of, so it goes on from the present state", "error", err)
		if err := l.skipToPresent(ctx); err != nil {
			return err
		}
		l.journal.entry.SkippedAt = time.Now().UTC()
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
}

// subscribe reads the whole projection, so that the cursor can be held against the worker's note of its progress.
func (l *lane) subscribe(ctx context.Context, options subscribe.Options, handle func(decision) error) error {
	options.Hub, options.Domain, options.Filter = l.hub.Name(), l.domain, subscribe.Filter{Projections: []events.Projection{l.projection}}
	subscriber, err := subscribe.New(l.conn, options)
	if err != nil {
		return err
	}
	err = subscriber.Run(ctx, func(_ context.Context, d subscribe.Delivery) error {
		return handle(decision{Origin: d.Decision.Origin, Change: d.Change, cursor: d.Position.Streams[l.projection]})
	})
	if err == nil {
		err = context.Cause(ctx)
	}
	return err
}

// follow takes decisions as they come, and delivers whenever no more are waiting.
func (l *lane) follow(ctx context.Context) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	readCtx, stop := context.WithCancel(ctx)
	defer stop()
	var readErr error
	decisions := make(chan decision, batchSize)
	start := subscribe.After(subscribe.Position{
		Streams: map[events.Projection]eventlog.Cursor{l.projection: l.tracker.cursor}, Filter: "projection=" + string(l.projection),
	})
	reading.Go(func() {
		defer close(decisions)
		readErr = l.subscribe(readCtx, subscribe.Options{Start: start}, func(d decision) error {
			select {
			case decisions <- d:
				return nil
			case <-readCtx.Done():
				return context.Cause(readCtx)
			}
		})
	})
	polls := time.NewTicker(pollInterval)
	defer polls.Stop()
	for {
		var err error
		select {
		case d, open := <-decisions:
			if !open {
				return readErr
			}
			err = l.tracker.take(ctx, d)
		case <-polls.C:
			err = l.poll(ctx)
		}
		if err == nil && len(decisions) == 0 && len(l.tracker.outbox) > 0 {
			err = l.flush(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (l *lane) poll(ctx context.Context) error {
	if err := l.passTime(ctx); err != nil {
		return err
	}
	moved := l.tracker.cursor.Sequence != l.journal.entry.Cursor.Sequence
	if l.unsaved || len(l.tracker.outbox) > 0 || moved && time.Since(l.saved) >= saveInterval {
		if err := l.flush(ctx); err != nil {
			return err
		}
	}
	if !l.working {
		l.working = l.hub.NoteNotifying(ctx, l.courier.Name, l.projection, nil) == nil
	}
	if l.courier.repeatEvery > 0 && time.Since(l.repeated) >= l.courier.repeatEvery {
		return l.repeat(ctx)
	}
	// Nothing waits, not even the repeat that an earlier run may have failed on.
	l.recovered()
	return nil
}

// passTime moves the clock to the worker's last fact, if the lane has had all decisions up to there and a bridge recorded it.
func (l *lane) passTime(ctx context.Context) error {
	t := l.tracker
	if len(t.queue) == 0 {
		return nil
	}
	note, err := l.hub.ProgressNote(ctx)
	progress := note.Projections[l.projection]
	through := progress.Through
	if err != nil || through.Sequence == l.vouched || through.Log != t.cursor.Log ||
		progress.Stream != (eventlog.StreamMark{Epoch: t.cursor.Epoch, Sequence: t.cursor.Sequence}) {
		return err
	}
	l.vouched = through.Sequence
	fact, err := l.log.Fact(ctx, through.Sequence)
	if err != nil || fact.Type != events.FactTick && fact.Type != events.FactCoverage && !strings.HasPrefix(fact.Subject, "object.") {
		return err
	}
	return t.pass(ctx, through.Sequence, through.Time)
}

func (l *lane) live(ctx context.Context, fact uint64, at time.Time) (bool, error) {
	if l.courier.Imported {
		return true, nil
	}
	if at.Before(l.journal.record.Began.Add(-clockSkew)) {
		return false, nil
	}
	imported, err := l.imported(ctx, fact)
	return !imported && err == nil, err
}

// settle ends a batch before a rule would tell of one key twice. Repeating a batch then never puts a notification after a later one.
func (l *lane) settle(ctx context.Context, next episodeKey) error {
	if t := l.tracker; t.told[next] || max(len(t.outbox), len(t.touched)) >= batchSize {
		return l.flush(ctx)
	}
	return nil
}

// flush stores before it delivers, so that nothing is sent which a restart would not know of.
func (l *lane) flush(ctx context.Context) error {
	if err := l.journal.advance(ctx, l.tracker); err != nil {
		return fmt.Errorf("%w: %w", errNotStored, err)
	}
	l.saved, l.unsaved = time.Now(), false
	if err := l.deliver(ctx); err != nil {
		return err
	}
	return l.journal.compact(ctx, l.tracker)
}
