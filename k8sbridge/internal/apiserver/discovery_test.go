package apiserver

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
)

// surveyOf takes lines of "GROUP/VERSION KIND...", with a group's versions in the server's order of preference.
func surveyOf(settings events.Settings, failed map[string]bool, lines ...string) *Survey {
	var versions []servedVersion
	for _, line := range lines {
		words := strings.Fields(line)
		version, _ := schema.ParseGroupVersion(words[0])
		var resources []metav1.APIResource
		for _, kind := range words[1:] {
			resource := metav1.APIResource{Name: strings.ToLower(kind) + "s", Kind: kind, Verbs: []string{"list", "watch"}}
			if kind == "ComponentStatus" {
				resource.Verbs = []string{"list"}
			}
			resources = append(resources, metav1.APIResource{Name: resource.Name + "/scale", Kind: "Scale"}, resource)
		}
		versions = append(versions, servedVersion{version, resources})
	}
	return newSurvey(versions, failed, settings)
}

func TestSurveyChoosesKindsAndVersions(t *testing.T) {
	served := []string{
		"v1 Namespace Service ConfigMap Pod Event ComponentStatus",
		"autoscaling/v2 HorizontalPodAutoscaler", "autoscaling/v1 HorizontalPodAutoscaler",
		"cluster.kubernetes-fleet.io/v1 MemberCluster", "cluster.kubernetes-fleet.io/v1beta1 MemberCluster InternalMemberCluster",
		"policy.open-cluster-management.io/v1 Policy", "policy.open-cluster-management.io/v1beta1 Policy",
	}
	for name, test := range map[string]struct {
		settings events.Settings
		want     string
	}{
		"by default": {events.Settings{}, "MemberCluster/v1beta1 Policy/v1"},
		"resources": {
			events.Settings{RecordResources: true},
			"ConfigMap/v1 HorizontalPodAutoscaler/v2 MemberCluster/v1beta1 Namespace/v1 Policy/v1 Service/v1",
		},
		"skipped kinds": {
			events.Settings{RecordResources: true, SkippedKinds: []string{"v1", "autoscaling/v2"}},
			"HorizontalPodAutoscaler/v1 MemberCluster/v1beta1 Namespace/v1 Policy/v1 Service/v1",
		},
		"allowed kinds": {
			events.Settings{RecordResources: true, AllowedKinds: []string{"v1/Pod"}},
			"MemberCluster/v1beta1 Namespace/v1 Pod/v1 Policy/v1 Service/v1",
		},
	} {
		found := surveyOf(test.settings, nil, served...)
		var got []string
		for _, kind := range slices.Sorted(maps.Keys(found.Endpoints)) {
			got = append(got, kind.Name()+"/"+found.Endpoints[kind].Version)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: the bridge watches %s, want %s", name, got, test.want)
		}
	}
}

func TestCatalogKeepsTheKindsOfAGroupThatFailed(t *testing.T) {
	settings := events.Settings{RecordResources: true}
	before := surveyOf(settings, nil, "v1 Pod", "gone.example/v1 Old", "shaky.example/v2 Thing", "shaky.example/v1 Thing").Catalog(events.Catalog{})
	failures := map[string]bool{"shaky.example": true}
	got := surveyOf(settings, failures, "v1 Pod", "shaky.example/v1 Thing").Catalog(before)
	want := []events.ServedKind{{Kind: "Pod", Versions: []string{"v1"}}, {Kind: "Thing.shaky.example", Versions: []string{"v2", "v1"}}}
	if !reflect.DeepEqual(got.Kinds, want) {
		t.Errorf("the catalog is %v, want %v", got.Kinds, want)
	}
}

func TestUnknownKindsAreThoseOfTheProductsGroups(t *testing.T) {
	before := events.UnknownKinds{Kinds: []events.Kind{"Gone.cluster.open-cluster-management.io", "AppliedManifestWork.work.open-cluster-management.io"}}
	got := surveyOf(events.Settings{}, map[string]bool{"work.open-cluster-management.io": true},
		"apps/v1 Deployment", "not-kubernetes-fleet.io/v1 Work",
		"placement.kubernetes-fleet.io/v1 ClusterResourcePlacement Work", "placement.kubernetes-fleet.io/v1beta1 Work ResourceEnvelope",
	).UnknownKinds(before)
	want := []events.Kind{
		"AppliedManifestWork.work.open-cluster-management.io", "ResourceEnvelope.placement.kubernetes-fleet.io", "Work.placement.kubernetes-fleet.io",
	}
	if !slices.Equal(got.Kinds, want) {
		t.Errorf("the unknown kinds are %q, want %q", got.Kinds, want)
	}
}
