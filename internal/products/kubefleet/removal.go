package kubefleet

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A life is that of one object among those that have had a name.
type life struct {
	// last is its last readable version, and added the fact that first showed it, unless that was pruned.
	last  kube.Object
	added uint64
	// began is the first version since which it has been unscheduled or leaving, and left the first that
	// is leaving. Either is nil if there is none.
	began, left *fold.Version
}

// lives yields them, the newest first.
func lives(a *fold.Account, ref events.Ref) iter.Seq[life] {
	return func(yield func(life) bool) {
		for through := uint64(fold.Latest); ; {
			var l life
			if added := fold.Find(a.Past.Lifecycle(ref, through), func(v fold.Version) bool { return v.Change == events.ObjectAdded }); added != nil {
				l.added = added.Fact
			}
			found := false
			for v := range a.Past.Versions(ref, through) {
				found, l.last = true, cmp.Or(l.last, v.View)
				if v.Leaving() {
					l.left = &v
				}
				if goes(v) {
					l.began = &v
				}
				if v.View != nil && !goes(v) || v.Fact == l.added {
					break
				}
			}
			if !found || !yield(l) || l.added == 0 {
				return
			}
			through = l.added - 1
		}
	}
}

func goes(v fold.Version) bool {
	binding, _ := v.View.(*kube.Binding)
	return v.Leaving() || binding != nil && binding.Spec.State == "Unscheduled"
}

// A departure is the end of a binding's life.
type departure struct {
	life
	binding *kube.Binding
}

// FindRemovals lists the latest bindings that the placement has lost, each with its cause.
func FindRemovals(a *fold.Account) {
	scope, since := ScopeOf(a.Namespace), uint64(0)
	for placement := range lives(a, scope.Placement(a.Name)) {
		if a.Cluster == "" && (placement.left == nil || a.Value != nil) {
			since = placement.added
		}
		break
	}
	// For a whole placement, one that is in place again is no loss.
	lost := slices.DeleteFunc(a.Past.EverOwned(scope.Bindings, a.Namespace, a.Name), func(v fold.Version) bool {
		binding, _ := v.View.(*kube.Binding)
		if a.Cluster == "" {
			return binding != nil && !goes(v) || v.Fact < since
		}
		return binding != nil && binding.Spec.TargetCluster != a.Cluster
	})
	slices.SortFunc(lost, func(x, y fold.Version) int { return cmp.Compare(y.Fact, x.Fact) })
	if a.Cluster == "" && len(lost) > fold.MaxCited {
		a.Note("Of %d removed bindings, the latest %d are listed.", len(lost), fold.MaxCited)
		lost = fold.First(lost)
	}
	var departures []departure
	for _, v := range lost {
		for l := range lives(a, v.Ref) {
			binding, _ := l.last.(*kube.Binding)
			if l.began != nil && l.began.Fact >= since && binding != nil && parentOf(binding) == a.Name &&
				(a.Cluster == "" || binding.Spec.TargetCluster == a.Cluster) {
				departures = append(departures, departure{l, binding})
			}
		}
	}
	slices.SortFunc(departures, func(x, y departure) int { return cmp.Compare(x.began.Fact, y.began.Fact) })
	for _, d := range departures[max(0, len(departures)-fold.MaxCited):] {
		removal := fold.Removal{Binding: d.began.Ref, Cluster: d.binding.Spec.TargetCluster, Citation: d.began.Citation}
		removal.Cause, removal.Evidence, removal.Because = causeOf(a, d)
		a.Removals = append(a.Removals, removal)
	}
}

func causeOf(a *fold.Account, d departure) (fold.Cause, uint64, string) {
	cluster := d.binding.Spec.TargetCluster
	if d.began.Fact <= a.Pruned.Through.Sequence {
		return fold.CauseUnknown, 0, fmt.Sprintf("The cause is unknown here, since the evidence was pruned. The archive %s holds it.", a.Pruned.Archive)
	}
	if fact, because := evictionOf(a, d); because != "" {
		return fold.CauseEviction, fact, because
	}
	if v := leavingBefore(a, ScopeOf(a.Namespace).Placement(a.Name), d.began); v != nil {
		return fold.CausePlacementDeleted, v.Fact, fmt.Sprintf("The placement's deletion had begun (%s).", v.Citation)
	}
	if v := leavingBefore(a, Member(cluster), d.began); v != nil {
		return fold.CauseClusterLeft, v.Fact, fmt.Sprintf("Cluster %s was leaving the fleet (%s).", cluster, v.Citation)
	}
	if edit, answer := policyEditOf(a, d); edit != nil {
		return fold.CausePolicyEdit, edit.Fact, fmt.Sprintf("The placement's policy was edited (%s), and the scheduler's answer to that edit dropped %s (%s).",
			edit.Citation, cluster, answer.Citation)
	}
	if d.began.Seen != fold.Watched {
		return fold.CauseUnknown, 0, "The cause is unknown: the removal was not observed, and the log does not show what came before it."
	}
	return fold.CauseUnknown, 0, "The cause is unknown: the log shows no eviction, policy edit, departure of the cluster or deletion of the placement that led to it."
}

// deletedAt returns the hub's own time for the start of an object's deletion, or zero.
func deletedAt(v *fold.Version) time.Time {
	if v.View == nil {
		return time.Time{}
	}
	at, _ := time.Parse(time.RFC3339, v.View.Meta().Metadata.DeletionTimestamp)
	return at
}

// leavingBefore returns the version with which an object began to leave, if the log shows that it
// did so before a binding, and had not been replaced by then.
func leavingBefore(a *fold.Account, ref events.Ref, removal *fold.Version) *fold.Version {
	then := fold.Find(lives(a, ref), func(l life) bool { return l.added <= removal.Fact })
	if then == nil || then.left == nil {
		return nil
	}
	// Watches of two kinds can overtake each other, and a listing has no order, so the hub's own times count first.
	ours, theirs := deletedAt(then.left), deletedAt(removal)
	dated := !ours.IsZero() && !theirs.IsZero() && !ours.Equal(theirs)
	if dated && ours.Before(theirs) || !dated && inOrder(then.left, removal) {
		return then.left
	}
	return nil
}

// inOrder reports whether one change is known to have happened before another.
func inOrder(earlier, later *fold.Version) bool {
	return earlier.Fact < later.Fact && (earlier.Seen == fold.Watched || later.Seen == fold.Watched)
}

func evictionOf(a *fold.Account, d departure) (uint64, string) {
	if d.left == nil || a.Namespace != "" {
		return 0, ""
	}
	for _, v := range verdictsOn(a, d) {
		refused := v.Hub != nil && (v.Hub.Verdict == events.Blocked || v.Hub.Verdict == events.Invalid)
		targeted := v.Target.Name == d.left.Name && v.Target.UID == d.binding.Metadata.UID && v.DecidedFact > d.added
		inTime := v.DecidedFact < d.left.Fact && v.Reason != events.ReasonAlreadyRemoving
		decided := fmt.Sprintf("fact %d, %s", v.DecidedFact, fold.Stamp(v.DecidedAt))
		switch {
		case v.CarriedOut() && (targeted && inTime || (targeted || v.Target.Name == "") && requestedInTime(a, v, d)):
			return v.DecidedFact, fmt.Sprintf("Eviction %s asked for it (%s), and was carried out.", v.Name, decided)
		case targeted && inTime && !refused && wasReserved(a, v, d):
			return v.DecidedFact, fmt.Sprintf("Eviction %s was allowed for it (%s) and still held it reserved. The hub has not said that it executed the request.",
				v.Name, decided)
		}
	}
	return 0, ""
}

// A verdict is the last word on one request.
type verdict struct {
	Name string
	*events.Eviction
}

// verdictsOn returns those on the requests that may have been for a binding, in the order of the requests.
func verdictsOn(a *fold.Account, d departure) (verdicts []verdict) {
	for entry := range a.Past.Decisions(events.Filter{Entities: []events.Entity{events.EntityEviction}}) {
		if entry.Fact < d.added {
			break
		}
		v, _ := entry.Value.(*events.Eviction)
		if v != nil && v.Placement == a.Name && v.Cluster == d.binding.Spec.TargetCluster &&
			!slices.ContainsFunc(verdicts, func(later verdict) bool { return later.RequestFact == v.RequestFact }) {
			verdicts = append(verdicts, verdict{entry.Name, v})
		}
	}
	slices.SortFunc(verdicts, func(x, y verdict) int { return cmp.Compare(x.RequestFact, y.RequestFact) })
	return verdicts
}

// requestedInTime reports whether, by the hub's own times, a request was made while a binding was in place.
func requestedInTime(a *fold.Account, v verdict, d departure) bool {
	for request := range a.Past.Versions(events.Ref{Kind: events.KindEviction, Name: v.Name}, v.RequestFact) {
		if request.Fact != v.RequestFact || request.View == nil {
			break
		}
		made, left := request.View.Meta().Metadata.CreationTimestamp, deletedAt(d.left)
		if left.IsZero() {
			// Fact time is finer than the hub's, and a tie shows nothing.
			left = d.left.Time.Truncate(time.Second)
		}
		return !made.IsZero() && !made.Before(d.binding.Metadata.CreationTimestamp) && made.Before(left) && request.Fact > d.added
	}
	return false
}

// wasReserved reports whether a verdict's reservation lasted until the binding was seen to leave.
func wasReserved(a *fold.Account, v verdict, d departure) bool {
	for entry := range a.Past.Decisions(events.Filter{Entities: []events.Entity{events.EntityReservation}, Name: a.Name, Cluster: v.Cluster}) {
		if entry.Item == v.Target.Name && entry.Fact < d.left.Fact {
			reservation, _ := entry.Value.(*events.Reservation)
			return reservation != nil && reservation.DecidedFact == v.DecidedFact && d.left.Seen == fold.Watched
		}
	}
	return false
}

// policyEditOf returns an edit of the placement's policy whose answer from the scheduler dropped
// the binding's cluster, and that answer.
func policyEditOf(a *fold.Account, d departure) (edit, answer *fold.Version) {
	// kept is the placement's generation in the last answer that had the cluster.
	var kept, dropped int64
	var snapshots []fold.Version
	for _, last := range a.Past.EverOwned(ScopeOf(a.Namespace).PolicySnapshots, a.Namespace, a.Name) {
		snapshots = slices.AppendSeq(snapshots, a.Past.Versions(last.Ref, fold.Latest))
	}
	slices.SortFunc(snapshots, func(x, y fold.Version) int { return cmp.Compare(x.Fact, y.Fact) })
	for _, v := range snapshots {
		snapshot, _ := v.View.(*kube.PolicySnapshot)
		if snapshot == nil || v.Deleted() || parentOf(snapshot) != a.Name || !IsLatest(snapshot) {
			continue
		}
		// The scheduler changes the bindings first, so its answer may follow the removal.
		if v.Fact > d.began.Fact && answer != nil {
			break
		}
		switch {
		case !Answered(snapshot):
		case slices.Contains(Selected(snapshot), d.binding.Spec.TargetCluster):
			kept, answer = snapshot.Status.ObservedPlacementGeneration, nil
		case answer == nil:
			dropped, answer = snapshot.Status.ObservedPlacementGeneration, &v
		}
	}
	if answer == nil {
		return nil, nil
	}
	var later *fold.Version
	for v := range a.Past.Versions(ScopeOf(a.Namespace).Placement(a.Name), d.began.Fact) {
		if v.View == nil {
			continue
		}
		if later != nil && inOrder(later, d.began) && later.View.Meta().Metadata.Generation <= dropped && !slices.Equal(policyOf(v), policyOf(*later)) {
			return later, answer
		}
		if v.Change != events.ObjectChanged || v.Fact <= d.added || v.View.Meta().Metadata.Generation <= kept {
			break
		}
		later = &v
	}
	return nil, nil
}

// policyOf returns a placement's whole policy. Its view leaves out the parts that only the scheduler reads.
func policyOf(placement fold.Version) jsontext.Value {
	var whole struct {
		Object struct {
			Spec struct {
				Policy jsontext.Value `json:"policy"`
			} `json:"spec"`
		} `json:"object"`
	}
	_ = json.Unmarshal(placement.Data, &whole) // Its view was decoded from the same.
	return whole.Object.Spec.Policy
}
