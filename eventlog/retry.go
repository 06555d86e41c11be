package eventlog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	// retryTimeout outlasts a leader election or a server's restart.
	retryTimeout = 20 * time.Second
	retryPause   = 100 * time.Millisecond
	// requestTimeout bounds one try, however far off the caller's own deadline is.
	requestTimeout = 5 * time.Second
	answerPoll     = 50 * time.Millisecond
)

// retry repeats a call that is safe to repeat while it fails in a way that passes by itself.
func retry[T any](ctx context.Context, js jetstream.JetStream, call func(context.Context) (T, error)) (T, error) {
	return retryWithin(ctx, js, requestTimeout, call)
}

// retryWithin is [retry] with another limit for each try.
func retryWithin[T any](ctx context.Context, js jetstream.JetStream, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	var denied denials
	for deadline := time.Now().Add(retryTimeout); ; {
		result, err := try(ctx, js, limit, call)
		if denied.final(err) || denied == 0 && !transient(err) || ctx.Err() != nil {
			return result, err
		}
		if time.Now().After(deadline) {
			return result, fmt.Errorf("%w after %s (is it enabled for this account, and is --nats-domain right?): %w", ErrUnavailable, retryTimeout, err)
		}
		if err := wait.For(ctx, retryPause); err != nil {
			return result, err
		}
	}
}

// try makes a call once. It gives up when the connection drops or the server refuses a request,
// since no answer can come after that.
func try[T any](ctx context.Context, js jetstream.JetStream, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, stop := untilDroppedOrDenied(ctx, js.Conn())
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := call(ctx)
	// The start of a batch takes no notice of its context, and times out by itself.
	if (errors.Is(err, context.Canceled) || errors.Is(err, nats.ErrTimeout)) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, asDenied(err)
}

// untilDroppedOrDenied returns a context that ends with [nats.ErrDisconnected] or [ErrDenied] soon after the
// connection next drops or the server next refuses a request. Most calls are over before it first looks.
func untilDroppedOrDenied(ctx context.Context, conn *nats.Conn) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	lastError, generation := conn.LastError(), connectionGeneration(conn)
	watch := time.AfterFunc(answerPoll, func() {
		// The connection's handlers belong to the caller, so it has to be polled.
		_ = wait.Until(ctx, answerPoll, func() bool {
			if err := denialSince(conn, lastError); err != nil {
				cancel(err)
			} else if connectionGeneration(conn) > generation {
				cancel(nats.ErrDisconnected)
			}
			return ctx.Err() != nil
		})
	})
	return ctx, func() {
		watch.Stop()
		cancel(nil)
	}
}

// connectionGeneration rises when a connection drops, since what is sent during an outage goes out after it.
func connectionGeneration(conn *nats.Conn) uint64 {
	generation := conn.Stats().Reconnects
	if conn.IsReconnecting() {
		generation++
	}
	return generation
}

// whileConnected returns a context that ends with [nats.ErrDisconnected] when the connection next drops.
func whileConnected(ctx context.Context, conn *nats.Conn) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	dropped := conn.StatusChanged(nats.RECONNECTING)
	go func() {
		<-dropped
		cancel(nats.ErrDisconnected)
	}()
	return ctx, func() { conn.RemoveStatusListener(dropped) }
}

func transient(err error) bool {
	if api, ok := errors.AsType[*jetstream.APIError](err); ok {
		return api.Code == http.StatusServiceUnavailable && !refusedForRoom(err) &&
			api.ErrorCode != jetstream.JSErrCodeJetStreamNotEnabledForAccount
	}
	return slices.ContainsFunc([]error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, errNoLeader,
	}, func(passing error) bool { return errors.Is(err, passing) })
}

// The server's codes for a stream at its cap or a failing disk, and for a server or account at its limit.
const (
	codeStoreFailed       jetstream.ErrorCode = 10077
	codeServerResources   jetstream.ErrorCode = 10023
	codeAccountResources  jetstream.ErrorCode = 10002
	codeStorageReservable jetstream.ErrorCode = 10047
)

func refusedForRoom(err error) bool {
	return hasCode(err, codeStoreFailed, codeServerResources, codeAccountResources, codeStorageReservable)
}

// asFull adds [ErrFull] to an error that says so.
func asFull(err error) error {
	if refusedForRoom(err) {
		return fmt.Errorf("%w (%w)", ErrFull, err)
	}
	return err
}
