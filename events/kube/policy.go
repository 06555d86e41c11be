package kube

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
)

// The labels and annotations of OCM's policy framework.
const (
	LabelRootPolicy      = "policy.open-cluster-management.io/root-policy"
	LabelPlacement       = "cluster.open-cluster-management.io/placement"
	AnnotationStandards  = "policy.open-cluster-management.io/standards"
	AnnotationCategories = "policy.open-cluster-management.io/categories"
	AnnotationControls   = "policy.open-cluster-management.io/controls"
)

// Policy is an OCM policy: a root, or a root's replica in a cluster's namespace.
type Policy struct {
	Common
	Spec struct {
		Disabled bool `json:"disabled,omitzero"`
	} `json:"spec,omitzero"`
	// Status is nil until the hub or the cluster has answered.
	Status *PolicyStatus `json:"status,omitzero"`
}

// PolicyStatus is a cluster's report on a replica, or the hub's own answer on a root.
type PolicyStatus struct {
	Compliant events.Compliance `json:"compliant,omitempty"`
	Details   []struct {
		Compliant events.Compliance `json:"compliant,omitempty"`
		History   History           `json:"history,omitempty"`
	} `json:"details,omitempty"`
}

// A History is a template's reports, of which decoding keeps only the first, which is the newest.
type History []Report

// A Report is what a cluster said of a template at one time.
type Report struct {
	Message string `json:"message"`
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (h *History) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var reports []Report
	err := json.UnmarshalDecode(decoder, &reports)
	*h = nil
	if len(reports) > 0 {
		*h = History{reports[0]}
	}
	return err
}

// PolicySet groups policies of its namespace.
type PolicySet struct {
	Common
	Spec struct {
		Policies []string `json:"policies,omitempty"`
	} `json:"spec,omitzero"`
	// Exclusions are spec.exclusions. They stand beside Spec so that its type stays as it was released.
	Exclusions []Exclusion `json:"-"`
}

// An Exclusion keeps one of a set's policies off some clusters.
type Exclusion struct {
	PolicyName   string   `json:"policyName,omitempty"`
	ClusterNames []string `json:"clusterNames,omitempty"`
}

// wholePolicySet is a [PolicySet] in the shape of its JSON.
type wholePolicySet struct {
	Common
	Spec struct {
		Policies   []string    `json:"policies,omitempty"`
		Exclusions []Exclusion `json:"exclusions,omitempty"`
	} `json:"spec,omitzero"`
}

// MarshalJSONTo implements [json.MarshalerTo].
func (s *PolicySet) MarshalJSONTo(encoder *jsontext.Encoder) error {
	whole := wholePolicySet{Common: s.Common}
	whole.Spec.Policies, whole.Spec.Exclusions = s.Spec.Policies, s.Exclusions
	return json.MarshalEncode(encoder, whole)
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (s *PolicySet) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var whole wholePolicySet
	err := json.UnmarshalDecode(decoder, &whole)
	s.Common, s.Spec.Policies, s.Exclusions = whole.Common, whole.Spec.Policies, whole.Spec.Exclusions
	return err
}

// OCMPlacement is an OCM placement. The clusters that it selects are in its PlacementDecisions.
type OCMPlacement struct {
	Common
	Status struct {
		NumberOfSelectedClusters *int32 `json:"numberOfSelectedClusters,omitzero"`
	} `json:"status,omitzero"`
}

// PlacementBinding binds policies and policy sets to the clusters of a placement or a placement rule.
type PlacementBinding struct {
	Common
	Subjects     []TypedName `json:"subjects,omitempty"`
	PlacementRef TypedName   `json:"placementRef,omitzero"`
	SubFilter    string      `json:"subFilter,omitempty"`
}

// TypedName refers to an object in the same namespace.
type TypedName struct {
	APIGroup string `json:"apiGroup,omitempty"`
	Kind     string `json:"kind,omitempty"`
	Name     string `json:"name,omitempty"`
}

// Is reports whether the reference is to exactly that kind and group.
func (t TypedName) Is(kind events.Kind) bool {
	return t.Kind == kind.Name() && t.APIGroup == kind.Group()
}

// ClusterDecisions is a PlacementDecision or a PlacementRule: a list of chosen clusters.
type ClusterDecisions struct {
	Common
	Status struct {
		Decisions []struct {
			ClusterName string `json:"clusterName"`
		} `json:"decisions,omitempty"`
	} `json:"status,omitzero"`
}
