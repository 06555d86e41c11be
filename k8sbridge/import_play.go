package k8sbridge

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// A player passes input through a recorder, making the coverage and the ticks that a bridge would have.
type player struct {
	input    *Input
	recorder *recorder
	settings events.Settings
	// complete says that an object missing from the listing no longer exists.
	complete bool
	// undated is the time of the listing. It is also that of the events, if none has its own.
	undated time.Time
	// until, unless zero, is when the input is taken to end.
	until time.Time
	// played, unless nil, is called with each item after the recorder has it.
	played func(*item) error

	kinds []events.Kind
	// ticked is the time of the last tick, and busy that of the last item.
	ticked, busy time.Time
}

// start returns the time of the first fact.
func (p *player) start() time.Time {
	if first := p.input.firstDated(); first != nil {
		// However old the listing, nothing was observed between it and the first event.
		return first.time
	}
	return p.undated
}

// play returns the time of the last fact.
func (p *player) play() (time.Time, error) {
	start := p.start()
	if !p.until.IsZero() && p.until.Before(start) {
		start = p.until
	}
	p.kinds, p.ticked, p.busy = p.coveredKinds(), start, start
	if err := p.begin(start); err != nil {
		return start, err
	}
	listingDue := p.input.hasListing && p.undated.After(start)
	if err := p.finishListing(start, p.input.hasListing && !listingDue); err != nil {
		return start, err
	}
	for _, event := range p.input.recording {
		at := later(event.time, p.busy)
		if !p.until.IsZero() && event.time.After(p.until) {
			break
		}
		if listingDue && !at.Before(p.undated) {
			if err := p.relist(); err != nil {
				return at, err
			}
			listingDue = false
		}
		if err := p.playEvent(at, event); err != nil {
			return at, err
		}
	}
	if listingDue {
		if err := p.relist(); err != nil {
			return p.busy, err
		}
	}
	end := later(p.busy, p.until)
	if err := p.advance(end); err != nil {
		return end, err
	}
	return end, p.tick(end)
}

// coveredKinds returns the kinds that the input speaks for.
func (p *player) coveredKinds() []events.Kind {
	products, kinds := map[product]bool{}, map[events.Kind]bool{}
	for _, found := range slices.Concat(p.input.listing, p.input.recording) {
		if found.observation == nil {
			continue
		}
		if known := findHubKind(found.Kind); known != nil {
			products[known.product] = true
		} else if p.settings.RecordResources {
			kinds[found.Kind] = true
		}
	}
	for _, known := range hubKinds {
		if products[known.product] || p.complete {
			kinds[known.kind] = true
		}
	}
	if p.complete {
		for kind := range p.recorder.objects {
			kinds[kind] = true
		}
	}
	return slices.Sorted(maps.Keys(kinds))
}

func (p *player) cover(at time.Time, state events.CoverageState, reason string) error {
	changes := make([]events.KindCoverage, len(p.kinds))
	for i, kind := range p.kinds {
		changes[i] = events.KindCoverage{Kind: kind, State: state, Reason: reason}
	}
	return p.recorder.cover(at, changes...)
}

// begin opens a listing even for a recording alone, since the span before it was not observed.
func (p *player) begin(at time.Time) error {
	if err := p.cover(at, events.Listing, "files are being read"); err != nil {
		return err
	}
	if err := p.recorder.state(at, p.settings); err != nil || !p.settings.RecordResources {
		return err
	}
	return p.recorder.state(at, builtinCatalog())
}

// relist plays a listing that was taken after the recording began.
func (p *player) relist() error {
	if err := p.advance(p.undated); err != nil {
		return err
	}
	if err := p.tick(p.undated); err != nil {
		return err
	}
	if err := p.begin(p.undated); err != nil {
		return err
	}
	return p.finishListing(p.undated, true)
}

func (p *player) finishListing(at time.Time, withObjects bool) error {
	if withObjects {
		for _, found := range p.input.listing {
			if err := p.playItem(found, func() error { return p.recorder.listed(at, found.observation) }); err != nil {
				return err
			}
		}
	}
	if withObjects && p.complete {
		for _, kind := range p.kinds {
			if err := p.recorder.removeUnlisted(at, kind); err != nil {
				return err
			}
		}
	}
	return p.cover(at, events.Watching, "")
}

func (p *player) playEvent(at time.Time, event *item) error {
	if err := p.advance(at); err != nil {
		return err
	}
	return p.playItem(event, func() error {
		if event.deleted {
			return p.recorder.deleted(at, event.observation)
		}
		return p.recorder.changed(at, event.observation)
	})
}

func (p *player) playItem(found *item, record func() error) error {
	if found.observation != nil && (p.settings.RecordResources || findHubKind(found.Kind) != nil) {
		if err := record(); err != nil {
			return err
		}
	}
	if p.played == nil {
		return nil
	}
	return p.played(found)
}

// advance makes the ticks up to a time. Once every deadline that a silence could start has passed,
// the ticks thin out, so that a year without events costs a few dozen facts, not a million.
func (p *player) advance(to time.Time) error {
	settled := p.busy.Add(max(p.settings.StuckAfter(), events.HeartbeatTimeout) + 2*events.TickInterval)
	for to.Sub(p.ticked) >= events.TickInterval {
		next := p.ticked.Add(max(events.TickInterval, p.ticked.Sub(settled)))
		if next.After(to) {
			next = to
		}
		if err := p.tick(next); err != nil {
			return err
		}
	}
	p.busy = later(p.busy, to)
	return nil
}

func (p *player) tick(at time.Time) error {
	p.ticked = at
	for _, kind := range p.kinds {
		p.recorder.confirm(kind, at)
	}
	return p.recorder.tick(at)
}
