package session

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

var errRealHistory = errors.New("the hub holds a real history, to which a simulation must not add: give it another --hub")

const simulationPoll = 500 * time.Millisecond

func checkSimulated(past *record.State) error {
	for _, ofKind := range past.Objects {
		for _, last := range ofKind.All() {
			if uid, err := uuid.Parse(last.UID); err != nil || uid.Version() != 5 {
				return errRealHistory
			}
		}
	}
	return nil
}

// simulate takes the place of discovery and the watchers until ctx ends.
func (s *session) simulate(ctx context.Context) {
	if err := s.followSimulation(ctx); err != nil {
		s.post(ctx, func(time.Time) { s.recorder.Err = err })
	}
}

func (s *session) followSimulation(ctx context.Context) error {
	since, err := s.logOpenedAt(ctx)
	if err != nil {
		return err
	}
	// The simulated hub is as old as the log, so it has moved on while no bridge was running.
	next := s.Simulation(since)
	for take := s.listSimulated; ; take = s.watchSimulated {
		changes, err := parseSimulated(next(time.Now()))
		if err == nil {
			err = s.call(ctx, func(at time.Time) { take(at, changes) })
		}
		if err != nil || wait.For(ctx, simulationPoll) != nil {
			return err
		}
	}
}

func (s *session) logOpenedAt(ctx context.Context) (time.Time, error) {
	// A new log exists once its first facts are stored.
	if err := s.call(ctx, func(time.Time) {}); err != nil {
		return time.Time{}, err
	}
	log, err := s.hub.Log(ctx)
	if err != nil {
		return time.Time{}, err
	}
	first, err := log.LastFact(ctx, events.FactSubject(events.LogOpened{}))
	if first == nil {
		return time.Now(), err
	}
	return first.Time, nil
}

func parseSimulated(lines []byte) (changes []apiserver.Event, _ error) {
	for line := range bytes.Lines(lines) {
		var event struct {
			Type   string         `json:"type"`
			Object untyped.Object `json:"object"`
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("read a simulated event: %w", err)
		}
		typed := schema.FromAPIVersionAndKind(untyped.Text(event.Object, "apiVersion"), untyped.Text(event.Object, "kind"))
		if kind := events.KindOf(typed.Group, typed.Kind); products.Find(kind) != nil {
			changes = append(changes, apiserver.Event{Object: trim.Observe(kind, event.Object, false), Deleted: event.Type == "DELETED"})
		}
	}
	return changes, nil
}

func (s *session) listSimulated(at time.Time, listing []apiserver.Event) {
	for _, change := range listing {
		s.recorder.Listed(at, s.localize(change.Object))
	}
	var watching []events.KindCoverage
	for _, known := range products.Kinds {
		s.recorder.RemoveUnlisted(at, known.Kind)
		s.watchers[known.Kind] = runningWatcher{stop: func() {}}
		watching = append(watching, events.KindCoverage{Kind: known.Kind, State: events.Watching})
	}
	s.recorder.Cover(at, watching...)
}

func (s *session) watchSimulated(at time.Time, changes []apiserver.Event) {
	for _, change := range changes {
		s.takeWatched(at, change)
	}
	for _, known := range products.Kinds {
		s.recorder.Confirm(known.Kind, at)
	}
}
