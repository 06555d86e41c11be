package web

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

type diff struct {
	From    events.Position     `json:"from"`
	To      events.Position     `json:"to"`
	Changes []difference        `json:"changes" jsonschema_description:"New failures come first, and changes that leave the state as it was last."`
	Counts  []transition        `json:"counts" jsonschema_description:"All the changes, in the same order."`
	Total   int                 `json:"total" jsonschema_description:"How many changes there are before the limit."`
	Stale   []events.Projection `json:"stale,omitempty" jsonschema_description:"The projections that were out of date at either point."`
}

type editsBetween struct {
	Items   []edit `json:"items" jsonschema_description:"The newest first."`
	Total   int    `json:"total"`
	Omitted string `json:"omitted,omitempty" jsonschema_description:"Why they are left out, if they are."`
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
	from, to, err := r.comparedPoints(ctx)
	if err != nil {
		return diff{}, err
	}
	comparison, err := r.past.Between(ctx, from, to)
	if err != nil {
		return diff{}, err
	}
	d, deltas := diff{From: from, To: to, Stale: comparison.Stale}, comparison.Deltas(ctx)
	if r.of != "" {
		deltas = r.ownDeltas(ctx, comparison)
	}
	err = d.list(deltas, r.limit)
	return d, err
}

// editsBetween are a question of their own, since they take every fact between the points.
func (*Site) editsBetween(ctx context.Context, r *request) (list editsBetween, _ error) {
	from, to, err := r.comparedPoints(ctx)
	if err != nil {
		return list, err
	}
	reader := edits.Open(ctx, r.past)
	made := reader.List(edits.Selection{After: min(from.Sequence, to.Sequence), Through: max(from.Sequence, to.Sequence)})
	for _, e := range slices.Backward(made[max(len(made)-r.limit, 0):]) {
		list.Items = append(list.Items, newEdit(e, events.Key{}))
	}
	list.Total = len(made)
	list.Omitted, err = edits.Omission(reader.Err())
	return list, err
}

func (r *request) comparedPoints(ctx context.Context) (from, to events.Position, err error) {
	if from, err = r.indexed(r.from).Locate(ctx, r.log); err == nil {
		to, err = r.indexed(r.to).Locate(ctx, r.log)
	}
	return from, to, err
}

// ownDeltas yields those of the request's subject, and of the warnings about it.
func (r *request) ownDeltas(ctx context.Context, comparison query.Comparison) iter.Seq2[query.Delta, error] {
	warnings := query.Exactly(events.Key{Entity: events.EntityWarning, Namespace: r.query.Namespace, Name: r.query.Name})
	return flow.Fallible(func(yield func(query.Delta, error) bool) error {
		for delta, err := range comparison.Deltas(ctx, r.ownKeys(), warnings) {
			own := true
			if err == nil && delta.Entity == events.EntityWarning {
				own, err = isAbout(&delta, r.of)
			}
			if err != nil || own && !yield(delta, nil) {
				return err
			}
		}
		return nil
	})
}

func isAbout(warning *query.Delta, of events.Entity) (bool, error) {
	either := events.State{}
	err := warning.AddTo(either, either)
	value, _ := either[warning.Key].(*events.Warning)
	return value != nil && value.About == of, err
}

// list counts all deltas, and decodes only those that are shown.
func (d *diff) list(deltas iter.Seq2[query.Delta, error], limit int) error {
	var shown []query.Delta
	for delta, err := range deltas {
		if err != nil {
			return err
		}
		d.count(transitionOf(&delta))
		if len(shown) < limit || heavierFirst(delta, shown[limit-1]) < 0 {
			place, _ := slices.BinarySearchFunc(shown, delta, heavierFirst)
			shown = slices.Insert(shown[:min(len(shown), limit-1)], place, delta)
		}
	}
	slices.SortFunc(d.Counts, func(a, b transition) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), cmp.Compare(b.Count, a.Count), cmp.Compare(a.Entity, b.Entity),
			cmp.Compare(a.State, b.State), cmp.Compare(a.PreviousState, b.PreviousState))
	})
	for _, delta := range shown {
		was, is := events.State{}, events.State{}
		if err := delta.AddTo(was, is); err != nil {
			return err
		}
		changes, err := replay.States{delta.Projection: was}.Diff(replay.States{delta.Projection: is})
		if err != nil {
			return err
		}
		for _, change := range changes {
			d.Changes = append(d.Changes, newDifference(change))
		}
	}
	return nil
}

func transitionOf(delta *query.Delta) transition {
	return transition{Entity: delta.Entity, State: delta.After.State, PreviousState: delta.Before.State}
}

func heavierFirst(a, b query.Delta) int {
	return cmp.Or(cmp.Compare(transitionOf(&b).weight(), transitionOf(&a).weight()), a.Compare(b.Key))
}

// weight is higher for the changes that an operator looks for first.
func (t transition) weight() trouble {
	switch {
	case t.State == t.PreviousState:
		return settled - 1
	case t.Entity == events.EntityWarning && t.State != "":
		return failing
	case slices.Contains(query.Parts(), query.FamilyOf(t.Entity).Part) || t.Entity == events.EntityRun:
		return troubleOf(t.State)
	}
	return settled
}

func (d *diff) count(change transition) {
	i := slices.IndexFunc(d.Counts, func(t transition) bool {
		return t.Entity == change.Entity && t.State == change.State && t.PreviousState == change.PreviousState
	})
	if i < 0 {
		i, d.Counts = len(d.Counts), append(d.Counts, change)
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
