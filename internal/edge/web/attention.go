package web

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

type attention struct {
	At events.Position `json:"at"`
	progress
	Items []concern `json:"items" jsonschema_description:"As in the overview. Those about a cluster name no other."`
	Total int       `json:"total"`
}

func (s *Site) attention(ctx context.Context, r *request) (attention, error) {
	state, progress, err := r.state(ctx)
	if err != nil {
		return attention{}, err
	}
	var all *survey
	if r.of == ofCluster {
		if all, err = takeSurvey(ctx, state); err == nil {
			err = s.addMembers(ctx, r, all)
		}
	} else {
		// These two are not named for what they are about.
		others := []events.Entity{events.EntityEviction, events.EntityFreshness}
		named := slices.DeleteFunc(slices.Clone(surveyed), func(entity events.Entity) bool { return slices.Contains(others, entity) })
		all, err = takeSurvey(ctx, state, events.Filter{Entities: named, Name: r.query.Name}, events.Filter{Entities: others})
	}
	if err != nil {
		return attention{}, err
	}
	a := attention{At: state.At, progress: progress}
	a.Items, a.Total, err = all.attend(ctx, r, scope{
		whole: func(c *concern) bool {
			return c.subject() == r.subject() || c.Type == concernStale && (r.of == ofCluster || c.Name == string(query.FamilyOf(r.of).Projection()))
		},
		cluster: func(name string) bool { return r.of == ofCluster && name == r.query.Name },
	})
	return a, err
}

// A scope picks some concerns whole, and of the others the part on some clusters.
type scope struct {
	whole   func(*concern) bool
	cluster func(name string) bool
}

// attend returns the first concerns in a scope, and how many there are.
func (all *survey) attend(ctx context.Context, r *request, in scope) ([]concern, int, error) {
	failing, err := all.failingIn(ctx, in)
	if err != nil {
		return nil, 0, err
	}
	var concerns []concern
	for _, c := range all.concerns() {
		if !in.whole(&c) && !c.narrow(in, failing[c.subject()]) {
			continue
		}
		c.Reach = max(c.Reach, len(c.Clusters)+c.More)
		named := min(len(c.Clusters), query.NamedFailures)
		c.Clusters, c.More = c.Clusters[:named], c.More+len(c.Clusters)-named
		concerns = append(concerns, c)
	}
	shown := worstFirst(concerns, r.alike)
	shown = shown[:min(len(shown), r.limit)]
	dates := &dater{request: r, state: all.State}
	if dates.listings, err = r.listings(ctx); err != nil {
		return nil, 0, err
	}
	for i := range shown {
		if err := dates.complete(ctx, &shown[i], all.summaries[shown[i].subject()]); err != nil {
			return nil, 0, err
		}
	}
	return shown, len(concerns), nil
}

// narrow leaves a concern the clusters in a scope, and reports whether there are any.
func (c *concern) narrow(in scope, failing []string) bool {
	before := len(c.Clusters) + c.More
	c.Clusters, c.More, c.Reach = slices.DeleteFunc(slices.Clone(c.Clusters), func(name string) bool { return !in.cluster(name) }), 0, 0
	if c.onParts {
		c.Clusters, c.Message = failing, ""
	}
	// A warning's time may be that of another cluster.
	c.SinceOverall = len(c.Clusters) < before
	return len(c.Clusters) > 0
}

// failingIn returns the clusters in a scope, by the roll-ups that fail on them.
func (all *survey) failingIn(ctx context.Context, in scope) (map[events.Key][]string, error) {
	var found []string
	for key, s := range all.summaries {
		if key.Entity == ofCluster && s.failing > 0 && in.cluster(key.Name) {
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
		for item, err := range all.Items(ctx, query.Selection{Filter: events.Filter{Entities: query.Parts(), Cluster: cluster}, States: query.Failures}) {
			if err != nil {
				return nil, err
			}
			if owner := ownerOf(item.Key); in.cluster(item.Cluster) {
				failing[owner] = append(failing[owner], item.Cluster)
			}
		}
	}
	return failing, nil
}
