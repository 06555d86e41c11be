package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

type timeline struct {
	replay.Span
	progress
	EarlierRules []int          `json:"earlierRules,omitempty" jsonschema_description:"The versions before this release's that decided in the span. It cannot check their decisions."`
	Overall      *row           `json:"overall,omitzero" jsonschema_description:"The roll-up or a cluster's health, if there was one in the span."`
	Rows         []row          `json:"rows" jsonschema_description:"Those in trouble at the point come first, then those that were failing for longest."`
	Total        int            `json:"total" jsonschema_description:"The rows of all pages."`
	Counts       map[string]int `json:"counts" jsonschema_description:"The rows of all pages, by their state at the point."`
	Unobserved   []gap          `json:"unobserved" jsonschema_description:"In these spans a state is only the last one known. At most the 1,000 longest."`
	Evictions    []mark         `json:"evictions" jsonschema_description:"The last 1,000 verdicts in the span."`
	Next         string         `json:"next,omitempty" jsonschema_description:"Pass it as after, with the same fixed points."`
}

type row struct {
	events.Key
	State    string    `json:"state,omitempty" jsonschema_description:"The state at the point, if the key existed then."`
	Segments []segment `json:"segments"`
	Times    times     `json:"seconds,omitempty" jsonschema_description:"In a fine timeline, the observed time in each state, and the time that was Unobserved."`

	failingFor time.Duration
	track      *track
}

type gap struct {
	replay.Span
	Of events.Entity `json:"of" jsonschema_description:"The entity of the roll-ups that it holds for, or cluster."`
}

type mark struct {
	Name       string         `json:"name"`
	Placement  string         `json:"placement"`
	Cluster    string         `json:"cluster"`
	Verdict    events.Verdict `json:"verdict"`
	CarriedOut bool           `json:"carriedOut"`
	Message    string         `json:"message"`
	Time       time.Time      `json:"time"`
	Fact       uint64         `json:"fact"`
}

func (*Site) timeline(ctx context.Context, r *request) (timeline, error) {
	var offset uint32
	if err := readOpaque("after", r.after, &offset); err != nil {
		return timeline{}, err
	}
	t := timeline{Counts: map[string]int{}}
	tracks, err := t.readHistory(ctx, r)
	if err != nil {
		return timeline{}, err
	}
	at, err := r.indexed(r.at).Locate(ctx, r.log)
	if err != nil {
		return timeline{}, err
	}
	end, err := r.indexed(r.to).Locate(ctx, r.log)
	if err != nil {
		return timeline{}, err
	}
	t.progress = r.progressAt(r.to, end.Sequence)
	t.arrange(r, tracks, at)
	start := min(int(offset), t.Total)
	t.Rows = t.Rows[start:]
	if len(t.Rows) > r.limit {
		t.Rows, t.Next = t.Rows[:r.limit], opaque(start+r.limit)
	}
	if t.Overall != nil {
		err = t.Overall.draw(t.Span, r.fine)
	}
	for i := 0; err == nil && i < len(t.Rows); i++ {
		err = t.Rows[i].draw(t.Span, r.fine)
	}
	if err == nil && r.fine {
		err = takeReportedTimes(ctx, r, t.Rows)
	}
	return t, err
}

// arrange makes a row of each track that the request finds, counts them and puts them in order.
func (t *timeline) arrange(r *request, tracks []track, at events.Position) {
	for i := range tracks {
		track := &tracks[i]
		row, label := row{Key: track.Key, State: track.stateAt(at, r.fine), failingFor: track.failingFor(), track: track}, track.Cluster
		if r.of == ofCluster {
			label = events.QualifiedName(track.Namespace, track.Name)
		}
		if track.Cluster == "" {
			t.Overall = &row
		} else if r.finds(label) {
			t.Rows = append(t.Rows, row)
			t.Counts[row.State]++
		}
	}
	delete(t.Counts, "")
	slices.SortStableFunc(t.Rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(troubleOf(b.State), troubleOf(a.State)), cmp.Compare(b.failingFor, a.failingFor))
	})
	t.Total = len(t.Rows)
}

// draw gives a row that is shown its segments and its times.
func (r *row) draw(span replay.Span, fine bool) error {
	segments, err := r.track.segments(fine)
	r.Segments = thin(segments, span)
	for i, s := range r.Segments {
		r.Segments[i].Unobserved = report.Seconds(r.track.gaps.Within(s.Span).Duration())
	}
	if fine {
		r.Times = r.track.times()
	}
	return err
}
