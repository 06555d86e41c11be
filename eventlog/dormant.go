package eventlog

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/wait"
)

// An optional projection gets its stream with its first decision, so that it takes nothing of an account's
// quota on a hub that has no use for it. Until then it reads as an empty stream.

// dormantPoll is how often a reader that follows such a projection looks for its stream.
const dormantPoll = time.Second

func (d *Decisions) dormant() bool { return d.stream == nil }

// readDormant is [Decisions.Read] for a projection that had no stream when it was opened.
func (d *Decisions) readDormant(ctx context.Context, after, through uint64, filters []string) iter.Seq2[StoredDecision, error] {
	return flow.Fallible(func(yield func(StoredDecision, error) bool) error {
		for after < through {
			now, err := d.hub.Decisions(ctx, d.projection)
			switch {
			case err != nil:
				return err
			case !now.dormant():
				now.strict = d.strict
				now.Read(ctx, after, through, filters...)(yield)
				return nil
			case through != Follow:
				return d.missing(after + 1)
			}
			if err := wait.For(ctx, dormantPoll); err != nil {
				return err
			}
		}
		return nil
	})
}

// create makes the stream if that has been put off. Should a rival have written to it, the first write is refused.
func (p *Publisher) create(ctx context.Context) error {
	if !p.dormant() {
		return nil
	}
	stream, err := p.hub.store.ensureStream(ctx, p.hub.decisionStreamConfig(p.projection))
	if hasCode(err, overQuota...) {
		return quotaError{fmt.Errorf("the NATS account has no room for one more stream, so raise its limits: %w", err)}
	}
	p.stream, p.writer.stream = stream, stream
	return err
}

// overQuota are the server's codes for too many streams, and for too little storage.
var overQuota = []jetstream.ErrorCode{10027, 10047}

// A quotaError is an [ErrFull] that has a remedy of its own.
type quotaError struct{ error }

func (e quotaError) Unwrap() []error { return []error{e.error, ErrFull} }
