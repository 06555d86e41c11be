package members

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A HealthChange is a cluster's health from a fact on. It is empty once the cluster has left.
type HealthChange struct {
	fold.Citation
	Health product.Health
}

// HealthOverTime returns a cluster's health at one fact and its changes up to another, and the kinds that stood for it meanwhile.
func HealthOverTime(ctx context.Context, past *query.Past, name string, after, through uint64) (changes []HealthChange, kinds []events.Kind, _ error) {
	var versions []fold.Version
	for _, kind := range Kinds() {
		ref := events.Ref{Kind: kind, Name: name}
		own, err := standing(ctx, past, ref, after)
		if err != nil {
			return nil, nil, err
		}
		for v, err := range flow.Map(past.FactsAfter(ctx, query.FactsAbout(ref, through), after), products.Rules.Version) {
			if err != nil {
				return nil, nil, err
			}
			own = append(own, v)
		}
		if len(own) > 0 {
			versions, kinds = append(versions, own...), append(kinds, kind)
		}
	}
	slices.SortFunc(versions, func(a, b fold.Version) int { return cmp.Compare(a.Fact, b.Fact) })
	return healthChanges(versions), kinds, nil
}

func healthChanges(versions []fold.Version) (changes []HealthChange) {
	byKind := map[events.Kind]product.Health{}
	for _, v := range versions {
		delete(byKind, v.Kind)
		if !v.Deleted() {
			byKind[v.Kind] = register(v).Health
		}
		var health product.Health
		for _, own := range byKind {
			health = worse(health, own)
		}
		if n := len(changes); n == 0 || changes[n-1].Health != health {
			changes = append(changes, HealthChange{v.Citation, health})
		}
	}
	return changes
}

// A Roster gives every cluster's health, as [List] does. It keeps its last answer, which holds for all moments
// between the same two facts about clusters. It is safe for concurrent use.
type Roster struct {
	mu sync.Mutex
	// last has the hash of the last fact about each kind. That covers all facts before it.
	last   []events.Hash
	health map[string]product.Health
}

// At returns the health of each cluster that exists at a fact. The map must not be modified.
func (r *Roster) At(ctx context.Context, past *query.Past, fact uint64) (map[string]product.Health, error) {
	var last []events.Hash
	if fact >= past.Pruning.Through.Sequence {
		// A base stands for deletions of which it has no fact.
		last = append(last, past.Pruning.Base)
	}
	for _, kind := range Kinds() {
		latest, err := query.First(past.Facts(ctx, query.FactSelection{Kind: kind, Through: fact, Standing: true}))
		if err != nil {
			return nil, err
		}
		last = append(last, latest.Hash)
	}
	r.mu.Lock()
	health, known := r.health, slices.Equal(r.last, last)
	r.mu.Unlock()
	if known {
		return health, nil
	}
	all, err := registered(ctx, past, fact, "")
	if err != nil {
		return nil, err
	}
	health = make(map[string]product.Health, len(all))
	for name, m := range all {
		health[name] = m.Health
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last, r.health = last, health
	return health, nil
}
