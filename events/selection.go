package events

import "path"

// SelectionError is the code of a selection that failed. A failed selection selects nothing.
type SelectionError string

// The ways in which a selection can fail.
const (
	InvalidLabelSelector    SelectionError = "InvalidLabelSelector"
	InvalidPropertySelector SelectionError = "InvalidPropertySelector"
	UnknownKind             SelectionError = "UnknownKind"
	NotClusterScoped        SelectionError = "NotClusterScoped"
	NotNamespaced           SelectionError = "NotNamespaced"
	ReservedNamespace       SelectionError = "ReservedNamespace"
	DuplicateResource       SelectionError = "DuplicateResource"
	NamespaceNotSelected    SelectionError = "NamespaceNotSelected"
)

func (e SelectionError) state() string {
	if e != "" {
		return "Failed"
	}
	return "Selected"
}

// ClusterSelection says whether a placement's clusters could be selected. Each cluster is a [Candidate].
type ClusterSelection struct {
	// PolicyType is empty for a placement of the legacy API.
	PolicyType string         `json:"policyType,omitempty"`
	Error      SelectionError `json:"error"`
	Message    string         `json:"message,omitempty"`
	// Unseen is the kind of the clusters, if it was not seen. The state is then Unknown.
	Unseen Kind `json:"unseen,omitempty"`
}

// State implements [Value].
func (s *ClusterSelection) State() string { return stateUnless(s.Unseen, s.Error.state()) }

// Detail implements [Value].
func (s *ClusterSelection) Detail() string { return sentences(unseenDetail(s.Unseen), s.Message) }

// ExclusionReason says why a placement cannot pick a cluster.
type ExclusionReason string

// The reasons for which a cluster is excluded.
const (
	ExcludedNotFound         ExclusionReason = "NotFound"
	ExcludedLeaving          ExclusionReason = "Leaving"
	ExcludedNotJoined        ExclusionReason = "NotJoined"
	ExcludedHeartbeatLapsed  ExclusionReason = "HeartbeatLapsed"
	ExcludedUnhealthy        ExclusionReason = "Unhealthy"
	ExcludedTaint            ExclusionReason = "TaintNotTolerated"
	ExcludedAffinity         ExclusionReason = "NoTermMatches"
	ExcludedNamespaceMissing ExclusionReason = "NamespaceMissing"
	// ExcludedNamespacesUnknown marks a cluster that was read in an API version which leaves its
	// namespaces out. The hub may well be able to pick it.
	ExcludedNamespacesUnknown ExclusionReason = "NamespacesUnknown"
	// ExcludedInvalidProperty marks a cluster whose own property makes the whole selection fail.
	ExcludedInvalidProperty ExclusionReason = "InvalidProperty"
)

// Candidate says whether a placement could newly pick one cluster, and if not, why. A policy that
// names its clusters has candidates for those alone, and a failed selection only for the clusters
// that are [ExcludedInvalidProperty].
type Candidate struct {
	// Reason is empty for a cluster that can be picked.
	Reason  ExclusionReason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Repeats counts the further times that the policy names the cluster.
	Repeats int `json:"repeats,omitzero"`
}

// State implements [Value].
func (c *Candidate) State() string {
	switch c.Reason {
	case "":
		return "Pickable"
	case ExcludedNamespacesUnknown:
		return stateUnknown
	default:
		return "Excluded"
	}
}

// Detail implements [Value].
func (c *Candidate) Detail() string { return c.Message }

// ResourceSelection says whether a placement's resources could be selected. Each is a [SelectedResource].
type ResourceSelection struct {
	// Envelopes counts the selected resources that wrap others.
	Envelopes int            `json:"envelopes"`
	Error     SelectionError `json:"error"`
	Message   string         `json:"message,omitempty"`
	// Descending reverses the order, by NAMESPACE/NAME, of resources of equal rank.
	Descending bool `json:"descending,omitzero"`
	// Unseen is a kind that a selector asks for, and that was not seen. The state is then Unknown.
	Unseen Kind `json:"unseen,omitempty"`
}

// State implements [Value].
func (s *ResourceSelection) State() string { return stateUnless(s.Unseen, s.Error.state()) }

// Detail implements [Value].
func (s *ResourceSelection) Detail() string { return sentences(unseenDetail(s.Unseen), s.Message) }

// SelectedResource is one resource that a placement selects.
type SelectedResource struct {
	ResourceID
	// Rank orders the kinds of a selection, compared byte by byte. Its content means nothing else.
	Rank string `json:"rank"`
}

// State implements [Value].
func (*SelectedResource) State() string { return "Selected" }

// Detail implements [Value].
func (r *SelectedResource) Detail() string {
	return path.Join(r.Group, r.Version) + " " + r.Kind + " " + QualifiedName(r.Namespace, r.Name)
}
