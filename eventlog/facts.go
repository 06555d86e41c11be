package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// A Log reads one hub's facts. It is safe for concurrent use.
type Log struct {
	hub    *Hub
	stream *stream
}

// Log opens the hub's facts for reading. It returns [ErrNoLog] if there are none, and
// [events.ErrNewerFormat] if this release cannot read them.
func (h *Hub) Log(ctx context.Context) (*Log, error) {
	stream, err := h.store.openStream(ctx, resourceName(h.name, factsPart))
	if err != nil {
		return nil, err
	}
	if stream == nil || stream.info.State.Msgs == 0 {
		return nil, fmt.Errorf("hub %q: %w", h.name, ErrNoLog)
	}
	log := &Log{hub: h, stream: stream}
	return log, log.checkFormat(ctx)
}

func (l *Log) checkFormat(ctx context.Context) error {
	first, err := l.LastFact(ctx, events.FactSubject(events.LogOpened{}))
	if first == nil {
		return err
	}
	return events.Position{}.Check(*first)
}

// Hub returns the hub that the log belongs to.
func (l *Log) Hub() *Hub { return l.hub }

// Head returns the position of the last fact.
func (l *Log) Head(ctx context.Context) (events.Position, error) {
	info, err := l.stream.current(ctx)
	if err != nil {
		return events.Position{}, err
	}
	fact, err := l.Fact(ctx, info.State.LastSeq)
	return fact.Position, err
}

// Fact returns the fact at a sequence.
func (l *Log) Fact(ctx context.Context, sequence uint64) (events.Fact, error) {
	msg, err := l.stream.at(ctx, sequence)
	if err != nil {
		return events.Fact{}, err
	}
	if msg == nil {
		return events.Fact{}, missingFact(sequence)
	}
	return l.parse(msg)
}

// LastFact returns the last fact with a subject, or nil if there is none.
func (l *Log) LastFact(ctx context.Context, subject string) (*events.Fact, error) {
	msg, err := l.stream.lastOn(ctx, events.FactPrefix(l.hub.name)+subject)
	if msg == nil {
		return nil, err
	}
	fact, err := l.parse(msg)
	if err != nil {
		return nil, err
	}
	return &fact, nil
}

// Facts yields every fact after a position, up to and including a sequence that exists, or without
// end for [Follow]. It checks the chain, and ends with a [*events.ChainError] at the first fault.
func (l *Log) Facts(ctx context.Context, after events.Position, through uint64) iter.Seq2[events.Fact, error] {
	return func(yield func(events.Fact, error) bool) {
		position := after
		for fact, err := range l.facts(ctx, query{after: after.Sequence, through: through}) {
			if err == nil {
				err = position.Check(fact)
			}
			if !yield(fact, err) || err != nil {
				return
			}
			position = fact.Position
		}
		if position.Sequence < through {
			yield(events.Fact{}, missingFact(position.Sequence+1))
		}
	}
}

// FactsOn yields the facts in a range whose subjects match one of the filters, which may hold NATS
// wildcards. Each is checked against its own hash, but a missing one goes unnoticed.
func (l *Log) FactsOn(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[events.Fact, error] {
	return l.facts(ctx, query{after: after, through: through, filters: prefixed(events.FactPrefix(l.hub.name), filters)})
}

// LastFacts yields the last fact on each subject that matches one of the filters, in the log's
// order. It may yield earlier facts too, so the caller lets later ones win.
func (l *Log) LastFacts(ctx context.Context, filters ...string) iter.Seq2[events.Fact, error] {
	return l.facts(ctx, query{through: Follow - 1, filters: prefixed(events.FactPrefix(l.hub.name), filters), lastPerSubject: true})
}

// SequenceAt returns the last fact dated at or before a time, or 0 if the log begins later.
func (l *Log) SequenceAt(ctx context.Context, at time.Time) (uint64, error) {
	info, err := l.stream.current(ctx)
	if err != nil {
		return 0, err
	}
	// Facts up to low are dated at or before the time, and facts after high later.
	low, high := info.State.FirstSeq-1, info.State.LastSeq
	for low < high {
		middle := high - (high-low)/2
		fact, err := l.Fact(ctx, middle)
		if err != nil {
			return 0, err
		}
		if fact.Time.After(at) {
			high = middle - 1
		} else {
			low = middle
		}
	}
	return low, nil
}

// Size returns how many facts the log holds and their bytes before compression.
func (l *Log) Size(ctx context.Context) (Size, error) {
	info, err := l.stream.current(ctx)
	if err != nil {
		return Size{}, err
	}
	return sizeOf(info), nil
}

func (l *Log) facts(ctx context.Context, q query) iter.Seq2[events.Fact, error] {
	return parseEach(l.stream.read(ctx, q), l.parse)
}

func (l *Log) parse(msg *message) (events.Fact, error) {
	var fact events.Fact
	data, err := msg.data()
	if err == nil {
		fact, err = events.ParseFact(msg.header, data)
	}
	if err == nil && (fact.Sequence != msg.sequence || msg.subject != events.FactPrefix(l.hub.name)+fact.Subject) {
		err = errors.New("it is stored under another sequence or subject than its own")
	}
	if err != nil {
		return events.Fact{}, &events.ChainError{Sequence: msg.sequence, Problem: "is damaged: " + err.Error()}
	}
	return fact, nil
}

func missingFact(sequence uint64) error {
	return &events.ChainError{Sequence: sequence, Problem: "is missing or damaged in the store"}
}

// parseEach ends at the first error.
func parseEach[T any](messages iter.Seq2[*message, error], parse func(*message) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for msg, err := range messages {
			var event T
			if err == nil {
				event, err = parse(msg)
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}

func prefixed(prefix string, filters []string) []string {
	subjects := make([]string, len(filters))
	for i, filter := range filters {
		subjects[i] = prefix + filter
	}
	return subjects
}
