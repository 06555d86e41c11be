package fold

import (
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// A Projection derives keys from the world. Its output must not depend on the order of the calls
// to Observe and Touch that precede a Decide, nor on there being more of them than necessary.
type Projection interface {
	// Observe notes that an object of a kind in [Spec.Kinds] changed. The world holds after
	// already. before is nil for an addition, and after for a deletion.
	Observe(before, after *Object)
	// Touch asks for a key to be decided again, and for all the keys of its entity, namespace and
	// name, if it has no cluster and no item. The key may be one that only has a memo or an alarm.
	Touch(key events.Key)
	// Decide brings the ledger up to date with all that was observed and touched since the last
	// call. It follows every fact, except while the projection is stale.
	Decide(ledger *Ledger)
}

// A Spec describes a projection.
type Spec struct {
	Name events.Projection
	// Version rises with any change to the bytes, number or order of the decisions that some facts give.
	Version int
	// Kinds are the kinds that the projection reads and waits for. Nil stands for every kind, and
	// for the catalog.
	Kinds []events.Kind
	// OwnerLabel is the label by which objects name the one that they belong to.
	OwnerLabel string
	// Requests, unless empty, is the kind of the objects on which an enforcing bridge takes the steps that the projection reads.
	Requests events.Kind
	// Enabled, unless nil, says whether the projection runs. While it does not, it has no keys.
	Enabled func(events.Settings) bool
	// Wakes is set for an optional projection, which is dormant until the world has an object for which it holds.
	// It must hold for none that an earlier release can have recorded.
	Wakes func(*Object) bool
	// New returns the projection with empty indexes. The world's settings and catalog, and which of
	// its kinds the world has all of or has not seen, do not change during its life.
	New func(*World) Projection
	// Explain says why one of the projection's keys has its value.
	Explain func(*Account)
	// Subjects, unless nil, returns the objects without which a key would have no value.
	Subjects func(events.Key) []events.Ref
}

// Reads reports whether the projection, when it is enabled, reads a kind and waits for it.
func (s *Spec) Reads(kind events.Kind) bool { return s.Kinds == nil || slices.Contains(s.Kinds, kind) }
