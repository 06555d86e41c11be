package web

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A summary is a placement, a policy or a work and its clusters, a run, or a cluster and what is on it.
type summary struct {
	Namespace string         `json:"namespace,omitempty"`
	Name      string         `json:"name"`
	State     string         `json:"state,omitempty" jsonschema_description:"A cluster has none."`
	Health    product.Health `json:"health,omitempty" jsonschema_description:"That of a cluster, unless the hub has no such member."`
	Detail    string         `json:"detail,omitempty"`
	events.Onset
	Counts map[string]int `json:"counts" jsonschema_description:"Its clusters, or what is on it, by state."`

	value events.Value
	worst trouble
	// size counts its clusters, failing those that are, and firstFailing names some.
	size, failing int
	firstFailing  []string
}

func (s *summary) add(tally query.Tally) {
	s.firstFailing = tally.Failing
	for state, count := range tally.Counts {
		s.Counts[state] += count
		s.size += count
		s.worst = max(s.worst, troubleOf(state))
		if query.Fails(state) {
			s.failing += count
		}
	}
}

func (s *summary) take(value events.Value) {
	s.value, s.State, s.Detail, s.Onset = value, value.State(), value.Detail(), fold.OnsetOf(value)
	s.worst = max(s.worst, troubleOf(s.State))
	if run, ok := value.(*events.Run); ok {
		s.Since = run.Since
	}
}

// summaries are by the key of a roll-up, or of a cluster.
type summaries map[events.Key]*summary

func (all summaries) of(key events.Key) *summary {
	if all[key] == nil {
		all[key] = &summary{Namespace: key.Namespace, Name: key.Name, Counts: map[string]int{}}
	}
	return all[key]
}

func clusterKey(name string) events.Key { return events.Key{Entity: ofCluster, Name: name} }

// A survey is all that concerns and summaries are made from. Its size follows the placements, policies and clusters, not their pairs.
type survey struct {
	query.State
	summaries
	// rollUps are the keys without a cluster, in order.
	rollUps  []query.Item
	warnings map[events.Key]*events.Warning
}

var surveyed = slices.DeleteFunc(events.Entities(), func(entity events.Entity) bool {
	return entity.PerCluster() || entity == events.EntitySchedule || entity == events.EntitySelectedResource
})

// takeSurvey reads the roll-ups that some filters select, or all.
func takeSurvey(ctx context.Context, state query.State, filters ...events.Filter) (*survey, error) {
	all := &survey{State: state, summaries: summaries{}, warnings: map[events.Key]*events.Warning{}}
	for tally, err := range state.Tallies(ctx) {
		switch {
		case err != nil:
			return nil, err
		case tally.Name != "":
			all.of(ownerOf(tally.Key)).add(tally)
		case tally.Entity != events.EntityCandidate:
			all.of(clusterKey(tally.Cluster)).add(tally)
		}
	}
	if len(filters) == 0 {
		filters = []events.Filter{{Entities: surveyed}}
	}
	for _, filter := range filters {
		for item, err := range state.Items(ctx, query.Selection{Filter: filter}) {
			if err != nil {
				return nil, err
			}
			all.rollUps = append(all.rollUps, item)
			switch value := item.Value.(type) {
			case *events.Placement, *events.Policy, *events.Run:
				all.of(item.Key).take(value)
			case *events.Warning:
				all.warnings[item.Key] = value
			}
		}
	}
	return all, nil
}

// addMembers gives the clusters their health, and adds those that have nothing on them.
func (s *Site) addMembers(ctx context.Context, r *request, all *survey) error {
	roster, _ := s.rosters.LoadOrStore(r.log.Hub().Name(), new(members.Roster))
	health, err := roster.(*members.Roster).At(ctx, r.past, all.At.Sequence)
	for name, health := range health {
		cluster := all.of(clusterKey(name))
		cluster.Health, cluster.worst = health, max(cluster.worst, troubleOf(string(health)))
	}
	return err
}
