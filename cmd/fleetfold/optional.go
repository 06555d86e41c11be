package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// isOptional reports whether the kind's projection may be dormant, and so cannot itself say that it is out of date.
func (k kind) isOptional() bool {
	return len(k.keys.Projections) == 1 && k.keys.Projections[0].Optional()
}

// whyUnknown says why a log without objects for an optional projection does not show that the hub has none, or else nothing.
func whyUnknown(ctx context.Context, past *query.Past, state query.State, projection events.Projection) (string, error) {
	header, headerErr := past.Header(ctx, state.At)
	freshness, err := query.First(state.Items(ctx, query.Exactly(events.Key{Entity: events.EntityFreshness, Name: string(projection)})))
	if err := cmp.Or(headerErr, err); err != nil {
		return "", err
	}
	var forbidden []string
	covered, listing := false, false
	for _, kind := range products.Rules.Spec(projection).Kinds {
		coverage := header.Coverage[kind]
		if coverage == nil || !products.Find(kind).Optional {
			continue
		}
		covered, listing = true, listing || coverage.State == events.Listing
		if coverage.State == events.Forbidden {
			forbidden = append(forbidden, kind.Name())
		}
		fact, err := query.First(past.Facts(ctx, query.FactSelection{Kind: kind, Through: state.At.Sequence, Standing: true}))
		if err != nil || fact.Sequence > 0 && freshness.Value == nil {
			return "the log has only their names, as --record-resources once kept them", err
		}
	}
	switch {
	case len(forbidden) > 0:
		return "the bridge may not read " + strings.Join(forbidden, ", ") + ": grant it this release's read-only role", nil
	case listing:
		return "their kinds are being listed", nil
	case !covered:
		return "their kinds had not been recorded by then", nil
	}
	return "", nil
}
