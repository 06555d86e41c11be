package product

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// Edits says how the changes of a kind's objects are told. The zero value suits a kind that people write,
// and whose status is a controller's. Its functions take objects as a JSON decoder gives them, trimmed or not.
type Edits struct {
	// Word, if set, is a short plural by which a history can be asked for, such as "budgets".
	Word string
	// Of, if set, is the entity whose histories show the edits. An object belongs to the key with its name or,
	// if KeyField is set, with the name at that path.
	Of       events.Entity
	KeyField []string
	// Generated is set if controllers write all the objects, and CopyLabel marks those that they write
	// among others. Only somebody who asks for them is shown their edits.
	Generated bool
	CopyLabel string
	// Status is set if people write the status too, as when they approve.
	Status bool
	// Wraps is nil unless the objects hold others, whose content the log must not.
	Wraps *Wraps
	// Did, unless nil, may return a better word for an edit than "changed".
	Did func(before, after map[string]any) string
	// Weakened, unless nil, says in a few words each how an edit has made an object demand less.
	Weakened func(before, after map[string]any) []string
	// Related, unless nil, returns the objects whose edits help to explain one.
	Related func(ref events.Ref, object map[string]any) []events.Ref
}

// Wraps describes the objects inside a kind's.
type Wraps struct {
	// Noun names one, such as "template".
	Noun string
	// Parts returns them, without the fields whose changes the log shows anyway.
	Parts func(object map[string]any) []Part
	// Leads reports whether a member of that name can be on the way to a harmless field, and Harmless whether
	// a value at a JSON pointer is known to show no secret. Both are nil if no field is harmless.
	Leads    func(pointer, name string) bool
	Harmless func(pointer, value string) bool

	// OwnerLabel and RevisionLabel are set if each revision is an object of its own, which copies objects on the hub.
	// Pieces then says into how many objects a revision is split, or 0 for any but its first.
	OwnerLabel, RevisionLabel string
	Pieces                    func(object map[string]any) int
}

// A Part is a wrapped object.
type Part struct {
	events.Ref
	Content map[string]any
}

// PartOf names one by what it says of itself.
func PartOf(content map[string]any) Part {
	group, _, grouped := strings.Cut(At[string](content, "apiVersion"), "/")
	if !grouped {
		group = ""
	}
	return Part{Content: content, Ref: events.Ref{
		Kind:      events.KindOf(group, At[string](content, "kind")),
		Namespace: At[string](content, "metadata", "namespace"), Name: At[string](content, "metadata", "name"),
	}}
}

// A Revision is an object's place among the versions of what it wraps.
type Revision struct {
	// Series is the UID of the object that they are versions of or, in files that have none, made from its name.
	Series string
	Number int64
}

// Revision reports false for an object that does not say which it is.
func (w *Wraps) Revision(ref events.Ref, object map[string]any) (Revision, bool) {
	metadata := At[map[string]any](object, "metadata")
	uid, number := At[string](metadata, "uid"), Word(metadata["generation"])
	if w.OwnerLabel != "" {
		uid, number, ref.Name = "", At[string](metadata, "labels", w.RevisionLabel), At[string](metadata, "labels", w.OwnerLabel)
		if owners := At[[]any](metadata, "ownerReferences"); len(owners) > 0 {
			uid = At[string](owners[0], "uid")
		}
	}
	n, err := strconv.ParseInt(number, 10, 64)
	return Revision{cmp.Or(uid, ref.String()), n}, err == nil && ref.Name != ""
}

// At returns the value at a path of members, or zero if there is none of that type.
func At[T any](value any, path ...string) T {
	for _, name := range path {
		members, _ := value.(map[string]any)
		value = members[name]
	}
	found, _ := value.(T)
	return found
}

// Word writes a string, a number or a boolean as plain text, and nothing for any other value.
func Word(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	case int64, bool:
		return fmt.Sprint(value)
	}
	return ""
}
