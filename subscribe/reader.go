package subscribe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/prune"
)

const (
	// pollInterval is how often a reader looks for a stream that is absent or being rebuilt.
	pollInterval = 250 * time.Millisecond
	// followSpan is how long a reader follows before it takes stock. That moves its cursor past what
	// its filter leaves out, so that a rare match does not hold the position back.
	followSpan = time.Minute
)

// An opening is how a subscriber without a position enters a stream.
type opening struct {
	// state is the last decision on each subject, in the stream's order. Whoever has had a part of it
	// misses nothing by reading on from there, since every other key has a later decision.
	state  []eventlog.StoredDecision
	cursor eventlog.Cursor
}

func (s *Subscriber) open(ctx context.Context, source source, start Start) (opening, error) {
	pruning, err := s.hub.Pruning(ctx)
	if err != nil {
		return opening{}, err
	}
	if start.reachesInto(pruning) {
		return opening{}, s.goneIfPruned(pruning.Refusal())
	}
	decisions, err := s.hub.Decisions(ctx, source.projection)
	switch {
	case errors.Is(err, eventlog.ErrNoDecisions):
		return opening{}, nil
	case err != nil:
		return opening{}, err
	case start.isBeginning():
		return openAtBase(ctx, decisions, pruning, source)
	case start.kind != atPresent:
		cursor, err := start.cursor(ctx, decisions)
		return opening{cursor: cursor}, err
	}
	end, err := decisions.Tail(ctx)
	if err != nil {
		return opening{}, err
	}
	latest := map[string]eventlog.StoredDecision{}
	for decision, err := range decisions.Last(ctx, source.subjects...) {
		if err != nil {
			return opening{}, err
		}
		latest[decision.Subject] = decision
		if decision.Sequence > end.Sequence {
			end = decision
		}
	}
	inOrder := func(a, b eventlog.StoredDecision) int { return cmp.Compare(a.Sequence, b.Sequence) }
	return opening{state: slices.SortedFunc(maps.Values(latest), inOrder), cursor: end.Cursor()}, nil
}

// openAtBase enters a stream at its beginning, which after a pruning is the state as of the base.
func openAtBase(ctx context.Context, decisions *eventlog.Decisions, pruning eventlog.Pruning, source source) (opening, error) {
	start, err := prune.StartOf(ctx, decisions, pruning, source.subjects...)
	if err != nil || start.Sequence == 0 {
		return opening{}, err
	}
	var state []eventlog.StoredDecision
	for decision, err := range start.State {
		if err != nil {
			return opening{}, err
		}
		state = append(state, decision)
	}
	end, err := decisions.At(ctx, start.Sequence)
	return opening{state: state, cursor: end.Cursor()}, err
}

// persist repeats an attempt for as long as the server is away or streams are replaced under it.
func (s *Subscriber) persist(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if !errors.Is(err, eventlog.ErrUnavailable) && !errors.Is(err, eventlog.ErrReplaced) {
			return err
		}
		s.options.Logger.WarnContext(ctx, "the subscriber is trying again", "hub", s.hub.Name(), "error", err)
		if err := wait.For(ctx, pollInterval); err != nil {
			return err
		}
	}
}

// A step is a decision, a failure, or else word that a reader has reached its stream's end.
type step struct {
	projection events.Projection
	decision   *eventlog.StoredDecision
	reached    eventlog.Cursor
	err        error
}

// A reader follows one projection's stream, through all its incarnations.
type reader struct {
	*Subscriber
	source
	// cursor is the last one sent, which the handler may not have seen yet.
	cursor eventlog.Cursor
	steps  chan<- step
	// waiting is the reason last logged for not reading.
	waiting string
	// factsDenied is set once the server has refused to show the hub's facts.
	factsDenied bool
}

func (r *reader) run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := r.persist(ctx, func() error { return r.pass(ctx) }); err != nil {
			r.send(ctx, step{err: err})
			return
		}
	}
}

// pass checks the cursor against the stream as it is now, reads to its end, and follows it for a while.
func (r *reader) pass(ctx context.Context) error {
	var tail eventlog.StoredDecision
	decisions, err := r.hub.Decisions(ctx, r.projection)
	if err == nil {
		tail, err = decisions.Tail(ctx)
	}
	if err != nil && !errors.Is(err, eventlog.ErrNoDecisions) {
		return err
	}
	if err := r.checkCursor(ctx, decisions, tail); err != nil {
		return err
	}
	if tail.Sequence < r.cursor.Sequence {
		return r.await(ctx, "waiting for the decision stream to be rebuilt")
	}
	if decisions == nil {
		r.send(ctx, step{})
		return r.await(ctx, "waiting for a worker to create the decision stream")
	}
	r.waiting = ""
	if err := r.catchUp(ctx, decisions, tail.Sequence); err != nil {
		return err
	}
	r.cursor = tail.Cursor()
	r.send(ctx, step{reached: r.cursor})

	span, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(followSpan, cancel).Stop()
	if err := r.read(span, decisions, eventlog.Follow); span.Err() == nil {
		return err
	}
	return nil
}

// catchUp looks for a pruning afterwards too, since a filtered read does not see what was purged under it.
func (r *reader) catchUp(ctx context.Context, decisions *eventlog.Decisions, through uint64) error {
	start := r.cursor.Sequence
	if start == through {
		return nil
	}
	check := func() error { return r.goneIfPruned(prune.CheckAfter(ctx, r.hub, decisions, start)) }
	if err := check(); err != nil {
		return err
	}
	err := r.read(ctx, decisions, through)
	return cmp.Or(check(), err)
}

func (r *reader) read(ctx context.Context, decisions *eventlog.Decisions, through uint64) error {
	for decision, err := range decisions.Read(ctx, r.cursor.Sequence, through, r.subjects...) {
		if err != nil {
			return err
		}
		if !r.send(ctx, step{decision: &decision}) {
			return context.Cause(ctx)
		}
		r.cursor = decision.Cursor()
	}
	return nil
}

func (r *reader) await(ctx context.Context, reason string) error {
	if r.waiting != reason {
		r.waiting = reason
		r.options.Logger.InfoContext(ctx, reason, "hub", r.hub.Name(), "projection", r.projection)
	}
	return wait.For(ctx, pollInterval)
}

func (r *reader) send(ctx context.Context, step step) bool {
	step.projection = r.projection
	select {
	case r.steps <- step:
		return true
	case <-ctx.Done():
		return false
	}
}
