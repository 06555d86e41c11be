// Package sim is a simulated KubeFleet and OCM hub. It plays the controllers' part by script, and
// gives the watch events that a real hub would.
package sim

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
)

// An Object is an arbitrary Kubernetes object, or a mapping inside one.
type Object = map[string]any

// A Hub keeps objects as an API server does, and records their changes.
type Hub struct {
	// Now dates the next change.
	Now time.Time

	objects   map[events.Ref]Object
	revision  int
	recording []byte
	// unwatched saves the work of recording changes that nobody will read.
	unwatched bool
	// audit is nil unless the hub keeps managed fields and an audit log.
	audit []byte
}

// NewHub returns an empty hub.
func NewHub(now time.Time) *Hub { return &Hub{Now: now.UTC(), objects: map[events.Ref]Object{}} }

// Recording returns the watch events so far, one a line, and forgets them.
func (h *Hub) Recording() []byte {
	recording := h.recording
	h.recording = nil
	return recording
}

// Dump returns all objects as a List, and forgets the watch events so far, which nobody saw.
func (h *Hub) Dump() []byte {
	var items []Object
	for _, ref := range slices.SortedFunc(maps.Keys(h.objects), events.Ref.Compare) {
		items = append(items, h.objects[ref])
	}
	h.recording = nil
	return encode(Object{"apiVersion": "v1", "kind": "List", "items": items})
}

// Bookmark records that the watch is alive, and nothing has changed.
func (h *Hub) Bookmark() { h.record("BOOKMARK", Object{}) }

// Wait lets time pass.
func (h *Hub) Wait(d time.Duration) { h.Now = h.Now.Add(d) }

// Get returns an object, or nil. It must not be modified.
func (h *Hub) Get(ref events.Ref) Object { return h.objects[ref] }

// Put creates an object, or replaces those of its top-level fields that are given. "labels" and
// "annotations" go into the metadata. A new spec raises the generation.
func (h *Hub) Put(ref events.Ref, fields Object) {
	object, event := maps.Clone(h.objects[ref]), "MODIFIED"
	if object == nil {
		object, event = h.create(ref), "ADDED"
	}
	metadata := maps.Clone(object["metadata"].(Object))
	if event == "MODIFIED" && (fields["spec"] != nil || fields["deletionTimestamp"] != nil) {
		metadata["generation"] = h.Generation(ref) + 1
	}
	for field, value := range fields {
		if field == "labels" || field == "annotations" || field == "deletionTimestamp" {
			metadata[field] = value
		} else {
			object[field] = value
		}
	}
	h.revision++
	metadata["resourceVersion"] = strconv.Itoa(h.revision)
	object["metadata"], h.objects[ref] = metadata, object
	h.noteWrite(ref, fields, event)
	h.record(event, object)
}

// Delete removes an object.
func (h *Hub) Delete(ref events.Ref) {
	h.noteWrite(ref, nil, "DELETED")
	h.record("DELETED", h.objects[ref])
	delete(h.objects, ref)
}

// Generation returns an object's generation.
func (h *Hub) Generation(ref events.Ref) int {
	return h.objects[ref]["metadata"].(Object)["generation"].(int)
}

func (h *Hub) create(ref events.Ref) Object {
	metadata := Object{
		"name":              ref.Name,
		"uid":               uuid.NewSHA1(uuid.NameSpaceOID, fmt.Append(nil, ref, h.revision)).String(),
		"generation":        1,
		"creationTimestamp": h.timestamp(),
	}
	if ref.Namespace != "" {
		metadata["namespace"] = ref.Namespace
	}
	return Object{"apiVersion": path.Join(ref.Kind.Group(), version(ref.Kind)), "kind": ref.Kind.Name(), "metadata": metadata}
}

func version(kind events.Kind) string {
	stable := []events.Kind{events.KindManagedCluster, events.KindPolicy, events.KindPlacementBinding, events.KindPlacementRule}
	if kind.Group() == "" || slices.Contains(stable, kind) {
		return "v1"
	}
	if kind.Group() == workGroup {
		return map[string]string{"ManifestWork": "v1", "ManifestWorkReplicaSet": "v1alpha1"}[kind.Name()]
	}
	return "v1beta1"
}

func (h *Hub) timestamp() string { return h.Now.Format(time.RFC3339) }

func (h *Hub) condition(conditionType string, status events.ConditionStatus, reason, message string, generation int) Object {
	return Object{
		"type": conditionType, "status": status, "reason": reason, "message": message,
		"observedGeneration": generation, "lastTransitionTime": h.timestamp(),
	}
}

func (h *Hub) record(event string, object Object) {
	if h.unwatched {
		return
	}
	h.recording = append(h.recording, encode(Object{"time": h.Now, "type": event, "object": object})...)
}

func encode(object Object) []byte {
	line, err := events.Marshal(object)
	if err != nil {
		panic(fmt.Sprintf("a simulated object is not JSON: %v", err))
	}
	return append(line, '\n')
}
