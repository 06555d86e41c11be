package files

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// A player passes input through a recorder, making the coverage and the ticks that a bridge would have.
type player struct {
	input    *Input
	recorder *record.Recorder
	settings events.Settings
	// complete says that the listing holds every kind, and that an object missing from it no longer exists.
	complete bool
	// undated is the time of the listing. It is also that of the events, if none has its own.
	undated time.Time
	// until, unless zero, is when the input is taken to end.
	until time.Time
	// rewound are the objects whose resourceVersions have gone back since the log's last fact.
	rewound map[events.Ref]bool
	// played is called after each item, and told whether the recorder took it. Its error ends the play.
	played func(found *item, taken bool) error

	kinds []events.Kind
	// newest has the newest version played of each object. outdated counts the items that came after a newer one.
	newest        map[events.Ref]played
	outdated      int
	firstOutdated *item
	// ticked is the time of the last tick, and busy that of the last item.
	ticked, busy time.Time
}

type played struct {
	uid     string
	version uint64
	deleted bool
}

// start returns the time of the first fact.
func (p *player) start() time.Time {
	if first := p.input.firstDated(); first != nil {
		// However old the listing, nothing was observed between it and the first event.
		return first.Time
	}
	return p.undated
}

// play returns the time of the last fact, and leaves any error in the recorder.
func (p *player) play() time.Time {
	start := p.start()
	if !p.until.IsZero() && p.until.Before(start) {
		start = p.until
	}
	p.kinds, p.ticked, p.busy = p.coveredKinds(), start, start
	p.newest = map[events.Ref]played{}
	defer p.warnOfOutdated()
	p.begin(start)
	listingDue := p.input.hasListing && p.undated.After(start)
	p.finishListing(start, p.input.hasListing && !listingDue)
	for event := range p.input.recording.All {
		at := later(event.Time, p.busy)
		if p.recorder.Err != nil || !p.until.IsZero() && event.Time.After(p.until) {
			break
		}
		if listingDue && !at.Before(p.undated) {
			p.relist()
			listingDue = false
		}
		p.advance(at)
		p.playItem(event, func(seen *trim.Observation) { p.recorder.Watched(at, seen, event.Deleted) })
	}
	p.recorder.Err = cmp.Or(p.recorder.Err, p.input.spool.Err())
	if listingDue {
		p.relist()
	}
	end := later(p.busy, p.until)
	p.advance(end)
	p.tick(end)
	return end
}

// coveredKinds returns the kinds that the input speaks for.
func (p *player) coveredKinds() (kinds []events.Kind) {
	inInput := func(known product.Descriptor) bool { return !known.Optional && p.input.kinds[known.Kind] }
	for _, each := range products.All {
		whole := p.complete || slices.ContainsFunc(each.Kinds, inInput)
		for _, known := range each.Kinds {
			if whole && (!known.Optional || len(p.recorder.Objects[known.Kind]) > 0) || p.input.kinds[known.Kind] {
				kinds = append(kinds, known.Kind)
			}
		}
	}
	if p.settings.RecordResources {
		kinds = slices.AppendSeq(kinds, maps.Keys(p.input.kinds))
	}
	if p.complete {
		kinds = slices.AppendSeq(kinds, maps.Keys(p.recorder.Objects))
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// unseen reports whether nothing at all is known of a covered kind: the hub may have none of it, or
// the files may have left it out.
func (p *player) unseen(kind events.Kind) bool {
	return !p.complete && !p.input.kinds[kind] && len(p.recorder.Objects[kind]) == 0
}

// unseenKinds returns the unseen kinds that are worth naming. Few hubs have the legacy ones.
func (p *player) unseenKinds() []events.Kind {
	legacy := p.input.hasKind(func(known *product.Descriptor) bool { return known.Legacy })
	return slices.DeleteFunc(p.coveredKinds(), func(kind events.Kind) bool {
		known := products.Find(kind)
		return !p.unseen(kind) || known != nil && known.Legacy && !legacy
	})
}

func (p *player) cover(at time.Time, state events.CoverageState, reason string) {
	changes, unseen := make([]events.KindCoverage, len(p.kinds)), p.unseenKinds()
	for i, kind := range p.kinds {
		changes[i] = events.KindCoverage{Kind: kind, State: state, Reason: reason, Unseen: state == events.Watching && slices.Contains(unseen, kind)}
	}
	p.recorder.Cover(at, changes...)
}

// begin opens a listing even for a recording alone, since the span before it was not observed.
func (p *player) begin(at time.Time) {
	p.cover(at, events.Listing, "files are being read")
	p.recorder.Declare(at, p.settings)
	if p.settings.RecordResources {
		p.recorder.Declare(at, builtinCatalog())
	}
}

// relist plays a listing that was taken after the recording began.
func (p *player) relist() {
	p.advance(p.undated)
	p.tick(p.undated)
	p.begin(p.undated)
	p.finishListing(p.undated, true)
}

func (p *player) finishListing(at time.Time, withObjects bool) {
	if withObjects {
		for _, found := range p.input.listing {
			p.playItem(found, func(seen *trim.Observation) { p.recorder.Listed(at, seen) })
		}
	}
	if withObjects && p.complete {
		p.spareNewerThanListing()
		for _, kind := range p.kinds {
			p.recorder.RemoveUnlisted(at, kind)
		}
	}
	p.cover(at, events.Watching, "")
}

func (p *player) playItem(found *item, take func(*trim.Observation)) {
	if p.recorder.Err != nil {
		return
	}
	taken := found.Observation != nil && (p.settings.RecordResources || products.Find(found.Kind) != nil)
	if taken && p.isOutdated(found) {
		taken, p.firstOutdated = false, cmp.Or(p.firstOutdated, found)
		p.outdated++
	}
	if taken {
		p.newest[found.Ref] = played{found.UID, found.Version, found.Deleted}
		seen := p.input.whole(found)
		p.recorder.Err = p.input.spool.Err()
		take(seen)
	}
	if p.recorder.Err == nil {
		p.recorder.Err = p.played(found, taken)
	}
}

// isOutdated reports whether a newer version of an object has been played, or is in the log.
func (p *player) isOutdated(found *item) bool {
	last, _ := p.recorder.Last(found.Ref)
	newest, known := p.newest[found.Ref]
	switch {
	case found.Version == 0:
		return false
	case found.Deleted && found.UID == last.UID:
		// Whatever version a deletion carries, it is an object's last.
		return false
	case !known:
		return !p.rewound[found.Ref] && found.Version < last.Revision
	case newest.deleted && !found.Deleted && newest.uid == found.UID:
		return found.Version <= newest.version
	}
	return found.Version < newest.version
}

// spareNewerThanListing counts as listed what the listing is too old to judge: the objects that the
// events have shown at a later version.
func (p *player) spareNewerThanListing() {
	listedAt := p.input.listingVersion()
	for ref, newest := range p.newest {
		if p.input.listed[ref] != nil || 0 < listedAt && listedAt < newest.version {
			p.recorder.CountAsListed(ref)
		}
	}
}

func (p *player) warnOfOutdated() {
	first := p.firstOutdated
	if first == nil {
		return
	}
	p.input.options.Warn(first.Place.faultf("%s is at resourceVersion %d here, after a newer version. Older versions left out: %d",
		first.Ref, first.Version, p.outdated))
}

// advance makes the ticks up to a time. Once every deadline that a silence could start has passed,
// the ticks thin out, so that a year without events costs a few dozen facts, not a million.
func (p *player) advance(to time.Time) {
	settled := p.busy.Add(max(p.settings.StuckAfter(), events.HeartbeatTimeout) + 2*events.TickInterval)
	for to.Sub(p.ticked) >= events.TickInterval {
		next := p.ticked.Add(max(events.TickInterval, p.ticked.Sub(settled)))
		if next.After(to) {
			next = to
		}
		p.tick(next)
	}
	p.busy = later(p.busy, to)
}

func (p *player) tick(at time.Time) {
	p.ticked = at
	for _, kind := range p.kinds {
		p.recorder.Confirm(kind, at)
	}
	p.recorder.Tick(at)
}
