package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

const (
	concernStale     = "Stale"
	concernSelection = "SelectionFailed"
	concernMalformed = "Malformed"
)

// namedClusters is how many clusters a concern names.
const namedClusters = 5

// urgency orders the types of concerns. Staleness leads, since it puts all the rest in doubt.
var urgency = []string{
	concernStale, string(events.WarningBudgetBreached), string(events.WarningStuck), string(events.PhaseFailing), string(events.PhaseFaulty),
	string(events.NonCompliant), string(events.WarningHubDisagrees), concernSelection, concernMalformed,
}

// A concern is something that needs attention.
type concern struct {
	Type      string        `json:"type"`
	Of        events.Entity `json:"of,omitempty" jsonschema_description:"placement or policy, if the name is that of one."`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	Since     time.Time     `json:"since,omitzero"`
	Message   string        `json:"message"`
	Cause     string        `json:"cause,omitempty" jsonschema_description:"What the first failing cluster reports."`
	Clusters  []string      `json:"clusters,omitempty" jsonschema_description:"The first few that are at fault."`
	More      int           `json:"more,omitzero" jsonschema_description:"How many further clusters are known to be."`
	Key       events.Key    `json:"key" jsonschema_description:"The key to explain."`

	// part is the entity of the clusters' keys, if they are failing.
	part events.Entity
}

// findConcerns returns those whose name is found, and of the others the part on clusters that are found.
func findConcerns(m projector.View, all summaries, finds func(name string) bool) []concern {
	var concerns []concern
	for key, value := range m.All() {
		if key.Cluster != "" {
			continue
		}
		c := concernAbout(m, all, key, value)
		if c.Type == "" {
			continue
		}
		if !finds(events.QualifiedName(c.Namespace, c.Name)) {
			if c.Clusters = slices.DeleteFunc(slices.Clone(c.Clusters), func(name string) bool { return !finds(name) }); len(c.Clusters) == 0 {
				continue
			}
		}
		c.More = max(0, len(c.Clusters)-namedClusters)
		c.Clusters = c.Clusters[:len(c.Clusters)-c.More]
		c.addCause(m)
		concerns = append(concerns, c)
	}
	slices.SortStableFunc(concerns, func(a, b concern) int {
		return cmp.Compare(slices.Index(urgency, a.Type), slices.Index(urgency, b.Type))
	})
	return concerns
}

// concernAbout returns one without a type if the key needs no attention.
func concernAbout(m projector.View, all summaries, key events.Key, value events.Value) concern {
	c := concern{Of: events.EntityPlacement, Namespace: key.Namespace, Name: key.Name, Key: key}
	switch value := value.(type) {
	case *events.Warning:
		c.Type, c.Of, c.Since, c.Clusters = string(value.Type), value.About, value.Since, value.Clusters
		if s := all[events.Key{Entity: c.Of, Namespace: c.Namespace, Name: c.Name}]; s != nil && value.Type == events.WarningStuck {
			c.blame(s)
		}
	case *events.Placement:
		// A stuck warning says all that a failure would.
		if s := all[key]; value.Phase == events.PhaseFaulty {
			c.Type = value.State()
		} else if len(s.failures) > 0 && m.Get(events.WarningStuck.Key(c.Of, c.Namespace, c.Name)) == nil {
			c.Type = string(events.PhaseFailing)
			c.blame(s)
		}
	case *events.Policy:
		if s := all[key]; len(s.failures) > 0 {
			c.Type, c.Of = string(events.NonCompliant), events.EntityPolicy
			c.blame(s)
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

// blame names the clusters that are failing, if there are any.
func (c *concern) blame(s *summary) {
	if len(s.failures) == 0 {
		return
	}
	c.Clusters, c.part = nil, s.failures[0].Entity
	for _, key := range s.failures {
		c.Clusters = append(c.Clusters, key.Cluster)
	}
}

func (c *concern) addCause(m projector.View) {
	if c.part == "" {
		return
	}
	key := events.Key{Entity: c.part, Namespace: c.Namespace, Name: c.Name, Cluster: c.Clusters[0]}
	if c.Cause = m.Get(key).Detail(); c.Type == string(events.PhaseFailing) {
		c.Key, c.Since = key, lastTransition(m.Get(key))
	}
}

// enteredState returns when a policy took the state that it has at a moment, or zero if no stored decision says so.
func enteredState(ctx context.Context, log *eventlog.Log, m projector.View, key events.Key) (since time.Time, _ error) {
	// A roll-up seldom changes but for its state, so its last decision usually tells.
	if stream, err := log.Hub().Decisions(ctx, events.ProjectionCompliance); err == nil {
		last, _ := stream.LastOn(ctx, key)
		change, _ := last.Change()
		if last.Fact <= m.Position().Sequence && change.State == m.Get(key).State() && change.State != change.PreviousState {
			return last.Time, nil
		}
	}
	filter := events.Filter{Entities: []events.Entity{key.Entity}, Namespace: key.Namespace, Name: key.Name}
	for entry, err := range replay.History(ctx, log.Hub(), replay.Query{Filter: filter, To: replay.AtFact(m.Position().Sequence)}) {
		switch change := entry.Change; {
		case err != nil:
			return time.Time{}, err
		case change.Key != key || change.State == change.PreviousState:
		case change.State == m.Get(key).State():
			since = entry.Time
		default:
			since = time.Time{}
		}
	}
	return since, nil
}
