package k8sbridge

import (
	"regexp"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/fleetfold/fleetfold/events"
)

func TestBuiltinCatalogIsSortedWithoutRepeats(t *testing.T) {
	kinds := builtinCatalog().Kinds
	for i := 1; i < len(kinds); i++ {
		if kinds[i-1].Kind >= kinds[i].Kind {
			t.Errorf("%s comes before %s", kinds[i-1].Kind, kinds[i].Kind)
		}
	}
}

// This fails when an upgrade of client-go brings a kind that the table lacks.
func TestBuiltinCatalogHasEveryStableKindOfClientGo(t *testing.T) {
	versions := map[events.Kind][]string{}
	for _, served := range builtinCatalog().Kinds {
		versions[served.Kind] = served.Versions
	}
	stable := regexp.MustCompile(`^v\d+$`)
	for gvk := range scheme.Scheme.AllKnownTypes() {
		object, err := scheme.Scheme.New(gvk)
		if err != nil {
			t.Fatal(err)
		}
		_, hasMetadata := object.(metav1.Object)
		listed := hasMetadata && scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List"))
		if listed && stable.MatchString(gvk.Version) && !slices.Contains(versions[events.KindOf(gvk.Group, gvk.Kind)], gvk.Version) {
			t.Errorf("the catalog lacks %s", gvk)
		}
	}
}
