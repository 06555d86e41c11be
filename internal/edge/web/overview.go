package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/query"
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
	case "", string(events.PhaseAvailable), string(events.PhaseDiffReported), string(events.Compliant), "Excluded":
		return settled
	}
	if query.Fails(state) {
		return failing
	}
	return unsettled
}

type overview struct {
	At events.Position `json:"at"`
	progress
	Attention  []concern `json:"attention"`
	Placements []summary `json:"placements"`
	Policies   []summary `json:"policies"`
	Clusters   []summary `json:"clusters"`
	Totals     totals    `json:"totals" jsonschema_description:"The lengths of the lists before the limit."`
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

	worst trouble
	// failing counts its clusters that are, and firstFailing names some.
	failing      int
	firstFailing []string
}

func (s *summary) add(tally query.Tally) {
	s.firstFailing = tally.Failing
	for state, count := range tally.Counts {
		s.Counts[state] += count
		s.worst = max(s.worst, troubleOf(state))
		if query.Fails(state) {
			s.failing += count
		}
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

// A survey is all that the overview reads of a state. Its size follows the placements, policies and clusters, not their pairs.
type survey struct {
	query.State
	summaries
	// rollUps are the keys without a cluster, in order.
	rollUps []query.Item
	stuck   map[events.NamespacedName]bool
}

var surveyed = slices.DeleteFunc(events.Entities(), func(entity events.Entity) bool {
	return entity.PerCluster() || entity == events.EntitySchedule || entity == events.EntitySelectedResource
})

func takeSurvey(ctx context.Context, state query.State) (*survey, error) {
	all := &survey{State: state, summaries: summaries{}, stuck: map[events.NamespacedName]bool{}}
	for tally, err := range state.Tallies(ctx) {
		switch {
		case err != nil:
			return nil, err
		case tally.Entity == events.EntityWorkCluster:
			// A cluster's page does not list its works.
		case tally.Name != "":
			all.of(rollUpOf(tally.Entity), tally.Namespace, tally.Name).add(tally)
		case tally.Entity != events.EntityCandidate:
			all.of("", "", tally.Cluster).add(tally)
		case len(tally.Counts) > 1 || tally.Counts[query.NotFound] == 0:
			all.of("", "", tally.Cluster)
		}
	}
	for item, err := range state.Items(ctx, query.Selection{Filter: events.Filter{Entities: surveyed}}) {
		if err != nil {
			return nil, err
		}
		all.rollUps = append(all.rollUps, item)
		switch {
		case item.Entity == events.EntityPlacement || item.Entity == events.EntityPolicy:
			s := all.of(item.Entity, item.Namespace, item.Name)
			s.State, s.Detail, s.Since = item.Value.State(), item.Value.Detail(), fold.OnsetOf(item.Value).Since
			s.worst = max(s.worst, troubleOf(s.State))
		case item.Key == events.WarningStuck.Key(events.EntityPlacement, item.Namespace, item.Name):
			all.stuck[events.NamespacedName{Namespace: item.Namespace, Name: item.Name}] = true
		}
	}
	return all, nil
}

func rollUpOf(part events.Entity) events.Entity {
	if part == events.EntityPolicyCluster {
		return events.EntityPolicy
	}
	return events.EntityPlacement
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

func (*Site) overview(ctx context.Context, r *request) (overview, error) {
	state, progress, err := r.state(ctx)
	if err != nil {
		return overview{}, err
	}
	all, err := takeSurvey(ctx, state)
	if err != nil {
		return overview{}, err
	}
	o := overview{At: state.At, progress: progress}
	o.Placements, o.Totals.Placements = all.list(events.EntityPlacement, r)
	o.Policies, o.Totals.Policies = all.list(events.EntityPolicy, r)
	o.Clusters, o.Totals.Clusters = all.list("", r)
	concerns, err := all.concerns(ctx, r)
	o.Attention, o.Totals.Attention = concerns[:min(len(concerns), r.limit)], len(concerns)
	for i := 0; err == nil && i < len(o.Attention); i++ {
		err = o.Attention[i].complete(ctx, r.past, state)
	}
	return o, err
}
