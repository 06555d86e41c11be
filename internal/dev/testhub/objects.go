//go:build unix

package testhub

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// background stands in for the test's context, which has ended by the time that its clean-ups run.
var background = context.Background()

func parse(t testing.TB, manifests ...string) (objects []*unstructured.Unstructured) {
	t.Helper()
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(strings.Join(manifests, "\n---\n")))
	for {
		var object *unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		logtest.Check(t, err)
		if object != nil {
			objects = append(objects, object)
		}
	}
}

func (h *Hub) clientFor(object *unstructured.Unstructured) dynamic.ResourceInterface {
	return h.client.Resource(resourceOf(object.GroupVersionKind())).Namespace(object.GetNamespace())
}

// Put creates or updates the objects of some YAML manifests, and then writes any status that they have.
func (h *Hub) Put(t testing.TB, manifests ...string) {
	t.Helper()
	for _, object := range parse(t, manifests...) {
		h.put(t, object)
	}
}

func (h *Hub) put(t testing.TB, object *unstructured.Unstructured) {
	t.Helper()
	options := metav1.ApplyOptions{FieldManager: "test", Force: true}
	logtest.Must(h.clientFor(object).Apply(background, object.GetName(), object, options))(t)
	if status, ok := object.Object["status"]; ok {
		patch := logtest.Must(events.Marshal(map[string]any{"status": status}))(t)
		logtest.Must(h.clientFor(object).Patch(background, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, "status"))(t)
	}
}

// PutAtOnce creates the objects of some YAML manifests concurrently.
func (h *Hub) PutAtOnce(t testing.TB, manifests ...string) {
	t.Helper()
	var creating errgroup.Group
	for _, object := range parse(t, manifests...) {
		creating.Go(func() error {
			_, err := h.clientFor(object).Create(background, object, metav1.CreateOptions{})
			return err
		})
	}
	logtest.Check(t, creating.Wait())
}

// Client returns the administrator's client for one of the hub's [Kinds].
func (h *Hub) Client(kind events.Kind) dynamic.NamespaceableResourceInterface {
	return h.client.Resource(definitionOf(kind).resource())
}

// Remove deletes those of some manifests' objects that exist, and waits until they are gone.
func (h *Hub) Remove(t testing.TB, manifests ...string) {
	t.Helper()
	for _, object := range parse(t, manifests...) {
		if err := h.clientFor(object).Delete(background, object.GetName(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
			logtest.Check(t, err)
		}
		logtest.Eventually(t, object.GetName()+" is gone", func() bool {
			_, err := h.clientFor(object).Get(background, object.GetName(), metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		})
	}
}

// List returns the objects of one of the hub's [Kinds], by name.
func (h *Hub) List(t testing.TB, kind events.Kind) map[string]*unstructured.Unstructured {
	t.Helper()
	list := logtest.Must(h.Client(kind).List(background, metav1.ListOptions{}))(t)
	objects := map[string]*unstructured.Unstructured{}
	for _, object := range list.Items {
		objects[events.QualifiedName(object.GetNamespace(), object.GetName())] = &object
	}
	return objects
}

// Empty deletes all objects of the hub's [Kinds], whatever their finalizers.
func (h *Hub) Empty(t testing.TB) {
	t.Helper()
	for _, kind := range Kinds() {
		for _, object := range h.List(t, kind) {
			client := h.clientFor(object)
			if len(object.GetFinalizers()) > 0 {
				logtest.Must(client.Patch(background, object.GetName(), types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))(t)
			}
			if err := client.Delete(background, object.GetName(), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				logtest.Check(t, err)
			}
		}
	}
}
