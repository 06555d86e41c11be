package replay

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A mark is what a query needs to know of a key's value in order to judge the next decision on it.
type mark struct {
	// onCluster is set for an eviction from the query's cluster, and a warning that names it.
	onCluster bool
	// suspended is set where the state word is only the last one known, or is not in force.
	suspended bool
	// partial is set for a projection that lacks some kinds.
	partial bool
}

// A selector applies the parts of a query that depend on values to its decisions, in its order.
type selector struct {
	query Query
	past  *query.Past
	// marks has the last of each key that has been met, unless the newest come first.
	marks map[events.Key]mark
}

func (s *selector) selects(ctx context.Context, entry Entry) (bool, error) {
	change := entry.Change
	q := s.query
	byValue := q.Cluster != "" && !change.Entity.PerCluster()
	if byValue || q.Transitions {
		before, err := s.previous(ctx, entry)
		if err != nil {
			return false, err
		}
		after := q.markOf(change)
		if !q.NewestFirst {
			s.marks[change.Key] = after
		}
		if byValue && !before.onCluster && !after.onCluster || q.Transitions && !isTransition(change, before, after) {
			return false, nil
		}
	}
	return (&query.Selection{States: q.States}).HasState(change.State) && (len(q.Events) == 0 || slices.Contains(q.Events, change.Event)), nil
}

// previous returns the mark of the value that a decision replaces.
func (s *selector) previous(ctx context.Context, entry Entry) (mark, error) {
	before, met := s.marks[entry.Change.Key]
	if met || entry.Change.Event == events.KeyAdded || s.query.From.IsHead() && !s.query.NewestFirst {
		return before, nil
	}
	if !s.past.Indexed && !s.query.NewestFirst {
		return s.recall(ctx, entry)
	}
	// Corrections may follow the decisions of the same fact.
	var last query.Row
	for row, err := range s.past.Tracks(ctx, query.Exactly(entry.Change.Key).Between(entry.Fact-1, entry.Fact)) {
		if err != nil {
			return mark{}, err
		}
		if row.Key == entry.Change.Key && row.Sequence < entry.Sequence {
			last = row
		}
	}
	change, err := last.Change()
	return s.query.markOf(change), err
}

// recall reads at once all that stood before the range, since a scan costs as much for one key.
func (s *selector) recall(ctx context.Context, entry Entry) (mark, error) {
	after, err := s.query.From.before(ctx, s.past)
	if err != nil {
		return mark{}, err
	}
	all := query.Selection{Filter: events.Filter{Projections: []events.Projection{entry.Projection}, Entities: []events.Entity{entry.Change.Entity}}}
	for last, err := range flow.Map(s.past.Tracks(ctx, all.At(after)), entryOf) {
		if err != nil {
			return mark{}, err
		}
		if _, met := s.marks[last.Change.Key]; !met {
			s.marks[last.Change.Key] = s.query.markOf(last.Change)
		}
	}
	return s.marks[entry.Change.Key], nil
}

func (q Query) markOf(change events.Change) mark {
	switch value := change.Value.(type) {
	case *events.Eviction:
		return mark{onCluster: value.Cluster == q.Cluster}
	case *events.Warning:
		return mark{onCluster: slices.Contains(value.Clusters, q.Cluster)}
	case *events.PlacementCluster:
		return mark{suspended: value.Unreachable}
	case *events.PolicyCluster:
		return mark{suspended: value.Unreachable}
	case *events.Policy:
		return mark{suspended: value.Disabled}
	case *events.Freshness:
		// A first listing interrupts nothing.
		return mark{suspended: value.Stale && (change.Event != events.KeyAdded || len(value.Forbidden) > 0), partial: len(value.Unseen) > 0}
	}
	return mark{}
}

func isTransition(change events.Change, before, after mark) bool {
	return before.suspended != after.suspended || before.partial != after.partial ||
		change.Entity != events.EntityFreshness && change.State != change.PreviousState
}
