package resources_test

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
)

// An answer is a resource selection without its sentence.
type answer struct {
	Error     events.SelectionError
	Envelopes int
	Resources []events.ResourceID
}

// checkAgainstTwin works every selection out from scratch, and notes the errors that it reached.
func checkAgainstTwin(t *rapid.T, hub *foldtest.Hub, state events.State, reached map[events.SelectionError]bool) {
	got, want := map[string]answer{}, map[string]answer{}
	keys := 0
	for _, result := range state.Result().ResourceSelections {
		got[events.QualifiedName(result.Namespace, result.Name)] = answer{result.Error, result.Envelopes, result.Resources}
		keys, reached[result.Error] = keys+len(result.Resources), true
	}
	if hub.Settings.RecordResources {
		n := newTwin(hub)
		for ref, placement := range foldtest.Views[kube.Placement](hub, events.KindClusterResourcePlacement, events.KindResourcePlacement) {
			want[events.QualifiedName(ref.Namespace, ref.Name)] = n.answer(ref.Namespace, placement.Spec.ResourceSelectors)
		}
	}
	foldtest.Same(t, "resource selections", got, want)
	for key := range state {
		if key.Entity == events.EntitySelectedResource {
			keys--
		}
	}
	foldtest.Same(t, "resources without a selection", -keys, 0)
}

// A twin selects by scanning all objects. It knows the generator's kinds and no others.
type twin struct {
	*foldtest.Hub
	fleet   bool
	objects map[events.ResourceID]kube.Object
}

func newTwin(hub *foldtest.Hub) twin {
	n := twin{hub, hub.Settings.Rules == events.Fleet014, map[events.ResourceID]kube.Object{}}
	for ref, object := range hub.Objects {
		if object.View != nil {
			version := path.Base(object.View.Meta().APIVersion)
			n.objects[events.ResourceID{Group: ref.Kind.Group(), Version: version, Kind: ref.Kind.Name(), Namespace: ref.Namespace, Name: ref.Name}] = object.View
		}
	}
	return n
}

func (n twin) answer(own string, selectors []kube.ResourceSelector) answer {
	working, ok := n.workingNamespace(own, selectors)
	if !ok {
		return answer{Error: events.NamespaceNotSelected}
	}
	var a answer
	for _, selector := range selectors {
		gathered, code := n.gather(own, working, selector)
		if code != "" {
			return answer{Error: code}
		}
		for _, id := range gathered {
			if slices.Contains(a.Resources, id) {
				return answer{Error: events.DuplicateResource}
			}
			annotated := id.Kind == "ConfigMap" && n.objects[id].Meta().Metadata.Annotations.Get(kube.AnnotationEnvelope) != ""
			a.Resources = append(a.Resources, id)
			if n.fleet && annotated || !n.fleet && id.Kind == "ResourceEnvelope" {
				a.Envelopes++
			}
		}
	}
	slices.SortFunc(a.Resources, n.compare)
	return a
}

func (n twin) reserved(name string) bool {
	return name == "kube-system" || slices.Contains(n.Settings.SkippedNamespaces, name)
}

func (n twin) workingNamespace(own string, selectors []kube.ResourceSelector) (name string, ok bool) {
	for _, s := range selectors {
		if own == "" && !n.fleet && s.Kind == "Namespace" && s.SelectionScope == "NamespaceWithResourceSelectors" {
			namespace := n.objects[events.ResourceID{Version: "v1", Kind: "Namespace", Name: s.Name}]
			return s.Name, namespace != nil && !namespace.Meta().Deleting() && !n.reserved(s.Name)
		}
	}
	return own, true
}

func (n twin) scope(s kube.ResourceSelector) (scope string) {
	definitions := foldtest.Views[kube.CRD](n.Hub, kube.KindCRD)
	for _, ref := range slices.SortedFunc(maps.Keys(definitions), events.Ref.Compare) {
		if spec := definitions[ref].Spec; s.Group == spec.Group && (s.Version == "v1" || *spec.Versions[1].Served) {
			return spec.Scope
		}
	}
	for _, served := range n.Catalog.Kinds {
		if served.Kind == events.KindOf(s.Group, s.Kind) {
			return map[bool]string{true: "Namespaced", false: "Cluster"}[served.Namespaced]
		}
	}
	if s.Kind == "ResourceEnvelope" && !n.fleet {
		return "Namespaced"
	}
	return map[string]string{"Namespace": "Cluster"}[s.Kind]
}

func (n twin) gather(own, working string, s kube.ResourceSelector) ([]events.ResourceID, events.SelectionError) {
	_, valid := foldtest.MatchLabels(s.LabelSelector, nil)
	withContents := s.Kind == "Namespace" && (n.fleet || s.SelectionScope == "" || s.SelectionScope == "NamespaceWithResources")
	switch scope := n.scope(s); {
	case n.Settings.SkipsKind(s.Group, s.Version, s.Kind):
		return nil, ""
	case scope == "":
		return nil, events.UnknownKind
	case scope == "Namespaced" && working == "":
		return nil, events.NotClusterScoped
	case scope == "Cluster" && own != "":
		return nil, events.NotNamespaced
	case s.Name == "" && !valid:
		return nil, events.InvalidLabelSelector
	case withContents && n.reserved(s.Name):
		return nil, events.ReservedNamespace
	case scope == "Cluster":
		working = ""
	}
	var gathered []events.ResourceID
	for id, view := range n.objects {
		labelled, _ := foldtest.MatchLabels(s.LabelSelector, view.Meta().Metadata.Labels)
		switch {
		case id.Group != s.Group || id.Kind != s.Kind || id.Namespace != working || s.Name != id.Name && (s.Name != "" || !labelled):
		case withContents && n.reserved(id.Name):
			return nil, events.ReservedNamespace
		case view.Meta().Deleting() || n.leftOut(id):
		case withContents:
			gathered = append(append(gathered, id), n.contents(id.Name)...)
		default:
			gathered = append(gathered, id)
		}
	}
	return gathered, ""
}

func (n twin) contents(namespace string) []events.ResourceID {
	return slices.DeleteFunc(slices.Collect(maps.Keys(n.objects)), func(id events.ResourceID) bool {
		return id.Namespace != namespace || n.leftOut(id)
	})
}

func (n twin) leftOut(id events.ResourceID) bool {
	metadata := n.objects[id].Meta().Metadata
	managed := metadata.Labels.Has("endpointslice.kubernetes.io/managed-by")
	secret, _ := n.objects[id].(*kube.Secret)
	return n.Settings.SkipsKind(id.Group, id.Version, id.Kind) || !n.fleet && metadata.DeletionTimestamp != "" || map[string]bool{
		"Event":                 true,
		"ConfigMap":             id.Name == "kube-root-ca.crt",
		"ServiceAccount":        id.Name == "default",
		"Secret":                secret != nil && secret.Type != "",
		"Endpoints":             n.Objects[events.Ref{Kind: "Service", Namespace: id.Namespace, Name: id.Name}] != nil,
		"EndpointSlice":         managed,
		"ReplicaSet":            !n.fleet && len(metadata.OwnerReferences) > 0,
		"PersistentVolumeClaim": !n.fleet && n.Settings.HubRunsWorkloads,
	}[id.Kind]
}

func (n twin) compare(a, b events.ResourceID) int {
	byName := cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)
	if n.fleet {
		byName = -byName
	}
	place := func(id events.ResourceID) (int, string) {
		first := "Namespace ServiceAccount Secret ConfigMap PersistentVolumeClaim ClusterRole Service Pod ReplicaSet"
		if n.fleet {
			first = map[string]string{"": "Namespace ConfigMap Secret PersistentVolumeClaim"}[id.Group]
		}
		if i := slices.Index(strings.Fields(first), id.Kind); i >= 0 {
			return i, path.Join(id.Group, id.Version)
		}
		return 100, id.Group + "/" + id.Version + ", Kind=" + id.Kind
	}
	rankA, kindA := place(a)
	rankB, kindB := place(b)
	return cmp.Or(rankA-rankB, cmp.Compare(kindA, kindB), byName)
}
