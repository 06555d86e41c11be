package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/replay"
)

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

// A departure is the end of one binding's life.
type departure struct {
	// binding is its last readable version, and added the fact that first showed it, unless that was pruned.
	binding *kube.Binding
	added   uint64
	// began is the first version since which it has been unscheduled or leaving. left is the first
	// that is leaving, if there is one.
	began, left *version
}

func (a *account) findRemovals() {
	var departures []departure
	for _, name := range a.lostBindings() {
		departures = append(departures, departuresIn(a.versions(scopeOf(a.Namespace).binding(name)))...)
	}
	var since uint64
	if placement := a.present.Object(scopeOf(a.Namespace).placement(a.Name)); placement != nil && a.Cluster == "" {
		since = placement.Added
	}
	departures = slices.DeleteFunc(departures, func(d departure) bool {
		return d.began.Fact < since || parentOf(d.binding) != a.Name || a.Cluster != "" && d.binding.Spec.TargetCluster != a.Cluster
	})
	slices.SortFunc(departures, func(x, y departure) int { return cmp.Compare(x.began.Fact, y.began.Fact) })
	for _, d := range departures[max(0, len(departures)-mostCited):] {
		removal := Removal{Binding: d.began.Ref, Cluster: d.binding.Spec.TargetCluster, Citation: d.began.Citation}
		removal.Cause, removal.Evidence, removal.Because = a.causeOf(d)
		a.Removals = append(a.Removals, removal)
	}
}

// lostBindings names the bindings that may have been removed: for a whole placement, only the
// last few that its entries lost and that are not in place now.
func (a *account) lostBindings() []string {
	lastUsed := map[string]uint64{}
	if a.namedBinding != "" {
		lastUsed[a.namedBinding] = a.through()
	}
	current := map[string]string{}
	filter := events.Filter{Entities: []events.Entity{events.EntityPlacementCluster}, Namespace: a.Namespace, Name: a.Name, Cluster: a.Cluster}
	for entry := range a.history(replay.Query{Filter: filter, ClusterScoped: a.Namespace == ""}) {
		lastUsed[current[entry.Change.Cluster]], current[entry.Change.Cluster] = entry.Fact, ""
		if value, ok := entry.Change.Value.(*events.PlacementCluster); ok {
			lastUsed[value.Binding], current[entry.Change.Cluster] = entry.Fact, value.Binding
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(lastUsed)), func(name string) bool {
		binding := viewOf[kube.Binding](a.present, scopeOf(a.Namespace).binding(name))
		return name == "" || a.Cluster == "" && binding != nil && !binding.Deleting() && !unscheduled(binding)
	})
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(lastUsed[y], lastUsed[x]) })
	if len(names) > mostCited {
		a.note("Of %d removed bindings, the latest %d are listed.", len(names), mostCited)
	}
	return first(names)
}

func unscheduled(binding *kube.Binding) bool { return binding.Spec.State == "Unscheduled" }

func departuresIn(versions []version) []departure {
	var (
		all []departure
		d   departure
	)
	for i, v := range versions {
		if v.Change == events.ObjectAdded {
			d.added = v.Fact
		}
		binding, readable := v.view.(*kube.Binding)
		if readable {
			d.binding = binding
		}
		switch {
		case v.leaving():
			d.began, d.left = cmp.Or(d.began, &v), cmp.Or(d.left, &v)
		case readable && unscheduled(binding):
			d.began = cmp.Or(d.began, &v)
		case readable:
			d.began = nil
		}
		if v.deleted() || i == len(versions)-1 {
			if d.began != nil && d.binding != nil {
				all = append(all, d)
			}
			d = departure{}
		}
	}
	return all
}

func (a *account) causeOf(d departure) (Cause, uint64, string) {
	cluster := d.binding.Spec.TargetCluster
	if d.began.Fact <= a.pruning.Through.Sequence {
		return CauseUnknown, 0, fmt.Sprintf("The cause is unknown here, since the evidence was pruned. The archive %s holds it.", a.pruning.Archive)
	}
	if fact, because := a.evictionOf(d); because != "" {
		return CauseEviction, fact, because
	}
	if v := leavingBefore(a.versions(scopeOf(a.Namespace).placement(a.Name)), d.began); v != nil {
		return CausePlacementDeleted, v.Fact, fmt.Sprintf("The placement's deletion had begun (%s).", v.Citation)
	}
	if v := leavingBefore(a.versions(events.Ref{Kind: events.KindMemberCluster, Name: cluster}), d.began); v != nil {
		return CauseClusterLeft, v.Fact, fmt.Sprintf("Cluster %s was leaving the fleet (%s).", cluster, v.Citation)
	}
	if edit, answer := a.policyEditOf(d); edit != nil {
		return CausePolicyEdit, edit.Fact, fmt.Sprintf("The placement's policy was edited (%s), and the scheduler's answer to that edit dropped %s (%s).",
			edit.Citation, cluster, answer.Citation)
	}
	if d.began.Seen != Watched {
		return CauseUnknown, 0, "The cause is unknown: the removal was not observed, and the log does not show what came before it."
	}
	return CauseUnknown, 0, "The cause is unknown: the log shows no eviction, policy edit, departure of the cluster or deletion of the placement that led to it."
}

// deletedAt returns the hub's own time for the start of an object's deletion, or zero.
func deletedAt(v *version) time.Time {
	if v.view == nil {
		return time.Time{}
	}
	at, _ := time.Parse(time.RFC3339, v.view.Meta().Metadata.DeletionTimestamp)
	return at
}

// leavingBefore returns the version with which an object began to leave, if the log shows that it
// did so before a binding, and had not been replaced by then.
func leavingBefore(versions []version, removal *version) *version {
	var leaving *version
	for _, v := range versions {
		if v.Fact > removal.Fact && (leaving != nil || v.Change == events.ObjectAdded) {
			break
		}
		if !v.leaving() {
			leaving = nil
		} else if leaving == nil {
			leaving = &v
		}
	}
	if leaving == nil {
		return nil
	}
	// Watches of two kinds can overtake each other, and a listing has no order, so the hub's own times count first.
	if ours, theirs := deletedAt(leaving), deletedAt(removal); !ours.IsZero() && !theirs.IsZero() && !ours.Equal(theirs) {
		if ours.Before(theirs) {
			return leaving
		}
	} else if inOrder(leaving, removal) {
		return leaving
	}
	return nil
}

// inOrder reports whether one change is known to have happened before another.
func inOrder(earlier, later *version) bool {
	return earlier.Fact < later.Fact && (earlier.Seen == Watched || later.Seen == Watched)
}

func (a *account) evictionOf(d departure) (uint64, string) {
	if d.left == nil || a.Namespace != "" {
		return 0, ""
	}
	query := replay.Query{Filter: events.Filter{Entities: []events.Entity{events.EntityEviction}}, To: replay.AtFact(a.through())}
	verdicts, err := replay.Verdicts(replay.History(a.ctx, a.log.Hub(), query))
	a.ok(err)
	for _, v := range verdicts {
		if v.Placement != a.Name || v.Cluster != d.binding.Spec.TargetCluster {
			continue
		}
		refused := v.Hub != nil && (v.Hub.Verdict == events.Blocked || v.Hub.Verdict == events.Invalid)
		targeted := v.Target.Name == d.left.Name && v.Target.UID == d.binding.Metadata.UID && v.DecidedFact > d.added
		inTime := v.DecidedFact < d.left.Fact && v.Reason != events.ReasonAlreadyRemoving
		decided := fmt.Sprintf("fact %d, %s", v.DecidedFact, stamp(v.DecidedAt))
		switch {
		case v.CarriedOut() && (targeted && inTime || (targeted || v.Target.Name == "") && a.requestedInTime(v, d)):
			return v.DecidedFact, fmt.Sprintf("Eviction %s asked for it (%s), and was carried out.", v.Name, decided)
		case targeted && inTime && !refused && a.wasReserved(v, d):
			return v.DecidedFact, fmt.Sprintf("Eviction %s was allowed for it (%s) and still held it reserved. The hub has not said that it executed the request.",
				v.Name, decided)
		}
	}
	return 0, ""
}

// requestedInTime reports whether, by the hub's own times, a request was made while a binding was in place.
func (a *account) requestedInTime(v replay.Verdict, d departure) bool {
	for _, request := range a.versions(events.Ref{Kind: events.KindEviction, Name: v.Name}) {
		if request.Fact != v.RequestFact || request.view == nil {
			continue
		}
		made, left := request.view.Meta().Metadata.CreationTimestamp, deletedAt(d.left)
		if left.IsZero() {
			// Fact time is finer than the hub's, and a tie shows nothing.
			left = d.left.Time.Truncate(time.Second)
		}
		return !made.IsZero() && !made.Before(d.binding.Metadata.CreationTimestamp) && made.Before(left) && request.Fact > d.added
	}
	return false
}

// wasReserved reports whether a verdict's reservation lasted until the binding was seen to leave.
func (a *account) wasReserved(v replay.Verdict, d departure) bool {
	held := false
	for _, entry := range a.decisionsOn(events.Key{Entity: events.EntityReservation, Name: a.Name, Cluster: v.Cluster, Item: v.Target.Name}) {
		if entry.Fact < d.left.Fact {
			reservation, _ := entry.Change.Value.(*events.Reservation)
			held = reservation != nil && reservation.DecidedFact == v.DecidedFact
		}
	}
	return held && d.left.Seen == Watched
}

// policyEditOf returns an edit of the placement's policy whose answer from the scheduler dropped
// the binding's cluster, and that answer.
func (a *account) policyEditOf(d departure) (edit, answer *version) {
	// kept is the placement's generation in the last answer that had the cluster.
	var kept, dropped int64
	for _, v := range a.versionsOn(events.KindSubjects(scopeOf(a.Namespace).policySnapshots)) {
		snapshot, _ := v.view.(*kube.PolicySnapshot)
		if snapshot == nil || v.deleted() || v.Namespace != a.Namespace || parentOf(snapshot) != a.Name || !isLatest(snapshot) {
			continue
		}
		// The scheduler changes the bindings first, so its answer may follow the removal.
		if v.Fact > d.began.Fact && answer != nil {
			break
		}
		switch selected, answered := answerOf(snapshot); {
		case !answered:
		case slices.Contains(selected, d.binding.Spec.TargetCluster):
			kept, answer = snapshot.Status.ObservedPlacementGeneration, nil
		case answer == nil:
			dropped, answer = snapshot.Status.ObservedPlacementGeneration, &v
		}
	}
	var before jsontext.Value
	for _, v := range a.versions(scopeOf(a.Namespace).placement(a.Name)) {
		// The view leaves out parts of the policy that only the scheduler reads.
		var whole struct {
			Spec struct {
				Policy jsontext.Value `json:"policy"`
			} `json:"spec"`
		}
		if answer == nil || v.view == nil || json.Unmarshal(v.Object, &whole) != nil {
			continue
		}
		generation := v.view.Meta().Metadata.Generation
		edited := v.Change == events.ObjectChanged && before != nil && !slices.Equal(before, whole.Spec.Policy)
		if edited && v.Fact > d.added && inOrder(&v, d.began) && kept < generation && generation <= dropped {
			edit = &v
		}
		before = append(jsontext.Value{}, whole.Spec.Policy...)
	}
	return edit, answer
}
