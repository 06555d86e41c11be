package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

// trouble ranks a state of a placement or a policy, on one cluster or on all.
type trouble int

const (
	settled trouble = iota
	unsettled
	failing
)

func troubleOf(state string) trouble {
	switch state {
	case "", string(events.PhaseAvailable), string(events.PhaseDiffReported), string(events.Compliant):
		return settled
	case string(events.PhaseFailing), string(events.PhaseFaulty), string(events.NonCompliant):
		return failing
	}
	return unsettled
}

type overview struct {
	At         events.Position `json:"at"`
	Attention  []concern       `json:"attention"`
	Placements []summary       `json:"placements"`
	Policies   []summary       `json:"policies"`
	Clusters   []summary       `json:"clusters"`
	Totals     totals          `json:"totals" jsonschema_description:"The lengths of the lists before the limit."`
}

type totals struct {
	Attention  int `json:"attention"`
	Placements int `json:"placements"`
	Policies   int `json:"policies"`
	Clusters   int `json:"clusters"`
}

// A summary is a placement or a policy and its clusters, or a cluster and what is on it.
type summary struct {
	Namespace string         `json:"namespace,omitempty"`
	Name      string         `json:"name"`
	State     string         `json:"state,omitempty" jsonschema_description:"A cluster has none."`
	Detail    string         `json:"detail,omitempty"`
	Since     time.Time      `json:"since,omitzero"`
	Counts    map[string]int `json:"counts" jsonschema_description:"Its clusters, or what is on it, by state."`

	worst    trouble
	failures []events.Key
}

func (s *summary) count(key events.Key, state string) {
	s.Counts[state]++
	if s.worst = max(s.worst, troubleOf(state)); troubleOf(state) == failing {
		s.failures = append(s.failures, key)
	}
}

// summaries are by the key of a roll-up. A cluster's key has only a name.
type summaries map[events.Key]*summary

func (all summaries) of(entity events.Entity, namespace, name string) *summary {
	key := events.Key{Entity: entity, Namespace: namespace, Name: name}
	if all[key] == nil {
		all[key] = &summary{Namespace: namespace, Name: name, Counts: map[string]int{}}
	}
	return all[key]
}

func summarise(m projector.View) summaries {
	all := summaries{}
	known := map[string]bool{}
	for key, value := range m.All() {
		switch key.Entity {
		case events.EntityPlacementCluster, events.EntityPolicyCluster:
			all.of(rollUpOf(key.Entity), key.Namespace, key.Name).count(key, value.State())
			all.of("", "", key.Cluster).count(key, value.State())
		case events.EntityCandidate:
			// A policy may name a cluster that does not exist.
			if value.(*events.Candidate).Reason != events.ExcludedNotFound && !known[key.Cluster] {
				known[key.Cluster] = true
				all.of("", "", key.Cluster)
			}
		case events.EntityPlacement, events.EntityPolicy:
			s := all.of(key.Entity, key.Namespace, key.Name)
			s.State, s.Detail, s.Since = value.State(), value.Detail(), lastTransition(value)
			s.worst = max(s.worst, troubleOf(s.State))
		}
	}
	return all
}

func rollUpOf(part events.Entity) events.Entity {
	if part == events.EntityPolicyCluster {
		return events.EntityPolicy
	}
	return events.EntityPlacement
}

// lastTransition is zero for a value without conditions.
func lastTransition(value events.Value) time.Time {
	var conditions []events.Condition
	switch value := value.(type) {
	case *events.Placement:
		conditions = value.Conditions
	case *events.PlacementCluster:
		conditions = value.Conditions
	}
	if len(conditions) == 0 {
		return time.Time{}
	}
	return conditions[len(conditions)-1].LastTransitionTime
}

// list returns the first summaries of an entity that the request finds, and how many it finds.
func (all summaries) list(entity events.Entity, r *request) ([]summary, int) {
	var found []summary
	for key, s := range all {
		if key.Entity == entity && r.finds(events.QualifiedName(s.Namespace, s.Name)) {
			found = append(found, *s)
		}
	}
	slices.SortFunc(found, func(a, b summary) int {
		return cmp.Or(cmp.Compare(b.worst, a.worst), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return found[:min(len(found), r.limit)], len(found)
}

func (s *Site) overview(ctx context.Context, r *request) (overview, error) {
	s.prepare(r.log.Hub())
	m, err := s.folds.at(ctx, r.log, r.at)
	if err != nil {
		return overview{}, err
	}
	o, all := overview{At: m.Position()}, summarise(m)
	o.Placements, o.Totals.Placements = all.list(events.EntityPlacement, r)
	o.Policies, o.Totals.Policies = all.list(events.EntityPolicy, r)
	o.Clusters, o.Totals.Clusters = all.list("", r)
	concerns := findConcerns(m, all, r.finds)
	o.Attention, o.Totals.Attention = concerns[:min(len(concerns), r.limit)], len(concerns)
	for i, c := range o.Attention {
		if policy, ok := m.Get(c.Key).(*events.Policy); ok {
			o.Attention[i].Since, err = s.violations.get(policy, func() (time.Time, error) { return enteredState(ctx, r.log, m, c.Key) })
			if err != nil {
				return overview{}, err
			}
		}
	}
	return o, nil
}
