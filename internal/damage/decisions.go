package damage

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// Tail returns a projection's last decision, or the zero value if it has none or no stream.
func Tail(ctx context.Context, hub *eventlog.Hub, projection events.Projection) (eventlog.StoredDecision, error) {
	decisions, err := hub.Decisions(ctx, projection)
	if err == nil {
		return decisions.Tail(ctx)
	}
	if errors.Is(err, eventlog.ErrNoDecisions) {
		err = nil
	}
	return eventlog.StoredDecision{}, err
}

// Epoch returns that of a projection's stream, from either end of it or from the worker's note. It is empty if none says.
func Epoch(ctx context.Context, hub *eventlog.Hub, projection events.Projection) string {
	if tail, _ := Tail(ctx, hub, projection); tail.Epoch != "" {
		return tail.Epoch
	}
	if decisions, err := hub.Decisions(ctx, projection); err == nil {
		if first, err := decisions.At(ctx, 1); err == nil {
			return first.Epoch
		}
	}
	note, _ := hub.ProgressNote(ctx) // It is only a cache.
	return note.Projections[projection].Stream.Epoch
}

// FirstRules returns the rules version under which a stream of some epoch began.
func FirstRules(epoch string) string {
	version, _, _ := strings.Cut(epoch, ".")
	return version
}

// DeleteDecisions deletes a projection's stream, if it has one.
func DeleteDecisions(ctx context.Context, conn *nats.Conn, domain, hub string, projection events.Projection) error {
	name := streams.Name(hub, string(projection))
	js, err := jetstream.New(conn)
	if domain != "" {
		js, err = jetstream.NewWithDomain(conn, domain)
	}
	if err == nil {
		err = js.DeleteStream(ctx, name)
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return fmt.Errorf("delete stream %s: %w", name, err)
	}
	return nil
}
