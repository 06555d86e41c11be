package web

import (
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

const (
	concernStale     = "Stale"
	concernUnseen    = "Unseen"
	concernSelection = "SelectionFailed"
	concernMalformed = "Malformed"
)

// A concern is something that needs attention.
type concern struct {
	Type      string        `json:"type"`
	Of        events.Entity `json:"of,omitempty" jsonschema_description:"placement, policy, cluster, work or run, if the name is that of one."`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	events.Onset
	SinceOverall bool       `json:"sinceOverall,omitzero" jsonschema_description:"The time is the roll-up's, and those clusters may have begun to fail later."`
	Message      string     `json:"message"`
	Cause        string     `json:"cause,omitempty" jsonschema_description:"What the first failing cluster reports."`
	CauseOn      string     `json:"causeOn,omitempty" jsonschema_description:"That cluster."`
	Clusters     []string   `json:"clusters,omitempty" jsonschema_description:"The first few that are at fault."`
	More         int        `json:"more,omitzero" jsonschema_description:"How many further clusters are known to be."`
	Reach        int        `json:"reach" jsonschema_description:"How many clusters it is about, those that a placement lacks included."`
	Tier         int        `json:"tier" jsonschema_description:"How grave its type is, from 0 for the gravest. With the reach it orders concerns, those of different hubs too."`
	Group        int        `json:"group" jsonschema_description:"Alike concerns share this number: those of one type and reach, about one sort of thing."`
	Alike        int        `json:"alike" jsonschema_description:"The size of the group before any limit."`
	Key          events.Key `json:"key" jsonschema_description:"The key to explain."`

	// onParts is set if the clusters are those on which the subject fails.
	onParts bool
	// nowhere is set for a placement or a work that has no cluster.
	nowhere bool
}

func (c *concern) subject() events.Key {
	return events.Key{Entity: c.Of, Namespace: c.Namespace, Name: c.Name}
}

// concerns returns all that the survey shows, each with every cluster that it knows.
func (all *survey) concerns() (concerns []concern) {
	for _, item := range all.rollUps {
		if c := all.concernAbout(item.Key, item.Value); c.Type != "" {
			concerns = append(concerns, c)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(all.unwarned()), events.Key.Compare) {
		concerns = append(concerns, concern{
			Type: string(product.Unhealthy), Of: ofCluster, Name: key.Name, Key: key, Clusters: []string{key.Name}, Message: "It reports that it is not well.",
		})
	}
	return concerns
}

// unwarned returns the clusters that are unhealthy, and of which no warning says so.
func (all *survey) unwarned() summaries {
	found := summaries{}
	for key, s := range all.summaries {
		if s.Health == product.Unhealthy && all.warnings[events.WarningClusterUnavailable.Key(ofCluster, "", key.Name)] == nil {
			found[key] = s
		}
	}
	return found
}

// concernAbout returns one without a type if the key needs no attention.
func (all *survey) concernAbout(key events.Key, value events.Value) concern {
	c := concern{Of: key.Entity, Namespace: key.Namespace, Name: key.Name, Key: key}
	switch value := value.(type) {
	case *events.Warning:
		all.takeWarning(&c, value)
	case *events.Placement:
		if s := all.summaries[key]; value.Phase == events.PhaseFaulty {
			c.Type = value.State()
		} else if value.Unseen != "" {
			c.Type = concernUnseen
		} else if s.failing > 0 && !all.stuckOnAllFailing(key) {
			c.Type = string(events.PhaseFailing)
			c.blame(s)
		}
	case *events.Policy:
		if s := all.summaries[key]; s.failing > 0 {
			c.Type = string(events.NonCompliant)
			c.blame(s)
		} else if value.Unseen != "" {
			c.Type = concernUnseen
		}
	case *events.Run:
		if troubleOf(value.State()) == failing {
			c.Type, c.Since = value.State(), value.Since
			if stage := value.CurrentStage(); stage != nil {
				c.Clusters = slices.Concat(stage.FailedClusters, stage.UpdatingClusters)
				c.More = max(stage.Failed+stage.Updating-len(c.Clusters), 0)
			}
		}
	case *events.Eviction:
		if value.Hub != nil && value.Hub.Agrees != nil && !*value.Hub.Agrees {
			c.Type, c.Of, c.Name, c.Since = string(events.WarningHubDisagrees), events.EntityPlacement, value.Placement, value.DecidedAt
			c.Clusters, c.Message = []string{value.Cluster}, "Eviction "+key.Name+": "
		}
	case *events.ClusterSelection, *events.ResourceSelection:
		if value.State() == "Failed" {
			c.Type, c.Of = concernSelection, events.EntityPlacement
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

func (all *survey) takeWarning(c *concern, warning *events.Warning) {
	c.Type, c.Of, c.Since, c.Clusters = string(warning.Type), warning.About, warning.Since, warning.Clusters
	if s := all.summaries[c.subject()]; s != nil && warning.Type == events.WarningTooFewClusters {
		c.nowhere = s.size == 0
		if placement, ok := s.value.(*events.Placement); ok {
			c.Reach = max(placement.WantedClusters-s.size, 0)
		}
	}
	if c.Of == events.EntityEviction {
		c.Of = ""
	}
}

// stuckOnAllFailing reports whether a Stuck warning says all that a concern about the failures would.
func (all *survey) stuckOnAllFailing(key events.Key) bool {
	s, stuck := all.summaries[key], all.warnings[events.WarningStuck.Key(key.Entity, key.Namespace, key.Name)]
	return stuck != nil && s.failing == len(s.firstFailing) &&
		!slices.ContainsFunc(s.firstFailing, func(cluster string) bool { return !slices.Contains(stuck.Clusters, cluster) })
}

// blame names the clusters that are failing.
func (c *concern) blame(s *summary) {
	c.Clusters, c.More, c.onParts = s.firstFailing, s.failing-len(s.firstFailing), true
}
