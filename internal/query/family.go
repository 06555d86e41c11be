package query

import "github.com/fleetfold/fleetfold/events"

// A Family is a roll-up's entity, and that of its entries on each cluster.
type Family struct{ RollUp, Part events.Entity }

// Families are all that can be on a cluster.
var Families = []Family{
	{events.EntityPlacement, events.EntityPlacementCluster},
	{events.EntityPolicy, events.EntityPolicyCluster},
	{events.EntityWork, events.EntityWorkCluster},
}

// FamilyOf takes either entity of a family. Any other is a roll-up without parts.
func FamilyOf(entity events.Entity) Family {
	for _, f := range Families {
		if entity == f.RollUp || entity == f.Part {
			return f
		}
	}
	return Family{RollUp: entity}
}

// Projection returns the one that decides the family.
func (f Family) Projection() events.Projection { return f.RollUp.Projections()[0] }

// Parts returns each family's.
func Parts() (parts []events.Entity) {
	for _, f := range Families {
		parts = append(parts, f.Part)
	}
	return parts
}

// Failures are the states in which an entry on a cluster fails.
var Failures = []string{string(events.PhaseFailing), string(events.NonCompliant)}

// Phases returns the states of a placement or a work, on one cluster or on all.
func Phases() []events.Phase {
	return []events.Phase{
		events.PhaseScheduling, events.PhaseUnscheduled, events.PhaseProgressing, events.PhaseFailing, events.PhaseAvailable,
		events.PhaseDiffReported, events.PhaseDeleting, events.PhaseFaulty, events.PhaseInvalid, events.PhaseUnknown,
	}
}
