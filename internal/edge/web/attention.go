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

const (
	concernStale     = "Stale"
	concernUnseen    = "Unseen"
	concernSelection = "SelectionFailed"
	concernMalformed = "Malformed"
)

// urgency orders the types of concerns. Staleness leads, since it puts all the rest in doubt.
var urgency = []string{
	concernStale, concernUnseen, string(events.WarningHeartbeatLapsed), string(events.WarningClusterUnavailable),
	string(events.WarningBudgetBreached), string(events.WarningStuck), string(events.PhaseFailing), string(events.PhaseFaulty),
	string(events.WarningInvalidResourceSelectors), string(events.NonCompliant), string(events.WarningTooFewClusters),
	string(events.WarningNoResources), string(events.WarningEvictionUnanswered), string(events.WarningOrphanedBindings),
	string(events.WarningHubDisagrees), concernSelection, concernMalformed,
}

// A concern is something that needs attention.
type concern struct {
	Type      string        `json:"type"`
	Of        events.Entity `json:"of,omitempty" jsonschema_description:"placement, policy or cluster, if the name is that of one."`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	Since     time.Time     `json:"since,omitzero"`
	Message   string        `json:"message"`
	Cause     string        `json:"cause,omitempty" jsonschema_description:"What the first failing cluster reports."`
	Clusters  []string      `json:"clusters,omitempty" jsonschema_description:"The first few that are at fault."`
	More      int           `json:"more,omitzero" jsonschema_description:"How many further clusters are known to be."`
	Key       events.Key    `json:"key" jsonschema_description:"The key to explain."`

	// part is the entity of the clusters' keys, if they are failing.
	part  events.Entity
	state string
}

// concerns returns those whose name is found, and of the others the part on clusters that are found.
func (all *survey) concerns(ctx context.Context, r *request) ([]concern, error) {
	failing, err := all.failingAmongFound(ctx, r)
	if err != nil {
		return nil, err
	}
	var concerns []concern
	for _, item := range all.rollUps {
		c := all.concernAbout(item.Key, item.Value)
		if c.Type == "" {
			continue
		}
		if !r.finds(events.QualifiedName(c.Namespace, c.Name)) {
			c.Clusters, c.More = slices.DeleteFunc(slices.Clone(c.Clusters), func(name string) bool { return !r.finds(name) }), 0
			if c.part != "" {
				c.Clusters = failing[events.Key{Entity: c.part, Namespace: c.Namespace, Name: c.Name}]
			}
			if len(c.Clusters) == 0 {
				continue
			}
		}
		named := min(len(c.Clusters), query.NamedFailures)
		c.Clusters, c.More = c.Clusters[:named], c.More+len(c.Clusters)-named
		concerns = append(concerns, c)
	}
	slices.SortStableFunc(concerns, func(a, b concern) int {
		return cmp.Compare(slices.Index(urgency, a.Type), slices.Index(urgency, b.Type))
	})
	return concerns, nil
}

// failingAmongFound returns the clusters that a search finds, by the placements and policies that fail on them.
func (all *survey) failingAmongFound(ctx context.Context, r *request) (map[events.Key][]string, error) {
	var found []string
	for key, s := range all.summaries {
		if r.search != "" && key.Entity == "" && s.failing > 0 && r.finds(key.Name) {
			found = append(found, key.Name)
		}
	}
	slices.Sort(found)
	// One cluster costs a seek for each placement and policy, so many are cheaper to read with all the others.
	const few = 20
	if len(found) > few {
		found = []string{""}
	}
	failing := map[events.Key][]string{}
	for _, cluster := range found {
		for item, err := range all.Items(ctx, query.Selection{
			Filter: events.Filter{Entities: []events.Entity{events.EntityPlacementCluster, events.EntityPolicyCluster}, Cluster: cluster},
			States: []string{string(events.PhaseFailing), string(events.NonCompliant)},
		}) {
			if err != nil {
				return nil, err
			}
			if owner := (events.Key{Entity: item.Entity, Namespace: item.Namespace, Name: item.Name}); r.finds(item.Cluster) {
				failing[owner] = append(failing[owner], item.Cluster)
			}
		}
	}
	return failing, nil
}

// concernAbout returns one without a type if the key needs no attention.
func (all *survey) concernAbout(key events.Key, value events.Value) concern {
	if key.Entity == events.EntityRun || key.Entity == events.EntityWork {
		return concernWithoutAView(key, value)
	}
	c := concern{Of: events.EntityPlacement, Namespace: key.Namespace, Name: key.Name, Key: key, state: value.State()}
	switch value := value.(type) {
	case *events.Warning:
		c.Type, c.Of, c.Since, c.Clusters = string(value.Type), value.About, value.Since, value.Clusters
		if s := all.summaries[events.Key{Entity: c.Of, Namespace: c.Namespace, Name: c.Name}]; s != nil && value.Type == events.WarningStuck {
			c.blame(s)
		}
		if c.Of == events.EntityWork {
			c.Message = "Work: "
		}
		if c.Of == events.EntityEviction || c.Of == events.EntityWork {
			c.Of = ""
		}
	case *events.Placement:
		// A stuck warning says all that a failure would.
		if s := all.summaries[key]; value.Phase == events.PhaseFaulty {
			c.Type = value.State()
		} else if value.Unseen != "" {
			c.Type = concernUnseen
		} else if s.failing > 0 && !all.stuck[events.NamespacedName{Namespace: c.Namespace, Name: c.Name}] {
			c.Type = string(events.PhaseFailing)
			c.blame(s)
		}
	case *events.Policy:
		if s := all.summaries[key]; s.failing > 0 {
			c.Type, c.Of = string(events.NonCompliant), events.EntityPolicy
			c.blame(s)
		} else if value.Unseen != "" {
			c.Type, c.Of = concernUnseen, events.EntityPolicy
		}
	case *events.Eviction:
		if value.Hub != nil && value.Hub.Agrees != nil && !*value.Hub.Agrees {
			c.Type, c.Name, c.Since, c.Clusters = string(events.WarningHubDisagrees), value.Placement, value.DecidedAt, []string{value.Cluster}
			c.Message = "Eviction " + key.Name + ": "
		}
	case *events.ClusterSelection, *events.ResourceSelection:
		if value.State() == "Failed" {
			c.Type = concernSelection
		}
	case *events.Malformed:
		c.Type, c.Of, c.Message = concernMalformed, "", events.Kind(key.Item).Name()+": "
	case *events.Freshness:
		if value.Stale {
			c.Type, c.Of, c.Since = concernStale, "", value.Since
		}
	}
	if c.Type != "" && c.Type != string(events.PhaseFailing) {
		c.Message += value.Detail()
	}
	return c
}

// concernWithoutAView is [survey.concernAbout] for a run or a work, to which the page cannot link.
func concernWithoutAView(key events.Key, value events.Value) concern {
	c := concern{Namespace: key.Namespace, Name: key.Name, Key: key}
	switch value := value.(type) {
	case *events.Run:
		if value.Phase == events.RunStuck {
			c.Type, c.Since, c.Message = value.State(), value.Since, "Run: "+value.Detail()
		}
	case *events.Placement:
		if value.Phase == events.PhaseFailing {
			c.Type, c.Since, c.Message = value.State(), value.Since, "Work: "+value.Detail()
		}
	}
	return c
}

// blame names the clusters that are failing, if there are any.
func (c *concern) blame(s *summary) {
	if s.failing == 0 {
		return
	}
	c.Clusters, c.More, c.part = s.firstFailing, s.failing-len(s.firstFailing), events.EntityPlacementCluster
	if c.Of == events.EntityPolicy {
		c.part = events.EntityPolicyCluster
	}
}

// complete adds what costs a look at further keys, for a concern that is shown.
func (c *concern) complete(ctx context.Context, past *query.Past, state query.State) error {
	if c.part != "" {
		first, err := query.First(state.Items(ctx, query.Exactly(events.Key{Entity: c.part, Namespace: c.Namespace, Name: c.Name, Cluster: c.Clusters[0]})))
		if err != nil || first.Value == nil {
			return err
		}
		c.Cause = first.Value.Detail()
		if c.Type == string(events.PhaseFailing) {
			c.Key, c.Since = first.Key, fold.OnsetOf(first.Value).Since
		}
	}
	if c.Key.Entity != events.EntityPolicy || past.Check(events.ProjectionCompliance) != nil {
		return nil
	}
	// The time stays open unless a stored decision says when the policy took its state.
	backwards := query.Exactly(c.Key).Between(0, state.At.Sequence)
	backwards.Reverse = true
	for row, err := range past.History(ctx, backwards) {
		if err != nil || row.State != c.state {
			return err
		}
		if row.State != row.PreviousState {
			c.Since = row.Time
			break
		}
	}
	return nil
}
