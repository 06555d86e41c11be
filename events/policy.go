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
func (c Compliance) State() string { return cmp.Or(string(c), stateUnknown) }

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
	// ExcludedClusters counts the selected clusters that have no report because a policy set excludes them.
	ExcludedClusters int `json:"excludedClusters,omitzero"`
	// UnreachableClusters counts the selected clusters that are unavailable.
	UnreachableClusters int `json:"unreachableClusters,omitzero"`
	// Unseen is a kind that was not seen, and might select more clusters. Compliant then speaks only
	// for those that are known, and the state is Unknown unless one of them is NonCompliant.
	Unseen Kind `json:"unseen,omitempty"`
}

// State implements [Value].
func (p *Policy) State() string {
	if p.Unseen != "" && p.Compliant != NonCompliant {
		return stateUnknown
	}
	return p.Compliant.State()
}

// Detail implements [Value].
func (p *Policy) Detail() string {
	switch {
	case p.Disabled:
		return "The policy is disabled."
	case p.Unseen != "":
		return unseenDetail(p.Unseen)
	case len(p.Placement) == 0:
		return "Nothing binds the policy to a cluster."
	case p.ExcludedClusters > 0 && p.Compliant == "":
		return sentences("The hub counts excluded clusters as not having reported.", unreachableDetail(p.UnreachableClusters))
	}
	return unreachableDetail(p.UnreachableClusters)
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
	// Unreachable is set while the hub cannot reach the cluster. The rest is then its last report.
	Unreachable bool `json:"unreachable,omitzero"`
	// ExcludedBy names a policy set whose exclusions keep the policy off the cluster.
	ExcludedBy string `json:"excludedBy,omitempty"`
}

// State implements [Value].
func (p *PolicyCluster) State() string {
	if p.ExcludedBy != "" && p.Compliant == "" {
		return "Excluded"
	}
	return p.Compliant.State()
}

// Detail implements [Value].
func (p *PolicyCluster) Detail() string {
	switch {
	case p.ExcludedBy != "":
		return sentences("Policy set "+p.ExcludedBy+" excludes the cluster.", p.Message)
	case p.Unreachable:
		return sentences("The cluster is unavailable, so this is its last report.", p.Message)
	}
	return p.Message
}
