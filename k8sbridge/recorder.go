package k8sbridge

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// DefaultUsageInterval is how often a cluster's resource usage is recorded if nothing else changes.
const DefaultUsageInterval = time.Hour

// A sink chains facts to a log. An [eventlog.Appender] is one.
type sink interface {
	Add(at time.Time, body events.Body) (events.Fact, error)
}

// A recorder appends the difference between what is observed and what the log holds. It does no I/O
// of its own and reads no clock, so the same calls give the same facts. It is not safe for
// concurrent use.
type recorder struct {
	*recollection
	sink          sink
	usageInterval time.Duration

	// coverage has what this recorder has said of each kind, and confirmed covers those being watched.
	coverage  map[events.Kind]events.KindCoverage
	confirmed map[events.Kind]time.Time
	// listings holds the objects seen so far in each open listing.
	listings map[events.Kind]map[events.NamespacedName]bool
	// listedBefore marks the kinds whose next listing finds changes that were missed.
	listedBefore map[events.Kind]bool
	// clusters holds each member cluster's latest version, recorded or not, since time alone can
	// make its heartbeat lapse or its usage due.
	clusters map[events.Ref]*observation
}

func newRecorder(past *recollection, to sink, usageInterval time.Duration) *recorder {
	return &recorder{
		recollection:  past,
		sink:          to,
		usageInterval: usageInterval,
		coverage:      map[events.Kind]events.KindCoverage{},
		confirmed:     map[events.Kind]time.Time{},
		listings:      map[events.Kind]map[events.NamespacedName]bool{},
		listedBefore:  map[events.Kind]bool{},
		clusters:      map[events.Ref]*observation{},
	}
}

// state appends settings or a catalog, unless the log has the same already.
func (r *recorder) state(at time.Time, body events.Body) error {
	data, err := events.Marshal(body)
	subject := events.FactSubject(body)
	if err != nil || r.stated[subject] == string(data) {
		return err
	}
	r.stated[subject] = string(data)
	_, err = r.sink.Add(at, body)
	return err
}

// cover changes the coverage of some kinds in one fact. Listing opens a listing, in place of any
// that is open. Watching ends it, and should follow [recorder.removeUnlisted] if it was complete.
// Absent removes the kind's objects.
func (r *recorder) cover(at time.Time, changes ...events.KindCoverage) error {
	var news []events.KindCoverage
	for _, change := range changes {
		kind := change.Kind
		delete(r.listings, kind)
		delete(r.confirmed, kind)
		switch change.State {
		case events.Listing:
			r.listings[kind] = map[events.NamespacedName]bool{}
		case events.Watching:
			r.confirmed[kind], r.listedBefore[kind] = at, true
		case events.Absent:
			if err := r.removeUnlisted(at, kind); err != nil {
				return err
			}
		}
		if r.coverage[kind] != change {
			r.coverage[kind], news = change, append(news, change)
		}
	}
	if len(news) == 0 {
		return nil
	}
	_, err := r.sink.Add(at, events.Coverage{Kinds: news})
	return err
}

// listed takes in an object of an open listing.
func (r *recorder) listed(at time.Time, seen *observation) error {
	r.listings[seen.Kind][nameOf(seen.Ref)] = true
	return r.record(at, seen, r.continued || r.listedBefore[seen.Kind], 0)
}

// removeUnlisted records as deleted the objects of a kind that its open listing has not shown.
func (r *recorder) removeUnlisted(at time.Time, kind events.Kind) error {
	var missing []events.Ref
	for name := range r.objects[kind] {
		if !r.listings[kind][name] {
			missing = append(missing, events.Ref{Kind: kind, Namespace: name.Namespace, Name: name.Name})
		}
	}
	slices.SortFunc(missing, events.Ref.Compare)
	for _, ref := range missing {
		if err := r.inferDeleted(at, ref); err != nil {
			return err
		}
	}
	return nil
}

// changed takes in an object that a watch showed as added or modified.
func (r *recorder) changed(at time.Time, seen *observation) error {
	r.confirm(seen.Kind, at)
	return r.record(at, seen, false, r.usageInterval)
}

// deleted takes in the last state of an object that a watch showed as deleted.
func (r *recorder) deleted(at time.Time, seen *observation) error {
	r.confirm(seen.Kind, at)
	last, known := r.last(seen.Ref)
	switch {
	case !known:
		return nil
	case replaces(seen, last):
		return r.inferDeleted(at, seen.Ref)
	}
	return r.add(at, seen.change(events.ObjectDeleted), digests{})
}

// confirm notes that all changes of a watched kind up to a time have been taken in.
func (r *recorder) confirm(kind events.Kind, until time.Time) {
	if before, watched := r.confirmed[kind]; watched && until.After(before) {
		r.confirmed[kind] = until
	}
}

// tick records the heartbeats that have lapsed and the usage that is due, and then a tick.
func (r *recorder) tick(at time.Time) error {
	for _, ref := range slices.SortedFunc(maps.Keys(r.clusters), events.Ref.Compare) {
		if _, watched := r.confirmed[ref.Kind]; watched {
			if err := r.record(at, r.clusters[ref], false, r.usageInterval); err != nil {
				return err
			}
		}
	}
	confirmed := make(map[events.Kind]time.Time, len(r.confirmed))
	for kind, until := range r.confirmed {
		confirmed[kind] = until.UTC()
	}
	_, err := r.sink.Add(at, events.Tick{Confirmed: confirmed})
	return err
}

func (r *recorder) record(at time.Time, seen *observation, inferred bool, usageInterval time.Duration) error {
	last, known := r.last(seen.Ref)
	if known && replaces(seen, last) {
		if err := r.inferDeleted(at, seen.Ref); err != nil {
			return err
		}
		known = false
	}
	change := seen.change(events.ObjectAdded)
	change.Inferred = inferred
	if isMemberCluster(seen.Kind) {
		// A heartbeat has lapsed only if it is old at a time up to which we would have seen a newer one.
		asOf, watched := r.confirmed[seen.Kind]
		if !watched {
			asOf = at
		}
		change.Heartbeat, r.clusters[seen.Ref] = seen.heartbeatAt(asOf), seen
	}
	if known {
		usageDue := seen.usage != last.usage && at.Sub(last.at) >= usageInterval
		if seen.content == last.content && change.Heartbeat == last.heartbeat && seen.uid == last.uid && !usageDue {
			return nil
		}
		change.Change = events.ObjectChanged
	}
	return r.add(at, change, seen.digests)
}

// replaces reports whether another object has taken a name. A manifest without a UID says no such thing.
func replaces(seen *observation, last recorded) bool {
	return seen.uid != last.uid && seen.uid != "" && last.uid != ""
}

func (r *recorder) inferDeleted(at time.Time, ref events.Ref) error {
	last, _ := r.last(ref)
	change := events.ObjectChange{Change: events.ObjectDeleted, Ref: ref, UID: last.uid, Inferred: true}
	return r.add(at, change, digests{})
}

func (r *recorder) add(at time.Time, change events.ObjectChange, sums digests) error {
	fact, err := r.sink.Add(at, change)
	if err != nil {
		return err
	}
	if change.Change == events.ObjectDeleted {
		delete(r.clusters, change.Ref)
	}
	r.remember(fact.Time, change, sums)
	return nil
}

func (s *observation) change(event events.ObjectEvent) events.ObjectChange {
	return events.ObjectChange{Change: event, Ref: s.Ref, UID: s.uid, Error: s.problem, Object: s.trimmed}
}
