package files

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/spool"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// An inputFile is the content of one file, kept apart until all of it has been read.
type inputFile struct {
	options ReadOptions
	spool   *spool.File
	// count goes on from that of the files before.
	count                  uint64
	hasContent, hasListing bool
	listing, nameless      []*item
	recording              *spool.List[item]
	kinds                  map[events.Kind]bool
	pages                  []page
	// failures are the API server's errors, saved in place of its answers.
	failures            []*InputError
	malformed, misnamed []*InputError
}

// takeDocument sorts a document's content into the listing and the recording.
func (f *inputFile) takeDocument(at place, document any) error {
	f.hasContent = f.hasContent || document != nil
	o, _ := document.(untyped.Object)
	switch _, wrapsObject := o["object"]; {
	case document == nil:
		return nil
	case o["specversion"] != nil:
		return at.faultf("this is a CloudEvent, not a Kubernetes object: an archive is imported on its own")
	case wrapsObject && (o["kind"] == nil || o["kind"] == "WatchEvent"):
		return f.takeEvent(at, o)
	case o["kind"] == "Status" && groupOf(o) == "":
		f.failures = append(f.failures, at.faultf("this is an error from the API server, %s", describeStatus(o)))
		return nil
	}
	if items, isArray := document.([]any); isArray {
		f.hasListing = f.hasListing || len(items) == 0
		for i, inner := range items {
			if err := f.takeDocument(at.inside(fmt.Sprintf("[%d]", i)), inner); err != nil {
				return err
			}
		}
		return nil
	}
	f.hasListing = true
	return f.takeObjects(at, document, func(found *item) { f.listing = append(f.listing, found) })
}

func describeStatus(status untyped.Object) string {
	text := cmp.Or(untyped.Text(status, "reason"), untyped.Text(status, "status"), "a Status")
	if code, ok := status["code"].(int64); ok {
		text = fmt.Sprint(code, " ", text)
	}
	if message := untyped.Text(status, "message"); message != "" {
		text += " (" + message + ")"
	}
	return text
}

func (f *inputFile) takeEvent(at place, event untyped.Object) error {
	when, err := parseEventTime(untyped.Text(event, "time"))
	if err != nil && event["time"] != nil {
		return at.faultf("the event's time, %v, is not an RFC 3339 time such as 2030-01-31T12:00:00Z", event["time"])
	}
	eventType := untyped.Text(event, "type")
	switch eventType {
	case "ADDED", "MODIFIED", "DELETED":
	case "BOOKMARK":
		f.addEvent(&item{Place: at, Time: when, Version: versionOf(untyped.Map(event, "object"))})
		return nil
	case "ERROR":
		return at.faultf("the watch failed here (%s), so later events may be missing: import the parts before and after it one at a time",
			cmp.Or(untyped.Text(untyped.Map(event, "object"), "message"), "no reason given"))
	default:
		return at.faultf("the event's type is %q, not ADDED, MODIFIED, DELETED or BOOKMARK", eventType)
	}
	return f.takeObjects(at.inside(".object"), event["object"], func(found *item) {
		found.Time, found.Added, found.Deleted = when, eventType == "ADDED", eventType == "DELETED"
		f.addEvent(found)
	})
}

func (f *inputFile) addEvent(event *item) {
	event.Index = f.recording.Len()
	f.recording.Add(event)
}

// takeObjects calls keep with an object, or with each one in a List.
func (f *inputFile) takeObjects(at place, value any, keep func(*item)) error {
	o, ok := value.(untyped.Object)
	if !ok {
		return at.faultf("expected a Kubernetes object, and found %s", describeValue(value))
	}
	kindName := untyped.Text(o, "kind")
	if items, has := o["items"]; has && strings.HasSuffix(kindName, "List") {
		return f.takeList(at, o, items, keep)
	}
	switch apiVersion := untyped.Text(o, "apiVersion"); {
	case kindName == "" && o["items"] != nil:
		return at.faultf("the list has no kind: kubectl writes that after the items, so the file may be cut short")
	case kindName == "":
		return at.faultf("the object has no valid kind")
	case strings.Contains(kindName, "."):
		return at.faultf("the object has no valid kind: %q has a dot, and a group belongs in apiVersion", kindName)
	case apiVersion == "" || apiVersion[0] == '/':
		return at.faultf("the %s has no apiVersion", kindName)
	}
	kind := events.KindOf(groupOf(o), kindName)
	ours := products.Find(kind) != nil
	if problem := checkName(untyped.Map(o, "metadata")); problem != "" && ours {
		return at.faultf("the %s %s", kindName, problem)
	} else if problem != "" {
		f.nameless = append(f.nameless, &item{Observation: &trim.Observation{Ref: events.Ref{Kind: kind}}, APIVersion: untyped.Text(o, "apiVersion")})
		return nil
	}
	keep(f.observe(at, kind, o))
	return nil
}

// groupOf returns the API group of an object or a list, which is empty for the core group.
func groupOf(o untyped.Object) string {
	if group, _, hasGroup := strings.Cut(untyped.Text(o, "apiVersion"), "/"); hasGroup {
		return group
	}
	return ""
}

func (f *inputFile) takeList(at place, list untyped.Object, items any, keep func(*item)) error {
	members, ok := items.([]any)
	if !ok && items != nil {
		return at.faultf("items must be a list, not %s", describeValue(items))
	}
	itemKind := strings.TrimSuffix(untyped.Text(list, "kind"), "List")
	if itemKind != "" && !strings.Contains(itemKind, ".") {
		f.kinds[events.KindOf(groupOf(list), itemKind)] = true
	}
	f.pages = append(f.pages, pageOf(at, list, len(members)))
	for i, member := range members {
		// The API server leaves the kind out of the items of a typed list.
		if o, ok := member.(untyped.Object); ok && o["kind"] == nil && itemKind != "" {
			o["kind"], o["apiVersion"] = itemKind, list["apiVersion"]
		}
		if err := f.takeObjects(at.inside(fmt.Sprintf(".items[%d]", i)), member, keep); err != nil {
			return err
		}
	}
	return nil
}

func checkName(metadata untyped.Object) (problem string) {
	for _, field := range []string{"name", "namespace"} {
		if _, isText := metadata[field].(string); !isText && metadata[field] != nil {
			return fmt.Sprintf("has %s for metadata.%s: put it in quotes", describeValue(metadata[field]), field)
		}
	}
	if untyped.Text(metadata, "name") == "" {
		return "has no metadata.name"
	}
	return ""
}

func (f *inputFile) observe(at place, kind events.Kind, o untyped.Object) *item {
	found := &item{Place: at, APIVersion: untyped.Text(o, "apiVersion"), Version: versionOf(o)}
	f.kinds[kind] = true
	if known := products.Find(kind); known != nil {
		found.Mentions = mentionsOf(known, o)
	}
	if f.options.KeepPayloads {
		payload, _ := json.Marshal(o, untyped.Lenient) // It was decoded from JSON.
		found.Payload = f.spool.Append(payload)
	}
	found.Observation = trim.Observe(kind, o, f.options.KeepPayloads)
	found.Kept, found.Trimmed = f.spool.Append(found.Trimmed), nil
	if found.Problem != "" {
		f.malformed = append(f.malformed, at.faultf("%s is malformed, and the rules go on without it: %s", found.Ref, found.Problem))
	}
	if products.Find(kind) != nil && !couldExist(found.Ref) {
		f.misnamed = append(f.misnamed, at.faultf("no hub accepts a %s named %q, so what should refer to it may not: use lower-case letters, digits and hyphens",
			kind.Name(), events.QualifiedName(found.Namespace, found.Name)))
	}
	f.count++
	f.options.Progress(f.count)
	return found
}

func couldExist(ref events.Ref) bool {
	return len(validation.IsDNS1123Subdomain(ref.Name)) == 0 && (ref.Namespace == "" || len(validation.IsDNS1123Label(ref.Namespace)) == 0)
}

// versionOf returns the resourceVersion of an object or a list, or 0 if it is not a number.
func versionOf(o untyped.Object) uint64 {
	version, err := strconv.ParseUint(fmt.Sprint(untyped.Map(o, "metadata")["resourceVersion"]), 10, 64)
	if err != nil {
		return 0
	}
	return version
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
	case untyped.Object:
		return "a mapping"
	}
	return "a number"
}
