package web

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

type position struct {
	events.Position
	Moment time.Time `json:"moment" jsonschema_description:"The point's own time: that of its fact, unless it was given as a time."`
	Now    time.Time `json:"now" jsonschema_description:"The server's clock."`
	progress
	Answered   events.Position `json:"answered" jsonschema_description:"The fact that states at the point are of. It is an earlier one while a worker is behind."`
	Unobserved []outage        `json:"unobserved" jsonschema_description:"The gaps that the moment lies in. States there are only the last ones known."`
	Listings   []time.Time     `json:"listings" jsonschema_description:"The last 100 times up to the moment at which a listing was complete. What one found may have happened earlier."`
}

const mostListings = 100

// An outage is a gap of which either end may not be known.
type outage struct {
	Of   events.Entity `json:"of" jsonschema_description:"placement or policy."`
	From time.Time     `json:"from,omitzero" jsonschema_description:"Left out if the stored decisions vouch for no earlier time."`
	To   time.Time     `json:"to,omitzero" jsonschema_description:"Left out if they vouch for no later one. On a live hub that holds for the last few seconds."`
}

func (*Site) position(ctx context.Context, r *request) (p position, err error) {
	if p.Position, err = r.indexed(r.at).Locate(ctx, r.log); err != nil {
		return p, err
	}
	if p.Answered, p.progress, err = r.locate(ctx); err != nil {
		return p, err
	}
	p.Now, p.Moment = time.Now().UTC(), p.Time
	if given, isTime := r.at.Time(); isTime {
		p.Moment = given
	}
	listings, err := r.listings(ctx)
	listings = slices.DeleteFunc(listings, p.Moment.Before)
	p.Listings = listings[:min(len(listings), mostListings)]
	// A listing is a look at the hub, even if it is an instant between two gaps.
	if err != nil || listings.have(p.Moment) {
		return p, err
	}
	for _, f := range query.Families {
		// One that is dormant vouches for no time, and has nothing to vouch for.
		if f.Projection().Optional() {
			continue
		}
		gaps, err := r.gaps(ctx, f.Projection())
		if err != nil {
			return p, err
		}
		if gaps == nil {
			p.Unobserved = append(p.Unobserved, outage{Of: f.RollUp})
		}
		if gap, in := gaps.Around(p.Moment); in && gap.To.After(r.past.Head.Time) {
			p.Unobserved = append(p.Unobserved, outage{Of: f.RollUp, From: gap.From})
		} else if in && gap.To.After(p.Moment) {
			p.Unobserved = append(p.Unobserved, outage{f.RollUp, gap.From, gap.To})
		}
	}
	return p, nil
}

func (r *request) isDamaged(projection events.Projection) bool {
	return r.past.Streams[projection].Damage != nil
}

// gaps returns all of a projection's, or nil if the decisions that announce them are damaged or out of reach.
func (r *request) gaps(ctx context.Context, projection events.Projection) (replay.Gaps, error) {
	if r.isDamaged(projection) {
		return nil, nil
	}
	w, err := replay.OpenWindow(ctx, r.log, projection, replay.Point{}, replay.Point{})
	if query.ArchiveAway(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return w.Gaps, nil
}

// listings are the times at which a listing was complete. What it found may have been so for long.
type listings []time.Time

func (l listings) have(t time.Time) bool { return slices.ContainsFunc(l, t.Equal) }

func (r *request) listings(ctx context.Context) (all listings, _ error) {
	for change, err := range r.past.CoverageChanges(ctx, 0, query.End) {
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(change.Kinds, func(kind events.KindCoverage) bool { return kind.State == events.Watching }) {
			all = append(all, change.Time)
		}
	}
	return all, nil
}
