package edits

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
)

// A version is a fact about an object of a kind that has a descriptor.
type version struct {
	events.ObjectChange
	fold.Citation
	known    *product.Descriptor
	metadata metadata
	// members are the object's others that people write.
	members map[string]jsontext.Value
}

type metadata struct {
	ResourceVersion   string            `json:"resourceVersion"`
	GenerateName      string            `json:"generateName"`
	Generation        int64             `json:"generation"`
	CreationTimestamp time.Time         `json:"creationTimestamp"`
	DeletionTimestamp string            `json:"deletionTimestamp"`
	Labels            map[string]string `json:"labels"`
	Annotations       map[string]string `json:"annotations"`
}

// decode returns nil for any other fact.
func (r *Reader) decode(fact events.Fact) *version {
	body, err := fact.Body()
	change, _ := body.(events.ObjectChange)
	known := products.Find(change.Kind)
	if !r.ok(err) || known == nil {
		return nil
	}
	v := &version{ObjectChange: change, known: known, Citation: fold.Citation{Fact: fact.Sequence, Time: fact.Time, Seen: r.sightings.Of(&change, fact.Sequence)}}
	if json.Unmarshal(change.Object, &v.members) != nil || json.Unmarshal(v.members["metadata"], &v.metadata) != nil {
		// It counts as malformed.
		v.Object, v.members, v.metadata = nil, nil, metadata{}
	}
	maps.DeleteFunc(v.members, func(name string, _ jsontext.Value) bool { return !isWritten(known, name) })
	return v
}

func isWritten(known *product.Descriptor, member string) bool {
	return member != "apiVersion" && member != "kind" && member != "metadata" && (member != "status" || known.Edits.Status)
}

func (v *version) revision() uint64 { return revisionOf(v.metadata.ResourceVersion) }

func revisionOf(resourceVersion string) uint64 {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return revision
}

func (v *version) deleting() bool { return v != nil && v.metadata.DeletionTimestamp != "" }

// generated reports whether a controller writes the object.
func (v *version) generated() bool {
	return v.known.Edits.Generated || v.metadata.Labels[v.known.Edits.CopyLabel] != ""
}

// isRevision reports whether the object is one of a series, of which only the addition tells anything.
func (v *version) isRevision() bool {
	return v.known.Edits.Wraps != nil && v.known.Edits.Wraps.OwnerLabel != ""
}

func (v *version) sameWriting(other *version) bool {
	return v.metadata.Generation == other.metadata.Generation && v.Error == other.Error &&
		maps.Equal(v.metadata.Labels, other.metadata.Labels) && maps.Equal(v.metadata.Annotations, other.metadata.Annotations) &&
		maps.EqualFunc(v.members, other.members, slices.Equal)
}

// object returns what this release keeps of it. An earlier one kept more, which is neither a change nor fit to show.
func (v *version) object() (object mapping) {
	if json.Unmarshal(v.Object, &object) != nil {
		return nil
	}
	kept, err := keep.Apply(v.known.Kept, object)
	object = nil
	if err != nil || json.Unmarshal(kept.JSON, &object) != nil {
		return nil
	}
	return object
}

// writing returns the part of an object whose changes are edits. It may modify the object.
func writing(known *product.Descriptor, object mapping) mapping {
	written := maps.Clone(object)
	maps.DeleteFunc(written, func(name string, _ any) bool { return !isWritten(known, name) })
	written["metadata"] = mapping{
		"labels": product.At[mapping](object, "metadata", "labels"), "annotations": product.At[mapping](object, "metadata", "annotations"),
	}
	for _, condition := range product.At[[]any](written, "status", "conditions") {
		delete(product.At[mapping](condition), "lastTransitionTime")
		delete(product.At[mapping](condition), "observedGeneration")
	}
	return written
}

// shed returns the version without its bulk.
func (v *version) shed() *version {
	if v == nil {
		return nil
	}
	light := *v
	light.Object, light.members = nil, nil
	return &light
}
