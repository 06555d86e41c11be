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
type Filter struct {
	Projections []events.Projection
	Entities    []events.Entity
	Namespace   string
	Name        string
	// Cluster selects only among the entities that have one key for each cluster.
	Cluster string
}

// A source is what a filter selects from one projection's stream.
type source struct {
	projection events.Projection
	// subjects is empty when everything is selected, which lets the reader notice a missing decision.
	subjects []string
}

func (f Filter) sources() ([]source, error) {
	if err := errors.Join(
		checkKnown("a projection", f.Projections, events.Projections()),
		checkKnown("an entity", f.Entities, events.Entities()),
	); err != nil {
		return nil, err
	}
	whole := len(f.Entities) == 0 && f.Namespace == "" && f.Name == "" && f.Cluster == ""
	var sources []source
	for _, projection := range events.Projections() {
		if !selects(f.Projections, projection) {
			continue
		}
		if whole {
			sources = append(sources, source{projection: projection})
		} else if subjects := f.subjects(projection); len(subjects) > 0 {
			sources = append(sources, source{projection, subjects})
		}
	}
	if len(sources) == 0 {
		return nil, fmt.Errorf("no decision can match the filter %s", f.describe())
	}
	return sources, nil
}

func (f Filter) subjects(projection events.Projection) []string {
	var subjects []string
	for _, entity := range events.Entities() {
		if !selects(f.Entities, entity) || !slices.Contains(entity.Projections(), projection) || f.Cluster != "" && !entity.PerCluster() {
			continue
		}
		subject := string(projection) + "." + string(entity) + "." + token(f.Namespace) + "." + token(f.Name)
		if entity.PerCluster() {
			subject += "." + token(f.Cluster)
		}
		// A key may end in an item.
		subjects = append(subjects, subject, subject+".>")
	}
	return subjects
}

// describe is stored in positions. Filters that differ only in order give the same text.
func (f Filter) describe() string {
	fields := url.Values{"projection": sortedSet(f.Projections), "entity": sortedSet(f.Entities)}
	for field, value := range map[string]string{"namespace": f.Namespace, "name": f.Name, "cluster": f.Cluster} {
		if value != "" {
			fields.Set(field, value)
		}
	}
	return fields.Encode()
}

func token(name string) string {
	if name == "" {
		return "*"
	}
	return events.Escape(name)
}

func selects[T comparable](chosen []T, value T) bool {
	return len(chosen) == 0 || slices.Contains(chosen, value)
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
