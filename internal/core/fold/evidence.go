package fold

import (
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// A Moment is what a log shows at one fact.
type Moment interface {
	Header() Header
	// Object returns nil for one that does not exist.
	Object(events.Ref) *Object
	// Owned returns, by name, the well-formed objects of a kind in a namespace that belong to an owner there.
	Owned(kind events.Kind, namespace, owner string) []*Object
	// Get returns a key's value, or nil.
	Get(events.Key) events.Value
	// Parts yields in order the keys that have an entity, a namespace and a name.
	Parts(entity events.Entity, namespace, name string) iter.Seq2[events.Key, events.Value]
}

// A Past is what a log shows up to one fact. It yields the newest first, so that an explanation reads
// no further back than it has to.
type Past interface {
	// Versions yields the facts about the objects that have had a name, up to and including one.
	Versions(ref events.Ref, through uint64) iter.Seq[Version]
	// Lifecycle yields only the additions and deletions among those.
	Lifecycle(ref events.Ref, through uint64) iter.Seq[Version]
	// EverOwned returns the last fact about each object of a kind that may ever have belonged to an owner.
	EverOwned(kind events.Kind, namespace, owner string) []Version
	// Decisions yields the stored ones that a filter selects. Its namespace counts even if it is empty.
	Decisions(events.Filter) iter.Seq[Decision]
}

// Latest is the bound that leaves no fact of a [Past] out.
const Latest = math.MaxUint64

// Find returns the first item that passes a test, or nil. Of what a [Past] yields, that is the newest.
func Find[T any](items iter.Seq[T], test func(T) bool) *T {
	for item := range items {
		if test(item) {
			return &item
		}
	}
	return nil
}

// A Decision is a stored one, decoded.
type Decision struct {
	events.Origin
	events.Change
}

// A Version is one fact about an object.
type Version struct {
	events.ObjectChange
	Citation
	// View is nil if the object is malformed, or was deleted unseen.
	View kube.Object
	// Data is the fact's, which has the whole object. The change may have none.
	Data []byte
}

// Version decodes a fact about an object. It leaves open how the change was seen.
func (r *Rules) Version(fact events.Fact) (Version, error) {
	if kind, ok := kindOf(fact); ok {
		if parsed, ok := r.parseAtOnce(kind, fact); ok {
			change, _ := parsed.body.(events.ObjectChange)
			return Version{change, Citation{Fact: fact.Sequence, Time: fact.Time}, parsed.object.View, fact.Data}, nil
		}
	}
	body, err := fact.Body()
	change, _ := body.(events.ObjectChange)
	v := Version{ObjectChange: change, Citation: Citation{Fact: fact.Sequence, Time: fact.Time}, Data: fact.Data}
	if len(change.Object) > 0 {
		var problem error
		v.View, problem = r.Decode(change.Kind, change.Object)
		if problem != nil {
			v.Error = problem.Error()
		}
	}
	return v, err
}

// AsObject returns what the fact leaves, or nil. It does not say which fact added it.
func (v Version) AsObject() *Object {
	if v.Deleted() {
		return nil
	}
	return &Object{Ref: v.Ref, Heartbeat: v.Heartbeat, Error: v.Error, View: v.View}
}

// Deleted reports whether the object is gone.
func (v Version) Deleted() bool { return v.Change == events.ObjectDeleted }

// Leaving reports whether the object is deleting or gone.
func (v Version) Leaving() bool { return v.Deleted() || v.View != nil && v.View.Meta().Deleting() }

// Seen says how the bridge learned of a change, and so what its fact's time means. It is empty
// where a prune has left that unknown.
type Seen string

// The ways to learn of a change.
const (
	// Watched is a change that was seen as it happened.
	Watched Seen = "watched"
	// Listed is an object that a first listing found. It may have been so for long.
	Listed Seen = "listed"
	// Inferred is a difference that was found later. It happened at some moment that was not observed.
	Inferred Seen = "inferred"
)

// A Citation names the fact that shows something.
type Citation struct {
	// Fact is 0 if the log holds none: the object never existed, or its deletion was pruned.
	Fact uint64    `json:"fact,omitzero"`
	Time time.Time `json:"time,omitzero"`
	Seen Seen      `json:"seen,omitempty"`
}

// String writes the citation for a sentence, as in "fact 12, 2030-01-31T12:00:00Z, found by a listing".
func (c Citation) String() string {
	if c.Fact == 0 {
		return "no fact in the log"
	}
	text := fmt.Sprintf("fact %d, %s", c.Fact, Stamp(c.Time))
	switch c.Seen {
	case Listed:
		return text + ", found by a listing"
	case Inferred:
		return text + ", inferred: it happened earlier, unobserved"
	}
	return text
}

// Stamp writes a time for a sentence.
func Stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// An Input is an object that the rule read, and the fact that last changed what it read there.
type Input struct {
	Object events.Ref `json:"object"`
	// Says completes a sentence about the object, such as "sets minAvailable to 3".
	Says string `json:"says"`
	Citation
	// OrEarlier means that the facts before this one were pruned, and may have said the same.
	OrEarlier bool `json:"orEarlier,omitzero"`
}

// Cause says why a binding was removed.
type Cause string

// The causes that a log can show.
const (
	CauseEviction         Cause = "Eviction"
	CausePlacementDeleted Cause = "PlacementDeleted"
	CauseClusterLeft      Cause = "ClusterLeft"
	CausePolicyEdit       Cause = "PolicyEdit"
	CauseUnknown          Cause = "Unknown"
)

// A Removal is a binding that is unscheduled, deleting or gone.
type Removal struct {
	Binding events.Ref `json:"binding"`
	Cluster string     `json:"cluster"`
	// Citation is the first fact that shows the binding on its way out.
	Citation
	Cause Cause `json:"cause"`
	// Because gives the evidence in a sentence, and Evidence is its main fact.
	Because  string `json:"because"`
	Evidence uint64 `json:"evidence,omitzero"`
}
