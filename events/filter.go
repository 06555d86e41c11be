package events

import "slices"

// A Filter selects the keys that match all its fields. An empty field matches everything.
type Filter struct {
	Projections []Projection
	Entities    []Entity
	Namespace   string
	Name        string
	// Cluster selects only among the entities that have one key for each cluster.
	Cluster string
}

// Subjects returns the decision subjects, with NATS wildcards, that the filter selects from a
// projection, and whether it selects anything there. It returns no subjects if it selects everything.
func (f Filter) Subjects(projection Projection) (subjects []string, selected bool) {
	if !chosen(f.Projections, projection) {
		return nil, false
	}
	if len(f.Entities) == 0 && f.Namespace == "" && f.Name == "" && f.Cluster == "" {
		return nil, true
	}
	for _, entity := range Entities() {
		if !chosen(f.Entities, entity) || !slices.Contains(entity.Projections(), projection) || f.Cluster != "" && !entity.PerCluster() {
			continue
		}
		subject := string(projection) + "." + string(entity) + "." + tokenOrAny(f.Namespace) + "." + tokenOrAny(f.Name)
		if entity.PerCluster() {
			subject += "." + tokenOrAny(f.Cluster)
		}
		// A key may end in an item.
		subjects = append(subjects, subject, subject+".>")
	}
	return subjects, len(subjects) > 0
}

// Matches reports whether the filter selects a key of a projection.
func (f Filter) Matches(projection Projection, key Key) bool {
	return chosen(f.Projections, projection) && chosen(f.Entities, key.Entity) &&
		(f.Namespace == "" || f.Namespace == key.Namespace) && (f.Name == "" || f.Name == key.Name) &&
		(f.Cluster == "" || f.Cluster == key.Cluster)
}

func tokenOrAny(name string) string {
	if name == "" {
		return "*"
	}
	return Escape(name)
}

func chosen[T comparable](choice []T, value T) bool {
	return len(choice) == 0 || slices.Contains(choice, value)
}
