package k8sbridge

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// A recollection is as much of a log's present state as it takes to tell what is new.
type recollection struct {
	// objects are pointers, since up to half of a map's room is empty.
	objects map[events.Kind]map[events.NamespacedName]*recorded
	// stated holds the data of the last settings and catalog, by subject.
	stated   map[string]string
	settings events.Settings
	// continued is set if the log was covering the hub before, so that a listing finds what it missed.
	continued bool
	// checkpointed is the fact of the last checkpoint.
	checkpointed uint64
}

// recorded describes the last fact about an object that exists.
type recorded struct {
	digests
	uid       string
	heartbeat events.Heartbeat
	at        time.Time
}

func newRecollection() *recollection {
	return &recollection{
		objects:  map[events.Kind]map[events.NamespacedName]*recorded{},
		stated:   map[string]string{},
		settings: events.DefaultSettings(),
	}
}

// recalledSubjects are those of the facts that a recollection is made from.
var recalledSubjects = []string{
	"object.>",
	events.FactSubject(events.Settings{}), events.FactSubject(events.Catalog{}), events.FactSubject(events.Coverage{}),
}

// recall reads the present state of a hub's log, which may be empty.
func recall(ctx context.Context, hub *eventlog.Hub) (*recollection, error) {
	log, err := hub.Log(ctx)
	if errors.Is(err, eventlog.ErrNoLog) {
		return newRecollection(), nil
	}
	if err != nil {
		return nil, err
	}
	var past *recollection
	position := log.RestoreCheckpoint(ctx, checkpointFormat, func(records eventlog.Lines) (err error) {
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
	return recallFrom(log.LastFacts(ctx, recalledSubjects...))
}

func recallFrom(facts iter.Seq2[events.Fact, error]) (*recollection, error) {
	past := newRecollection()
	return past, past.takeIn(facts)
}

func (r *recollection) takeIn(facts iter.Seq2[events.Fact, error]) error {
	return each(facts, func(fact events.Fact) error {
		body, err := fact.Body()
		switch body := body.(type) {
		case events.ObjectChange:
			r.remember(fact.Time, body, digest(body.Object, body.Error))
		case events.Coverage:
			r.continued = true
		case events.Settings:
			r.settings, r.stated[fact.Subject] = body, string(fact.Data)
		case events.Catalog:
			r.stated[fact.Subject] = string(fact.Data)
		}
		return err
	})
}

func (r *recollection) remember(at time.Time, change events.ObjectChange, sums digests) {
	if change.Change == events.ObjectDeleted {
		delete(r.objects[change.Kind], nameOf(change.Ref))
	} else {
		r.put(change.Ref, recorded{digests: sums, uid: change.UID, heartbeat: change.Heartbeat, at: at})
	}
}

func (r *recollection) put(ref events.Ref, last recorded) {
	if r.objects[ref.Kind] == nil {
		r.objects[ref.Kind] = map[events.NamespacedName]*recorded{}
	}
	r.objects[ref.Kind][nameOf(ref)] = &last
}

// last returns the zero value for an object that does not exist.
func (r *recollection) last(ref events.Ref) (_ recorded, exists bool) {
	if last := r.objects[ref.Kind][nameOf(ref)]; last != nil {
		return *last, true
	}
	return recorded{}, false
}

func nameOf(ref events.Ref) events.NamespacedName {
	return events.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}
}
