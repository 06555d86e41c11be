package products

import (
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/clusters"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/eviction"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/placement"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/resources"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/runs"
	"github.com/fleetfold/fleetfold/internal/products/ocm/compliance"
	"github.com/fleetfold/fleetfold/internal/products/ocm/works"
)

// Rules are this release's. The projections are in the order of [events.Projections].
var Rules = &fold.Rules{NewView: NewView, Specs: []fold.Spec{
	placement.Spec(),
	compliance.Spec(),
	eviction.Spec(),
	clusters.Spec(),
	resources.Spec(),
	runs.Spec(),
	works.Spec(),
}}

// BindingKey returns the key of the entry that a binding's name stands for, if the log has shown such a binding.
var BindingKey = kubefleet.BindingKey
