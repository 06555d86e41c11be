// Package members answers questions about a hub's clusters themselves. It needs no projection: a cluster's
// health, labels and taints are in its own facts, and what is on it is in the others' decisions. So it
// answers for a log of any age.
package members

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// ErrNotFound means that the log has never shown a cluster of that name.
var ErrNotFound = errors.New("the log shows no cluster of that name")

// A Member is one cluster of a hub.
type Member struct {
	Name string `json:"name"`
	// Health is the worst of its registrations'.
	Health product.Health `json:"health"`
	// Registrations has one for each product that knows the cluster.
	Registrations []Registration `json:"registrations"`
	// Carries counts the placements, policies and the like that are on it, by entity.
	Carries  map[events.Entity]int `json:"carries"`
	Problems []Problem             `json:"problems"`
}

// A Registration is an object that stands for a cluster.
type Registration struct {
	Kind events.Kind `json:"kind"`
	product.Membership
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are written as kubectl takes them: KEY=VALUE:EFFECT.
	Taints []string `json:"taints,omitempty"`
}

// A Problem is something that fails on a cluster, or an open warning that blames it.
type Problem struct {
	Of        events.Entity `json:"of"`
	Namespace string        `json:"namespace,omitempty"`
	Name      string        `json:"name"`
	State     string        `json:"state"`
	Detail    string        `json:"detail,omitempty"`
}

func (p Problem) String() string {
	return fmt.Sprintf("%s %s (%s)", p.Of, events.QualifiedName(p.Namespace, p.Name), p.State)
}

// Kinds returns those that stand for clusters.
func Kinds() (kinds []events.Kind) {
	for _, known := range products.Kinds {
		if known.Membership != nil {
			kinds = append(kinds, known.Kind)
		}
	}
	return kinds
}

// register reads a fact about a cluster that exists.
func register(v fold.Version) Registration {
	r := Registration{Kind: v.Kind}
	if v.View == nil {
		r.Health, r.Why = product.Malformed, "It cannot be read: "+v.Error+"."
		return r
	}
	r.Membership = products.Find(v.Kind).Membership(v.View, v.Heartbeat)
	if v.View.Meta().Deleting() {
		r.Health, r.Why = product.Leaving, "It is being deleted."
	}
	// Not every view has the taints, and both products write them alike.
	var fact struct {
		Object struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				Taints []kube.Taint `json:"taints"`
			} `json:"spec"`
		} `json:"object"`
	}
	if err := json.Unmarshal(v.Data, &fact); err != nil {
		r.Health, r.Why = product.Malformed, "Its taints cannot be read."
	}
	r.Labels = fact.Object.Metadata.Labels
	for _, taint := range fact.Object.Spec.Taints {
		if taint.Value != "" {
			taint.Key += "=" + taint.Value
		}
		r.Taints = append(r.Taints, taint.Key+":"+taint.Effect)
	}
	return r
}

var byHealth = []product.Health{product.Healthy, product.Joining, product.Leaving, product.Malformed, product.Unhealthy, product.Lapsed}

// worse takes no health at all for the best.
func worse(a, b product.Health) product.Health {
	if slices.Index(byHealth, b) > slices.Index(byHealth, a) {
		return b
	}
	return a
}

// List returns by name the clusters that exist in a state, or only the one that is named.
func List(ctx context.Context, past *query.Past, state query.State, name string) ([]Member, error) {
	all, err := registered(ctx, past, state.At.Sequence, name)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	if err := cmp.Or(addCarried(ctx, state, all), addProblems(ctx, state, name, all)); err != nil {
		return nil, err
	}
	list := make([]Member, 0, len(all))
	for _, name := range slices.Sorted(maps.Keys(all)) {
		list = append(list, *all[name])
	}
	return list, nil
}

// registered returns the same clusters with only what their own facts say.
func registered(ctx context.Context, past *query.Past, through uint64, name string) (map[string]*Member, error) {
	all := map[string]*Member{}
	for _, kind := range Kinds() {
		versions, err := standing(ctx, past, events.Ref{Kind: kind, Name: name}, through)
		if err != nil {
			return nil, err
		}
		for _, v := range versions {
			if all[v.Name] == nil {
				all[v.Name] = &Member{Name: v.Name, Carries: map[events.Entity]int{}}
			}
			m, r := all[v.Name], register(v)
			m.Registrations, m.Health = append(m.Registrations, r), worse(m.Health, r.Health)
		}
	}
	return all, nil
}

// standing returns the last fact about each cluster of a kind that exists, or about the one that the reference names.
func standing(ctx context.Context, past *query.Past, ref events.Ref, through uint64) (versions []fold.Version, _ error) {
	selection := query.FactSelection{Kind: ref.Kind, Through: through, Standing: true}
	if ref.Name != "" {
		selection.Kind, selection.Subject = "", events.FactSubject(events.ObjectChange{Ref: ref})
	}
	var met fold.Set[string]
	for fact, err := range past.Facts(ctx, selection) {
		if err != nil {
			return nil, err
		}
		if !met.Has(fact.Subject) && fact.Type != events.FactObjectDeleted {
			v, err := products.Rules.Version(fact)
			if err != nil {
				return nil, err
			}
			versions = append(versions, v)
		}
		met.Add(fact.Subject)
		if ref.Name != "" {
			break
		}
	}
	return versions, nil
}

func addCarried(ctx context.Context, state query.State, all map[string]*Member) error {
	for tally, err := range state.Tallies(ctx) {
		if err != nil {
			return err
		}
		if m, family := all[tally.Cluster], query.FamilyOf(tally.Entity); m != nil && family.Part != "" {
			for _, count := range tally.Counts {
				m.Carries[family.RollUp] += count
			}
		}
	}
	return nil
}

func addProblems(ctx context.Context, state query.State, name string, all map[string]*Member) error {
	failing := query.Selection{Filter: events.Filter{Entities: query.Parts(), Cluster: name}, States: query.Failures}
	warnings := query.Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityWarning}}}
	for item, err := range query.Concat(state.Items(ctx, failing), state.Items(ctx, warnings)) {
		if err != nil {
			return err
		}
		problem := Problem{query.FamilyOf(item.Entity).RollUp, item.Namespace, item.Name, item.Value.State(), item.Value.Detail()}
		clusters := []string{item.Cluster}
		if warning, ok := item.Value.(*events.Warning); ok {
			problem.Of, clusters = warning.About, warning.Clusters
		}
		for _, cluster := range clusters {
			// A warning about the cluster itself says what its health does.
			if m := all[cluster]; m != nil && problem.Of != events.AboutCluster {
				m.Problems = append(m.Problems, problem)
			}
		}
	}
	return nil
}
