package replay

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/flow"
)

// historyAhead is how many decisions of each projection may be read before they are decoded.
const historyAhead = 1024

// A Query selects stored decisions. Its zero value selects them all.
type Query struct {
	// Filter's cluster also selects the evictions from that cluster, and the warnings that name it.
	events.Filter
	// ClusterScoped leaves out keys that have a namespace.
	ClusterScoped bool
	// From and To are both included. The zero value of either sets no bound.
	From, To Point
	// States selects decisions by their new state, in any letter case.
	States []string
	Events []events.KeyEvent
}

// An Entry is a stored decision and its content.
type Entry struct {
	eventlog.StoredDecision
	Change events.Change
}

// History yields the stored decisions that a query selects, in the order of the facts that caused them.
// In a pruned log it refuses bounds that reach into the pruned part. Without From, it begins with
// what the pruning kept: each key's last decision up to the base.
func History(ctx context.Context, hub *eventlog.Hub, query Query) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		pruning, err := hub.Pruning(ctx)
		if err = cmp.Or(err, query.checkNotPruned(pruning)); err != nil {
			yield(Entry{}, err)
			return
		}
		var cursors []*cursor
		for _, projection := range events.Projections() {
			stored := flow.Ahead(ctx, historyAhead, func(ctx context.Context) iter.Seq2[eventlog.StoredDecision, error] {
				return query.find(ctx, hub, projection)
			})
			defer stored.Stop()
			next, stop := iter.Pull2(query.entries(stored.All))
			defer stop()
			cursors = append(cursors, &cursor{next: next})
		}
		for _, c := range cursors {
			c.advance()
		}
		for {
			if cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.ended }); len(cursors) == 0 {
				return
			}
			// An error has fact 0, so it comes first.
			first := cursors[0]
			for _, c := range cursors[1:] {
				if c.entry.Fact < first.entry.Fact {
					first = c
				}
			}
			if !yield(first.entry, first.err) || first.err != nil {
				return
			}
			first.advance()
		}
	}
}

func (q Query) checkNotPruned(pruning eventlog.Pruning) error {
	if pruning.Fact == 0 {
		return nil
	}
	last := events.Decision{Origin: events.Origin{Fact: pruning.Through.Sequence, Time: pruning.Through.Time}}
	if !q.From.IsHead() && q.From.compare(last) <= 0 || !q.To.IsHead() && q.To.compare(last) < 0 {
		return pruning.Refusal()
	}
	return nil
}

// A cursor holds the next entry of one projection.
type cursor struct {
	next  func() (Entry, error, bool)
	entry Entry
	err   error
	ended bool
}

func (c *cursor) advance() {
	var more bool
	c.entry, c.err, more = c.next()
	c.ended = !more
}

func (q Query) read(ctx context.Context, hub *eventlog.Hub, projection events.Projection) iter.Seq2[Entry, error] {
	return q.entries(q.find(ctx, hub, projection))
}

func (q Query) entries(decisions iter.Seq2[eventlog.StoredDecision, error]) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		// onCluster holds the evictions and warnings that concern the query's cluster, to match their tombstones.
		onCluster := map[events.Key]bool{}
		for decision, err := range decisions {
			entry := Entry{StoredDecision: decision}
			if err == nil {
				entry.Change, err = decision.Change()
			}
			if err != nil && !errors.Is(err, events.ErrUnknownEntity) {
				yield(Entry{}, err)
				return
			}
			if q.concernsCluster(entry.Change, onCluster) && q.selects(entry.Change) && !yield(entry, nil) {
				return
			}
		}
	}
}

func (q Query) find(ctx context.Context, hub *eventlog.Hub, projection events.Projection) iter.Seq2[eventlog.StoredDecision, error] {
	return func(yield func(eventlog.StoredDecision, error) bool) {
		subjects, selected := q.subjects(projection)
		if !selected {
			return
		}
		stream, err := hub.Decisions(ctx, projection)
		var after, through uint64
		if err == nil {
			after, through, err = q.bounds(ctx, stream)
		}
		if err == nil {
			stream.Find(ctx, after, through, subjects...)(yield)
		} else if !errors.Is(err, eventlog.ErrNoDecisions) {
			yield(eventlog.StoredDecision{}, err)
		}
	}
}

func (q Query) bounds(ctx context.Context, stream *eventlog.Decisions) (after, through uint64, err error) {
	if !q.From.IsHead() {
		if after, err = stream.Search(ctx, func(d events.Decision) bool { return q.From.compare(d) > 0 }); err != nil {
			return 0, 0, err
		}
	}
	tail, err := stream.Tail(ctx)
	through = tail.Sequence
	if err == nil && !q.To.IsHead() {
		through, err = stream.Search(ctx, func(d events.Decision) bool { return q.To.compare(d) >= 0 })
	}
	return after, through, err
}

// compare is positive if the point is after a decision, and 0 if it is at the same fact or time.
func (p Point) compare(d events.Decision) int {
	switch {
	case p.kind == atTime:
		return p.time.Compare(d.Time)
	case p.sequence > d.Fact:
		return 1
	case p.sequence < d.Fact:
		return -1
	}
	return 0
}

// subjects adds to the filter's own those of the entities that hold a cluster in their value.
func (q Query) subjects(projection events.Projection) ([]string, bool) {
	subjects, selected := q.Subjects(projection)
	for _, entity := range []events.Entity{events.EntityEviction, events.EntityWarning} {
		if q.Cluster != "" && (len(q.Entities) == 0 || slices.Contains(q.Entities, entity)) {
			byValue := q.Filter
			byValue.Cluster, byValue.Entities = "", []events.Entity{entity}
			more, _ := byValue.Subjects(projection)
			subjects, selected = append(subjects, more...), selected || len(more) > 0
		}
	}
	return subjects, selected
}

func (q Query) concernsCluster(change events.Change, onCluster map[events.Key]bool) bool {
	if q.Cluster == "" || change.Entity.PerCluster() {
		return true
	}
	switch value := change.Value.(type) {
	case *events.Eviction:
		onCluster[change.Key] = value.Cluster == q.Cluster
	case *events.Warning:
		onCluster[change.Key] = slices.Contains(value.Clusters, q.Cluster)
	}
	return onCluster[change.Key]
}

func (q Query) selects(change events.Change) bool {
	inState := slices.ContainsFunc(q.States, func(state string) bool { return strings.EqualFold(state, change.State) })
	return (!q.ClusterScoped || change.Namespace == "") && (len(q.States) == 0 || inState) &&
		(len(q.Events) == 0 || slices.Contains(q.Events, change.Event))
}
