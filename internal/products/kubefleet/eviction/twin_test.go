package eviction_test

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
)

// A twin judges each request once, as a hub would that had already deleted every reserved binding.
type twin struct {
	verdicts map[string]*answer
	// holds are by the binding's name.
	holds map[string]hold
}

type answer struct {
	Verdict          events.Verdict
	Reason           events.EvictionReason
	Available, Total int
	Hub              events.Verdict
	added            uint64
}

type hold struct {
	by                      *answer
	placement, cluster, uid string
	since                   time.Duration
}

func newTwin() *twin { return &twin{verdicts: map[string]*answer{}, holds: map[string]hold{}} }

func (w *twin) check(t *rapid.T, hub *foldtest.Hub, state events.State) {
	requests := foldtest.Views[kube.Eviction](hub, events.KindEviction)
	w.followUp(hub, requests)
	refs := slices.SortedFunc(maps.Keys(requests), func(a, b events.Ref) int {
		return cmp.Or(requests[a].Metadata.CreationTimestamp.Compare(requests[b].Metadata.CreationTimestamp), a.Compare(b))
	})
	for _, ref := range refs {
		if w.verdicts[ref.Name] != nil {
			continue
		}
		a := &answer{added: hub.Objects[ref].Added}
		w.verdicts[ref.Name] = a
		if requests[ref].Outcome() != nil {
			a.Verdict, a.Reason, a.Hub = requests[ref].Outcome().Verdict, events.ReasonSettledByHub, requests[ref].Outcome().Verdict
		} else {
			w.judge(hub, a, requests[ref].Spec.PlacementName, requests[ref].Spec.ClusterName)
		}
	}

	result, got := state.Result(), map[string]*answer{}
	for _, e := range result.Evictions {
		got[e.Name] = &answer{Verdict: e.Verdict, Reason: e.Reason, Available: *cmp.Or(e.AvailableBindings, new(0)), Total: *cmp.Or(e.TotalBindings, new(0))}
		if e.Hub != nil {
			got[e.Name].Hub = e.Hub.Verdict
		}
	}
	foldtest.Same(t, "verdicts", got, w.verdicts)
	var reserved []string
	for _, r := range result.Reservations {
		reserved = append(reserved, r.Target.Name)
	}
	slices.Sort(reserved)
	foldtest.Same(t, "reserved bindings", reserved, slices.Sorted(maps.Keys(w.holds)))
	for _, warning := range result.Warnings {
		_, available := w.bindings(hub, warning.Name, false)
		switch request := requests[events.Ref{Kind: events.KindEviction, Name: warning.Name}]; {
		case warning.Type == events.WarningEvictionUnanswered && (request == nil || request.Outcome() != nil):
			t.Fatalf("%s is answered or gone, and still warned of", warning.Name)
		case warning.Type == events.WarningBudgetBreached && available >= floor(hub, warning.Name):
			t.Fatalf("%s has %d available, and its breach is still open", warning.Name, available)
		}
	}
}

func (w *twin) followUp(hub *foldtest.Hub, requests map[events.Ref]*kube.Eviction) {
	var over []*answer
	for name, a := range w.verdicts {
		ref := events.Ref{Kind: events.KindEviction, Name: name}
		if o := hub.Objects[ref]; o == nil || o.Added != a.added {
			delete(w.verdicts, name)
			if a.Hub != events.Allowed {
				over = append(over, a)
			}
		} else if requests[ref] != nil {
			a.Hub = ""
			if requests[ref].Outcome() != nil {
				a.Hub = requests[ref].Outcome().Verdict
			}
			if a.Reason == events.ReasonSettledByHub {
				a.Verdict = cmp.Or(a.Hub, a.Verdict)
			}
			if a.Hub == events.Blocked || a.Hub == events.Invalid {
				over = append(over, a)
			}
		}
	}
	maps.DeleteFunc(w.holds, func(name string, h hold) bool {
		all, _ := w.bindings(hub, h.placement, false)
		b := all[name]
		return slices.Contains(over, h.by) || hub.Observed-h.since >= 2*time.Minute ||
			b == nil || b.Deleting() || b.Metadata.UID != h.uid || b.Spec.TargetCluster != h.cluster
	})
}

// bindings returns a placement's bindings, if asked as they will be once the reserved ones are deleted.
func (w *twin) bindings(hub *foldtest.Hub, placement string, deleteHeld bool) (all map[string]*kube.Binding, available int) {
	all = map[string]*kube.Binding{}
	for ref, b := range foldtest.Views[kube.Binding](hub, events.KindClusterResourceBinding) {
		if b.Metadata.Labels.Get(kube.LabelParent) != placement {
			continue
		}
		if _, held := w.holds[ref.Name]; held && deleteHeld {
			b = new(*b)
			b.Metadata.DeletionTimestamp, b.Metadata.Generation = deleting, 99
		}
		all[ref.Name] = b
		if c := b.Current("Available"); c != nil && c.Status == events.True {
			available++
		}
	}
	return all, available
}

func views(hub *foldtest.Hub, name string) (*kube.Placement, *kube.Budget) {
	return foldtest.Views[kube.Placement](hub, events.KindClusterResourcePlacement)[events.Ref{Kind: events.KindClusterResourcePlacement, Name: name}],
		foldtest.Views[kube.Budget](hub, events.KindBudget)[events.Ref{Kind: events.KindBudget, Name: name}]
}

func (w *twin) judge(hub *foldtest.Hub, a *answer, name, cluster string) {
	placement, _ := views(hub, name)
	all, available := w.bindings(hub, name, true)
	targets := slices.DeleteFunc(slices.Collect(maps.Keys(all)), func(binding string) bool { return all[binding].Spec.TargetCluster != cluster })
	a.Verdict = events.Invalid
	switch {
	case placement == nil:
		a.Reason = events.ReasonPlacementNotFound
	case placement.Deleting():
		a.Reason = events.ReasonPlacementDeleting
	case placement.Spec.Policy.PlacementType == kube.PickFixed:
		a.Reason = events.ReasonPickFixedPlacement
	case len(targets) > 1:
		a.Reason = events.ReasonMultipleBindings
	case len(targets) == 0:
		a.Reason = events.ReasonBindingNotFound
	default:
		target := all[targets[0]]
		a.Verdict, a.Reason = judgeTarget(hub, name, target, available, len(all))
		if a.Verdict == events.Allowed && !target.Deleting() {
			w.holds[targets[0]] = hold{a, name, cluster, target.Metadata.UID, hub.Observed}
		}
		if a.Reason == events.ReasonWithinBudget || a.Reason == events.ReasonBudgetExhausted {
			a.Available, a.Total = available, len(all)
		}
	}
}

func judgeTarget(hub *foldtest.Hub, name string, target *kube.Binding, available, total int) (events.Verdict, events.EvictionReason) {
	placement, budget := views(hub, name)
	c := target.Status.Conditions[0]
	state := target.Spec.State
	if state == "Unscheduled" {
		state = target.Metadata.Annotations.Get(kube.AnnotationPreviousState)
	}
	switch {
	case target.Deleting():
		return events.Allowed, events.ReasonAlreadyRemoving
	case state != "Bound":
		return events.Blocked, events.ReasonNotYetPlaced
	case c.ObservedGeneration == 1 && (c.Type == "DiffReported" || c.Status == events.False && c.Type != "RolloutStarted"):
		return events.Allowed, events.ReasonPlacementFailed
	case hub.Objects[events.Ref{Kind: events.KindBudget, Name: name}] == nil:
		return events.Allowed, events.ReasonNoBudget
	case budget == nil, placement.Spec.Policy.PlacementType == "" && (budget.Spec.MaxUnavailable != nil || budget.Spec.MinAvailable != nil && budget.Spec.MinAvailable.IsString):
		return events.Blocked, events.ReasonBudgetMisconfigured
	case budget.Spec.MaxUnavailable != nil && total-available < amount(budget.Spec.MaxUnavailable, placement),
		budget.Spec.MinAvailable != nil && available > amount(budget.Spec.MinAvailable, placement):
		return events.Allowed, events.ReasonWithinBudget
	}
	return events.Blocked, events.ReasonBudgetExhausted
}

func amount(field *kube.Scalar, placement *kube.Placement) int {
	if !field.IsString {
		number, _ := strconv.Atoi(field.Text)
		return number
	}
	digits, _, isPercentage := strings.Cut(field.Text, "%")
	percent, _ := strconv.ParseFloat(digits, 64)
	if !isPercentage {
		return 0
	}
	return int(math.Ceil(percent * float64(placement.Spec.Policy.Wanted()) / 100))
}

func floor(hub *foldtest.Hub, name string) int {
	switch placement, budget := views(hub, name); {
	case placement == nil || budget == nil:
		return 0
	case budget.Spec.MaxUnavailable != nil:
		return placement.Spec.Policy.Wanted() - amount(budget.Spec.MaxUnavailable, placement)
	case budget.Spec.MinAvailable != nil:
		return amount(budget.Spec.MinAvailable, placement)
	}
	return 0
}
