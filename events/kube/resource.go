package kube

import "github.com/fleetfold/fleetfold/events"

// The kinds of which resource selection reads more than the metadata.
const (
	KindSecret events.Kind = "Secret"
	KindCRD    events.Kind = "CustomResourceDefinition.apiextensions.k8s.io"
)

// Secret is a Secret without its payload.
type Secret struct {
	Common
	Type string `json:"type,omitempty"`
}

// CRD is a CustomResourceDefinition without its schemas.
type CRD struct {
	Common
	Spec struct {
		Group string `json:"group,omitempty"`
		Scope string `json:"scope,omitempty"`
		Names struct {
			Kind string `json:"kind,omitempty"`
		} `json:"names,omitzero"`
		Versions []struct {
			Name   string `json:"name"`
			Served *bool  `json:"served,omitzero"`
		} `json:"versions,omitempty"`
	} `json:"spec,omitzero"`
}
