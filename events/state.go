package events

import (
	"cmp"
	"iter"
	"maps"
	"slices"
)

// State is the present value of every key: what the last decision on each subject says.
type State map[Key]Value

// Apply takes a change in.
func (s State) Apply(change Change) {
	switch {
	case change.Entity == EntityRules:
	case change.Value == nil:
		delete(s, change.Key)
	default:
		s[change.Key] = change.Value
	}
}

// Keys returns the keys in the order of [Key.Compare].
func (s State) Keys() []Key { return slices.SortedFunc(maps.Keys(s), Key.Compare) }

// Diff returns the changes that turn s into next, in key order.
func (s State) Diff(next State) []Change {
	var changes []Change
	for key, after := range next {
		if before := s[key]; before == nil || !sameValue(before, after) {
			changes = append(changes, NewChange(key, before, after))
		}
	}
	for key, before := range s {
		if next[key] == nil {
			changes = append(changes, NewChange(key, before, nil))
		}
	}
	SortChanges(changes)
	return changes
}

func sameValue(a, b Value) bool {
	if a == b {
		return true
	}
	first, errFirst := Marshal(a)
	second, errSecond := Marshal(b)
	return errFirst == nil && errSecond == nil && string(first) == string(second)
}

// Result assembles the result document.
func (s State) Result() Result {
	return ResultOf(func(yield func(Key, Value) bool) {
		for _, key := range s.Keys() {
			if !yield(key, s[key]) {
				return
			}
		}
	})
}

// ResultOf assembles the result document from a state that is given in the order of [Key.Compare].
func ResultOf(state iter.Seq2[Key, Value]) Result {
	var result Result
	// Key order puts each roll-up after its parts, so the parts are collected until it comes.
	var collected parts
	for key, value := range state {
		name := NamespacedName{Namespace: key.Namespace, Name: key.Name}
		if name != collected.name {
			collected = parts{name: name, candidates: collected.candidates[:0]}
		}
		if !collected.add(key, value) {
			result.add(key, value, &collected)
		}
	}
	return result
}

// parts are the keys under one namespace and name that the result document nests in a roll-up.
type parts struct {
	name       NamespacedName
	schedule   *Schedule
	placed     map[string]*PlacementCluster
	replicas   []PolicyClusterResult
	works      []PlacementClusterResult
	candidates []namedCandidate
	resources  []*SelectedResource
}

type namedCandidate struct {
	cluster, item string
	*Candidate
}

func (p *parts) add(key Key, value Value) bool {
	switch value := value.(type) {
	case *Schedule:
		p.schedule = value
	case *PlacementCluster:
		if key.Entity == EntityWorkCluster {
			p.works = append(p.works, PlacementClusterResult{key.Cluster, *value})
			break
		}
		if p.placed == nil {
			p.placed = map[string]*PlacementCluster{}
		}
		p.placed[key.Cluster] = value
	case *PolicyCluster:
		p.replicas = append(p.replicas, PolicyClusterResult{key.Cluster, key.Cluster, *value})
	case *Candidate:
		p.candidates = append(p.candidates, namedCandidate{key.Cluster, key.Item, value})
	case *SelectedResource:
		p.resources = append(p.resources, value)
	default:
		return false
	}
	return true
}

func (r *Result) add(key Key, value Value, parts *parts) {
	switch value := value.(type) {
	case *Placement:
		if key.Entity == EntityWork {
			r.Works = append(r.Works, PlacementResult{parts.name, *value, parts.works})
			break
		}
		r.Placements = append(r.Placements, PlacementResult{parts.name, *value, parts.placementStatuses(value)})
	case *Policy:
		r.Policies = append(r.Policies, PolicyResult{parts.name, *value, parts.replicas})
	case *Eviction:
		r.Evictions = append(r.Evictions, EvictionResult{key.Name, *value})
	case *Reservation:
		r.Reservations = append(r.Reservations, ReservationResult{key.Name, key.Cluster, *value})
	case *ClusterSelection:
		r.ClusterSelections = append(r.ClusterSelections, parts.clusterSelection(key.Item, value))
	case *ResourceSelection:
		r.ResourceSelections = append(r.ResourceSelections, parts.resourceSelection(value))
	case *Run:
		r.Runs = append(r.Runs, RunResult{parts.name, *value})
	case *Approval:
		r.Approvals = append(r.Approvals, ApprovalResult{parts.name, *value})
	case *Warning:
		r.Warnings = append(r.Warnings, WarningResult{parts.name, *value})
	case *Malformed:
		r.Malformed = append(r.Malformed, MalformedResult{Ref{Kind(key.Item), key.Namespace, key.Name}, *value})
	case *Freshness:
		if value.Stale {
			r.Stale = append(r.Stale, StaleResult{Projection(key.Name), *value})
		}
		r.Unseen = append(r.Unseen, value.Unseen...)
		slices.Sort(r.Unseen)
		r.Unseen = slices.Compact(r.Unseen)
	}
}

func (p *parts) placementStatuses(placement *Placement) []PlacementClusterResult {
	if p.schedule == nil || placement.scheduling() {
		return nil
	}
	var statuses []PlacementClusterResult
	for _, cluster := range p.schedule.Clusters {
		if entry := p.placed[cluster]; entry != nil {
			statuses = append(statuses, PlacementClusterResult{cluster, *entry})
		}
	}
	missing := PlacementCluster{Phase: PhaseUnscheduled, Conditions: []Condition{p.schedule.ShortfallCondition}}
	for range p.schedule.Shortfall {
		statuses = append(statuses, PlacementClusterResult{PlacementCluster: missing})
	}
	return statuses
}

func (p *parts) clusterSelection(item string, selection *ClusterSelection) ClusterSelectionResult {
	result := ClusterSelectionResult{NamespacedName: p.name, Legacy: item == ItemLegacy, ClusterSelection: *selection}
	for _, candidate := range p.candidates {
		switch {
		case candidate.item != item:
		case candidate.Reason != "":
			result.Excluded = append(result.Excluded, ExcludedCluster{candidate.cluster, candidate.Reason, candidate.Message})
		default:
			result.Clusters = append(result.Clusters, slices.Repeat([]string{candidate.cluster}, 1+candidate.Repeats)...)
		}
	}
	return result
}

func (p *parts) resourceSelection(selection *ResourceSelection) ResourceSelectionResult {
	slices.SortStableFunc(p.resources, func(a, b *SelectedResource) int {
		byName := cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)
		if selection.Descending {
			byName = -byName
		}
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), byName)
	})
	result := ResourceSelectionResult{NamespacedName: p.name, ResourceSelection: *selection}
	for _, resource := range p.resources {
		result.Resources = append(result.Resources, resource.ResourceID)
	}
	return result
}
