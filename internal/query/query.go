// Package query is the read model: the one interface through which commands, the API and the page ask
// about a hub's past, and the answers that are built from it.
//
// Package index implements [Queries] from a cache on disk. [Scan] does so from the streams alone, for
// programs that have no index, and as the twin that the index is checked against.
package query

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// Queries answer from a log as far as it had come when they were opened. All bounds are facts.
// They are safe for concurrent use.
type Queries interface {
	// Reach says how far the answers go, and what is wrong with the log.
	Reach() Reach
	// Locate returns the last fact up to both a sequence and a time, or zero. The base counts as one.
	Locate(ctx context.Context, bound Bound) (events.Position, error)
	// History yields the selected decisions in the order of [Row.Compare], or against it.
	History(ctx context.Context, selection Selection) iter.Seq2[Row, error]
	// Tracks yields the same key by key, in key order, each after the key's last decision before them
	// unless that is a tombstone. So with no facts between its bounds it yields a state.
	Tracks(ctx context.Context, selection Selection) iter.Seq2[Row, error]
	// Facts yields the selected facts, the newest first. Of the pruned ones it has those that the base holds.
	Facts(ctx context.Context, selection FactSelection) iter.Seq2[events.Fact, error]
	// Tallies count all per-cluster keys at a selection's last fact.
	Tallies(ctx context.Context, at Selection) iter.Seq2[Tally, error]
}

// End is the bound that leaves nothing out.
const End = eventlog.Follow

// A Bound is the latest place that is wanted. A zero time sets no bound.
type Bound struct {
	Fact uint64
	Time time.Time
}

// A Selection picks stored decisions.
type Selection struct {
	events.Filter
	// ClusterScoped leaves out keys that have a namespace.
	ClusterScoped bool
	// The decisions are those of the facts after After, up to and including Through.
	After, Through uint64
	// States, unless empty, are the only new states that are wanted, in any letter case.
	States []string
	// Reverse has History yield the newest first.
	Reverse bool
	// Removed has Tracks yield a tombstone too as a key's last decision before the bounds.
	Removed bool
	// From has Tracks pass over the keys before it.
	From events.Key
	// Refolded has Tracks and Tallies answer under this release's rules, up to [Reach.Refolded].
	Refolded bool
}

// Exactly selects the keys that differ from one in their item at most.
func Exactly(key events.Key) Selection {
	filter := events.Filter{Entities: []events.Entity{key.Entity}, Namespace: key.Namespace, Name: key.Name, Cluster: key.Cluster}
	return Selection{Filter: filter, ClusterScoped: key.Namespace == ""}
}

// At returns the selection for the state at a fact.
func (s Selection) At(fact uint64) Selection { return s.Between(fact, fact) }

// Between returns the selection with other bounds.
func (s Selection) Between(after, through uint64) Selection {
	s.After, s.Through = after, through
	return s
}

// BackFrom returns the selection for all its decisions up to a fact, the newest first.
func (s Selection) BackFrom(fact uint64) Selection {
	s.Reverse = true
	return s.Between(0, fact)
}

// Has reports whether a key is selected.
func (s *Selection) Has(projection events.Projection, key events.Key) bool {
	return s.Matches(projection, key) && (!s.ClusterScoped || key.Namespace == "")
}

// HasState reports whether a state is.
func (s *Selection) HasState(state string) bool {
	return len(s.States) == 0 || slices.ContainsFunc(s.States, func(wanted string) bool { return strings.EqualFold(wanted, state) })
}

// Order returns that of [Queries.History].
func (s *Selection) Order() func(a, b *Row) int {
	if s.Reverse {
		return func(a, b *Row) int { return b.Compare(a) }
	}
	return (*Row).Compare
}

// Reads returns the projections that may have a selected key.
func (s *Selection) Reads() []events.Projection {
	return slices.DeleteFunc(events.Projections(), func(projection events.Projection) bool {
		_, selected := s.Subjects(projection)
		return !selected
	})
}

// A FactSelection picks facts up to and including one. With only that, it picks them all.
type FactSelection struct {
	Through uint64
	// Subject picks the facts that have it, and [events.RequestSubjects] all requests. Lifecycle keeps only an object's additions and deletions.
	Subject   string
	Lifecycle bool
	// Kind picks the facts about its objects. With an Owner it picks, in no order, the last about each
	// object in the Namespace that may have belonged to that.
	Kind             events.Kind
	Namespace, Owner string
	// Standing says that only the last fact about an object that exists at Through is needed. Others may be left out.
	Standing bool
}

// FactsAbout selects those about one object, up to a fact.
func FactsAbout(ref events.Ref, through uint64) FactSelection {
	return FactSelection{Subject: events.FactSubject(events.ObjectChange{Ref: ref}), Through: through}
}

// subjects returns the filter that the kind or else the subject stands for. It is empty for all facts.
func (s FactSelection) subjects() string {
	if s.Kind != "" {
		return events.KindSubjects(s.Kind)
	}
	return s.Subject
}
