package products_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/products"
)

func TestDescriptorsAreWhole(t *testing.T) {
	domains := map[events.Kind][]string{}
	for _, each := range products.All {
		for _, known := range each.Kinds {
			domains[known.Kind] = each.Domains
		}
	}
	for _, known := range products.Kinds {
		inDomain := func(domain string) bool { return strings.HasSuffix("."+known.Kind.Group(), "."+domain) }
		switch {
		case products.Find(known.Kind) != known:
			t.Errorf("%s is described twice", known.Kind)
		case known.Plural == "" || known.Versions == "" || known.Kept == nil:
			t.Errorf("%s needs Plural, Versions and Kept", known.Kind)
		case known.Preferred != "" && !slices.Contains(strings.Fields(known.Versions), known.Preferred):
			t.Errorf("%s prefers a version that it does not have", known.Kind)
		case !slices.ContainsFunc(domains[known.Kind], inDomain):
			t.Errorf("%s is in none of its product's domains, so discovery would not find it", known.Kind)
		}
	}
}

// kube.New is released, so it goes on giving the views that it gave. It need not learn of later kinds.
func TestPackageKubeHasTheDescriptorsViews(t *testing.T) {
	const released = 20
	same := 0
	for _, known := range products.Kinds {
		got, want := reflect.TypeOf(kube.New(known.Kind)), reflect.TypeOf(products.NewView(known.Kind))
		switch got {
		case reflect.TypeFor[*kube.Common]():
		case want:
			same++
		default:
			t.Errorf("kube.New gives %s a %s, and its descriptor a %s", known.Kind, got, want)
		}
	}
	if same < released {
		t.Errorf("kube.New knows %d of the kinds, and was released with %d", same, released)
	}
}
