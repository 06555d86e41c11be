package main

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
)

// isOptional reports whether the kind's projection may be dormant, and so cannot itself say that it is out of date.
func (k kind) isOptional() bool {
	return len(k.keys.Projections) == 1 && k.keys.Projections[0].Optional()
}

// whyUnknown says why a log without objects for an optional projection does not show that the hub has none, or else nothing.
func whyUnknown(header fold.Header, projection events.Projection) string {
	var forbidden []string
	covered, listing := false, false
	for _, kind := range products.Rules.Spec(projection).Kinds {
		if coverage := header.Coverage[kind]; coverage != nil && products.Find(kind).Optional {
			covered, listing = true, listing || coverage.State == events.Listing
			if coverage.State == events.Forbidden {
				forbidden = append(forbidden, kind.Name())
			}
		}
	}
	switch {
	case len(forbidden) > 0:
		return "the bridge may not read " + strings.Join(forbidden, ", ") + ": grant it this release's read-only role"
	case listing:
		return "their kinds are being listed"
	case !covered:
		return "their kinds had not been recorded by then"
	}
	return ""
}
