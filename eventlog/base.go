package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/linesum"
	"github.com/fleetfold/fleetfold/internal/segment"
)

const basesPart = "bases"

// ErrBaseLost means that the base of a pruned log is missing from the store, or damaged.
var ErrBaseLost = errors.New("the base of the pruned log is missing or damaged: restore the store from a backup or an export")

// A PrunedError refuses to read what lies before a log's base.
type PrunedError struct{ events.Pruned }

func (e *PrunedError) Error() string {
	if e.Sealed != nil {
		return fmt.Sprintf(`the log is sealed through fact %d, %s: the earlier past is in the segments at %s, which "fleetfold history" and "fleetfold export" read`,
			e.Through.Sequence, e.Through.Time.Format(time.RFC3339Nano), e.Archive)
	}
	return fmt.Sprintf("the log is pruned through fact %d, %s: the earlier past is in the archive %s",
		e.Through.Sequence, e.Through.Time.Format(time.RFC3339Nano), e.Archive)
}

// A Pruning is a log's last [events.Pruned] fact. The zero value stands for a log that is whole.
type Pruning struct {
	events.Pruned
	// Fact is the sequence of the fact itself.
	Fact uint64
}

// Refusal returns the error for a read of what was pruned.
func (p Pruning) Refusal() error { return &PrunedError{p.Pruned} }

// Pruning returns how far the stream is pruned or sealed. It holds from its fact on, whether or not the purge is done.
func (l *Log) Pruning(ctx context.Context) (Pruning, error) {
	last, err := l.stream.lastOn(ctx, l.hub.prunedSubject(), l.firstFault)
	if last == nil {
		return Pruning{}, err
	}
	return l.pruningFrom(last, func(sequence uint64) (*message, error) { return l.stream.at(ctx, sequence) })
}

func (h *Hub) prunedSubject() string {
	return events.FactPrefix(h.name) + events.FactSubject(events.Pruned{})
}

// pruningFrom passes over a seal that was restored from an export, which has brought the sealed events back.
func (l *Log) pruningFrom(msg *message, get func(sequence uint64) (*message, error)) (Pruning, error) {
	fact, err := l.parse(msg)
	if err != nil {
		return Pruning{}, err
	}
	pruning, err := pruningOf(fact)
	if err != nil || pruning.Sealed == nil || msg.header.Get(headerRestored) == "" {
		return pruning, err
	}
	earlier := pruning.Sealed.Pruned
	if earlier == 0 {
		return Pruning{}, nil
	}
	if msg, err = get(earlier); msg == nil || msg.sequence >= fact.Sequence {
		return Pruning{}, cmp.Or[error](err, &events.ChainError{Sequence: earlier, Problem: "is missing or damaged in the store"})
	}
	return l.pruningFrom(msg, get)
}

func pruningOf(fact events.Fact) (Pruning, error) {
	body, err := fact.Body()
	pruned, known := body.(events.Pruned)
	if !known && err == nil {
		err = fmt.Errorf("fact %d is a %s: %w", fact.Sequence, fact.Type, events.ErrNewerFormat)
	}
	return Pruning{Pruned: pruned, Fact: fact.Sequence}, err
}

// Pruning returns how far the hub's log is pruned, if it has one. It is for readers of decisions, and
// asks through a filtered consumer: only that request names its subject, so a user can be allowed
// this fact and no other.
func (h *Hub) Pruning(ctx context.Context) (Pruning, error) {
	last, err := h.prunedFact(ctx, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverLastPolicy})
	if last == nil {
		return Pruning{}, err
	}
	return (&Log{hub: h}).pruningFrom(last, func(sequence uint64) (*message, error) {
		return h.prunedFact(ctx, jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: sequence})
	})
}

// prunedFact returns the first from where a consumer starts, or nil.
func (h *Hub) prunedFact(ctx context.Context, config jetstream.ConsumerConfig) (*message, error) {
	config.FilterSubject, config.AckPolicy = h.prunedSubject(), jetstream.AckNonePolicy
	config.MemoryStorage, config.Replicas, config.InactiveThreshold = true, 1, 2*requestTimeout
	msg, err := retry(ctx, h.store.js, func(ctx context.Context) (*message, error) {
		consumer, err := h.store.js.CreateConsumer(ctx, resourceName(h.name, factsPart), config)
		if err != nil || consumer.CachedInfo().NumPending == 0 {
			return nil, err
		}
		last, err := consumer.Next(jetstream.FetchContext(ctx))
		if err != nil {
			return nil, err
		}
		meta, err := last.Metadata()
		if err != nil {
			return nil, err
		}
		return &message{sequence: meta.Sequence.Stream, subject: last.Subject(), header: last.Headers(), payload: last.Data()}, nil
	})
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("look for a pruning of hub %q: %w", h.name, err)
	}
	return msg, nil
}

// Base returns the base that a pruning names, checked against its digest. It is nil for a whole log.
//
// Deprecated: internal to fleetfold. Use replay.FoldAt.
func (l *Log) Base(ctx context.Context, pruning Pruning) (*events.Base, error) {
	if pruning.Fact == 0 {
		return nil, nil
	}
	return bases.Collect(l.baseLines(ctx, pruning))
}

// PackedBase is [Log.Base] in a fraction of the memory, and without Lines.
//
// Deprecated: internal to fleetfold. Use replay.FoldAt.
func (l *Log) PackedBase(ctx context.Context, pruning Pruning) (*events.Base, error) {
	if pruning.Fact == 0 {
		return nil, nil
	}
	return bases.Pack(l.baseLines(ctx, pruning))
}

func (l *Log) baseLines(ctx context.Context, pruning Pruning) Lines {
	return flow.Fallible(func(yield func([]byte, error) bool) error {
		more := true
		if err := l.hub.scanBase(ctx, pruning.Base, func(line []byte) { more = more && yield(line, nil) }); err != nil && more {
			return l.baseError(ctx, pruning, err)
		}
		return nil
	})
}

// baseError explains why what a pruning has stored cannot be read.
func (l *Log) baseError(ctx context.Context, pruning Pruning, err error) error {
	if ctx.Err() != nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	return l.unlessPrunedSince(ctx, pruning, fmt.Errorf("%w (%w)", ErrBaseLost, err))
}

// scanBase lends out each line. They are not checked until it returns.
func (h *Hub) scanBase(ctx context.Context, digest events.Hash, take func(line []byte)) error {
	var object *jetstream.ObjectInfo
	objects, err := h.store.openObjects(ctx, resourceName(h.name, basesPart))
	if objects != nil {
		object, err = objects.describe(ctx, digest.String())
	}
	if object == nil {
		return fmt.Errorf("base %s: %w", digest, cmp.Or[error](err, jetstream.ErrObjectNotFound))
	}
	var sum linesum.Sum
	for line, err := range objects.lines(ctx, object, byLineFeed) {
		if err != nil {
			return fmt.Errorf("base %s: %w", digest, err)
		}
		sum.Add(line)
		take(line)
	}
	if sum.Digest() != digest {
		return fmt.Errorf("base %s: its content does not match its digest", digest)
	}
	return nil
}

// SaveBase stores a base under its digest, and reads it back.
//
// Deprecated: internal to fleetfold. Use archive.Prune.
func (h *Hub) SaveBase(ctx context.Context, base *events.Base) error {
	if h.scanBase(ctx, base.Digest, func([]byte) {}) == nil {
		return nil
	}
	err := h.store.putLines(ctx, resourceName(h.name, basesPart), jetstream.ObjectMeta{Name: base.Digest.String()}, base.All(), byLineFeed)
	if err == nil {
		err = h.scanBase(ctx, base.Digest, func([]byte) {})
	}
	if err != nil {
		return fmt.Errorf("store the base: %w", err)
	}
	return nil
}

// Start hands start the latest place to fold from: a usable snapshot, as [Log.Restore] does, or else
// the lines of the base, or else nil for a log that is whole. A nil usable takes no snapshot.
//
// Deprecated: internal to fleetfold. Use replay.FoldAt.
func (l *Log) Start(ctx context.Context, through uint64, usable func(Snapshot) bool, start func(Lines) error, skipped func(error)) error {
	if usable != nil && l.Restore(ctx, through, usable, start, skipped) {
		return nil
	}
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return err
	}
	base, err := l.PackedBase(ctx, pruning)
	if err != nil {
		return err
	}
	if base == nil {
		return start(nil)
	}
	return start(base.All())
}

// unlessPrunedSince replaces the outcome of a read that a newer pruning may have cut into.
func (l *Log) unlessPrunedSince(ctx context.Context, earlier Pruning, outcome error) error {
	now, err := l.Pruning(ctx)
	if err == nil && now.Fact != earlier.Fact {
		return now.Refusal()
	}
	return cmp.Or(outcome, err)
}

// A baseContent is what readers of facts need from a base.
type baseContent struct {
	digest    events.Hash
	facts     []events.Fact
	confirmed map[events.Kind]time.Time
}

// baseContent is empty for a log that is whole.
func (l *Log) baseContent(ctx context.Context, pruning Pruning) (baseContent, error) {
	l.baseMu.Lock()
	defer l.baseMu.Unlock()
	if l.base.digest == pruning.Base {
		return l.base, nil
	}
	base, err := l.PackedBase(ctx, pruning)
	if base == nil {
		return baseContent{}, err
	}
	facts, err := bases.AllFacts(base)
	if err != nil {
		return baseContent{}, err
	}
	l.base = baseContent{pruning.Base, facts, base.Confirmed}
	return l.base, nil
}

// withBase reads the facts that a query selects, with the base's in place of the pruned ones.
func (l *Log) withBase(ctx context.Context, q query, filters []string) iter.Seq2[events.Fact, error] {
	q.filters = prefixed(events.FactPrefix(l.hub.name), filters)
	return flow.Fallible(func(yield func(events.Fact, error) bool) error {
		pruning, err := l.Pruning(ctx)
		if err != nil {
			return err
		}
		kept, err := l.baseFacts(ctx, pruning, q, filters)
		if err != nil {
			return err
		}
		for _, fact := range kept {
			if !yield(fact, nil) {
				return nil
			}
		}
		rest := q
		rest.after = max(q.after, pruning.Through.Sequence)
		for fact, err := range l.facts(ctx, rest) {
			if err != nil || !yield(fact, nil) {
				return err
			}
		}
		// A filtered read cannot see that a purge took facts from under it.
		return l.unlessPrunedSince(ctx, pruning, nil)
	})
}

func (l *Log) baseFacts(ctx context.Context, pruning Pruning, q query, filters []string) ([]events.Fact, error) {
	switch floor := pruning.Through.Sequence; {
	case q.after >= floor:
		return nil, nil
	case q.through < floor:
		return nil, pruning.Refusal()
	}
	base, err := l.baseContent(ctx, pruning)
	var selected []events.Fact
	for _, fact := range base.facts {
		if fact.Sequence > q.after && (segment.Filter{Subjects: filters}).Matches(fact.Type, fact.Subject) {
			selected = append(selected, fact)
		}
	}
	return selected, err
}
