package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/streams"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// A Log reads one hub's facts. It is safe for concurrent use.
type Log struct {
	hub    *Hub
	stream *stream
	strict bool
	// base is the content of the one that was last asked for. baseMu guards it.
	base   baseContent
	baseMu sync.Mutex
}

// Log opens the hub's facts for reading. It returns [ErrNoLog] if there are none, and
// [events.ErrNewerFormat] if this release cannot read them.
func (h *Hub) Log(ctx context.Context) (*Log, error) {
	stream, err := h.store.openStream(ctx, resourceName(h.name, factsPart))
	if err != nil {
		return nil, err
	}
	log := &Log{hub: h, stream: stream}
	if stream != nil {
		if err := checkReached(&stream.info); err != nil {
			return log, err
		}
	}
	if stream == nil || stream.info.State.Msgs == 0 {
		return nil, fmt.Errorf("hub %q: %w", h.name, ErrNoLog)
	}
	return log, log.checkFormat(ctx)
}

// checkReached refuses a log that its data folder knows to have been longer.
func checkReached(info *jetstream.StreamInfo) error {
	reached, _ := strconv.ParseUint(info.Config.Metadata[streams.ReachedKey], 10, 64) // Only a damaged log says.
	if info.State.LastSeq >= reached {
		return nil
	}
	return streams.Lost(info.Config.Name, info.State.LastSeq, reached)
}

// checkFormat reads a stream's first fact only once, since the server inflates a block for it.
func (l *Log) checkFormat(ctx context.Context) error {
	readable, info := l.hub.store.readable, &l.stream.info
	if created, known := readable.Load(l.hub.name); known && created.(time.Time).Equal(info.Created) && info.State.FirstSeq == 1 {
		return nil
	}
	first, err := l.LastStored(ctx, events.FactSubject(events.LogOpened{}))
	if first != nil {
		if err = (events.Position{}).Check(*first); err == nil {
			readable.Store(l.hub.name, info.Created)
		}
		return err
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
//
// Deprecated: internal to fleetfold. Use archive.VerifyLog.
func (l *Log) Strict() *Log { return &Log{hub: l.hub, stream: l.stream, strict: true} }

// Hub returns the hub that the log belongs to.
func (l *Log) Hub() *Hub { return l.hub }

// Head returns the position of the last fact.
func (l *Log) Head(ctx context.Context) (events.Position, error) {
	info, err := l.stream.current(ctx)
	if err == nil {
		err = checkReached(info)
	}
	if err != nil {
		return events.Position{}, err
	}
	fact, err := l.stored(ctx, info.State.LastSeq)
	return fact.Position, err
}

// Fact returns the fact at a sequence, sealed or not. For a pruned one that the base lacks, it returns a [*PrunedError].
func (l *Log) Fact(ctx context.Context, sequence uint64) (events.Fact, error) {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return events.Fact{}, err
	}
	if pruning.Fact == 0 || sequence > pruning.Through.Sequence {
		return l.stored(ctx, sequence)
	}
	if pruning.Sealed != nil {
		return l.sealedFact(ctx, pruning, sequence)
	}
	base, err := l.baseContent(ctx, pruning)
	if i, found := slices.BinarySearchFunc(base.facts, sequence, func(f events.Fact, n uint64) int { return cmp.Compare(f.Sequence, n) }); found {
		return base.facts[i], nil
	}
	return events.Fact{}, cmp.Or(err, pruning.Refusal())
}

func (l *Log) stored(ctx context.Context, sequence uint64) (events.Fact, error) {
	msg, err := l.stream.at(ctx, sequence)
	if msg == nil {
		return events.Fact{}, cmp.Or(err, l.missing(sequence))
	}
	return l.parse(msg)
}

// LastFact returns the last fact with a subject, in the stream or else in the base, or nil if there is none.
func (l *Log) LastFact(ctx context.Context, subject string) (*events.Fact, error) {
	fact, err := l.LastStored(ctx, subject)
	if fact != nil || err != nil {
		return fact, err
	}
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return nil, err
	}
	kept, err := l.baseFacts(ctx, pruning, query{through: Follow}, []string{subject})
	if len(kept) == 0 {
		return nil, err
	}
	return &kept[len(kept)-1], nil
}

// LastStored is [Log.LastFact] without the base, which takes long to load.
//
// Deprecated: internal to fleetfold.
func (l *Log) LastStored(ctx context.Context, subject string) (*events.Fact, error) {
	msg, err := l.stream.lastOn(ctx, events.FactPrefix(l.hub.name)+subject, l.firstFault)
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
// It reads sealed facts from their segments. A position before the log's [Log.Beginning] gives a [*PrunedError].
func (l *Log) Facts(ctx context.Context, after events.Position, through uint64) iter.Seq2[events.Fact, error] {
	return flow.Fallible(func(yield func(events.Fact, error) bool) error {
		for position := after; ; {
			pruning, err := l.Pruning(ctx)
			if err != nil {
				return err
			}
			err = l.yieldFacts(ctx, pruning, &position, through, yield)
			if _, broken := errors.AsType[*events.ChainError](err); broken {
				err = l.unlessPrunedSince(ctx, pruning, err)
			}
			// A seal that has overtaken the read only moves the facts.
			if refusal, pruned := errors.AsType[*PrunedError](err); !pruned || refusal.Sealed == nil {
				return err
			}
		}
	})
}

// yieldFacts moves position on with each fact.
func (l *Log) yieldFacts(ctx context.Context, pruning Pruning, position *events.Position, through uint64, yield func(events.Fact, error) bool) error {
	floor := pruning.Through.Sequence
	parts := []iter.Seq2[events.Fact, error]{l.facts(ctx, query{after: max(position.Sequence, floor), through: through, contiguous: true})}
	if position.Sequence < floor {
		sealed, err := l.sealedAfter(ctx, pruning, position.Sequence)
		if err != nil {
			return err
		}
		parts = slices.Insert(parts, 0, sealed.Facts(ctx, segment.Selection{After: position.Sequence, Through: through}))
	}
	for _, part := range parts {
		for fact, err := range part {
			if err == nil {
				err = position.Check(fact)
			}
			if err != nil || !yield(fact, nil) {
				return err
			}
			*position = fact.Position
		}
	}
	if position.Sequence < through {
		return l.missing(position.Sequence + 1)
	}
	return nil
}

// FactsOn yields the facts in a range whose subjects match one of the filters, which may hold NATS
// wildcards. Each is checked against its own hash, but a missing one is noticed only by a read that gets to the
// log's end. Of the pruned or sealed facts it yields those that the base holds, and a range that ends before the base
// gives a [*PrunedError].
func (l *Log) FactsOn(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[events.Fact, error] {
	return l.withBase(ctx, query{after: after, through: through, firstFault: l.firstFault}, filters)
}

// LastFacts yields the last fact on each subject that matches one of the filters, in the log's
// order. It may yield earlier facts too, so the caller lets later ones win.
func (l *Log) LastFacts(ctx context.Context, filters ...string) iter.Seq2[events.Fact, error] {
	return l.withBase(ctx, query{through: Follow - 1, lastPerSubject: true}, filters)
}

// SequenceAt returns the last fact dated at or before a time, or 0 if the log begins later.
// A time before the log's [Log.Beginning] gives a [*PrunedError].
func (l *Log) SequenceAt(ctx context.Context, at time.Time) (uint64, error) {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return 0, err
	}
	if pruning.Fact > 0 && at.Before(pruning.Through.Time) {
		return l.sealedSequenceAt(ctx, pruning, at)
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

// Size returns how many facts the log holds and their bytes before compression. It fails if the count shows some to be missing.
func (l *Log) Size(ctx context.Context) (Size, error) {
	info, err := l.stream.current(ctx)
	if err != nil {
		return Size{}, err
	}
	return sizeOf(info), l.checkNoHole(ctx, info.State)
}

// checkNoHole notices a block that is gone, since only a pruning removes facts, and only the first ones.
func (l *Log) checkNoHole(ctx context.Context, state jetstream.StreamState) error {
	if state.FirstSeq <= 1 && state.NumDeleted == 0 {
		return nil
	}
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return err
	}
	if state.FirstSeq > pruning.Through.Sequence+1 {
		return l.missing(pruning.Through.Sequence + 1)
	}
	if state.NumDeleted == 0 {
		return nil
	}
	return l.firstFault(ctx, state.LastSeq)
}

// firstFault reads the log up to a sequence, to name a fact that is known to be bad.
func (l *Log) firstFault(ctx context.Context, through uint64) error {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return err
	}
	for _, err := range l.Facts(ctx, pruning.Through, through) {
		if err != nil {
			return err
		}
	}
	return nil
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

func (l *Log) missing(sequence uint64) error {
	return &events.ChainError{Sequence: sequence, Problem: "is missing or damaged in the store (stream " + l.stream.name() + ")"}
}

func prefixed(prefix string, filters []string) []string {
	subjects := make([]string, len(filters))
	for i, filter := range filters {
		subjects[i] = prefix + filter
	}
	return subjects
}
