package replay

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
)

// A Diff is the net change between two points. What came and went between them is not in it.
type Diff struct {
	From events.Position `json:"from"`
	To   events.Position `json:"to"`
	// Changes are by projection, then key.
	Changes []Difference `json:"changes"`
	// Edits are those that were made on the hub between the points, oldest first, even if a later one undid them.
	Edits []Edit `json:"edits,omitempty"`
	// EditsOmitted says why they are left out, if they are.
	EditsOmitted string `json:"editsOmitted,omitempty"`
	// Stale lists the projections that were out of date at either point.
	Stale []events.Projection `json:"stale,omitempty"`
}

// A Difference is a key whose value is not the same in two states.
type Difference struct {
	Projection events.Projection `json:"projection"`
	events.Change
	// Fields are what differs inside a changed value.
	Fields []FieldChange `json:"fields,omitempty"`
}

// A FieldChange is a part of a value that differs. A side that lacks the part is left out.
type FieldChange struct {
	// Path is such as "conditions[Applied].status".
	Path   string         `json:"path"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// DiffPoints returns what turns the state at one point into that at another, which may be earlier.
func DiffPoints(ctx context.Context, log *eventlog.Log, from, to Point, options Options) (Diff, error) {
	ctx, past, err := query.Of(ctx, log)
	if err != nil {
		return Diff{}, err
	}
	past = past.Folding(resume.FoldOptions(options))
	var diff Diff
	if diff.From, err = past.Find(ctx, from.bound()); err != nil {
		return Diff{}, err
	}
	if diff.To, err = past.Find(ctx, to.bound()); err != nil {
		return Diff{}, err
	}
	comparison, err := past.Between(ctx, diff.From, diff.To)
	if err != nil {
		return Diff{}, err
	}
	diff.Stale = comparison.Stale
	was, is := States{}, States{}
	for _, projection := range events.Projections() {
		was[projection], is[projection] = events.State{}, events.State{}
	}
	for delta, err := range comparison.Deltas(ctx) {
		if err == nil {
			err = delta.AddTo(was[delta.Projection], is[delta.Projection])
		}
		if err != nil {
			return Diff{}, err
		}
	}
	reader := edits.Open(ctx, past)
	diff.Edits = reader.List(edits.Selection{After: min(diff.From.Sequence, diff.To.Sequence), Through: max(diff.From.Sequence, diff.To.Sequence)})
	if diff.EditsOmitted, err = edits.Omission(reader.Err()); err != nil {
		return Diff{}, err
	}
	diff.Changes, err = was.Diff(is)
	return diff, err
}

// States holds each projection's keys.
type States map[events.Projection]events.State

// StatesOf captures a fold's present keys.
func StatesOf(fold *projector.Fold) States {
	states := States{}
	for _, projection := range events.Projections() {
		states[projection] = fold.State(projection)
	}
	return states
}

// Stale returns nil unless the projection is out of date.
func (s States) Stale(projection events.Projection) *events.Freshness {
	freshness, _ := s[projection][events.Key{Entity: events.EntityFreshness, Name: string(projection)}].(*events.Freshness)
	if freshness == nil || !freshness.Stale {
		return nil
	}
	return freshness
}

// Diff returns the differences that turn s into next. A projection's freshness is no part of them.
func (s States) Diff(next States) ([]Difference, error) {
	var differences []Difference
	for _, projection := range events.Projections() {
		for _, change := range s[projection].Diff(next[projection]) {
			if change.Entity == events.EntityFreshness {
				continue
			}
			difference := Difference{Projection: projection, Change: change}
			if change.Event == events.KeyChanged {
				before, beforeErr := events.Marshal(s[projection][change.Key])
				after, afterErr := events.Marshal(change.Value)
				if err := cmp.Or(beforeErr, afterErr); err != nil {
					return nil, err
				}
				difference.Fields = compareFields("", before, after)
			}
			differences = append(differences, difference)
		}
	}
	return differences, nil
}

func compareFields(path string, before, after jsontext.Value) []FieldChange {
	if slices.Equal(before, after) {
		return nil
	}
	was, is := partsOf(path, before), partsOf(path, after)
	if was == nil || is == nil {
		return []FieldChange{{path, before, after}}
	}
	all := maps.Clone(was)
	maps.Copy(all, is)
	var changes []FieldChange
	for _, inner := range slices.Sorted(maps.Keys(all)) {
		changes = append(changes, compareFields(inner, was[inner], is[inner])...)
	}
	return changes
}

// partsOf returns an object's fields, or a value's conditions, by their paths. It returns nil for anything else.
func partsOf(path string, value jsontext.Value) map[string]jsontext.Value {
	var (
		parts      = map[string]jsontext.Value{}
		fields     map[string]jsontext.Value
		conditions []jsontext.Value
	)
	switch {
	case value.Kind() == '{' && json.Unmarshal(value, &fields) == nil:
		if path != "" {
			path += "."
		}
		for name, field := range fields {
			parts[path+name] = field
		}
	case path == "conditions" && json.Unmarshal(value, &conditions) == nil:
		for _, raw := range conditions {
			var condition events.Condition
			if json.Unmarshal(raw, &condition) != nil {
				return nil
			}
			parts[path+"["+condition.Type+"]"] = raw
		}
	default:
		return nil
	}
	return parts
}
