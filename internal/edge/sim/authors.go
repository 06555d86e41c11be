package sim

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
)

// AuditedStory is the [FullStory] with managed fields, and the hub's audit log of it.
func AuditedStory(start time.Time) (recording, audit []byte) {
	hub := NewHub(start)
	hub.audit = []byte{}
	recording = tell(hub, subplots)
	return recording, hub.audit
}

// An author is a user, and the tool that the user writes with.
type author struct{ user, manager string }

var (
	hubAgent   = author{"system:serviceaccount:fleet-system:hub-agent", "hubagent"}
	releaseBot = author{"release-bot", "helm"}
)

// authorOf casts the story's roles.
func authorOf(ref events.Ref, object, fields Object, event string) author {
	edits := products.Find(ref.Kind).Edits
	labels, _ := object["metadata"].(Object)["labels"].(Object)
	status, _ := fields["status"].(Object)
	conditions, _ := status["conditions"].([]Object)
	switch {
	case edits.Status && len(conditions) == 1:
		return author{"release-manager", "kubectl-patch"}
	case edits.Status || edits.Generated || labels[edits.CopyLabel] != nil || strings.HasSuffix(ref.Kind.Name(), "Snapshot"):
		return hubAgent
	case ref.Kind == events.KindEviction:
		return author{"node-admin", "kubectl-create"}
	case ref.Kind == events.KindMemberCluster && event == "MODIFIED":
		return author{"node-admin", "kubectl-edit"}
	}
	return releaseBot
}

// noteWrite gives an object that was just written its managed fields, and audits the request. It passes over controllers' statuses.
func (h *Hub) noteWrite(ref events.Ref, fields Object, event string) {
	known, ofStatus := products.Find(ref.Kind), event == "MODIFIED" && len(fields) == 1 && fields["status"] != nil
	if h.audit == nil || known == nil || ofStatus && !known.Edits.Status {
		return
	}
	by, metadata := authorOf(ref, h.objects[ref], fields, event), h.objects[ref]["metadata"].(Object)
	target := Object{"apiGroup": ref.Kind.Group(), "resource": known.Plural, "namespace": ref.Namespace, "name": ref.Name}
	if ofStatus {
		target["subresource"] = "status"
	}
	verb := map[string]string{"ADDED": "create", "MODIFIED": "patch"}[event]
	if verb == "" || fields["deletionTimestamp"] != nil {
		verb = "delete"
	} else {
		entries, _ := metadata["managedFields"].([]Object)
		entries = slices.DeleteFunc(slices.Clone(entries), func(entry Object) bool { return entry["manager"] == by.manager })
		metadata["managedFields"] = append(entries, Object{"manager": by.manager, "time": h.timestamp(), "subresource": target["subresource"]})
	}
	h.noteRequest(by, verb, target, Object{"metadata": Object{"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]}})
}

// noteRelease audits the change of a Deployment that leads to a new resource snapshot.
func (h *Hub) noteRelease(name string) {
	if h.audit != nil {
		h.noteRequest(releaseBot, "patch", Object{"apiGroup": "apps", "resource": "deployments", "namespace": name, "name": name}, nil)
	}
}

func (h *Hub) noteRequest(by author, verb string, target, response Object) {
	code := 200
	if verb == "create" {
		code = 201
	}
	h.audit = append(h.audit, encode(Object{
		"apiVersion": "audit.k8s.io/v1", "kind": "Event", "level": "RequestResponse", "stage": "ResponseComplete", "auditID": strconv.Itoa(len(h.audit)),
		"verb": verb, "user": Object{"username": by.user}, "userAgent": by.manager, "objectRef": target,
		"responseStatus": Object{"code": code}, "responseObject": response, "requestReceivedTimestamp": h.Now, "stageTimestamp": h.Now,
	})...)
}
