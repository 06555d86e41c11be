// Package products lists the fleet products and their projections. The floors above it learn of both only here.
package products

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

// All are the products.
var All = []*product.Product{&kubefleet.Product, &ocm.Product}

// Evictions are those that --enforce carries out.
var Evictions = &kubefleet.Evictions

// Kinds are those of all products. byName finds them.
var Kinds, byName = func() (kinds []*product.Descriptor, byName map[events.Kind]*product.Descriptor) {
	byName = map[events.Kind]*product.Descriptor{}
	for _, p := range All {
		for i, d := range p.Kinds {
			byName[d.Kind] = &p.Kinds[i]
			kinds = append(kinds, byName[d.Kind])
		}
	}
	return kinds, byName
}()

// Find returns nil for a kind of no product: a resource, of which only the identity is recorded.
func Find(kind events.Kind) *product.Descriptor { return byName[kind] }

// NewView returns an empty view of any kind.
func NewView(kind events.Kind) kube.Object {
	if known := Find(kind); known != nil && known.View != nil {
		return known.View()
	}
	return kube.New(kind)
}

// Names returns those of all products, as in "A or B".
func Names() string {
	var names []string
	for _, p := range All {
		names = append(names, p.Name)
	}
	return strings.Join(names, " or ")
}
