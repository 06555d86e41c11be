package replay

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A Query selects stored decisions. Its zero value selects them all.
type Query struct {
	// Filter's cluster also selects the evictions from that cluster and the warnings that name it, each
	// up to and including the decision that ends that.
	events.Filter
	// ClusterScoped leaves out keys that have a namespace.
	ClusterScoped bool
	// From and To are both included. The zero value of either sets no bound.
	From, To Point
	// States selects decisions by their new state, in any letter case.
	States []string
	Events []events.KeyEvent
	// Transitions leaves out the decisions that change only a value's details. Besides a new state, it keeps
	// a cluster's becoming unreachable and a policy's being disabled, and the end of either. Of
	// freshness it keeps all but a first listing that shows every kind.
	Transitions bool
	// NewestFirst reverses the order.
	NewestFirst bool
}

// An Entry is a stored decision and its content.
type Entry struct {
	eventlog.StoredDecision
	Change events.Change
}

// History yields the stored decisions that a query selects, in the order of the facts that caused them.
// In a pruned log it refuses bounds that reach into the pruned part. Without From, it begins with
// what the pruning kept: each key's last decision up to the base.
func History(ctx context.Context, hub *eventlog.Hub, q Query) iter.Seq2[Entry, error] {
	past := query.In(ctx, hub)
	return flow.Fallible(func(yield func(Entry, error) bool) error {
		if past != nil {
			return q.entries(ctx, past, yield)
		}
		log, err := hub.Log(ctx)
		if errors.Is(err, eventlog.ErrNoLog) {
			return nil
		}
		var queries query.Queries
		if err == nil {
			queries, err = query.Scan(ctx, log)
		}
		var scanned *query.Past
		if err == nil {
			scanned, err = query.NewPast(ctx, log, queries)
		}
		if err != nil {
			return err
		}
		return q.entries(ctx, scanned, yield)
	})
}

func (q Query) entries(ctx context.Context, past *query.Past, yield func(Entry, error) bool) error {
	selection, err := q.selection(ctx, past)
	if err != nil {
		return err
	}
	// These entities hold a cluster in their value.
	byValue := selection
	byValue.Cluster, byValue.Entities = "", slices.DeleteFunc([]events.Entity{events.EntityEviction, events.EntityWarning}, func(entity events.Entity) bool {
		return q.Cluster == "" || len(q.Entities) > 0 && !slices.Contains(q.Entities, entity)
	})
	rows, reads := past.History(ctx, selection), selection.Reads()
	if len(byValue.Entities) > 0 {
		rows, reads = query.Merge(selection.Order(), rows, past.History(ctx, byValue)), append(reads, byValue.Reads()...)
	}
	if err := past.Check(reads...); err != nil {
		return err
	}
	s := selector{query: q, past: past, marks: map[events.Key]mark{}}
	for entry, err := range flow.Map(rows, entryOf) {
		selected := false
		if err == nil {
			selected, err = s.selects(ctx, entry)
		}
		if err != nil || selected && !yield(entry, nil) {
			return err
		}
	}
	return nil
}

func entryOf(row query.Row) (Entry, error) {
	change, err := row.Change()
	return Entry{row.Stored(), change}, err
}

// selection turns the query's points into facts. Either may lie beyond the log's end.
func (q Query) selection(ctx context.Context, past *query.Past) (s query.Selection, err error) {
	s = query.Selection{Filter: q.Filter, ClusterScoped: q.ClusterScoped, Reverse: q.NewestFirst, Through: q.To.bound().Fact}
	if q.Cluster == "" && !q.Transitions {
		// Otherwise the selector has to see each value that another replaces.
		s.States = q.States
	}
	if err := q.checkNotPruned(past.Pruning); err != nil {
		return s, err
	}
	if q.To.kind == atTime {
		var to events.Position
		to, err = past.Locate(ctx, q.To.bound())
		s.Through = to.Sequence
	}
	if err == nil {
		s.After, err = q.From.before(ctx, past)
	}
	return s, err
}

// before returns the last fact before a point, or 0 for the zero value.
func (p Point) before(ctx context.Context, past *query.Past) (uint64, error) {
	if p.kind != atTime {
		return max(p.sequence, 1) - 1, nil
	}
	position, err := past.Locate(ctx, AtTime(p.time.Add(-1)).bound())
	return position.Sequence, err
}

func (q Query) checkNotPruned(pruning eventlog.Pruning) error {
	if pruning.Fact == 0 {
		return nil
	}
	if !q.From.IsHead() && q.From.compare(pruning.Through) <= 0 || !q.To.IsHead() && q.To.compare(pruning.Through) < 0 {
		return pruning.Refusal()
	}
	return nil
}

// compare is positive if the point is after a fact, and 0 if it is at that fact or its time.
func (p Point) compare(fact events.Position) int {
	if p.kind == atTime {
		return p.time.Compare(fact.Time)
	}
	return cmp.Compare(p.sequence, fact.Sequence)
}
