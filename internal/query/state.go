package query

import (
	"context"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

// An Item is a key and its value.
type Item struct {
	Projection events.Projection
	events.Key
	Value events.Value
	// encoded, unless empty, is the value as it is stored, and Value only a stand-in. See [Document].
	encoded string
}

// A State is some projections' keys at one fact, under this release's rules.
type State struct {
	At          events.Position
	past        *Past
	projections []events.Projection
	// views is nil if the index gives the state, from the stored decisions unless it is refolded.
	views    map[events.Projection]projector.View
	refolded bool
	// verbatim is an entity whose stored values are left encoded.
	verbatim events.Entity
}

// State returns that of some projections, or of all if none is named. It folds the facts unless an index holds the answer.
func (p *Past) State(ctx context.Context, at events.Position, projections ...events.Projection) (State, error) {
	if len(projections) == 0 {
		projections = events.Projections()
	}
	state := State{At: at, past: p, projections: projections}
	if at.Sequence == 0 || p.Indexed && p.Current(at.Sequence, projections...) {
		return state, nil
	}
	if p.Indexed && at.Sequence <= p.Refolded && !p.isSealed(at.Sequence) {
		state.refolded = true
		return state, nil
	}
	return p.fold(ctx, at, projections)
}

func (p *Past) fold(ctx context.Context, at events.Position, projections []events.Projection) (State, error) {
	state := State{At: at, past: p, projections: projections, views: map[events.Projection]projector.View{}}
	err := p.Folder.with(ctx, p.Log, at, projections, func(f *projector.Fold) {
		for _, projection := range projections {
			state.views[projection] = f.View(projection)
		}
	})
	return state, err
}

func (s State) bound(selection Selection) Selection {
	selection.Refolded = s.refolded
	return selection.At(s.At.Sequence)
}

// Items yields in order the keys that a selection has. Its bounds are not looked at.
func (s State) Items(ctx context.Context, selection Selection) iter.Seq2[Item, error] {
	selection.Projections = slices.DeleteFunc(selection.Reads(), func(projection events.Projection) bool { return !slices.Contains(s.projections, projection) })
	if len(selection.Projections) == 0 {
		return Concat[Item]()
	}
	if s.views == nil {
		return s.withOmitted(ctx, selection, items(s.past.Tracks(ctx, s.bound(selection)), s.verbatim))
	}
	var folded []iter.Seq2[Item, error]
	for _, projection := range selection.Projections {
		folded = append(folded, func(yield func(Item, error) bool) {
			from, named := selection.From, selection.Name != "" && (selection.Namespace != "" || selection.ClusterScoped)
			if first := (events.Key{Namespace: selection.Namespace, Name: selection.Name}); named && from.Compare(first) < 0 {
				from = first
			}
			for key, value := range s.views[projection].From(from) {
				if named && (key.Namespace != selection.Namespace || key.Name != selection.Name) {
					return
				}
				if selection.Has(projection, key) && selection.HasState(value.State()) && !yield(Item{Projection: projection, Key: key, Value: value}, nil) {
					return
				}
			}
		})
	}
	return Merge(func(a, b *Item) int { return a.Compare(b.Key) }, folded...)
}

// Result assembles the result document from items that are in order.
func Result(items iter.Seq2[Item, error]) (result events.Result, err error) {
	result = events.ResultOf(func(yield func(events.Key, events.Value) bool) {
		var item Item
		for item, err = range items {
			if err != nil || !yield(item.Key, item.Value) {
				return
			}
		}
	})
	return result, err
}

// Tallies yields them in no order.
func (s State) Tallies(ctx context.Context) iter.Seq2[Tally, error] {
	if s.views == nil {
		return s.past.Tallies(ctx, s.bound(Selection{}))
	}
	return count(s.Items(ctx, Selection{}))
}

// items decodes a state's rows.
func items(rows iter.Seq2[Row, error], verbatim events.Entity) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		var decoder Decoder
		standIn := verbatim.NewValue()
		for row, err := range rows {
			item := Item{Projection: row.Projection, Key: row.Key}
			if err == nil && row.Entity == verbatim {
				item.Value, item.encoded = standIn, row.Value
			} else if err == nil {
				item.Value, err = decoder.value(&row)
			}
			if err != nil {
				yield(Item{}, err)
				return
			}
			if item.Value != nil && row.Entity != events.EntityRules && !yield(item, nil) {
				return
			}
		}
	}
}
