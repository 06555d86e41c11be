package enforce_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/enforce"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

var kinds = map[string]events.Kind{
	"placement": products.Evictions.Placement, "binding": products.Evictions.Binding,
	"budget": products.Evictions.Budget, "request": products.Evictions.Request,
}

func nameOf(ref events.Ref) string {
	for word, kind := range kinds {
		if kind == ref.Kind {
			return word + " " + ref.Name
		}
	}
	return ref.String()
}

// A hub is as much of an API server as an enforcer can tell.
type hub struct {
	revision uint64
	// objects holds what put has said of each, and its uid and version.
	objects map[events.Ref]map[string]string
	absent  map[events.Kind]bool
	// changes are those that no watch has delivered yet.
	changes []apiserver.Event
}

func newHub() *hub {
	return &hub{objects: map[events.Ref]map[string]string{}, absent: map[events.Kind]bool{}}
}

// put adds an object, or gives it a new resourceVersion. The keys are parent, placement, minAvailable, generation,
// finalizer, deleting, answer (the message of an Executed condition) and malformed.
func (h *hub) put(ref events.Ref, settings []string) {
	h.revision++
	added := h.objects[ref] == nil
	if added {
		h.objects[ref] = map[string]string{"uid": fmt.Sprint("uid-", h.revision), "placement": "web", "generation": "1"}
	}
	for _, setting := range append(settings, fmt.Sprint("version=", h.revision)) {
		key, value, _ := strings.Cut(setting, "=")
		h.objects[ref][key] = value
	}
	h.changes = append(h.changes, apiserver.Event{Object: h.get(ref), Added: added})
}

func (h *hub) delete(ref events.Ref) {
	if h.objects[ref]["finalizer"] != "" {
		h.put(ref, []string{"deleting=true"})
		return
	}
	h.put(ref, nil)
	h.changes[len(h.changes)-1].Deleted = true
	delete(h.objects, ref)
}

func (h *hub) get(ref events.Ref) *trim.Observation {
	said := h.objects[ref]
	if said == nil {
		return nil
	}
	generation, _ := strconv.ParseInt(said["generation"], 10, 64)
	metadata := untyped.Object{"name": ref.Name, "uid": said["uid"], "resourceVersion": said["version"], "generation": generation}
	object := untyped.Object{"metadata": metadata, "spec": untyped.Object{"placementName": said["placement"], "minAvailable": said["minAvailable"]}}
	if said["parent"] != "" {
		metadata["labels"] = untyped.Object{products.Evictions.ParentLabel: said["parent"]}
	}
	if said["deleting"] != "" {
		metadata["deletionTimestamp"] = "2030-01-01T00:00:00Z"
	}
	if said["answer"] != "" {
		object["status"] = untyped.Object{"conditions": []any{untyped.Object{"type": kube.ConditionExecuted, "status": "True", "message": said["answer"]}}}
	}
	if said["malformed"] != "" {
		object["spec"] = "text"
	}
	return trim.Observe(ref.Kind, object, false)
}

func (h *hub) list(kind events.Kind) (objects []*trim.Observation) {
	for _, ref := range slices.SortedFunc(maps.Keys(h.objects), events.Ref.Compare) {
		if ref.Kind == kind {
			objects = append(objects, h.get(ref))
		}
	}
	return objects
}

func (h *hub) serve(call *enforce.Call) enforce.Result {
	result := enforce.Result{Call: call}
	switch {
	case call.Read != nil:
		result.Readings = h.read(call.Read)
	case call.Delete != nil:
		ref := events.Ref{Kind: kinds["binding"], Name: call.Delete.Name}
		result.Err = h.precondition(ref, call.Delete.UID, call.Delete.ResourceVersion)
		if result.Err == nil && !call.DryRun {
			h.delete(ref)
		}
	default:
		ref := events.Ref{Kind: kinds["request"], Name: call.Answer.Name}
		result.Err = h.precondition(ref, h.objects[ref]["uid"], call.Answer.ResourceVersion)
		if result.Err == nil && !call.DryRun {
			h.put(ref, []string{"answer=" + call.Answer.Conditions[0].Message})
		}
	}
	return result
}

func (h *hub) precondition(ref events.Ref, uid, resourceVersion string) error {
	switch said := h.objects[ref]; {
	case said == nil:
		return apierrors.NewNotFound(schema.GroupResource{}, ref.Name)
	case said["uid"] != uid || said["version"] != resourceVersion:
		return apierrors.NewConflict(schema.GroupResource{}, ref.Name, errors.New("it has changed"))
	}
	return nil
}

func (h *hub) read(read *enforce.Read) (readings []enforce.Reading) {
	var refs []events.Ref
	for _, binding := range h.list(kinds["binding"]) {
		if read.Selector == products.Evictions.ParentLabel+"="+h.objects[binding.Ref]["parent"] {
			refs = append(refs, binding.Ref)
		}
	}
	for _, ref := range append(refs, read.Objects...) {
		switch {
		case slices.ContainsFunc(readings, func(found enforce.Reading) bool { return found.Ref == ref }):
		case h.absent[ref.Kind]:
			readings = append(readings, enforce.Reading{Ref: ref})
		default:
			readings = append(readings, enforce.Reading{Ref: ref, Object: h.get(ref), Revision: h.revision})
		}
	}
	return readings
}
