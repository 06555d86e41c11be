package web

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/query"
)

// ofCluster stands beside the entities that a request can be of, though a cluster has no key.
const ofCluster = events.AboutCluster

// ownerOf returns the key of the roll-up that a key is, or is a part of.
func ownerOf(key events.Key) events.Key {
	return events.Key{Entity: query.FamilyOf(key.Entity).RollUp, Namespace: key.Namespace, Name: key.Name}
}

// subject returns the key of what the request is of.
func (r *request) subject() events.Key {
	return events.Key{Entity: r.of, Namespace: r.query.Namespace, Name: r.query.Name}
}

// ownKeys selects the subject's roll-up and its parts, or the parts that are on a cluster.
func (r *request) ownKeys() query.Selection {
	if r.of == ofCluster {
		return query.Selection{Filter: events.Filter{Entities: query.Parts(), Cluster: r.query.Name}}
	}
	selection := query.Exactly(r.subject())
	if part := query.FamilyOf(r.of).Part; part != "" {
		selection.Entities = append(selection.Entities, part)
	}
	return selection
}

// trouble ranks a state.
type trouble int

const (
	settled trouble = iota
	unsettled
	failing
)

func troubleOf(state string) trouble {
	switch state {
	case "", string(events.PhaseAvailable), string(events.PhaseDiffReported), string(events.Compliant), "Excluded",
		string(events.RunSucceeded), string(product.Healthy):
		return settled
	case string(events.RunStuck), string(events.RunFailed), string(product.Lapsed), string(product.Unhealthy):
		return failing
	}
	if query.Fails(state) {
		return failing
	}
	return unsettled
}
