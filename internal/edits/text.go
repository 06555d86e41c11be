package edits

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
)

const notObserved = "changed, details not observed"

// maxDetails bounds the lines of one sort. The fields of an [Edit] have them all.
const maxDetails = 2 * fold.MaxCited

// String names the user, as in "release-bot (exact)".
func (a *Author) String() string {
	if a == nil {
		return ""
	}
	if a.Certainty == Unknown {
		return "an unknown user (no audit event fits)"
	}
	users := fold.ListSome(a.users(), fold.MaxCited)
	if all := a.users(); len(all) <= fold.MaxCited {
		users = strings.Join(all, " or ")
	}
	if a.OrUnknown {
		users += " or an unknown user"
	}
	return fmt.Sprintf("%s (%s)", users, a.Certainty)
}

func (a *Author) users() (users []string) {
	for _, r := range a.Requests {
		if r.Impersonated != "" {
			r.User += " as " + r.Impersonated
		}
		users = append(users, r.User)
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// By says who made the edit and with which tool, as in "by release-bot (exact) via helm". It may be empty.
func (e *Edit) By() string {
	var words []string
	if e.Author != nil {
		words = append(words, "by "+e.Author.String())
	}
	switch tools := strings.Join(e.Via, " or "); {
	case tools != "" && e.Seen == fold.Inferred && e.Action == Changed:
		// Others may have written before it in the gap.
		words = append(words, "(the last write via "+tools+")")
	case tools != "":
		words = append(words, "via "+tools)
	}
	return strings.Join(words, " ")
}

// Name names the object in few letters, for a table.
func (e *Edit) Name() string {
	noun := e.Object.Kind.Name()
	if known := products.Find(e.Object.Kind); known != nil {
		noun = cmp.Or(strings.TrimSuffix(known.Edits.Word, "s"), string(known.Edits.Of), noun)
	}
	return noun + " " + events.QualifiedName(e.Object.Namespace, e.Object.Name)
}

// Gist says in the fewest words what changed and who did it. Of a snapshot that is a value in a resource and its author,
// and not the hub's copying it.
func Gist(e *Edit) string {
	what, by := "", e.By()
	switch i := slices.IndexFunc(e.Parts, func(p Part) bool { return len(p.Values) > 0 }); {
	case len(e.Weakened) > 0:
		what = e.Name() + " weakened: " + e.Weakened[0]
	case i >= 0:
		part, v := e.Parts[i], e.Parts[i].Values[0]
		what = fmt.Sprintf("%s %s -> %s", path.Base(v.Path), cmp.Or(v.Before, "none"), cmp.Or(v.After, "none"))
		if part.Author != nil {
			by = "by " + part.Author.String()
		}
	case len(e.Fields) > 0 && !products.Find(e.Object.Kind).Edits.Status:
		what = e.Name() + ": " + e.Fields[0].describe()
	default:
		return e.Name() + strings.TrimPrefix(e.Summary, e.Object.String()+" was")
	}
	if len(e.Fields)+len(e.Parts) > 1 {
		what += " and more"
	}
	return strings.TrimSpace(what + " " + by)
}

// word fills in the summary and the details.
func (e *edit) word() {
	did := cmp.Or(e.did, string(e.Action))
	switch e.Action {
	case Deleting:
		did = "marked for deletion"
	case Found:
		did = "last written at " + fold.Stamp(e.second)
	}
	e.Summary = strings.TrimSpace(fmt.Sprintf("%s was %s %s", e.Object, did, e.By()))
	if len(e.Weakened) > 0 {
		e.Details = append(e.Details, "weakened: "+fold.ListSome(e.Weakened, maxDetails))
	}
	e.Details = append(e.Details, some(e.Fields, "field", FieldChange.describe)...)
	wraps := e.known.Edits.Wraps
	if wraps != nil {
		e.Details = append(e.Details, some(e.Parts, wraps.Noun, Part.describe)...)
	}
	switch {
	case e.Unobserved && wraps != nil && len(e.Details) > 0:
		e.Details = append(e.Details, fmt.Sprintf("the %ss' content may have %s", wraps.Noun, notObserved))
	case e.Unobserved:
		e.Details = append(e.Details, notObserved)
	}
}

func some[T any](items []T, noun string, describe func(T) string) (lines []string) {
	for _, item := range items[:min(len(items), maxDetails)] {
		lines = append(lines, describe(item))
	}
	if more := len(items) - maxDetails; more > 0 {
		lines = append(lines, "and "+fold.Count(more, "more "+noun))
	}
	return lines
}

func (p Part) describe() string {
	text := fmt.Sprintf("%s %s", p.Ref, map[Action]string{Added: "added", Changed: "changed", Deleted: "removed"}[p.Action])
	if p.Author != nil {
		text += " by " + p.Author.String()
	}
	var values []string
	for _, v := range p.Values {
		values = append(values, fmt.Sprintf("%s %s -> %s", v.Path, cmp.Or(v.Before, "none"), cmp.Or(v.After, "none")))
	}
	switch {
	case p.Other && values == nil:
		return text + ", in content that is not kept"
	case p.Other:
		return text + ": " + fold.List(values) + ", and content that is not kept"
	case values != nil:
		return text + ": " + fold.List(values)
	}
	return text
}

// Brief writes the change with at most so many characters of each side.
func (f FieldChange) Brief(most int) string {
	side := func(value jsontext.Value) string {
		if runes := []rune(string(value)); len(runes) > most {
			return string(runes[:most]) + "…"
		}
		return cmp.Or(string(value), "none")
	}
	return f.Path + ": " + side(f.Before) + " -> " + side(f.After)
}

func (f FieldChange) describe() string { return f.Brief(160) }
