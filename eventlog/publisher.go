package eventlog

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

// A Publisher adds decisions to one projection's stream, exactly once. It is not safe for concurrent use.
//
// Deprecated: internal to fleetfold. Use workers.Run.
type Publisher struct {
	*Decisions
	writer writer
	end    StoredDecision
}

// Publisher opens a projection's stream for writing at its present end, creating it if need be. That of an
// optional projection is not created until there is a decision to store.
// The caller should hold the hub's [RoleWorker] lease.
//
// Deprecated: internal to fleetfold. Use workers.Run.
func (h *Hub) Publisher(ctx context.Context, projection events.Projection) (*Publisher, error) {
	if projection.Optional() {
		if decisions, err := h.Decisions(ctx, projection); err != nil {
			return nil, err
		} else if decisions.dormant() {
			return &Publisher{Decisions: decisions}, nil
		}
	}
	stream, err := h.store.ensureStream(ctx, h.decisionStreamConfig(projection))
	if err != nil {
		return nil, err
	}
	// A subscriber that may only read cannot create the bucket for its position.
	if _, err := h.store.ensurePositions(ctx); err != nil {
		return nil, err
	}
	decisions := &Decisions{hub: h, projection: projection, stream: stream}
	end, err := decisions.Tail(ctx)
	if err != nil {
		return nil, err
	}
	return &Publisher{Decisions: decisions, writer: writer{stream: stream, last: end.Sequence}, end: end}, nil
}

func (h *Hub) decisionStreamConfig(projection events.Projection) jetstream.StreamConfig {
	return h.store.streamConfig(resourceName(h.name, string(projection)), events.DecisionPrefix(h.name)+string(projection)+".>")
}

// BeginAfter has an empty stream give its first decision the sequence after one.
func (p *Publisher) BeginAfter(ctx context.Context, sequence uint64) error {
	if err := p.create(ctx); err != nil {
		return err
	}
	p.writer.last, p.end = sequence, StoredDecision{Sequence: sequence}
	return p.stream.purgeBefore(ctx, sequence+1)
}

// End returns the last decision that was stored or added, or the zero value if there is none.
func (p *Publisher) End() StoredDecision { return p.end }

// Pending returns how many decisions are not yet known to be stored.
func (p *Publisher) Pending() int { return len(p.writer.pending) }

// Add holds a decision for [Publisher.Flush].
func (p *Publisher) Add(decision events.Decision) error {
	msg, err := pack(events.DecisionPrefix(p.hub.name)+decision.Subject, decision.Header(), decision.Data, payloadLimit(p.hub.store.js))
	if err != nil {
		return fmt.Errorf("the decision on %s: %w", decision.Subject, err)
	}
	p.writer.pending = append(p.writer.pending, msg)
	p.end = StoredDecision{Decision: decision, Sequence: p.end.Sequence + 1}
	return nil
}

// Flush returns once every added decision is stored and synced. Its errors are those of [Appender.Flush].
func (p *Publisher) Flush(ctx context.Context) error {
	if p.Pending() == 0 {
		return nil
	}
	if err := p.create(ctx); err != nil {
		return err
	}
	return p.writer.flush(ctx)
}

// Check returns [ErrReplaced] if the stream is gone, which an idle publisher would not notice.
func (p *Publisher) Check(ctx context.Context) error {
	if p.dormant() {
		return nil
	}
	_, err := p.stream.current(ctx)
	return err
}
