package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

// decisionRoom is kept free in every fact, so that a decision which quotes all of it still fits.
const decisionRoom = 64 << 10

// An Appender adds facts to a hub's log, exactly once. It is not safe for concurrent use.
//
// Deprecated: internal to fleetfold. Record facts with package k8sbridge.
type Appender struct {
	hub    *Hub
	writer writer
	head   events.Position
	// held ends with the facts that the writer has pending.
	held []events.Fact
}

// Appender opens the hub's log for writing at its present end, creating the stream if need be.
// The caller should hold the hub's [RoleBridge] lease.
//
// Deprecated: internal to fleetfold. Record facts with package k8sbridge.
func (h *Hub) Appender(ctx context.Context) (*Appender, error) {
	// The decisions are read first: every fact that they cite was stored by then.
	cited, err := h.lastCitedFact(ctx)
	if err != nil {
		return nil, err
	}
	name := resourceName(h.name, factsPart)
	existing, err := h.store.openStream(ctx, name)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		if err := checkReached(&existing.info); err != nil {
			return nil, fmt.Errorf("hub %q: %w", h.name, lostFacts{err})
		}
	}
	if cited > 0 && (existing == nil || existing.info.State.LastSeq == 0) {
		return nil, fmt.Errorf("hub %q: %w", h.name, ErrForeignDecisions)
	}
	stream, err := h.store.ensureStream(ctx, h.factStreamConfig())
	if err != nil {
		return nil, err
	}
	appender := &Appender{hub: h, writer: writer{stream: stream}}
	if stream.info.State.LastSeq > 0 {
		log := &Log{hub: h, stream: stream}
		if err := log.checkFormat(ctx); err != nil {
			return nil, err
		}
		if appender.head, err = log.Head(ctx); err != nil {
			return nil, err
		}
		appender.writer.last = appender.head.Sequence
	}
	if appender.head.Sequence < cited {
		return nil, fmt.Errorf("hub %q: the log ends at fact %d, but a decision follows from fact %d: %w",
			h.name, appender.head.Sequence, cited, ErrFactsLost)
	}
	return appender, nil
}

// lostFacts is an [ErrFactsLost] that has a remedy of its own.
type lostFacts struct{ error }

func (e lostFacts) Unwrap() []error { return []error{e.error, ErrFactsLost} }

func (h *Hub) factStreamConfig() jetstream.StreamConfig {
	return h.store.streamConfig(resourceName(h.name, factsPart), events.FactPrefix(h.name)+">")
}

// lastCitedFact returns the latest fact that is known to have caused a stored decision, or 0.
func (h *Hub) lastCitedFact(ctx context.Context) (uint64, error) {
	var cited uint64
	for _, projection := range events.Projections() {
		var tail StoredDecision
		decisions, err := h.Decisions(ctx, projection)
		if err == nil {
			tail, err = decisions.Tail(ctx)
		}
		if _, damaged := errors.AsType[*DecisionError](err); damaged {
			// It had a cause, and its damage is no reason to stop recording.
			tail.Fact = 1
		} else if err != nil && !errors.Is(err, ErrNoDecisions) && !errors.Is(err, ErrReplaced) {
			return 0, err
		}
		cited = max(cited, tail.Fact)
	}
	return cited, nil
}

// Head returns the position of the last fact that was added, flushed or not.
func (a *Appender) Head() events.Position { return a.head }

// Pending returns how many facts are not yet known to be stored.
func (a *Appender) Pending() int { return len(a.writer.pending) }

// Add chains a fact to the log and holds it for [Appender.Flush]. In an empty log it first adds the
// opening fact. After an error, such as [ErrTooLarge], the body is not added and the appender stays usable.
func (a *Appender) Add(at time.Time, body events.Body) (events.Fact, error) {
	if _, opens := body.(events.LogOpened); a.head.Sequence == 0 && !opens {
		if _, err := a.Add(at, events.LogOpened{Log: uuid.New(), Format: events.Format}); err != nil {
			return events.Fact{}, err
		}
	}
	fact, err := a.head.Next(at, body)
	if err != nil {
		return events.Fact{}, err
	}
	return fact, a.Copy(fact)
}

// Copy holds a fact from an archive for [Appender.Flush]. It must be the one that follows the head.
func (a *Appender) Copy(fact events.Fact) error {
	if err := a.head.Check(fact); err != nil {
		return err
	}
	msg, err := pack(events.FactPrefix(a.hub.name)+fact.Subject, fact.Header(), fact.Data, a.writer.payloadLimit()-decisionRoom)
	if err != nil {
		return err
	}
	a.writer.pending, a.held, a.head = append(a.writer.pending, msg), append(a.held, fact), fact.Position
	return nil
}

// Flush returns once every added fact is stored and synced. It rides out a lost connection or a
// change of leader. After [ErrReplaced], or an [ErrConflict] that [Appender.Yield] does not settle, the
// appender is of no more use; after any other error Flush may be called again.
func (a *Appender) Flush(ctx context.Context) error {
	err := a.writer.flush(ctx)
	a.held = slices.Delete(a.held, 0, len(a.held)-a.Pending())
	return err
}

// Yield follows an [ErrConflict]. If only prunes and seals have got in between, it chains the pending facts
// after theirs, which gives them later sequences. If any other writer has, it returns [ErrConflict] again.
func (a *Appender) Yield(ctx context.Context) error {
	log := &Log{hub: a.hub, stream: a.writer.stream}
	head, err := log.Head(ctx)
	if err != nil || len(a.held) == 0 {
		return cmp.Or(err, ErrConflict)
	}
	held := a.held
	stored := events.Position{Log: held[0].Log, Sequence: held[0].Sequence - 1, Hash: held[0].Previous}
	for fact, err := range log.Facts(ctx, stored, head.Sequence) {
		switch {
		case err != nil:
			return err
		case len(held) > 0 && fact.Hash == held[0].Hash:
			// Its acknowledgement was lost.
			held = held[1:]
		case fact.Type != events.FactPruned:
			return fmt.Errorf("stream %s has another writer's fact %d: %w", log.stream.name(), fact.Sequence, ErrConflict)
		}
	}
	if head.Sequence <= stored.Sequence {
		return ErrConflict
	}
	a.writer, a.head, a.held = writer{stream: log.stream, last: head.Sequence}, head, nil
	for _, fact := range held {
		if err := a.Copy(a.head.Link(fact.Time, fact.Type, fact.Subject, fact.Data)); err != nil {
			return err
		}
	}
	return nil
}
