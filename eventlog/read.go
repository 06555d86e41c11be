package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Follow is the end of a read that waits for new events until its context ends.
const Follow uint64 = math.MaxUint64

const (
	// idleCheck is how long a read waits in silence before it asks whether its consumer is alive.
	idleCheck = 2 * time.Second
	// readBuffer bounds what the server sends ahead, well below its limit for a slow client.
	readBuffer = 8 << 20
)

// A query selects a stream's messages.
type query struct {
	// after and through bound the sequences. Unless through is [Follow], a read also ends at the stream's end.
	after, through uint64
	filters        []string
	// lastPerSubject skips messages that a later one on their subject replaces. A read that has to
	// reconnect skips no more of them, so the caller lets later messages win.
	lastPerSubject bool
}

// A reader delivers messages in order, each once, through a series of throwaway consumers.
// JetStream's own ordered consumer is not used because it carries on in a recreated stream.
type reader struct {
	stream *stream
	query
	yield func(*message, error) bool
}

var errBrokenRun = errors.New("the consumer lost messages or was removed")

func (s *stream) read(ctx context.Context, q query) iter.Seq2[*message, error] {
	return func(yield func(*message, error) bool) {
		r := reader{stream: s, query: q, yield: yield}
		if err := r.run(ctx); err != nil {
			yield(nil, err)
		}
	}
}

func (r *reader) run(ctx context.Context) error {
	for failures := 0; r.after < r.through; {
		before := r.after
		err := r.consume(ctx)
		if ctx.Err() != nil && err != nil {
			return context.Cause(ctx)
		}
		if !errors.Is(err, errBrokenRun) {
			return err
		}
		if failures++; r.after > before {
			failures, r.lastPerSubject = 0, false
		}
		if failures > 10 && r.through != Follow {
			return fmt.Errorf("read stream %s after message %d: %w: %w", r.stream.name(), r.after, ErrUnavailable, err)
		}
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
	return nil
}

// consume reads through one consumer. It returns nil when the read is over.
func (r *reader) consume(ctx context.Context) error {
	consumer, err := r.openConsumer(ctx)
	if err != nil {
		return err
	}
	defer r.closeConsumer(ctx, consumer)
	// This comes after the consumer's creation, so that the consumer is known to be on our stream.
	if _, err := r.stream.current(ctx); err != nil {
		return err
	}
	if r.through != Follow && consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	buffer := max(readBuffer, 2*int(r.stream.js.Conn().MaxPayload()))
	messages, err := consumer.Messages(jetstream.PullMaxBytes(buffer))
	if err != nil {
		return fmt.Errorf("%w: %w", errBrokenRun, err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()

	for received := uint64(0); ; {
		msg, err := messages.Next(jetstream.NextMaxWait(idleCheck))
		if errors.Is(err, nats.ErrTimeout) {
			if drained, err := r.checkIdle(ctx, consumer, received); drained || err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errBrokenRun, err)
		}
		received++
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != received {
			return errBrokenRun
		}
		if !r.deliver(msg, meta) {
			return nil
		}
	}
}

// deliver reports whether the read goes on.
func (r *reader) deliver(msg jetstream.Msg, meta *jetstream.MsgMetadata) bool {
	if meta.Sequence.Stream > r.through {
		return false
	}
	r.after = meta.Sequence.Stream
	more := r.yield(&message{sequence: r.after, subject: msg.Subject(), header: msg.Headers(), payload: msg.Data()}, nil)
	return more && (r.through == Follow || r.after < r.through && meta.NumPending > 0)
}

// checkIdle explains a silence. The server passes over a damaged message without a word, so a
// bounded read can be drained before it reaches its end; the caller notices what is missing.
func (r *reader) checkIdle(ctx context.Context, consumer jetstream.Consumer, received uint64) (drained bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, idleCheck)
	defer cancel()
	info, err := consumer.Info(ctx)
	if err != nil {
		return false, fmt.Errorf("%w: %w", errBrokenRun, err)
	}
	if info.Delivered.Consumer != received || info.NumWaiting == 0 {
		return false, errBrokenRun
	}
	return r.through != Follow && info.NumPending == 0, nil
}

func (r *reader) openConsumer(ctx context.Context) (jetstream.Consumer, error) {
	config := jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       r.after + 1,
		FilterSubjects:    r.filters,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: time.Minute,
	}
	if r.lastPerSubject {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverLastPerSubjectPolicy, 0
		if len(r.filters) == 0 {
			config.FilterSubjects = r.stream.info.Config.Subjects
		}
	}
	consumer, err := retry(ctx, func() (jetstream.Consumer, error) { return r.stream.api.CreateConsumer(ctx, config) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		err = ErrReplaced
	}
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", r.stream.name(), err)
	}
	return consumer, nil
}

// closeConsumer is a courtesy: the server removes an idle consumer by itself.
func (r *reader) closeConsumer(ctx context.Context, consumer jetstream.Consumer) {
	if !r.stream.js.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.stream.api.DeleteConsumer(ctx, consumer.CachedInfo().Name)
}
