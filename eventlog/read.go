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

	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/wait"
)

// Follow is the end of a read that waits for new events until its context ends.
const Follow uint64 = math.MaxUint64

const (
	// idleCheck is how long a read waits in silence before it asks whether its consumer is alive.
	idleCheck = 2 * time.Second
	// readBuffer bounds what the server sends for one request, well below its limit for a slow client.
	// Without readQueue, the client would allocate room for a million messages.
	readBuffer = 8 << 20
	readQueue  = 1024
	// shortQueue messages of the usual max_payload stay below that limit too.
	shortQueue = 48
	// slowScan, in bytes a second, is far below the rate at which a server inflates and indexes its blocks.
	slowScan = 32 << 20
)

// A query selects a stream's messages.
type query struct {
	// after and through bound the sequences. Unless through is [Follow], a read also ends at the stream's
	// end. A follower without filters ends before a message that cannot be read; its caller names it.
	after, through uint64
	filters        []string
	// lastPerSubject skips messages that a later one on their subject replaces. A read that has to
	// reconnect skips no more of them, so the caller lets later messages win.
	lastPerSubject bool
	// contiguous says that the caller checks the sequences, so a read may just end before a damaged block.
	contiguous bool
	// firstFault, unless nil, names the damage up to a sequence. It is asked if the filters match more messages than arrive.
	firstFault faultFinder
}

// A faultFinder reads a stream in full up to a sequence, and returns nil if it is whole.
type faultFinder func(ctx context.Context, through uint64) error

// A reader delivers messages in order, each once, through a series of throwaway consumers.
// JetStream's own ordered consumer is not used because it carries on in a recreated stream.
type reader struct {
	stream *stream
	query
	// end is the stream's last sequence when the present consumer was made.
	end uint64
	// owed counts the messages that the present consumer had pending then, and has not sent.
	owed uint64
	// stalls counts the silences in a row during which the consumer had messages to send.
	stalls int
	yield  func(*message, error) bool
}

var errBrokenRun = errors.New("the consumer lost messages or was removed")

func (s *stream) read(ctx context.Context, q query) iter.Seq2[*message, error] {
	return flow.Fallible(func(yield func(*message, error) bool) error {
		return (&reader{stream: s, query: q, yield: yield}).run(ctx)
	})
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
		failures++
		if r.after > before {
			failures, r.lastPerSubject = 0, false
		}
		if failures > 10 && r.through != Follow {
			return fmt.Errorf("read stream %s after message %d: %w: %w", r.stream.name(), r.after, ErrUnavailable, err)
		}
		if err := wait.For(ctx, retryPause); err != nil {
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
	if err := r.findEnd(ctx); err != nil {
		return err
	}
	r.owed = consumer.CachedInfo().NumPending
	if r.owed == 0 {
		if done, err := r.drained(ctx); done || err != nil {
			return err
		}
	}
	messages, err := consumer.Messages(r.pullLimit(consumer))
	if err != nil {
		return fmt.Errorf("%w: %w", errBrokenRun, err)
	}
	defer messages.Stop()
	connected, stop := whileConnected(ctx, r.stream.js.Conn())
	defer stop()
	defer context.AfterFunc(connected, messages.Stop)()

	for received, done := uint64(0), false; !done && err == nil; {
		switch msg, nextErr := messages.Next(jetstream.NextMaxWait(idleCheck)); {
		case errors.Is(nextErr, nats.ErrTimeout):
			done, err = r.checkIdle(ctx, consumer, received)
		case nextErr != nil:
			err = fmt.Errorf("%w: %w", errBrokenRun, nextErr)
		default:
			received, r.stalls = received+1, 0
			done, err = r.deliver(ctx, msg, received)
		}
	}
	return err
}

// pullLimit keeps to a server's max_request_batch, beyond which it sends nothing. Such short requests do without a
// limit of bytes, since the status with which that ends each would overflow the client's queue.
func (r *reader) pullLimit(consumer jetstream.Consumer) jetstream.PullMessagesOpt {
	if most := consumer.CachedInfo().Config.MaxRequestBatch; 0 < most && most < readQueue {
		return jetstream.PullMaxMessages(min(most, shortQueue))
	}
	return jetstream.PullMaxMessagesWithBytesLimit(readQueue, max(readBuffer, 2*int(r.stream.js.Conn().MaxPayload())))
}

// settle follows the last of the messages that a consumer began with. The server counts a damaged one, and passes over it.
func (r *reader) settle(ctx context.Context) error {
	if r.owed == 0 || r.firstFault == nil {
		return nil
	}
	r.owed = 0
	return r.firstFault(ctx, min(r.end, r.through))
}

func (r *reader) findEnd(ctx context.Context) error {
	info, err := r.stream.current(ctx)
	if err != nil {
		return err
	}
	r.end = info.State.LastSeq
	// After a crash the server cuts a damaged stream short, and gives the same sequences out again.
	if r.through == Follow && r.end < r.after {
		return fmt.Errorf("stream %s now ends at %d, before %d: %w", r.stream.name(), r.end, r.after, ErrReplaced)
	}
	return nil
}

// deliver passes on a consumer's nth message.
func (r *reader) deliver(ctx context.Context, msg jetstream.Msg, nth uint64) (done bool, err error) {
	meta, err := msg.Metadata()
	if err != nil || meta.Sequence.Consumer != nth {
		return false, errBrokenRun
	}
	if meta.Sequence.Stream <= r.end {
		r.owed = max(r.owed, 1) - 1
	} else if err := r.settle(ctx); err != nil {
		return false, err
	}
	if meta.Sequence.Stream > r.through {
		return true, nil
	}
	// A consumer on a replica that lags may start before where it was asked to.
	if meta.Sequence.Stream > r.after {
		r.after = meta.Sequence.Stream
		if !r.yield(&message{sequence: r.after, subject: msg.Subject(), header: msg.Headers(), payload: msg.Data()}, nil) {
			return true, nil
		}
	}
	if r.after == r.end {
		err = r.settle(ctx)
	}
	if err != nil || r.after == r.through || meta.NumPending > 0 {
		return r.after == r.through, err
	}
	return r.drained(ctx)
}

// drained reports whether a read whose consumer has nothing pending is over. In a cluster the
// consumer may be on a replica that lags, so only the leader can say that nothing is left.
func (r *reader) drained(ctx context.Context) (bool, error) {
	end := min(r.end, r.through)
	if r.through == Follow || r.after >= end || r.stream.info.Config.Replicas <= 1 {
		return r.through != Follow, nil
	}
	for _, subject := range r.subjects() {
		next, err := r.stream.get(ctx, r.after+1, jetstream.WithGetMsgSubject(subject))
		if err != nil || next != nil && next.sequence <= end {
			return false, err
		}
	}
	return true, nil
}

// checkIdle explains a silence. The server passes over a damaged message without a word, so a
// read can be drained before it reaches its end; the caller notices what is missing.
func (r *reader) checkIdle(ctx context.Context, consumer jetstream.Consumer, received uint64) (done bool, err error) {
	if err := denialOf(r.stream.js.Conn(), consumer.CachedInfo().Name); err != nil {
		return false, r.stream.readError(ctx, err)
	}
	info, err := try(ctx, r.stream.js, idleCheck+r.scanTime(), consumer.Info)
	switch {
	case err != nil:
		return false, fmt.Errorf("%w: %w", errBrokenRun, err)
	case info.Delivered.Consumer != received || info.NumWaiting == 0:
		return false, errBrokenRun
	case info.NumPending > 0:
		return r.checkStall(ctx)
	}
	switch err := r.settle(ctx); {
	case err != nil:
		return false, err
	case r.through != Follow:
		// What the leader has, and this replica has not had in all this time, another may have.
		if done, err = r.drained(ctx); !done && err == nil {
			err = errBrokenRun
		}
		return done, err
	case len(r.filters) > 0 || info.Delivered.Stream <= r.after && r.end <= r.after:
		return false, nil
	}
	next, err := r.stream.at(ctx, r.after+1)
	return next == nil, err
}

// checkStall explains a consumer that has messages to send, and sends none. The server waits for good at a
// block that it cannot load. The first silence proves nothing, since a message may have come only just now.
func (r *reader) checkStall(ctx context.Context) (done bool, err error) {
	r.stalls++
	if r.stalls < 2 {
		return false, nil
	}
	r.stalls = 0
	for _, subject := range r.subjects() {
		next, err := r.stream.get(ctx, r.after+1, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			return false, err
		}
		if next == nil {
			return r.endAtDamage(ctx)
		}
	}
	return false, errBrokenRun
}

func (r *reader) endAtDamage(ctx context.Context) (done bool, err error) {
	// A server that is stopping also finds no message.
	if _, err := r.stream.current(ctx); err != nil {
		return false, err
	}
	if r.contiguous {
		return true, nil
	}
	return false, fmt.Errorf("stream %s has a damaged block after message %d", r.stream.name(), r.after)
}

// scanTime is how long the server may keep a request about the read waiting. To choose messages by
// subject it can go through the whole stream first, and asking again would only start that over.
func (r *reader) scanTime() time.Duration {
	if len(r.filters) == 0 && !r.lastPerSubject {
		return 0
	}
	return time.Duration(r.stream.info.State.Bytes/slowScan) * time.Second //nolint:gosec // No stream is that large.
}

func (r *reader) subjects() []string {
	if len(r.filters) == 0 {
		return r.stream.info.Config.Subjects
	}
	return r.filters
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
		config.DeliverPolicy, config.OptStartSeq, config.FilterSubjects = jetstream.DeliverLastPerSubjectPolicy, 0, r.subjects()
	}
	consumer, err := retryWithin(ctx, r.stream.js, requestTimeout+r.scanTime(), func(ctx context.Context) (jetstream.Consumer, error) {
		return r.stream.api.CreateConsumer(ctx, config)
	})
	if err != nil {
		return nil, r.stream.readError(ctx, err)
	}
	return consumer, nil
}

// closeConsumer is a courtesy: the server removes an idle consumer by itself.
func (r *reader) closeConsumer(ctx context.Context, consumer jetstream.Consumer) {
	if !r.stream.js.Conn().IsConnected() {
		return
	}
	_, _ = try(context.WithoutCancel(ctx), r.stream.js, time.Second, func(ctx context.Context) (any, error) {
		return nil, r.stream.api.DeleteConsumer(ctx, consumer.CachedInfo().Name)
	})
}
