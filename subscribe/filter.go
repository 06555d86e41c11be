package subscribe

import (
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// A Filter selects the keys that match all its fields. An empty field matches everything. The
// server does the filtering, so what is not selected costs the subscriber nothing.
//
// It reaches into an optional projection only if it names that, or an entity that is that projection's alone.
// So a release that adds one sends a service nothing new, and needs no new permission of it.
type Filter = events.Filter

// A source is what a filter selects from one projection's stream.
type source struct {
	projection events.Projection
	// subjects is empty when everything is selected, which lets the reader notice a missing decision.
	subjects []string
}

func sourcesOf(f Filter) ([]source, error) {
	if err := errors.Join(
		checkKnown("a projection", f.Projections, events.Projections()),
		checkKnown("an entity", f.Entities, events.Entities()),
	); err != nil {
		return nil, err
	}
	var sources []source
	for _, projection := range events.Projections() {
		if subjects, selected := f.Subjects(projection); selected && (!projection.Optional() || asksFor(f, projection)) {
			sources = append(sources, source{projection, subjects})
		}
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("no decision can match the filter %s", describe(f))
	}
	return sources, nil
}

func asksFor(f Filter, projection events.Projection) bool {
	return slices.Contains(f.Projections, projection) || slices.ContainsFunc(f.Entities, func(entity events.Entity) bool {
		return slices.Equal(entity.Projections(), []events.Projection{projection})
	})
}

// describe is stored in positions. Filters that differ only in order give the same text.
func describe(f Filter) string {
	fields := url.Values{"projection": sortedSet(f.Projections), "entity": sortedSet(f.Entities)}
	for field, value := range map[string]string{"namespace": f.Namespace, "name": f.Name, "cluster": f.Cluster} {
		if value != "" {
			fields.Set(field, value)
		}
	}
	return fields.Encode()
}

func checkKnown[T ~string](what string, chosen, known []T) error {
	for _, value := range chosen {
		if !slices.Contains(known, value) {
			return fmt.Errorf("%q is not %s: use one of %v", value, what, known)
		}
	}
	return nil
}

func sortedSet[T ~string](values []T) []string {
	set := make([]string, len(values))
	for i, value := range values {
		set[i] = string(value)
	}
	slices.Sort(set)
	return slices.Compact(set)
}
