package query

import (
	"iter"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// The states under which a tally counts some keys in place of their own.
const (
	// Unreachable keeps a cluster that is out of reach from counting as well.
	Unreachable = "Unreachable"
	// NotFound is a candidate that a policy names, and the hub does not have.
	NotFound = "NotFound"
)

// NamedFailures is how many failing clusters a tally names.
const NamedFailures = 5

// A Tally counts the keys of a per-cluster entity by their [Shown] state: those of one placement, work or
// policy, if its key has a name, or else those on one cluster.
type Tally struct {
	events.Key
	Counts map[string]int
	// Failing are the first clusters by name on which a placement or policy [Fails].
	Failing []string
}

// Tallied are the entities that have tallies.
var Tallied = []events.Entity{events.EntityPlacementCluster, events.EntityPolicyCluster, events.EntityCandidate, events.EntityWorkCluster}

// TallyKeys returns those of the tallies that count a key.
func TallyKeys(key events.Key) []events.Key {
	onCluster := events.Key{Entity: key.Entity, Cluster: key.Cluster}
	switch key.Entity {
	case events.EntityPlacementCluster, events.EntityPolicyCluster, events.EntityWorkCluster:
		return []events.Key{onCluster, {Entity: key.Entity, Namespace: key.Namespace, Name: key.Name}}
	case events.EntityCandidate:
		return []events.Key{onCluster}
	}
	return nil
}

// Fails reports whether a state of a placement or a policy is a failure, on one cluster or on all.
func Fails(state string) bool {
	switch state {
	case string(events.PhaseFailing), string(events.PhaseFaulty), string(events.PhaseInvalid), string(events.NonCompliant):
		return true
	}
	return false
}

// Shown returns the state under which a tally counts a value.
func Shown(value events.Value) string {
	var unreachable bool
	switch value := value.(type) {
	case *events.PlacementCluster:
		unreachable = value.Unreachable
	case *events.PolicyCluster:
		unreachable = value.Unreachable
	case *events.Candidate:
		if value.Reason == events.ExcludedNotFound {
			return NotFound
		}
	}
	if unreachable && !Fails(value.State()) {
		return Unreachable
	}
	return value.State()
}

// Shown is [Shown] for a row, or nothing for a tombstone. It decodes only a value that may differ from its state.
func (r *Row) Shown() (string, error) {
	if !r.OutOfReach() && !strings.Contains(r.Value, string(events.ExcludedNotFound)) {
		return r.State, nil
	}
	change, err := r.Change()
	if change.Value == nil {
		return r.State, err
	}
	return Shown(change.Value), nil
}

// OutOfReach reports whether a row is the last report of a cluster that cannot be reached. No JSON string can hold those quotes.
func (r *Row) OutOfReach() bool { return strings.Contains(r.Value, `"unreachable":true`) }

// count adds up a state that is in key order.
func count(state iter.Seq2[Item, error]) iter.Seq2[Tally, error] {
	tallies := map[events.Key]*Tally{}
	for item, err := range state {
		if err != nil {
			return Failed[Tally](err)
		}
		for _, key := range TallyKeys(item.Key) {
			if tallies[key] == nil {
				tallies[key] = &Tally{Key: key, Counts: map[string]int{}}
			}
			tally, shown := tallies[key], Shown(item.Value)
			tally.Counts[shown]++
			if key.Name != "" && Fails(shown) && len(tally.Failing) < NamedFailures {
				tally.Failing = append(tally.Failing, item.Cluster)
			}
		}
	}
	return func(yield func(Tally, error) bool) {
		for _, tally := range tallies {
			if !yield(*tally, nil) {
				return
			}
		}
	}
}
