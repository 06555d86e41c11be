package events

import "time"

// Via holds the newest entries of an object's managed fields. They name tools, never people, and
// say nothing of a deletion or of a field that was removed.
type Via struct {
	// Managers are sorted. There are several if more than one wrote in that second.
	Managers []string `json:"managers"`
	// Time is by the hub's clock, to the second.
	Time time.Time `json:"time"`
	// Prior means that the entries were the same before this change, after a write that added no fact.
	Prior bool `json:"prior,omitzero"`
}

// Contents says how the objects that another wraps, such as a snapshot's resources, differ from those of an
// earlier revision. The bridge compares them in memory, since the log holds neither them nor digests of them.
type Contents struct {
	// Since is the earlier revision: a resource snapshot's index, or else the object's generation.
	Since int64 `json:"since"`
	// New are those that the bridge had not seen in that revision.
	New     []Ref           `json:"new,omitempty"`
	Changed []ContentChange `json:"changed,omitempty"`
	// Partial means that the lists were cut short, to bound the fact's size.
	Partial bool `json:"partial,omitzero"`
}

// A ContentChange is a wrapped object that differs.
type ContentChange struct {
	Ref
	// Values are the fields that differ and are known to be harmless, such as images.
	Values []ValueChange `json:"values,omitempty"`
	// Other means that it differs elsewhere.
	Other bool `json:"other,omitzero"`
}

// A ValueChange is a field that differs. A side that lacks it is left out.
type ValueChange struct {
	// Path is a JSON pointer.
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}
