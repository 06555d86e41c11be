package resources_test

import (
	"path"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/resources"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) { foldtest.Scenarios(t, resources.Spec()) }

func TestCostDoesNotGrowWithTheHub(t *testing.T) {
	for name, cycle := range map[string]string{
		"an object comes and goes": `
			put ConfigMap shop/extra $plain()
			delete ConfigMap shop/extra`,
		"a Namespace is relabelled, but matches as before": `
			put Namespace shop $labelled(other)
			put Namespace shop $plain()`,
		"the hub rewrites a status": `
			put $crp() web {apiVersion: v1, spec: {resourceSelectors: [$named(Namespace,shop)]}, status: {observedResourceIndex: "1"}}
			put $crp() web $selects()$named(Namespace,shop)$end()`,
	} {
		t.Run(name, func(t *testing.T) {
			foldtest.FlatCost(t, resources.Spec(), foldtest.Workload{
				Once: `
					settings {recordResources: true}
					catalog $served()
					put Namespace shop $plain()
					put $crp() web $selects()$named(Namespace,shop)$end()`,
				Each: `
					put ConfigMap shop/c# $plain()
					put $rp() shop/p# $selects()$named(ConfigMap,c#)$end()
					put $rp() other#/p $selects()$matching(ConfigMap,web)$end()`,
				Cycle: cycle,
			})
		})
	}
}

func TestProperties(t *testing.T) {
	reached := map[events.SelectionError]bool{}
	foldtest.Properties(t, foldtest.Suite{
		Spec: resources.Spec(),
		Setup: func(t *rapid.T) []events.Body {
			// Random selectors mostly fail or stay apart, so two placements see to contents and to duplicates.
			return []events.Body{
				drawSettings(t), catalog(len(namespacedKinds)), drawNamespace(t), drawPlacement(t), drawPlacement(t),
				placement(t, events.KindClusterResourcePlacement, "", "whole", kube.ResourceSelector{Version: "v1", Kind: "Namespace", Name: "shop"}),
				placement(t, events.KindResourcePlacement, "shop", "overlapping",
					kube.ResourceSelector{Version: "v1", Kind: "ConfigMap"},
					kube.ResourceSelector{Version: "v1", Kind: "ConfigMap", LabelSelector: &kube.LabelSelector{MatchLabels: map[string]string{"app": "web"}}}),
			}
		},
		Object: func(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick(t, drawContent, drawContent, drawNamespace, drawPlacement, drawClusterScoped, drawDefinition)(t)
		},
		Other: func(t *rapid.T, _ *foldtest.Hub) events.Body {
			return foldtest.Pick[events.Body](t, drawSettings(t), catalog(rapid.IntRange(0, len(namespacedKinds)).Draw(t, "served")))
		},
		NewTwin: func() func(*rapid.T, *foldtest.Hub, events.State) {
			return func(t *rapid.T, hub *foldtest.Hub, state events.State) { checkAgainstTwin(t, hub, state, reached) }
		},
		States: []string{"selected-resource Selected", "resource-selection Selected", "malformed Malformed"},
	})
	for _, code := range []events.SelectionError{
		events.InvalidLabelSelector, events.UnknownKind, events.NotClusterScoped, events.NotNamespaced,
		events.ReservedNamespace, events.DuplicateResource, events.NamespaceNotSelected,
	} {
		if !reached[code] && !t.Failed() {
			t.Errorf("no random log reached %s", code)
		}
	}
}

type (
	object = map[string]any
	gvk    struct{ group, version, kind string }
)

const placementGroup = "placement.kubernetes-fleet.io"

var (
	namespaceKind   = gvk{"", "v1", "Namespace"}
	roleKind        = gvk{"rbac.authorization.k8s.io", "v1", "ClusterRole"}
	namespacedKinds = []gvk{
		{"", "v1", "ConfigMap"},
		{"", "v1", "Endpoints"},
		{"", "v1", "Service"},
		{placementGroup, "v1beta1", "ResourceEnvelope"},
		{"", "v1", "Secret"},
		{"apps", "v1", "ReplicaSet"},
		{"discovery.k8s.io", "v1", "EndpointSlice"},
		{"", "v1", "PersistentVolumeClaim"},
		{"", "v1", "ServiceAccount"},
		{"", "v1", "Pod"},
		{"", "v1", "Event"},
	}
	// customKinds are served only while a definition says so, and share a name with a built-in kind.
	customKinds = []gvk{{"example.com", "v1", "Secret"}, {"example.com", "v2", "Secret"}}
)

func catalog(namespaced int) events.Catalog {
	served := events.Catalog{Kinds: []events.ServedKind{{Kind: events.KindOf(roleKind.group, roleKind.kind), Versions: []string{"v1"}}}}
	for _, kind := range namespacedKinds[:namespaced] {
		served.Kinds = append(served.Kinds, events.ServedKind{Kind: events.KindOf(kind.group, kind.kind), Versions: []string{kind.version}, Namespaced: true})
	}
	return served
}

func drawSettings(t *rapid.T) events.Settings {
	return events.Settings{
		Rules:             foldtest.Pick(t, events.KubeFleet03, events.KubeFleet03, events.Fleet014),
		RecordResources:   rapid.IntRange(0, 9).Draw(t, "off") != 7,
		SkippedNamespaces: foldtest.Pick(t, nil, nil, []string{"shop-eu"}),
		SkippedKinds:      foldtest.Pick(t, nil, nil, nil, []string{"v1/Service", "example.com/v2"}, []string{"v1/Namespace"}),
		AllowedKinds:      foldtest.Pick(t, nil, nil, nil, []string{"v1", "example.com"}),
		HubRunsWorkloads:  foldtest.Pick(t, false, true),
	}
}

func namespaceName(t *rapid.T) string {
	return foldtest.Pick(t, "shop", "shop", "shop", "shop-eu", "shop", "kube-system")
}

func objectName(t *rapid.T) string { return foldtest.Pick(t, "a", "a", "default", "kube-root-ca.crt") }

func drawObject(t *rapid.T, kind gvk, namespace, name string, fields object) events.ObjectChange {
	fields["apiVersion"] = path.Join(kind.group, kind.version)
	fields["metadata"] = kube.Metadata{
		Labels:            foldtest.Pick(t, kube.LabelsOf(map[string]string{"app": "web"}), nil, kube.LabelsOf(map[string]string{"endpointslice.kubernetes.io/managed-by": ""})),
		Annotations:       foldtest.Pick(t, nil, kube.LabelsOf(map[string]string{kube.AnnotationEnvelope: "false"})),
		OwnerReferences:   foldtest.Pick(t, nil, []kube.OwnerReference{{Kind: "Deployment"}}),
		DeletionTimestamp: foldtest.Pick(t, "", "", "", "", "2030-01-01T00:00:00Z"),
	}
	return foldtest.Object(t, events.KindOf(kind.group, kind.kind), namespace, name, fields)
}

func namespacedKind(t *rapid.T) gvk {
	return foldtest.Pick(t, foldtest.Pick(t, namespacedKinds...), foldtest.Pick(t, namespacedKinds...), foldtest.Pick(t, customKinds...))
}

func drawContent(t *rapid.T) events.ObjectChange {
	return drawObject(t, namespacedKind(t), namespaceName(t), objectName(t), object{"type": foldtest.Pick(t, "", "kubernetes.io/service-account-token")})
}

func drawNamespace(t *rapid.T) events.ObjectChange {
	return drawObject(t, namespaceKind, "", namespaceName(t), object{})
}

func drawClusterScoped(t *rapid.T) events.ObjectChange {
	return drawObject(t, foldtest.Pick(t, roleKind, customKinds[0]), "", objectName(t), object{})
}

func drawDefinition(t *rapid.T) events.ObjectChange {
	return drawObject(t, gvk{"apiextensions.k8s.io", "v1", "CustomResourceDefinition"}, "", foldtest.Pick(t, "one", "one", "two"), object{"spec": object{
		"group": "example.com", "names": object{"kind": "Secret"}, "scope": foldtest.Pick(t, "Namespaced", "Cluster"),
		"versions": []object{{"name": "v1"}, {"name": "v2", "served": foldtest.Pick(t, true, false)}},
	}})
}

func drawSelector(t *rapid.T, namespaced bool) kube.ResourceSelector {
	kind := foldtest.Pick(t, namespaceKind, namespaceKind, roleKind, namespacedKind(t), customKinds[0])
	if namespaced && rapid.IntRange(0, 9).Draw(t, "any kind") != 7 {
		kind = namespacedKind(t)
	}
	selector := kube.ResourceSelector{
		Group: kind.group, Version: kind.version, Kind: kind.kind, Name: foldtest.Pick(t, "", "", objectName(t)),
		SelectionScope: foldtest.Pick(t, "", "NamespaceWithResourceSelectors", "NamespaceOnly", "NamespaceWithResources"),
	}
	if kind == namespaceKind {
		selector.Name = foldtest.Pick(t, namespaceName(t), "")
	}
	if operator := foldtest.Pick(t, "", "Exists", "DoesNotExist", "", "Exists", "In"); operator != "" {
		selector.LabelSelector = &kube.LabelSelector{MatchExpressions: []kube.LabelRequirement{{Key: "app", Operator: operator}}}
	}
	return selector
}

func drawPlacement(t *rapid.T) events.ObjectChange {
	kind, namespace := foldtest.Pick(t, events.KindClusterResourcePlacement, events.KindResourcePlacement, events.KindClusterResourcePlacement, events.KindLegacyPlacement), ""
	if kind == events.KindResourcePlacement {
		namespace = namespaceName(t)
	}
	var selectors []kube.ResourceSelector
	for range foldtest.Pick(t, 1, 2, 3, 0) {
		selectors = append(selectors, drawSelector(t, namespace != ""))
	}
	return placement(t, kind, namespace, foldtest.Pick(t, "p", "q"), selectors...)
}

func placement(t *rapid.T, kind events.Kind, namespace, name string, selectors ...kube.ResourceSelector) events.ObjectChange {
	return drawObject(t, gvk{kind.Group(), "v1", kind.Name()}, namespace, name, object{"spec": object{"resourceSelectors": selectors}})
}
