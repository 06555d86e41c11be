//go:build unix

package testhub

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

// A Definition describes a CRD that accepts any content.
type Definition struct {
	Kind events.Kind
	// Versions are separated by spaces. The first is stored, and is the one that tests use.
	Versions   string
	Namespaced bool
}

// Kinds returns the kinds that a hub's CRDs define.
func Kinds() (kinds []events.Kind) {
	for _, known := range products.Kinds {
		kinds = append(kinds, known.Kind)
	}
	return kinds
}

func definitionOf(kind events.Kind) Definition {
	known := products.Find(kind)
	others := slices.DeleteFunc(strings.Fields(known.Versions), func(version string) bool { return version == known.Preferred })
	return Definition{kind, known.Preferred + " " + strings.Join(others, " "), known.Namespaced}
}

func (d Definition) resource() schema.GroupVersionResource {
	return resourceOf(schema.GroupVersionKind{Group: d.Kind.Group(), Version: strings.Fields(d.Versions)[0], Kind: d.Kind.Name()})
}

func resourceOf(kind schema.GroupVersionKind) schema.GroupVersionResource {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	if known := products.Find(events.KindOf(kind.Group, kind.Kind)); known != nil {
		plural.Resource = known.Plural
	}
	return plural
}

// Manifest returns the CRD as YAML.
func (d Definition) Manifest() string {
	scope := "Cluster"
	if d.Namespaced {
		scope = "Namespaced"
	}
	manifest := fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %s}
spec:
  group: %s
  scope: %s
  names: {kind: %s, plural: %s}
  versions:`, d.resource().GroupResource(), d.Kind.Group(), scope, d.Kind.Name(), d.resource().Resource)
	for i, version := range strings.Fields(d.Versions) {
		manifest += fmt.Sprintf(`
  - name: %s
    served: true
    storage: %t
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`, version, i == 0)
	}
	return manifest
}

// crds returns those in the folder tree that FLEETFOLD_E2E_CRDS names, or else the project's own.
func crds(t testing.TB) (all []*unstructured.Unstructured) {
	t.Helper()
	root := os.Getenv("FLEETFOLD_E2E_CRDS")
	if root == "" {
		for _, kind := range Kinds() {
			all = append(all, parse(t, definitionOf(kind).Manifest())...)
		}
		return all
	}
	tree := os.DirFS(root)
	logtest.Check(t, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(path); err == nil && (extension == ".yaml" || extension == ".yml") {
			all = append(all, parse(t, string(logtest.Must(fs.ReadFile(tree, path))(t)))...)
		}
		return err
	}))
	return all
}

// InstallCRDs installs the CRDs of some kinds, or of all, and waits until they are served.
func (h *Hub) InstallCRDs(t testing.TB, kinds ...events.Kind) {
	t.Helper()
	if len(kinds) == 0 {
		kinds = Kinds()
	}
	available := crds(t)
	for _, kind := range kinds {
		name := definitionOf(kind).resource().GroupResource().String()
		i := slices.IndexFunc(available, func(crd *unstructured.Unstructured) bool { return crd.GetName() == name })
		if i < 0 {
			t.Fatalf("FLEETFOLD_E2E_CRDS has no CRD named %s", name)
		}
		unstructured.RemoveNestedField(available[i].Object, "status")
		h.put(t, available[i])
	}
	for _, kind := range kinds {
		logtest.Eventually(t, "the hub serves "+string(kind), func() bool { return h.serves(definitionOf(kind)) })
	}
}

// Define installs a CRD of the test's own, waits until it is served, and returns a function that removes it.
func (h *Hub) Define(t testing.TB, d Definition) (remove func()) {
	t.Helper()
	h.Put(t, d.Manifest())
	logtest.Eventually(t, "the hub serves "+string(d.Kind), func() bool { return h.serves(d) })
	return func() { h.undefine(t, d) }
}

// RemoveCRDs deletes the CRDs of some kinds, with their objects, and waits until they are gone.
func (h *Hub) RemoveCRDs(t testing.TB, kinds ...events.Kind) {
	t.Helper()
	for _, kind := range kinds {
		h.undefine(t, definitionOf(kind))
	}
}

func (h *Hub) undefine(t testing.TB, d Definition) {
	t.Helper()
	h.Remove(t, d.Manifest())
	logtest.Eventually(t, "the hub no longer serves "+string(d.Kind), func() bool { return !h.serves(d) })
}

func (h *Hub) serves(d Definition) bool {
	_, err := h.client.Resource(d.resource()).List(background, metav1.ListOptions{Limit: 1})
	return err == nil
}
