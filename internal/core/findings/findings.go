// Package findings words what a cluster reports of a placement's resources, for explanations and tables alike.
package findings

import (
	"cmp"
	"fmt"

	"github.com/fleetfold/fleetfold/events"
)

// A Finding is one thing that a cluster reports of one resource: a failure, a drift or a diff.
type Finding struct {
	events.ResourceID
	// Reason is that of a failed placement's condition, or else "Drifted" or "Diffed".
	Reason string
	// Detail is the cluster's message, or a path and its values. It is the hub's text.
	Detail string
}

// String writes the finding as a sentence.
func (f Finding) String() string {
	return fmt.Sprintf("%s %s (%s): %s", f.Kind, events.QualifiedName(f.Namespace, f.Name), f.Reason, f.Detail)
}

// Of lists an entry's failed placements, and then each field that has drifted or differs.
func Of(p *events.PlacementCluster) []Finding {
	var findings []Finding
	for _, failed := range p.FailedPlacements {
		findings = append(findings, Finding{failed.ResourceID, cmp.Or(failed.Condition.Reason, "Failed"), failed.Condition.Message})
	}
	for _, drifted := range p.DriftedPlacements {
		findings = appendDifferences(findings, drifted.ResourceID, "Drifted", drifted.ObservedDrifts)
	}
	for _, diffed := range p.DiffedPlacements {
		findings = appendDifferences(findings, diffed.ResourceID, "Diffed", diffed.ObservedDiffs)
	}
	return findings
}

func appendDifferences(findings []Finding, resource events.ResourceID, reason string, differences []events.Difference) []Finding {
	if len(differences) == 0 {
		return append(findings, Finding{resource, reason, "No field is named."})
	}
	for _, d := range differences {
		detail := d.Path + " differs. Its values are not recorded."
		if d.ValueInHub != "" || d.ValueInMember != "" {
			detail = fmt.Sprintf("%s is %s on the hub and %s on the cluster.", d.Path, cmp.Or(d.ValueInHub, "absent"), cmp.Or(d.ValueInMember, "absent"))
		}
		findings = append(findings, Finding{resource, reason, detail})
	}
	return findings
}
