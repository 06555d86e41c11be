package fold

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"reflect"
	"slices"
	"strings"

	"github.com/go-faster/jx"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/codec"
)

// Rules are all that one release folds by.
type Rules struct {
	Specs []Spec
	// NewView returns an empty view of any kind.
	NewView func(events.Kind) kube.Object
	// Recovered, unless nil, is told of a projection that has panicked, while its stack is still there.
	// The engine goes on without it.
	Recovered func(projection events.Projection, cause any)
}

// Spec returns nil for a projection that the rules do not have.
func (r *Rules) Spec(projection events.Projection) *Spec {
	if i := slices.IndexFunc(r.Specs, func(spec Spec) bool { return spec.Name == projection }); i >= 0 {
		return &r.Specs[i]
	}
	return nil
}

// Projections returns those of a scope, in order.
func (r *Rules) Projections(scope Scope) (names []events.Projection) {
	for _, spec := range r.Specs {
		if scope.runs(spec.Name) {
			names = append(names, spec.Name)
		}
	}
	return names
}

// Owner returns the name of what an object, whose view may be nil, belongs to, or nothing.
func (r *Rules) Owner(kind events.Kind, view kube.Object) string {
	for i := range r.Specs {
		if spec := &r.Specs[i]; view != nil && spec.OwnerLabel != "" && spec.Reads(kind) {
			return view.Meta().Metadata.Labels.Get(spec.OwnerLabel)
		}
	}
	return ""
}

// OwnersIn returns, from the JSON of a fact, all that [Rules.Owner] might for its object. It decodes nothing else.
func (r *Rules) OwnersIn(data []byte) (owners []string) {
	for i, spec := range r.Specs {
		if spec.OwnerLabel == "" || slices.ContainsFunc(r.Specs[:i], func(earlier Spec) bool { return earlier.OwnerLabel == spec.OwnerLabel }) {
			continue
		}
		member := []byte(`"` + spec.OwnerLabel + `":`)
		for _, rest, found := bytes.Cut(data, member); found; _, rest, found = bytes.Cut(rest, member) {
			if owner, err := jx.DecodeBytes(rest).Str(); err == nil {
				owners = append(owners, owner)
			}
		}
	}
	return owners
}

// Fingerprint identifies all that some projections' parts of a snapshot depend on, with a word for each.
// A word changes with the projection's version, and by itself with the types that its records hold.
func (r *Rules) Fingerprint(projections ...events.Projection) string {
	words := make([]string, len(projections))
	for i, projection := range projections {
		spec := r.Spec(projection)
		held := []any{Header{}, Memo{}, events.Key{}}
		for _, kind := range r.kindsOf(spec) {
			held = append(held, r.NewView(kind))
		}
		for _, entity := range events.Entities() {
			if slices.Contains(entity.Projections(), projection) {
				held = append(held, entity.NewValue())
			}
		}
		layout := fmt.Append(nil, snapshotVersion, spec.Kinds)
		for _, value := range held {
			layout = append(layout, codec.Layout(reflect.TypeOf(value))...)
		}
		words[i] = fmt.Sprintf("%s=%d.%08x", projection, spec.Version, crc32.ChecksumIEEE(layout))
	}
	return strings.Join(words, " ")
}

// Restorable returns those of some projections that can be restored from a snapshot with a fingerprint.
func (r *Rules) Restorable(fingerprint string, projections ...events.Projection) []events.Projection {
	words := strings.Fields(fingerprint)
	return slices.DeleteFunc(slices.Clone(projections), func(projection events.Projection) bool {
		return !slices.Contains(words, r.Fingerprint(projection))
	})
}

// kindsOf returns the kinds whose views a projection may be given.
func (r *Rules) kindsOf(spec *Spec) []events.Kind {
	if spec.Kinds != nil {
		return spec.Kinds
	}
	kinds := []events.Kind{kube.KindSecret, kube.KindCRD}
	for _, other := range r.Specs {
		kinds = append(kinds, other.Kinds...)
	}
	return kinds
}
