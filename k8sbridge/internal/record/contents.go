package record

import (
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// maxContents is about how many bytes a comparison may add to a fact. The largest object leaves that much room.
const maxContents = 24 << 10

// A series has the newest revision that was seen of what some object wraps, and perhaps the one before.
type series struct{ newest, before revision }

type revision struct {
	number int64
	parts  map[events.Ref]trim.Part
}

// compare remembers what an object wraps. It returns nil unless that is news, and an earlier revision was seen.
func (r *Recorder) compare(wrapped *trim.Wrapped) *events.Contents {
	if wrapped == nil {
		return nil
	}
	s := r.series[wrapped.Series]
	switch {
	case s == nil || !wrapped.Immutable && wrapped.Number < s.newest.number:
		s = &series{newest: revision{wrapped.Number, maps.Clone(wrapped.Parts)}}
		r.series[wrapped.Series] = s
	case wrapped.Number > s.newest.number:
		s.before, s.newest = s.newest, revision{wrapped.Number, maps.Clone(wrapped.Parts)}
	case wrapped.Number == s.newest.number && wrapped.Immutable:
		// It may be another piece of that revision.
		maps.Copy(s.newest.parts, wrapped.Parts)
	default:
		return nil
	}
	if s.before.parts == nil {
		return nil
	}
	return s.before.compare(wrapped.Parts)
}

func (v revision) compare(parts map[events.Ref]trim.Part) *events.Contents {
	const overhead = 48
	contents, size := &events.Contents{Since: v.number}, 0
	for _, ref := range slices.SortedFunc(maps.Keys(parts), events.Ref.Compare) {
		was, seen := v.parts[ref]
		change := events.ContentChange{Ref: ref}
		if seen {
			change.Values, change.Other = compareValues(was, parts[ref]), was.Rest != parts[ref].Rest
			if !change.Other && len(change.Values) == 0 {
				continue
			}
		}
		size += overhead + len(ref.Kind) + len(ref.Namespace) + len(ref.Name)
		for _, value := range change.Values {
			size += overhead + len(value.Path) + len(value.Before) + len(value.After)
		}
		switch {
		case size > maxContents:
			contents.Partial = true
			return contents
		case seen:
			contents.Changed = append(contents.Changed, change)
		default:
			contents.New = append(contents.New, ref)
		}
	}
	return contents
}

func compareValues(was, is trim.Part) (changes []events.ValueChange) {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(was.Values)), maps.Keys(is.Values))
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		if was.Values[path] != is.Values[path] && !slices.Contains(was.Withheld, path) && !slices.Contains(is.Withheld, path) {
			changes = append(changes, events.ValueChange{Path: path, Before: was.Values[path], After: is.Values[path]})
		}
	}
	return changes
}
