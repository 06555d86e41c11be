package load

import (
	"fmt"
	"hash/fnv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
)

// A draft is an object's parts. Each is JSON members, in order and without the braces around them.
type draft struct {
	events.Ref
	version string
	// specChanges raise the generation.
	specChanges int
	// annotations, finalizers and labels go into the metadata.
	annotations, finalizers, labels string
	// body follows the metadata.
	body string
	// fields names what its controllers manage.
	fields string
}

func (f *Fleet) finish(d draft) Object {
	uid := uuid.NewSHA1(uuid.Nil, []byte(d.String())).String()
	f.revision++
	var b strings.Builder
	optional := func(format, members string) {
		if members != "" {
			fmt.Fprintf(&b, format, members)
		}
	}
	fmt.Fprintf(&b, `{"apiVersion":"%s/%s","kind":"%s","metadata":{`, d.Kind.Group(), d.version, d.Kind.Name())
	optional(`"annotations":{%s},`, d.annotations)
	fmt.Fprintf(&b, `"creationTimestamp":"%s",`, stamp(f.created(d.Ref)))
	optional(`"finalizers":[%s],`, d.finalizers)
	fmt.Fprintf(&b, `"generation":%d,`, 1+d.specChanges)
	optional(`"labels":{%s},`, d.labels)
	if !f.Trimmed && d.fields != "" {
		fmt.Fprintf(&b, `"managedFields":[{"apiVersion":"%s/%s","fieldsType":"FieldsV1","fieldsV1":{%s},"manager":"controller","operation":"Update","time":"%s"}],`,
			d.Kind.Group(), d.version, d.fields, stamp(f.Now))
	}
	fmt.Fprintf(&b, `"name":"%s",`, d.Name)
	optional(`"namespace":"%s",`, d.Namespace)
	fmt.Fprintf(&b, `"resourceVersion":"%d","uid":"%s"},%s}`, f.revision, uid, d.body)
	return Object{Ref: d.Ref, UID: uid, JSON: []byte(b.String())}
}

// noise is a number that looks random, and is the same for the same text.
func noise(text string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(text)) // A hash takes anything.
	sum := hash.Sum64() * 0x9e3779b97f4a7c15
	return sum ^ sum>>32
}

func (f *Fleet) created(ref events.Ref) time.Time {
	return f.born.Add(time.Duration(noise(ref.Namespace+ref.Name)%3000) * time.Second)
}

func stamp(at time.Time) string { return at.Format(time.RFC3339) }

func condition(conditionType string, status events.ConditionStatus, reason, message string, at time.Time) string {
	return conditionAt(1, conditionType, status, reason, message, at)
}

func conditionAt(generation int, conditionType string, status events.ConditionStatus, reason, message string, at time.Time) string {
	return fmt.Sprintf(`{"lastTransitionTime":"%s","message":"%s","observedGeneration":%d,"reason":"%s","status":"%s","type":"%s"}`,
		stamp(at), message, generation, reason, status, conditionType)
}

// managed writes the managed fields of a mapping that has members of those names.
func managed(mapping, names string) string {
	return fmt.Sprintf(`"f:%s":{".":{},"f:%s":{}}`, mapping, strings.Join(strings.Fields(names), `":{},"f:`))
}

// managedConditions writes the managed fields of a status that has conditions of those types.
func managedConditions(types string) string {
	var each []string
	for conditionType := range strings.FieldsSeq(types) {
		each = append(each, fmt.Sprintf(`"k:{\"type\":\"%s\"}":{".":{},"f:lastTransitionTime":{},"f:message":{},`+
			`"f:observedGeneration":{},"f:reason":{},"f:status":{},"f:type":{}}`, conditionType))
	}
	return `"f:status":{".":{},"f:conditions":{".":{},` + strings.Join(each, ",") + `}}`
}
