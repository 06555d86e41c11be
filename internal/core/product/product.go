// Package product is the form in which a fleet product tells the rest of fleetfold about its kinds.
package product

import (
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/keep"
)

// A Product is the software that defines some kinds. Files that hold one of them cover them all, if
// only to say that some were not seen.
type Product struct {
	Name string
	// Domains are those of its API groups. A hub's other kinds in them are reported as unknown.
	Domains []string
	// Kinds are recorded on every hub that serves them.
	Kinds []Descriptor
	// Others also come with the product, so files need not hold their definitions. A descriptor overrides them.
	Others []Served
	// TimeFields say when something happened, wherever in a status they stand. They help to date a file.
	TimeFields []string
	// ResourceAnnotations are kept of the objects that a placement may select.
	ResourceAnnotations []string
}

// Served are some kinds of one group that have the same versions. Each list is separated by spaces.
type Served struct{ Group, Versions, ClusterScoped, Namespaced string }

// A Descriptor is all that fleetfold knows of a kind outside its product's folder.
type Descriptor struct {
	Kind       events.Kind
	Plural     string
	Namespaced bool
	// Versions are separated by spaces, in a hub's order of preference. Preferred, if set and served, is read instead.
	Versions, Preferred string
	// Legacy is set if few hubs have the kind, so that files without it need no remark.
	Legacy bool
	// Optional is set for a kind that a bridge's role need not grant, and that files speak for only if they hold it.
	// No projection but an optional one may read it.
	Optional bool
	// PageSize, unless 0, limits a listing's pages, for objects that are large until they are trimmed.
	PageSize int64
	// SelectsResources is set if objects of any other kind beside one of these count as what it may select.
	SelectsResources bool

	// Kept is all that the log may hold of an object. A later rule can read only what was kept, so it lists
	// every field that cannot hold a payload, whether or not a rule reads it today.
	Kept keep.Shape
	// KeptWithSecrets, unless nil, takes its place where the user asks for Secrets' values.
	KeptWithSecrets keep.Shape
	// Heartbeat, unless nil, returns an object's last heartbeat, or zero. Kept should make that field noise.
	Heartbeat func(object map[string]any) (time.Time, error)
	// Membership is set for a kind whose objects each stand for a cluster. It is given the kind's view.
	Membership func(kube.Object, events.Heartbeat) Membership
	// ClusterField, if set, is the path of the name of the cluster whose clock wrote the times in the status.
	// Otherwise only the status's conditions date a file, and by the hub's clock.
	ClusterField string
	// Edits says how its objects' changes are told.
	Edits Edits

	// View, unless nil, returns an empty struct of the fields that rules read. An object that does not fit is malformed.
	View func() kube.Object
	// ReadBy are the projections that read the kind, and wait for it to be listed.
	ReadBy []events.Projection
}

// Evictions is a product's half of enforcement. All four kinds are cluster-scoped.
type Evictions struct {
	// A Request asks to delete one Binding of a Placement, which the Budget of the same name guards.
	Request, Binding, Placement, Budget events.Kind
	// ParentLabel names a binding's placement.
	ParentLabel string
	// Read returns what the view of a request asks about, and its answer if it has one.
	Read func(request kube.Object) (placement string, answer *events.HubOutcome)
	// Answer returns the conditions that settle a request.
	Answer func(verdict events.Verdict, message string) []Answer
}

// An Answer is one condition in a request's status.
type Answer struct {
	Type            string
	Status          events.ConditionStatus
	Reason, Message string
}

// View is a [Descriptor.View].
func View[T any, P interface {
	*T
	kube.Object
}]() kube.Object {
	return P(new(T))
}

// ReadBy returns the kinds that a projection reads.
func (p *Product) ReadBy(projection events.Projection) (kinds []events.Kind) {
	for _, d := range p.Kinds {
		if slices.Contains(d.ReadBy, projection) {
			kinds = append(kinds, d.Kind)
		}
	}
	return kinds
}
