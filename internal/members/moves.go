package members

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// reactionTime is how long after a cluster's change a move may still be the hub's answer to it.
const reactionTime = time.Minute

// A tracer finds, in the decisions about one cluster, what came of its own events.
type tracer struct {
	past      *query.Past
	sightings query.Sightings
	// own are the cluster's own events, in order. The tracer gives them their effects.
	own     []Event
	through uint64
	// admitted has, for each placement, the event since which it can pick the cluster, if one did that.
	admitted map[events.NamespacedName]*Event
	// effects has, for each event, the names that go with each phrase.
	effects fold.Index[*Event, string, []string]
}

// trace returns what the cluster gained and lost.
func (t *tracer) trace(ctx context.Context, cluster string) (moves []Event, _ error) {
	selection := query.Selection{Filter: events.Filter{Entities: append(query.Parts(), events.EntityCandidate), Cluster: cluster}, Through: t.through}
	if err := t.past.Check(selection.Reads()...); err != nil {
		return nil, err
	}
	t.admitted = map[events.NamespacedName]*Event{}
	for row, err := range t.past.History(ctx, selection) {
		switch {
		case err != nil:
			return nil, err
		case row.Correction || row.Fact <= t.past.Pruning.Through.Sequence:
		case row.Entity == events.EntityCandidate:
			t.takeCandidate(row)
		case row.Event == events.KeyChanged:
			if err := t.takeChange(row); err != nil {
				return nil, err
			}
		default:
			move, err := t.move(ctx, row)
			if err != nil {
				return nil, err
			}
			moves = append(moves, move)
		}
	}
	for event, effects := range t.effects {
		for _, phrase := range slices.Sorted(maps.Keys(effects)) {
			event.Effects = append(event.Effects, phrase+": "+fold.ListNames(effects[phrase])+".")
		}
	}
	return moves, nil
}

// upTo returns the cluster's own events up to and including a fact.
func (t *tracer) upTo(fact uint64) []Event {
	n, _ := slices.BinarySearchFunc(t.own, fact, func(e Event, fact uint64) int { return cmp.Or(cmp.Compare(e.Fact, fact), -1) })
	return t.own[:n]
}

// noteEffect returns the last event in the fact that caused a decision, or nil.
func (t *tracer) noteEffect(row query.Row, phrase string) *Event {
	own := t.upTo(row.Fact)
	if len(own) == 0 || own[len(own)-1].Fact != row.Fact {
		return nil
	}
	event := &own[len(own)-1]
	t.effects.Put(event, phrase, append(t.effects[event][phrase], events.QualifiedName(row.Namespace, row.Name)))
	return event
}

func (t *tracer) takeCandidate(row query.Row) {
	placement, pickable := events.NamespacedName{Namespace: row.Namespace, Name: row.Name}, new(events.Candidate).State()
	switch {
	case row.State == row.PreviousState:
	case row.State == pickable:
		t.admitted[placement] = t.noteEffect(row, "Placements that can now pick it")
	case row.PreviousState == pickable:
		t.noteEffect(row, "Placements that can no longer pick it")
		delete(t.admitted, placement)
	}
}

func (t *tracer) takeChange(row query.Row) error {
	shown, err := row.Shown()
	t.noteEffect(row, fmt.Sprintf("It is now %s for %s", shown, query.FamilyOf(row.Entity).RollUp))
	return err
}

func (t *tracer) move(ctx context.Context, row query.Row) (Event, error) {
	move := Event{
		Citation: fold.Citation{Fact: row.Fact, Time: row.Time}, Cluster: row.Cluster, What: Gained,
		Detail: fmt.Sprintf("The %s %s.", query.FamilyOf(row.Entity).RollUp, events.QualifiedName(row.Namespace, row.Name)),
	}
	if row.Event == events.KeyRemoved {
		move.What = Lost
	}
	if t.sightings.ChangesCoverage(row.Fact) {
		// A listing gives the net change of a gap, in which nothing has an order.
		move.Seen, move.Detail = fold.Listed, move.Detail+" A listing found it so."
		return move, nil
	}
	move.Cause = t.causeOf(row, move.What)
	if move.Cause == nil || move.What == Gained {
		return move, nil
	}
	gainers, err := t.gainers(ctx, row, move.Cause.Fact)
	if len(gainers) > 0 {
		move.Detail += " Within a minute it came to " + fold.ListNames(gainers) + "."
	}
	return move, err
}

var (
	arrivals   = []What{Found, Registered, Joined}
	departures = []What{Left, What(product.Leaving)}
	// OCM's placements follow a cluster's labels, taints and health both ways. KubeFleet's leave only a cluster that does.
	attracting = []What{Registered, Joined, Returned, Recovered, Relabelled, Untainted}
	repelling  = []What{Left, What(product.Leaving), What(product.Lapsed), What(product.Unhealthy), Relabelled, Tainted}
)

// causeOf returns nil unless one of the cluster's own events accounts for a move.
func (t *tracer) causeOf(row query.Row, what What) *Cause {
	recent := func(e *Event) bool { return e != nil && e.Seen == fold.Watched && row.Time.Sub(e.Time) <= reactionTime }
	hasCandidates := row.Entity == events.EntityPlacementCluster
	if admitted, decided := t.admitted[events.NamespacedName{Namespace: row.Namespace, Name: row.Name}]; hasCandidates && what == Gained && decided {
		if !recent(admitted) {
			return nil
		}
		return &Cause{Fact: admitted.Fact, What: admitted.What}
	}
	plausible := attracting
	if what == Lost {
		plausible = repelling
	}
	for _, event := range slices.Backward(t.upTo(row.Fact)) {
		switch {
		case !products.Rules.Spec(row.Projection).Reads(event.Kind):
		case what == Lost && slices.Contains(departures, event.What):
			return &Cause{Fact: event.Fact, What: event.What}
		case !recent(&event) || what == Lost && slices.Contains(arrivals, event.What):
			return nil
		case slices.Contains(plausible, event.What) && (what == Gained || !hasCandidates):
			return &Cause{Fact: event.Fact, What: event.What, Probable: true}
		}
	}
	return nil
}

// gainers returns the clusters that have gained what this one lost, from the cause until soon after the loss.
func (t *tracer) gainers(ctx context.Context, lost query.Row, cause uint64) (clusters []string, _ error) {
	everywhere := events.Key{Entity: lost.Entity, Namespace: lost.Namespace, Name: lost.Name}
	for row, err := range t.past.History(ctx, query.Exactly(everywhere).Between(cause, t.through)) {
		if err != nil || row.Time.Sub(lost.Time) > reactionTime {
			return clusters, err
		}
		if row.Event == events.KeyAdded && row.Cluster != lost.Cluster && lost.Time.Sub(row.Time) <= reactionTime {
			clusters = append(clusters, row.Cluster)
		}
	}
	return clusters, nil
}
