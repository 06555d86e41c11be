package eventlog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/internal/wait"
)

const (
	// patience outlasts a leader election or a server's restart.
	patience   = 20 * time.Second
	retryPause = 100 * time.Millisecond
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
	for deadline := time.Now().Add(patience); ; {
		result, err := try(ctx, js, limit, call)
		if denied.final(err) || denied == 0 && !transient(err) || ctx.Err() != nil {
			return result, err
		}
		if time.Now().After(deadline) {
			return result, fmt.Errorf("%w after %s (is it enabled for this account?): %w", ErrUnavailable, patience, err)
		}
		if err := wait.For(ctx, retryPause); err != nil {
			return result, err
		}
	}
}

// try makes a call once. It gives up when the connection drops or the server refuses a request,
// since no answer can come after that.
func try[T any](ctx context.Context, js jetstream.JetStream, limit time.Duration, call func(context.Context) (T, error)) (T, error) {
	ctx, stop := whileAnswerable(ctx, js.Conn())
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	result, err := call(ctx)
	// The start of a batch takes no notice of its context, and times out by itself.
	if (errors.Is(err, context.Canceled) || errors.Is(err, nats.ErrTimeout)) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}

// whileAnswerable returns a context that ends with [nats.ErrDisconnected] or [ErrDenied] soon after the
// connection next drops or the server next refuses a request. Most calls are over before it first looks.
func whileAnswerable(ctx context.Context, conn *nats.Conn) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	lastError, spell := conn.LastError(), spellOf(conn)
	watch := time.AfterFunc(answerPoll, func() {
		for more := true; more; more = wait.For(ctx, answerPoll) == nil {
			if err := denialSince(conn, lastError); err != nil {
				cancel(err)
			} else if spellOf(conn) > spell {
				cancel(nats.ErrDisconnected)
			}
		}
	})
	return ctx, func() {
		watch.Stop()
		cancel(nil)
	}
}

// spellOf numbers a connection's spells. An outage counts towards the spell that follows it, since
// what is sent meanwhile goes out then.
func spellOf(conn *nats.Conn) uint64 {
	spell := conn.Stats().Reconnects
	if conn.IsReconnecting() {
		spell++
	}
	return spell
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
	for _, passing := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, nats.ErrDisconnected,
		nats.ErrReconnectBufExceeded, jetstream.ErrNoStreamResponse, errNoLeader,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}

// The server's codes for a stream at its cap or a failing disk, and for a server or account at its limit.
const (
	codeStoreFailed       jetstream.ErrorCode = 10077
	codeServerResources   jetstream.ErrorCode = 10023
	codeAccountResources  jetstream.ErrorCode = 10002
	codeStorageReservable jetstream.ErrorCode = 10047
)

func refusedForRoom(err error) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == codeStoreFailed || api.ErrorCode == codeServerResources ||
		api.ErrorCode == codeAccountResources || api.ErrorCode == codeStorageReservable)
}
