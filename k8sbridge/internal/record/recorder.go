// Package record compares what is observed with what a log holds, and appends a fact only if something that is kept has changed.
package record

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// DefaultUsageInterval is how often a cluster's resource usage is recorded if nothing else changes.
const DefaultUsageInterval = time.Hour

// A Sink chains facts to a log, without I/O. An [eventlog.Appender] is one.
type Sink interface {
	Add(at time.Time, body events.Body) (events.Fact, error)
}

// A Recorder appends the difference between what is observed and what the log holds. It does no I/O
// and reads no clock, so the same calls give the same facts. It is not safe for concurrent use.
//
// Like a [bufio.Writer], it keeps its first error and appends nothing after it.
type Recorder struct {
	*State
	// Err must be checked before the facts or the state are relied on. Setting it stops the recorder.
	Err           error
	Sink          Sink
	usageInterval time.Duration
	// Sequence is that of the last fact that this recorder appended.
	Sequence uint64
	// Coverage has what this recorder has said of each kind, and Confirmed covers those being watched, in UTC.
	Coverage  map[events.Kind]events.KindCoverage
	Confirmed map[events.Kind]time.Time
	// Listings holds the keys of the objects seen so far in each open listing.
	Listings map[events.Kind]map[string]bool
	// listedBefore marks the kinds whose next listing finds changes that were missed.
	listedBefore map[events.Kind]bool
	// clusters holds the latest version, recorded or not, of each object with a heartbeat, since time
	// alone can make that lapse or its usage due.
	clusters map[events.Ref]*trim.Observation
	// series holds, by [product.Revision.Series], what the last two revisions wrapped. It is never stored.
	series map[string]*series
	// unrecorded has the managed fields of the objects that were lately written without adding a fact.
	unrecorded map[events.Ref]*events.Via
}

// New returns a recorder that goes on from a log's state.
func New(past *State, to Sink, usageInterval time.Duration) *Recorder {
	return &Recorder{
		State: past, Sink: to, usageInterval: usageInterval,
		Coverage:     map[events.Kind]events.KindCoverage{},
		Confirmed:    map[events.Kind]time.Time{},
		Listings:     map[events.Kind]map[string]bool{},
		listedBefore: map[events.Kind]bool{},
		clusters:     map[events.Ref]*trim.Observation{},
		series:       map[string]*series{},
		unrecorded:   map[events.Ref]*events.Via{},
	}
}

// Append adds a fact, whatever the log holds. It does not update the state, so objects have methods of their own.
func (r *Recorder) Append(at time.Time, body events.Body) (fact events.Fact) {
	if r.Err == nil {
		fact, r.Err = r.Sink.Add(at, body)
		r.Sequence = max(r.Sequence, fact.Sequence)
	}
	return fact
}

// Declare appends settings or a catalog, unless the log has the same already.
func (r *Recorder) Declare(at time.Time, body events.Body) {
	data, err := events.Marshal(body)
	r.Err = cmp.Or(r.Err, err)
	if subject := events.FactSubject(body); r.stated[subject] != string(data) {
		r.stated[subject] = string(data)
		r.Append(at, body)
	}
}

// Cover changes the coverage of some kinds in one fact. Listing opens a listing, in place of any
// that is open. Watching ends it, and should follow [Recorder.RemoveUnlisted] if it was complete.
// Absent removes the kind's objects.
func (r *Recorder) Cover(at time.Time, changes ...events.KindCoverage) {
	var news []events.KindCoverage
	for _, change := range changes {
		kind := change.Kind
		delete(r.Listings, kind)
		delete(r.Confirmed, kind)
		switch change.State {
		case events.Listing:
			r.Listings[kind] = map[string]bool{}
		case events.Watching:
			r.Confirmed[kind], r.listedBefore[kind] = at.UTC(), true
		case events.Absent:
			r.RemoveUnlisted(at, kind)
		}
		if r.Coverage[kind] != change {
			r.Coverage[kind], news = change, append(news, change)
		}
	}
	if len(news) > 0 {
		r.Append(at, events.Coverage{Kinds: news})
	}
}

// Listed takes in an object of an open listing.
func (r *Recorder) Listed(at time.Time, seen *trim.Observation) {
	r.record(at, seen, r.continued || r.listedBefore[seen.Kind], 0)
	r.CountAsListed(seen.Ref)
}

// CountAsListed keeps an object from being removed at the end of its kind's open listing.
func (r *Recorder) CountAsListed(ref events.Ref) {
	r.Listings[ref.Kind][r.Objects[ref.Kind].storedKey(ref)] = true
}

// RemoveUnlisted records as deleted the objects of a kind that its open listing has not shown.
func (r *Recorder) RemoveUnlisted(at time.Time, kind events.Kind) {
	var missing []events.Ref
	for key, packed := range r.Objects[kind] {
		if !r.Listings[kind][key] {
			name, _ := unpack(packed)
			missing = append(missing, events.Ref{Kind: kind, Namespace: name.Namespace, Name: name.Name})
		}
	}
	slices.SortFunc(missing, events.Ref.Compare)
	for _, ref := range missing {
		r.inferDeleted(at, ref)
	}
}

// Watched takes in an object that a watch showed as added or modified, or the last state of one that it showed as deleted.
func (r *Recorder) Watched(at time.Time, seen *trim.Observation, deleted bool) {
	r.Confirm(seen.Kind, at)
	switch last, known := r.Last(seen.Ref); {
	case !deleted:
		r.record(at, seen, false, r.usageInterval)
	case known && replaces(seen, last):
		r.inferDeleted(at, seen.Ref)
	case known:
		r.add(at, seen.Change(events.ObjectDeleted), trim.Digests{})
	}
}

// Read takes in an object that was read apart from its watch. seen is nil if there is no such object.
func (r *Recorder) Read(at time.Time, ref events.Ref, seen *trim.Observation) {
	if seen != nil {
		r.record(at, seen, true, 0)
	} else if _, known := r.Last(ref); known {
		r.inferDeleted(at, ref)
	}
}

// Confirm notes that all changes of a watched kind up to a time have been taken in.
func (r *Recorder) Confirm(kind events.Kind, until time.Time) {
	if before, watched := r.Confirmed[kind]; watched && until.After(before) {
		r.Confirmed[kind] = until.UTC()
	}
}

// Tick records the heartbeats that have lapsed and the usage that is due, and then a tick.
func (r *Recorder) Tick(at time.Time) {
	for _, ref := range slices.SortedFunc(maps.Keys(r.clusters), events.Ref.Compare) {
		if _, watched := r.Confirmed[ref.Kind]; watched {
			r.record(at, r.clusters[ref], false, r.usageInterval)
		}
	}
	maps.DeleteFunc(r.unrecorded, func(_ events.Ref, via *events.Via) bool { return !isRecent(via, at) })
	r.Append(at, events.Tick{Confirmed: maps.Clone(r.Confirmed)})
}

func (r *Recorder) record(at time.Time, seen *trim.Observation, inferred bool, usageInterval time.Duration) {
	last, known := r.Last(seen.Ref)
	if known && replaces(seen, last) {
		r.inferDeleted(at, seen.Ref)
		known = false
	}
	change := seen.Change(events.ObjectAdded)
	change.Inferred = inferred
	contents := r.compare(seen.Wrapped)
	if !known || seen.Wrapped != nil && !seen.Wrapped.Immutable {
		change.Contents = contents
	}
	if trim.HasHeartbeat(seen.Kind) {
		// A heartbeat has lapsed only if it is old at a time up to which we would have seen a newer one.
		asOf, watched := r.Confirmed[seen.Kind]
		if !watched {
			asOf = at
		}
		seen = heardBy(seen, at, r.clusters[seen.Ref], last)
		change.Heartbeat, r.clusters[seen.Ref] = seen.HeartbeatAt(asOf), seen
	}
	if known {
		usageDue := seen.Usage != last.Usage && at.Sub(last.at) >= usageInterval
		if seen.Content == last.Content && change.Heartbeat == last.Heartbeat && seen.UID == last.UID && !usageDue {
			r.passOver(at, seen)
			return
		}
		change.Change = events.ObjectChanged
	}
	if !known || inferred || !seen.StatusSince {
		change.Via = r.via(seen)
	}
	r.add(at, change, seen.Digests)
}

// replaces reports whether another object has taken a name. A manifest without a UID says no such thing.
func replaces(seen *trim.Observation, last Entry) bool {
	return seen.UID != last.UID && seen.UID != "" && last.UID != ""
}

func (r *Recorder) inferDeleted(at time.Time, ref events.Ref) {
	last, _ := r.Last(ref)
	change := events.ObjectChange{Change: events.ObjectDeleted, Ref: ref, UID: last.UID, Inferred: true}
	r.add(at, change, trim.Digests{})
}

func (r *Recorder) add(at time.Time, change events.ObjectChange, sums trim.Digests) {
	if change.Change == events.ObjectDeleted {
		delete(r.clusters, change.Ref)
		delete(r.series, change.UID)
	}
	r.remember(r.Append(at, change).Time, change, sums)
}

// heardBy returns a member cluster that was seen at a time, with its heartbeat dated no later than
// when it was first seen. The member agent stamps a heartbeat by its own clock, and one that is ahead
// would keep a dead cluster alive for as long. previous, which may be nil, is the version seen before.
func heardBy(s *trim.Observation, at time.Time, previous *trim.Observation, last Entry) *trim.Observation {
	latest := at
	switch {
	case previous != nil && previous.Stamp == s.Stamp:
		latest = previous.Heartbeat
	case last.Stamp == s.Stamp && last.Heartbeat == events.HeartbeatLapsed:
		// Starting again does not revive it.
		latest = time.Time{}
	case last.Stamp == s.Stamp && last.Heartbeat == events.HeartbeatAlive:
		latest = last.at
	}
	if !s.Heartbeat.After(latest) {
		return s
	}
	// An import may play its observations twice.
	heard := *s
	heard.Heartbeat = latest
	return &heard
}

// A Chain is a [Sink] that stores nothing, and hands each fact to Made.
type Chain struct {
	// Head is the last fact. From the zero value, the chain opens a new log.
	Head events.Position
	Made func(events.Fact) error
}

// Add implements [Sink].
func (c *Chain) Add(at time.Time, body events.Body) (events.Fact, error) {
	if _, opens := body.(events.LogOpened); c.Head.Sequence == 0 && !opens {
		if _, err := c.Add(at, events.LogOpened{Log: uuid.Nil, Format: events.Format}); err != nil {
			return events.Fact{}, err
		}
	}
	fact, err := c.Head.Next(at, body)
	if err != nil {
		return events.Fact{}, err
	}
	c.Head = fact.Position
	return fact, c.Made(fact)
}
