package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

type diff struct {
	From         events.Position     `json:"from"`
	To           events.Position     `json:"to"`
	Changes      []difference        `json:"changes" jsonschema_description:"New failures come first, and changes that leave the state as it was last."`
	Counts       []transition        `json:"counts" jsonschema_description:"All the changes, in the same order."`
	Total        int                 `json:"total" jsonschema_description:"How many changes there are before the limit."`
	Edits        []edit              `json:"edits" jsonschema_description:"The last that were made on the hub between the points, the newest first. Those of one thing are under edits."`
	TotalEdits   int                 `json:"totalEdits"`
	EditsOmitted string              `json:"editsOmitted,omitempty" jsonschema_description:"Why they are left out, if they are."`
	Stale        []events.Projection `json:"stale,omitempty" jsonschema_description:"The projections that were out of date at either point."`
}

type difference struct {
	events.Key
	State         string `json:"state,omitempty"`
	PreviousState string `json:"previousState,omitempty"`
	Detail        string `json:"detail,omitempty" jsonschema_description:"That of the new value, or if the state is the same, the fields that differ."`
}

type transition struct {
	Entity        events.Entity `json:"entity"`
	State         string        `json:"state,omitempty"`
	PreviousState string        `json:"previousState,omitempty"`
	Count         int           `json:"count"`
}

func (*Site) diff(ctx context.Context, r *request) (diff, error) {
	if (r.of == "") != (r.query.Name == "") {
		return diff{}, refuse(http.StatusBadRequest, "of, name: give both or neither")
	}
	whole, err := r.compare(ctx)
	if err != nil {
		return diff{}, err
	}
	d := diff{From: whole.From, To: whole.To, Stale: whole.Stale, EditsOmitted: whole.EditsOmitted, TotalEdits: len(whole.Edits)}
	slices.SortStableFunc(whole.Changes, func(a, b replay.Difference) int { return cmp.Compare(weight(b.Change), weight(a.Change)) })
	for _, change := range whole.Changes {
		d.count(change.Change)
		if len(d.Changes) < r.limit {
			d.Changes = append(d.Changes, newDifference(change))
		}
	}
	for _, e := range slices.Backward(whole.Edits[max(len(whole.Edits)-r.limit, 0):]) {
		d.Edits = append(d.Edits, newEdit(e, events.Key{}))
	}
	return d, nil
}

// compare reads only the keys of the request's subject, if it has one, and then leaves the edits out.
func (r *request) compare(ctx context.Context) (d replay.Diff, err error) {
	if r.of == "" {
		return replay.DiffPoints(ctx, r.log, r.indexed(r.from), r.indexed(r.to), replay.Options{})
	}
	var was, is replay.States
	if d.From, was, err = r.ownStates(ctx, r.from); err != nil {
		return d, err
	}
	if d.To, is, err = r.ownStates(ctx, r.to); err != nil {
		return d, err
	}
	d.Stale = slices.DeleteFunc(events.Projections(), func(p events.Projection) bool { return was.Stale(p) == nil && is.Stale(p) == nil })
	d.Changes, err = was.Diff(is)
	return d, err
}

// ownStates returns the subject's keys at a point, with its warnings and the projections' freshness.
func (r *request) ownStates(ctx context.Context, point replay.Point) (events.Position, replay.States, error) {
	at, err := r.indexed(point).Locate(ctx, r.log)
	var state query.State
	if err == nil {
		state, err = r.past.State(ctx, at)
	}
	if err != nil {
		return at, nil, err
	}
	warnings := query.Exactly(events.Key{Entity: events.EntityWarning, Namespace: r.query.Namespace, Name: r.query.Name})
	freshness, states := query.Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityFreshness}}}, replay.States{}
	for _, projection := range events.Projections() {
		states[projection] = events.State{}
	}
	for item, err := range query.Concat(state.Items(ctx, r.ownKeys()), state.Items(ctx, warnings), state.Items(ctx, freshness)) {
		if err != nil {
			return at, nil, err
		}
		if warning, is := item.Value.(*events.Warning); !is || warning.About == r.of {
			states[item.Projection][item.Key] = item.Value
		}
	}
	return at, states, nil
}

// weight is higher for the changes that an operator looks for first.
func weight(change events.Change) trouble {
	switch {
	case change.State == change.PreviousState:
		return settled - 1
	case change.Entity == events.EntityWarning && change.State != "":
		return failing
	case slices.Contains(partEntities(), familyOf(change.Entity).part) || change.Entity == events.EntityRun:
		return troubleOf(change.State)
	}
	return settled
}

func (d *diff) count(change events.Change) {
	i := slices.IndexFunc(d.Counts, func(t transition) bool {
		return t.Entity == change.Entity && t.State == change.State && t.PreviousState == change.PreviousState
	})
	if i < 0 {
		i, d.Counts = len(d.Counts), append(d.Counts, transition{change.Entity, change.State, change.PreviousState, 0})
	}
	d.Counts[i].Count++
	d.Total++
}

func newDifference(change replay.Difference) difference {
	d := difference{Key: change.Key, State: change.State, PreviousState: change.PreviousState}
	if change.State == change.PreviousState {
		d.Detail = render.FieldChanges(change.Fields)
	} else if change.Value != nil {
		d.Detail = change.Value.Detail()
	}
	return d
}
