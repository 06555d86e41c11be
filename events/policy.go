package events

import "cmp"

// Compliance is a policy's status as OCM writes it. It is empty when nothing is known, and a
// cluster's own word is passed on even if it is none of the constants.
type Compliance string

// The states that OCM defines.
const (
	Compliant    Compliance = "Compliant"
	NonCompliant Compliance = "NonCompliant"
	Pending      Compliance = "Pending"
)

// State returns the compliance as a word, "Unknown" standing for the empty one.
func (c Compliance) State() string { return cmp.Or(string(c), "Unknown") }

// Policy is the roll-up of a root policy over its clusters.
type Policy struct {
	UID       string     `json:"uid,omitempty"`
	Compliant Compliance `json:"compliant"`
	Disabled  bool       `json:"disabled,omitzero"`
	// Placement lists what binds the policy.
	Placement []PolicyPlacement `json:"placement"`
	// Standards, Categories and Controls come from the policy's annotations of those names.
	Standards  []string `json:"standards,omitempty"`
	Categories []string `json:"categories,omitempty"`
	Controls   []string `json:"controls,omitempty"`
}

// State implements [Value].
func (p *Policy) State() string { return p.Compliant.State() }

// Detail implements [Value].
func (p *Policy) Detail() string {
	switch {
	case p.Disabled:
		return "The policy is disabled."
	case len(p.Placement) == 0:
		return "Nothing binds the policy to a cluster."
	}
	return ""
}

// PolicyPlacement is one way in which a PlacementBinding binds a policy.
type PolicyPlacement struct {
	PlacementBinding string `json:"placementBinding"`
	Placement        string `json:"placement,omitempty"`
	PlacementRule    string `json:"placementRule,omitempty"`
	PolicySet        string `json:"policySet,omitempty"`
}

// PolicyCluster is a root policy's state on one selected cluster.
type PolicyCluster struct {
	Compliant Compliance `json:"compliant"`
	// Message is the cluster's latest word on the templates that are not compliant, cut at 1 KiB.
	Message string `json:"message,omitempty"`
}

// State implements [Value].
func (p *PolicyCluster) State() string { return p.Compliant.State() }

// Detail implements [Value].
func (p *PolicyCluster) Detail() string { return p.Message }
