package record

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// A State is as much of a log's present as it takes to tell what is new.
type State struct {
	Objects  map[events.Kind]Entries
	Settings events.Settings
	// stated holds the data of the last settings and catalog, by subject.
	stated map[string]string
	// continued is set if the log was covering the hub before, so that a listing finds what it missed.
	continued bool
	// checkpointed is the fact of the last checkpoint.
	checkpointed uint64
}

// NewState returns that of an empty log.
func NewState() *State {
	return &State{
		Objects:  map[events.Kind]Entries{},
		stated:   map[string]string{},
		Settings: events.DefaultSettings(),
	}
}

// Subjects are those of the facts that a state is made from.
var Subjects = []string{
	"object.>",
	events.FactSubject(events.Settings{}), events.FactSubject(events.Catalog{}), events.FactSubject(events.Coverage{}),
}

// Load reads the present state of a hub's log, which may be empty.
func Load(ctx context.Context, hub *eventlog.Hub) (*State, error) {
	log, err := hub.Log(ctx)
	if errors.Is(err, eventlog.ErrNoLog) {
		return NewState(), nil
	}
	if err != nil {
		return nil, err
	}
	var past *State
	position := log.RestoreCheckpoint(ctx, checkpointFormat(), func(records eventlog.Lines) (err error) {
		past, err = readCheckpoint(records)
		return err
	})
	head, err := log.Head(ctx)
	if err != nil {
		return nil, err
	}
	if position.Sequence > 0 && past.takeIn(log.Facts(ctx, position, head.Sequence)) == nil {
		past.checkpointed = position.Sequence
		return past, nil
	}
	return Replay(log.LastFacts(ctx, Subjects...))
}

// Replay makes a state from facts, of which those on [Subjects] suffice.
func Replay(facts iter.Seq2[events.Fact, error]) (*State, error) {
	past := NewState()
	return past, past.takeIn(facts)
}

func (r *State) takeIn(facts iter.Seq2[events.Fact, error]) error {
	for fact, err := range facts {
		var body events.Body
		if err == nil {
			body, err = fact.Body()
		}
		switch body := body.(type) {
		case events.ObjectChange:
			var sums trim.Digests
			sums, err = trim.DigestRecorded(body)
			r.remember(fact.Time, body, sums)
		case events.Coverage:
			r.continued = true
		case events.Settings:
			r.Settings, r.stated[fact.Subject] = body, string(fact.Data)
		case events.Catalog:
			r.stated[fact.Subject] = string(fact.Data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *State) remember(at time.Time, change events.ObjectChange, sums trim.Digests) {
	if change.Change == events.ObjectDeleted {
		r.Objects[change.Kind].remove(change.Ref)
	} else {
		r.put(change.Ref, Entry{Digests: sums, UID: change.UID, Heartbeat: change.Heartbeat, at: at})
	}
}

func (r *State) put(ref events.Ref, last Entry) {
	if r.Objects[ref.Kind] == nil {
		r.Objects[ref.Kind] = Entries{}
	}
	r.Objects[ref.Kind].put(ref, last)
}

// Last returns the zero value for an object that does not exist.
func (r *State) Last(ref events.Ref) (_ Entry, exists bool) { return r.Objects[ref.Kind].get(ref) }

// Resources returns the last catalog, and the kinds besides the hub's own that the log does not call absent.
func (r *State) Resources(ctx context.Context, hub *eventlog.Hub, head events.Position) ([]events.Kind, events.Catalog, error) {
	var catalog events.Catalog
	if head.Sequence == 0 {
		return nil, catalog, nil
	}
	log, err := hub.Log(ctx)
	if err != nil {
		return nil, catalog, err
	}
	if data, stated := r.stated[events.FactSubject(catalog)]; stated {
		if err := json.Unmarshal([]byte(data), &catalog); err != nil {
			return nil, catalog, err
		}
	}
	present := map[events.Kind]bool{}
	coverage, err := log.Coverage(ctx, head.Sequence)
	for _, kind := range coverage {
		present[kind.Kind] = kind.State != events.Absent
	}
	for kind, objects := range r.Objects {
		present[kind] = present[kind] || len(objects) > 0
	}
	maps.DeleteFunc(present, func(kind events.Kind, is bool) bool { return !is || products.Find(kind) != nil })
	return slices.Sorted(maps.Keys(present)), catalog, err
}
