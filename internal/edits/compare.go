package edits

import (
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

const (
	// maxSkew is how far the bridge's clock may be behind the hub's, and maxLag how late a watch may show a change.
	// They count only where the object itself does not date an edit.
	maxSkew = 2 * time.Second
	maxLag  = 10 * time.Second
)

// An edit is an [Edit] with the evidence for its author.
type edit struct {
	Edit
	known *product.Descriptor
	// before is nil if the log has no earlier version.
	before, after *version
	// second is when it was written, by the hub's clock, or zero.
	second time.Time
	// ofStatus is set if all that changed is in the status.
	ofStatus bool
	// did, unless empty, says it better than the action.
	did string
	// key is the name of the key that the object belongs to.
	key string
}

// between returns the edit that turns one version, which may be nil, into the next. It returns nil if there was none.
func between(before, after *version) *edit {
	e := &edit{Edit: Edit{Object: after.Ref, Citation: after.Citation}, known: after.known, before: before.shed(), after: after.shed()}
	switch created := after.metadata.CreationTimestamp; {
	case after.Change == events.ObjectDeleted:
		e.Action = Deleted
	case after.isRevision() && (before != nil || after.known.Edits.Wraps.Pieces(after.object()) == 0):
		return nil
	case before == nil && after.Via != nil && after.Via.Time.After(created) && !after.isRevision():
		e.Action, e.Via, e.second = Found, after.Via.Managers, after.Via.Time
	case before == nil && after.Change == events.ObjectChanged && !after.isRevision() && after.metadata.Generation != 1:
		return nil
	case before == nil:
		e.Action, e.second = Added, created
		if after.Via != nil && !after.Via.Time.After(created) {
			e.Via = after.Via.Managers
		}
	case after.deleting() && !before.deleting() && before.Object != nil:
		e.Action = Deleting
		e.second, _ = time.Parse(time.RFC3339, after.metadata.DeletionTimestamp)
	case after.sameWriting(before) || !e.compare(before, after):
		return nil
	}
	e.key = keyOf(after)
	if before != nil && after.Object == nil {
		e.key = keyOf(before)
	}
	return e
}

func keyOf(v *version) string {
	switch edits := &v.known.Edits; {
	case v.isRevision():
		return v.metadata.Labels[edits.Wraps.OwnerLabel]
	case edits.KeyField != nil:
		return product.At[string](v.object(), edits.KeyField...)
	}
	return v.Name
}

// compare reports whether anything was changed.
func (e *edit) compare(before, after *version) bool {
	e.Action = Changed
	was, is := before.object(), after.object()
	if was == nil || is == nil {
		e.Unobserved = true
		e.findManager()
		return true
	}
	e.Fields = compareFields("", writing(e.known, was), writing(e.known, is))
	inSpec := func(f FieldChange) bool {
		return !strings.HasPrefix(f.Path, "metadata.") && !strings.HasPrefix(f.Path, "status.")
	}
	newGeneration := before.metadata.Generation != after.metadata.Generation && before.metadata.Generation > 0 && after.metadata.Generation > 0
	if e.Fields == nil && !newGeneration {
		return false
	}
	e.ofStatus = !newGeneration && !slices.ContainsFunc(e.Fields, func(f FieldChange) bool { return !strings.HasPrefix(f.Path, "status.") })
	if did := e.known.Edits.Did; did != nil {
		e.did = did(was, is)
	}
	if weakened := e.known.Edits.Weakened; weakened != nil {
		e.Weakened = weakened(was, is)
	}
	if wraps := e.known.Edits.Wraps; wraps != nil {
		contents := after.Contents
		if contents != nil && contents.Since != before.metadata.Generation {
			contents = nil
		}
		var compared bool
		e.Parts, compared = compareParts(refsOf(wraps, was), refsOf(wraps, is), contents)
		e.Unobserved = newGeneration && !compared
	}
	e.Unobserved = e.Unobserved || newGeneration && e.Parts == nil && !slices.ContainsFunc(e.Fields, inSpec)
	e.findManager()
	return true
}

// findManager names none unless the newest managed fields are this edit's. Removing a field leaves them as they were.
func (e *edit) findManager() {
	via, earlier := e.after.Via, e.before.Via
	if via == nil {
		return
	}
	sets := slices.ContainsFunc(e.Fields, func(f FieldChange) bool { return f.After != nil })
	// Only the edit's own entry can be new.
	fresh := via.Managers
	switch {
	case via.Prior:
		fresh = nil
	case earlier != nil && earlier.Time.Equal(via.Time):
		fresh = slices.DeleteFunc(slices.Clone(fresh), func(manager string) bool { return slices.Contains(earlier.Managers, manager) })
	case earlier != nil && earlier.Time.After(via.Time), earlier == nil && !via.Time.After(e.before.Time):
		fresh = nil
	}
	// The bridge remembers a write that made no fact, such as one of an annotation, only for a while.
	timely := e.Seen == fold.Inferred || e.Time.Sub(via.Time) < maxSkew+time.Second
	switch {
	case len(fresh) > 0 && (sets || timely):
		e.Via, e.second = fresh, via.Time
	case sets && timely && e.Seen != fold.Inferred:
		e.Via, e.second = via.Managers, via.Time
	}
}

func refsOf(wraps *product.Wraps, objects ...mapping) map[events.Ref]bool {
	refs := map[events.Ref]bool{}
	for _, object := range objects {
		for _, part := range wraps.Parts(object) {
			refs[part.Ref] = true
		}
	}
	return refs
}

// compareParts joins the names that the log keeps with what the bridge compared, which may be nil. It reports
// whether that covers all the parts that stayed.
func compareParts(was, is map[events.Ref]bool, contents *events.Contents) (parts []Part, compared bool) {
	stayed := false
	for ref := range is {
		stayed = stayed || was[ref]
		if !was[ref] {
			parts = append(parts, Part{ContentChange: events.ContentChange{Ref: ref}, Action: Added})
		}
	}
	for ref := range was {
		if !is[ref] {
			parts = append(parts, Part{ContentChange: events.ContentChange{Ref: ref}, Action: Deleted})
		}
	}
	if contents != nil {
		for _, change := range contents.Changed {
			parts = append(parts, Part{ContentChange: change, Action: Changed})
		}
		compared = !contents.Partial && !slices.ContainsFunc(contents.New, func(ref events.Ref) bool { return was[ref] })
	}
	slices.SortFunc(parts, func(a, b Part) int { return a.Compare(b.Ref) })
	return parts, compared || !stayed
}
