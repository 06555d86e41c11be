package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nuid"

	"github.com/fleetfold/fleetfold/events"
)

// restoreBatch is how many events a [Restorer] holds before it stores them.
const restoreBatch = 5000

// ErrNotEmpty means that a hub holds something other than the beginning of what is being restored.
var ErrNotEmpty = errors.New("an archive restores only into an empty hub: choose another --hub or store")

// A Restorer copies a log's events into a hub, each at the sequence that it had. It passes over
// those that an interrupted restore has stored. The caller should hold both of the hub's leases.
//
// Deprecated: internal to fleetfold. Use archive.Restore.
type Restorer struct {
	hub     *Hub
	facts   *Appender
	streams map[events.Projection]*restoredStream
	base    events.BaseHeader
	// fits is set once all that the hub held has proved to be the archive's. Nothing is stored before.
	fits    bool
	pending int
}

type restoredStream struct {
	*Publisher
	// next is the sequence of the next decision given.
	next uint64
}

// Restorer prepares to restore a log that begins with a base or, if that is nil, with its first fact.
//
// Deprecated: internal to fleetfold. Use archive.Restore.
func (h *Hub) Restorer(ctx context.Context, base *events.Base) (*Restorer, error) {
	r := &Restorer{hub: h, streams: map[events.Projection]*restoredStream{}}
	if base != nil {
		r.base = base.BaseHeader
	}
	config := h.factStreamConfig()
	config.Metadata = map[string]string{copyKey: nuid.Next()}
	stream, err := h.store.ensureStream(ctx, config)
	if err != nil {
		return nil, err
	}
	switch state, start := stream.info.State, r.base.Through; {
	case state.Msgs > 0 && state.FirstSeq != start.Sequence+1:
		return nil, r.occupied()
	case state.Msgs > 0:
		r.facts, err = h.Appender(ctx)
	default:
		r.facts = &Appender{hub: h, writer: writer{stream: stream, last: start.Sequence}, head: start}
		if err = r.checkNoDecisions(ctx); err == nil {
			err = r.begin(ctx, stream, start.Sequence+1)
		}
		if err == nil && base != nil {
			err = h.SaveBase(ctx, base)
		}
	}
	return r, err
}

func (r *Restorer) checkNoDecisions(ctx context.Context) error {
	for _, projection := range events.Projections() {
		stream, err := r.hub.store.openStream(ctx, resourceName(r.hub.name, string(projection)))
		if err != nil {
			return err
		}
		if stream != nil && stream.info.State.Msgs > 0 {
			return r.occupied()
		}
	}
	return nil
}

// begin makes a sequence the first of an empty stream.
func (r *Restorer) begin(ctx context.Context, stream *stream, first uint64) error {
	if stream.info.State.LastSeq >= first {
		return r.occupied()
	}
	return stream.purgeBefore(ctx, first)
}

func (r *Restorer) occupied() error {
	return fmt.Errorf("hub %q has another log: %w", r.hub.name, ErrNotEmpty)
}

// Fact restores the next fact, and reports whether the hub lacked it.
func (r *Restorer) Fact(ctx context.Context, fact events.Fact) (bool, error) {
	if head := r.facts.Head(); fact.Sequence <= head.Sequence {
		if fact.Log != head.Log || fact.Sequence == head.Sequence && fact.Hash != head.Hash {
			return false, r.occupied()
		}
		r.fits = fact.Sequence == head.Sequence
		return false, nil
	}
	if err := r.facts.Copy(fact); err != nil {
		return false, err
	}
	if pending := r.facts.writer.pending; fact.Type == events.FactPruned || fact.Type == events.FactImport {
		pending[len(pending)-1].Header.Set(headerRestored, "true")
	}
	r.fits = true
	return true, r.added(ctx)
}

// Decision restores the next decision of its stream, after the fact that caused it.
func (r *Restorer) Decision(ctx context.Context, decision events.Decision) error {
	stream, err := r.stream(ctx, decision)
	if err != nil {
		return err
	}
	end, sequence := stream.End(), stream.next
	stream.next++
	if sequence == end.Sequence && !end.Equal(decision) {
		return fmt.Errorf("hub %q has other %s decisions: %w", r.hub.name, decision.Projection, ErrNotEmpty)
	}
	if sequence <= end.Sequence {
		return nil
	}
	if err := stream.Add(decision); err != nil {
		return err
	}
	return r.added(ctx)
}

// stream opens a projection's stream at its first decision. The decisions that a pruning kept go
// straight before the floor, so that the later ones get their old sequences.
func (r *Restorer) stream(ctx context.Context, first events.Decision) (*restoredStream, error) {
	if s := r.streams[first.Projection]; s != nil {
		return s, nil
	}
	s := &restoredStream{next: 1}
	if mark := r.base.Streams.Of(first.Projection); mark.Epoch == first.Epoch {
		s.next = mark.Sequence - mark.Kept + 1
	}
	stream, err := r.hub.store.ensureStream(ctx, r.hub.decisionStreamConfig(first.Projection))
	if err != nil {
		return nil, err
	}
	if stream.info.State.Msgs > 0 {
		s.Publisher, err = r.hub.Publisher(ctx, first.Projection)
	} else {
		decisions := &Decisions{hub: r.hub, projection: first.Projection, stream: stream}
		s.Publisher = &Publisher{Decisions: decisions, writer: writer{stream: stream, last: s.next - 1}, end: StoredDecision{Sequence: s.next - 1}}
		err = r.begin(ctx, stream, s.next)
	}
	r.streams[first.Projection] = s
	return s, err
}

func (r *Restorer) added(ctx context.Context) error {
	r.pending++
	if r.pending < restoreBatch || !r.fits {
		return nil
	}
	return r.Flush(ctx)
}

// Flush returns once all that was given is stored. Facts go first, so that no decision is without its cause.
func (r *Restorer) Flush(ctx context.Context) error {
	r.pending = 0
	err := r.facts.Flush(ctx)
	for _, projection := range events.Projections() {
		if stream := r.streams[projection]; stream != nil && err == nil {
			err = stream.Flush(ctx)
		}
	}
	return err
}

// Head returns the position of the hub's last fact, stored or about to be.
func (r *Restorer) Head() events.Position { return r.facts.Head() }
