package files

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/spool"
)

// A watch is one file's events.
type watch struct {
	events *spool.List[item]
	// corrected has, by their index, the times that replace wrong ones.
	corrected map[int]time.Time
}

func (w *watch) all(yield func(*item) bool) {
	for event := range w.events.All {
		if corrected, wrong := w.corrected[event.Index]; wrong {
			event.Time = corrected
		}
		if !yield(event) {
			return
		}
	}
}

// mergeWatches makes one recording of each file's events, since kubectl watches one kind at a time.
// Times decide the order. Where there are none, resourceVersions do: a hub counts the writes of all kinds together.
func (in *Input) mergeWatches(watches []*watch, now time.Time) error {
	ends, count := findEnds(watches)
	in.datedEvents = count
	in.doubtEnds(ends, now)
	dated, undated := spool.NewList[item](in.spool), spool.NewList[item](in.spool)
	for _, w := range watches {
		order := numbering{highest: map[events.Ref]uint64{}}
		restarted := restarts{places: map[events.Kind][]place{}, last: map[events.Ref]sighting{}}
		for event, err := range in.settleTimes(w) {
			if err != nil {
				return err
			}
			order.number(event)
			restarted.take(event)
			if event.Time.IsZero() {
				undated.Add(event)
			} else {
				dated.Add(event)
			}
		}
		in.warnOfEach(restarted.lost(), "objects may have been deleted")
	}
	in.recording = dated
	if len(watches) > 1 || undated.Len() > 0 {
		in.recording = spool.NewList[item](in.spool)
		for event := range interleave(dated.Sorted(byTime), undated.Sorted(byOrder)) {
			in.recording.Add(event)
		}
	}
	in.firstEvent = first(in.recording.All)
	return nil
}

func byOrder(a, b *item) int { return cmp.Compare(a.Order, b.Order) }

func byTime(a, b *item) int { return cmp.Or(a.Time.Compare(b.Time), byOrder(a, b)) }

func first(items iter.Seq[*item]) *item {
	for found := range items {
		return found
	}
	return nil
}

// firstDated returns the first event, or nil if the events have no times.
func (in *Input) firstDated() *item {
	if in.firstEvent == nil || in.firstEvent.Time.IsZero() {
		return nil
	}
	return in.firstEvent
}

// interleave puts each undated event before the first dated one that the hub wrote after it, with the time of the one before.
func interleave(dated, undated iter.Seq[*item]) iter.Seq[*item] {
	previous := first(dated)
	if previous == nil {
		return undated
	}
	return func(yield func(*item) bool) {
		for event := range spool.Merge(undated, dated, byOrder) {
			if event.Time.IsZero() {
				event.Time = previous.Time
			}
			previous = event
			if !yield(event) {
				return
			}
		}
	}
}

// A numbering gives each of one file's events its order.
type numbering struct {
	previous uint64
	highest  map[events.Ref]uint64
}

// number keeps an event without a resourceVersion of its own behind its predecessor, and so a deletion
// that only repeats the object's last.
func (n *numbering) number(event *item) {
	var ref events.Ref
	if event.Observation != nil {
		ref = event.Ref
	}
	event.Order = event.Version
	if event.Version == 0 || event.Deleted && event.Version <= n.highest[ref] {
		event.Order = max(n.previous, n.highest[ref])
	}
	n.previous, n.highest[ref] = event.Order, max(n.highest[ref], event.Order)
}

// restarts finds the objects that a restarted watch did not list again. No event tells of a
// deletion between the two watches. A restart shows as a second addition of an object.
type restarts struct {
	places map[events.Kind][]place
	// last has the latest event of each object that still exists.
	last map[events.Ref]sighting
}

type sighting struct {
	ref             events.Ref
	index, restarts int
}

func (r *restarts) take(event *item) {
	if event.Observation == nil {
		return
	}
	if before, exists := r.last[event.Ref]; exists && event.Added && before.restarts == len(r.places[event.Kind]) {
		r.places[event.Kind] = append(r.places[event.Kind], event.Place)
	}
	r.last[event.Ref] = sighting{event.Ref, event.Index, len(r.places[event.Kind])}
	if event.Deleted {
		delete(r.last, event.Ref)
	}
}

func (r *restarts) lost() (warnings []*InputError) {
	for _, seen := range slices.SortedFunc(maps.Values(r.last), func(a, b sighting) int { return cmp.Compare(a.index, b.index) }) {
		if places := r.places[seen.ref.Kind]; seen.restarts < len(places) {
			warnings = append(warnings, places[seen.restarts].faultf(
				"the watch began again here without %s, which is kept although it may have been deleted meanwhile", seen.ref))
		}
	}
	return warnings
}
