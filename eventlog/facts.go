package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/flow"
)

// A Log reads one hub's facts. It is safe for concurrent use.
type Log struct {
	hub    *Hub
	stream *stream
	strict bool
	base   baseFacts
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
	first, err := l.lastStored(ctx, events.FactSubject(events.LogOpened{}))
	if first != nil {
		return events.Position{}.Check(*first)
	}
	if err != nil {
		return err
	}
	pruning, err := l.Pruning(ctx)
	if pruning.Format > events.Format {
		return fmt.Errorf("format %d: %w", pruning.Format, events.ErrNewerFormat)
	}
	return err
}

// Strict returns a reader of the same log that takes an unknown attribute for damage.
func (l *Log) Strict() *Log { return &Log{hub: l.hub, stream: l.stream, strict: true} }

// Hub returns the hub that the log belongs to.
func (l *Log) Hub() *Hub { return l.hub }

// Head returns the position of the last fact.
func (l *Log) Head(ctx context.Context) (events.Position, error) {
	info, err := l.stream.current(ctx)
	if err != nil {
		return events.Position{}, err
	}
	fact, err := l.stored(ctx, info.State.LastSeq)
	return fact.Position, err
}

// Fact returns the fact at a sequence. For a pruned one that the base lacks, it returns a [*PrunedError].
func (l *Log) Fact(ctx context.Context, sequence uint64) (events.Fact, error) {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return events.Fact{}, err
	}
	if pruning.Fact == 0 || sequence > pruning.Through.Sequence {
		return l.stored(ctx, sequence)
	}
	facts, err := l.baseFacts(ctx, pruning)
	if i, found := slices.BinarySearchFunc(facts, sequence, func(f events.Fact, n uint64) int { return cmp.Compare(f.Sequence, n) }); found {
		return facts[i], nil
	}
	return events.Fact{}, cmp.Or(err, pruning.Refusal())
}

func (l *Log) stored(ctx context.Context, sequence uint64) (events.Fact, error) {
	msg, err := l.stream.at(ctx, sequence)
	if err != nil {
		return events.Fact{}, err
	}
	if msg == nil {
		return events.Fact{}, missingFact(sequence)
	}
	return l.parse(msg)
}

// LastFact returns the last fact with a subject, in the stream or else in the base, or nil if there is none.
func (l *Log) LastFact(ctx context.Context, subject string) (*events.Fact, error) {
	fact, err := l.lastStored(ctx, subject)
	if fact != nil || err != nil {
		return fact, err
	}
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return nil, err
	}
	standing, err := l.standingOn(ctx, pruning, query{through: Follow}, []string{subject})
	if len(standing) == 0 {
		return nil, err
	}
	return &standing[len(standing)-1], nil
}

func (l *Log) lastStored(ctx context.Context, subject string) (*events.Fact, error) {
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
// A position before the log's base gives a [*PrunedError].
func (l *Log) Facts(ctx context.Context, after events.Position, through uint64) iter.Seq2[events.Fact, error] {
	return func(yield func(events.Fact, error) bool) {
		pruning, err := l.Pruning(ctx)
		if err == nil && after.Sequence < pruning.Through.Sequence {
			err = pruning.Refusal()
		}
		if err != nil {
			yield(events.Fact{}, err)
			return
		}
		position := after
		for fact, err := range l.facts(ctx, query{after: after.Sequence, through: through}) {
			if err == nil {
				if err = position.Check(fact); err != nil {
					err = l.unlessPrunedSince(ctx, pruning, err)
				}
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
// wildcards. Each is checked against its own hash, but a missing one goes unnoticed. Of the pruned
// facts it yields those that the base holds, and a range that ends before the base gives a [*PrunedError].
func (l *Log) FactsOn(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[events.Fact, error] {
	return l.withBase(ctx, query{after: after, through: through}, filters)
}

// LastFacts yields the last fact on each subject that matches one of the filters, in the log's
// order. It may yield earlier facts too, so the caller lets later ones win.
func (l *Log) LastFacts(ctx context.Context, filters ...string) iter.Seq2[events.Fact, error] {
	return l.withBase(ctx, query{through: Follow - 1, lastPerSubject: true}, filters)
}

// SequenceAt returns the last fact dated at or before a time, or 0 if the log begins later.
// A time before the log's base gives a [*PrunedError].
func (l *Log) SequenceAt(ctx context.Context, at time.Time) (uint64, error) {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return 0, err
	}
	if pruning.Fact > 0 && at.Before(pruning.Through.Time) {
		return 0, pruning.Refusal()
	}
	info, err := l.stream.current(ctx)
	if err != nil {
		return 0, err
	}
	// Facts up to low are dated at or before the time, and facts after high later.
	low, high := max(info.State.FirstSeq-1, pruning.Through.Sequence), info.State.LastSeq
	for low < high {
		middle := high - (high-low)/2
		fact, err := l.stored(ctx, middle)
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
	return flow.Map(l.stream.read(ctx, q), l.parse)
}

func (l *Log) parse(msg *message) (events.Fact, error) {
	var fact events.Fact
	data, err := msg.data()
	if err == nil {
		fact, err = events.ParseFact(msg.header, data)
	}
	if err == nil && l.strict {
		err = events.CheckNoOthers(msg.header, fact.Header())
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

func prefixed(prefix string, filters []string) []string {
	subjects := make([]string, len(filters))
	for i, filter := range filters {
		subjects[i] = prefix + filter
	}
	return subjects
}
