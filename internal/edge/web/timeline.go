package web

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// What a timeline can be of.
const (
	ofPlacement = string(events.EntityPlacement)
	ofPolicy    = string(events.EntityPolicy)
	ofCluster   = "cluster"
)

// resolution is how many slices of a timeline are told apart. It bounds a row's size however often its state flips.
const resolution = 400

type timeline struct {
	replay.Span
	progress
	EarlierRules []int          `json:"earlierRules,omitempty" jsonschema_description:"The versions before this release's that decided in the span. It cannot check their decisions."`
	Overall      *row           `json:"overall,omitzero" jsonschema_description:"The roll-up, if there was one in the span."`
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

	failingFor time.Duration
	track      []replay.Segment
}

type segment struct {
	replay.Span
	State string `json:"state"`
	Fact  uint64 `json:"fact" jsonschema_description:"A fact at which the key had the state: the first, unless that is before the span."`
	// A segment that stands for several has the state and the fact of the worst.
	Merged int `json:"merged,omitzero" jsonschema_description:"How many brief states this stands for. It shows the worst."`
}

type gap struct {
	replay.Span
	Of events.Entity `json:"of" jsonschema_description:"placement or policy."`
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
	if r.of == ofCluster && r.query.Namespace != "" {
		return timeline{}, refuse(http.StatusBadRequest, "namespace: a cluster has none")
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
	for _, track := range tracks {
		row := newRow(track, at)
		label := track.Cluster
		if r.of == ofCluster {
			label = events.QualifiedName(track.Namespace, track.Name)
		}
		if !track.Entity.PerCluster() {
			row.Segments, t.Overall = thin(row.track, t.Span), &row
		} else if r.finds(label) {
			t.Rows = append(t.Rows, row)
			if row.State != "" {
				t.Counts[row.State]++
			}
		}
	}
	slices.SortStableFunc(t.Rows, func(a, b row) int {
		return cmp.Or(cmp.Compare(troubleOf(b.State), troubleOf(a.State)), cmp.Compare(b.failingFor, a.failingFor))
	})
	t.Total = len(t.Rows)
	start := min(int(offset), t.Total)
	t.Rows = t.Rows[start:]
	if len(t.Rows) > r.limit {
		t.Rows, t.Next = t.Rows[:r.limit], opaque(start+r.limit)
	}
	for i := range t.Rows {
		t.Rows[i].Segments = thin(t.Rows[i].track, t.Span)
	}
	return t, nil
}

func newRow(track replay.Track, at events.Position) row {
	r := row{Key: track.Key, track: track.Segments}
	for _, s := range track.Segments {
		if troubleOf(s.State) == failing {
			r.failingFor += s.Duration()
		}
		switch {
		case s.Fact > at.Sequence:
		case s.Removed && !s.To.After(at.Time):
			r.State = ""
		default:
			r.State = s.State
		}
	}
	return r
}

// thin merges brief segments that follow each other, until together they are long enough to be seen.
func thin(track []replay.Segment, whole replay.Span) []segment {
	least := max(whole.Duration()/resolution, 1)
	var segments []segment
	for _, s := range track {
		n := len(segments)
		if n == 0 || s.To.Sub(segments[n-1].From) >= least && (s.Duration() >= least || s.From.Sub(segments[n-1].From) >= least) {
			segments = append(segments, segment{Span: s.Span, State: s.State, Fact: s.Fact})
			continue
		}
		last := &segments[n-1]
		last.To, last.Merged = s.To, max(last.Merged, 1)+1
		if troubleOf(s.State) > troubleOf(last.State) {
			last.State, last.Fact = s.State, s.Fact
		}
	}
	return segments
}
