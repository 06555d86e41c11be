package k8sbridge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/wait"
)

// A Simulation stands in for a hub that has existed since some time. It returns a watch: a function
// whose first call lists the hub's objects, and whose later ones give what has changed, as watch
// events, one a line. Its objects have version 5 UUIDs, which no API server gives out.
type Simulation func(since time.Time) (watch func(now time.Time) []byte)

var errRealHistory = errors.New("the hub holds a real history, to which a simulation must not add: give it another --hub")

const (
	simulatedServer = "simulated"
	simulationPoll  = 500 * time.Millisecond
)

func checkSimulated(past *recollection) error {
	for _, ofKind := range past.objects {
		for _, last := range ofKind {
			if uid, err := uuid.Parse(last.uid); err != nil || uid.Version() != 5 {
				return errRealHistory
			}
		}
	}
	return nil
}

// simulate takes the place of discovery and the watchers until ctx ends.
func (s *session) simulate(ctx context.Context) {
	if err := s.followSimulation(ctx); err != nil {
		_ = s.post(ctx, func(time.Time) error { return err })
	}
}

func (s *session) followSimulation(ctx context.Context) error {
	since, err := s.logOpenedAt(ctx)
	if err != nil {
		return err
	}
	// The simulated hub is as old as the log, so it has moved on while no bridge was running.
	next := s.config.Simulation(since)
	for take := s.listSimulated; ; take = s.watchSimulated {
		changes, err := parseSimulated(next(time.Now()))
		if err == nil {
			err = s.call(ctx, func(at time.Time) error { return take(at, changes) })
		}
		if err != nil || wait.For(ctx, simulationPoll) != nil {
			return err
		}
	}
}

func (s *session) logOpenedAt(ctx context.Context) (time.Time, error) {
	// A new log exists once its first facts are stored.
	if err := s.call(ctx, func(time.Time) error { return nil }); err != nil {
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

type simulatedChange struct {
	seen    *observation
	deleted bool
}

func parseSimulated(lines []byte) (changes []simulatedChange, _ error) {
	for line := range bytes.Lines(lines) {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object object          `json:"object"`
		}
		if err := json.Unmarshal(line, &event); err != nil {
			return nil, fmt.Errorf("read a simulated event: %w", err)
		}
		typed := schema.FromAPIVersionAndKind(textAt(event.Object, "apiVersion"), textAt(event.Object, "kind"))
		if kind := events.KindOf(typed.Group, typed.Kind); findHubKind(kind) != nil {
			changes = append(changes, simulatedChange{observe(kind, event.Object, false), event.Type == watch.Deleted})
		}
	}
	return changes, nil
}

func (s *session) listSimulated(at time.Time, listing []simulatedChange) error {
	for _, change := range listing {
		if err := s.takeListed(at, []*observation{change.seen}); err != nil {
			return err
		}
	}
	var watching []events.KindCoverage
	for _, known := range hubKinds {
		if err := s.recorder.removeUnlisted(at, known.kind); err != nil {
			return err
		}
		s.watchers[known.kind] = runningWatcher{stop: func() {}}
		watching = append(watching, events.KindCoverage{Kind: known.kind, State: events.Watching})
	}
	return s.recorder.cover(at, watching...)
}

func (s *session) watchSimulated(at time.Time, changes []simulatedChange) error {
	for _, change := range changes {
		if err := s.takeWatched(at, change.seen, change.deleted); err != nil {
			return err
		}
	}
	for _, known := range hubKinds {
		s.recorder.confirm(known.kind, at)
	}
	return nil
}
