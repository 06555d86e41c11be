package k8sbridge

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetfold/fleetfold/events"
)

// takeDocument sorts a document's content into the listing and the recording.
func (in *Input) takeDocument(at place, document any) error {
	o, _ := document.(object)
	switch _, wrapsObject := o["object"]; {
	case document == nil:
		return nil
	case o["specversion"] != nil:
		return at.faultf("this is a CloudEvent, not a Kubernetes object: an archive is imported on its own")
	case wrapsObject && (o["kind"] == nil || o["kind"] == "WatchEvent"):
		return in.takeEvent(at, o)
	}
	if items, isArray := document.([]any); isArray {
		in.hasListing = in.hasListing || len(items) == 0
		for i, inner := range items {
			if err := in.takeDocument(at.inside(fmt.Sprintf("[%d]", i)), inner); err != nil {
				return err
			}
		}
		return nil
	}
	in.hasListing = true
	return in.takeObjects(at, document, func(found *item) {
		if earlier := in.listed[found.Ref]; earlier != nil {
			*earlier = *found
		} else {
			in.listed[found.Ref], in.listing = found, append(in.listing, found)
		}
	})
}

func (in *Input) takeEvent(at place, event object) error {
	var when time.Time
	if event["time"] != nil {
		var err error
		if when, err = parseEventTime(textAt(event, "time")); err != nil {
			return at.faultf("the event's time, %v, is not an RFC 3339 time such as 2030-01-31T12:00:00Z", event["time"])
		}
	}
	eventType := textAt(event, "type")
	switch eventType {
	case "ADDED", "MODIFIED", "DELETED":
	case "BOOKMARK":
		in.recording = append(in.recording, &item{place: at, time: when})
		return nil
	case "ERROR":
		return at.faultf("the watch failed here (%s), so later events may be missing: import the parts before and after it one at a time",
			cmp.Or(textAt(mapAt(event, "object"), "message"), "no reason given"))
	default:
		return at.faultf("the event's type is %q, not ADDED, MODIFIED, DELETED or BOOKMARK", eventType)
	}
	return in.takeObjects(at.inside(".object"), event["object"], func(found *item) {
		found.time, found.deleted = when, eventType == "DELETED"
		in.recording = append(in.recording, found)
	})
}

// takeObjects calls keep with an object, or with each one in a List.
func (in *Input) takeObjects(at place, value any, keep func(*item)) error {
	o, ok := value.(object)
	if !ok {
		return at.faultf("expected a Kubernetes object, and found %s", describeValue(value))
	}
	kindName := textAt(o, "kind")
	if items, has := o["items"]; has && strings.HasSuffix(kindName, "List") {
		return in.takeList(at, o, items, keep)
	}
	group, _, hasGroup := strings.Cut(textAt(o, "apiVersion"), "/")
	switch {
	case kindName == "" || strings.Contains(kindName, "."):
		return at.faultf("the object has no valid kind")
	case group == "":
		return at.faultf("the %s has no apiVersion", kindName)
	case !hasGroup:
		group = ""
	}
	kind := events.KindOf(group, kindName)
	ours := findHubKind(kind) != nil
	if problem := checkName(mapAt(o, "metadata")); problem != "" && ours {
		return at.faultf("the %s %s", kindName, problem)
	} else if problem != "" {
		// Such as a Kustomization: it is no object on any hub.
		return nil
	}
	keep(in.observe(at, kind, o))
	return nil
}

func (in *Input) takeList(at place, list object, items any, keep func(*item)) error {
	members, ok := items.([]any)
	if !ok && items != nil {
		return at.faultf("items must be a list, not %s", describeValue(items))
	}
	for i, member := range members {
		// The API server leaves the kind out of the items of a typed list.
		if o, ok := member.(object); ok && o["kind"] == nil && list["kind"] != "List" {
			o["kind"], o["apiVersion"] = strings.TrimSuffix(textAt(list, "kind"), "List"), list["apiVersion"]
		}
		if err := in.takeObjects(at.inside(fmt.Sprintf(".items[%d]", i)), member, keep); err != nil {
			return err
		}
	}
	return nil
}

func checkName(metadata object) (problem string) {
	for _, field := range []string{"name", "namespace"} {
		if _, isText := metadata[field].(string); !isText && metadata[field] != nil {
			return fmt.Sprintf("has %s for metadata.%s: put it in quotes", describeValue(metadata[field]), field)
		}
	}
	if textAt(metadata, "name") == "" {
		return "has no metadata.name"
	}
	return ""
}

func (in *Input) observe(at place, kind events.Kind, o object) *item {
	found := &item{place: at}
	if findHubKind(kind) != nil {
		in.newest = later(in.newest, newestTime(o))
	}
	if in.options.KeepPayloads {
		found.payload = runtime.DeepCopyJSON(o)
	}
	if found.observation = observe(kind, o, in.options.KeepPayloads); found.problem != "" {
		in.options.Warn(at.faultf("%s is malformed, and the rules go on without it: %s", found.Ref, found.problem))
	}
	if in.count++; in.options.Progress != nil {
		in.options.Progress(in.count)
	}
	return found
}

func describeValue(value any) string {
	switch value.(type) {
	case nil:
		return "nothing"
	case string:
		return "plain text"
	case bool:
		return "true or false"
	case []any:
		return "a list"
	case object:
		return "a mapping"
	}
	return "a number"
}
