package trim

import (
	"crypto/sha256"
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/products"
)

// keptOf returns all that the log may hold of a kind.
func keptOf(kind events.Kind, keepSecretValues bool) keep.Shape {
	switch known := products.Find(kind); {
	case known != nil && keepSecretValues && known.KeptWithSecrets != nil:
		return known.KeptWithSecrets
	case known != nil:
		return known.Kept
	case kind == kube.KindSecret:
		return keptSecret
	case kind == kube.KindCRD:
		return keptCRD
	}
	return keptResource
}

// Of any other kind, only what resource selection reads is kept.
var (
	keptResource = keep.Values("apiVersion", "kind").And(keep.Fields{
		"metadata": keep.Values("name", "namespace", "uid", "deletionTimestamp").And(keep.Fields{
			"labels":          keep.ValueMap,
			"annotations":     keep.OmitEmpty(keep.Values(resourceAnnotations()...)),
			"ownerReferences": keep.OmitEmpty(keep.List(keep.Values("kind"))),
		}),
	})
	keptSecret = keptResource.And(keep.Values("type"))
	keptCRD    = keptResource.And(keep.Fields{
		"spec": keep.OmitEmpty(keep.Values("group", "scope").And(keep.Fields{
			"names":    keep.OmitEmpty(keep.Values("kind")),
			"versions": keep.OmitEmpty(keep.List(keep.Values("name", "served"))),
		})),
	})
)

func resourceAnnotations() (names []string) {
	for _, p := range products.All {
		names = append(names, p.ResourceAnnotations...)
	}
	return names
}

// MetadataOnly reports whether the log keeps nothing else of a kind's objects.
func MetadataOnly(kind events.Kind) bool {
	return products.Find(kind) == nil && kind != kube.KindSecret && kind != kube.KindCRD
}

// Fingerprint changes with any list of what is kept, and so whenever stored [Digests] stop being comparable.
func Fingerprint() string {
	kept := map[events.Kind]any{"": keptResource, kube.KindSecret: keptSecret, kube.KindCRD: keptCRD}
	for _, known := range products.Kinds {
		kept[known.Kind] = []any{known.Kept, known.Heartbeat != nil}
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%#v", kept)))
}
