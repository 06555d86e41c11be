package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

type decision struct {
	Event  jsontext.Value `json:"event" jsonschema_description:"The decision as a structured CloudEvent."`
	Detail string         `json:"detail,omitempty" jsonschema_description:"A sentence on what the state leaves out."`
}

func newDecision(d events.Decision, change events.Change) (decision, error) {
	event, err := d.Structured()
	if change.Value == nil {
		return decision{Event: event}, err
	}
	return decision{event, change.Value.Detail()}, err
}

type decisionPage struct {
	progress
	Items []decision `json:"items"`
	Next  string     `json:"next,omitempty" jsonschema_description:"Pass it as after, with the same other parameters."`
}

// A decisionPlace orders decisions as [replay.History] does. The zero value is no place.
type decisionPlace struct {
	Fact       uint64 `json:"fact"`
	Projection int    `json:"projection"`
	Sequence   uint64 `json:"sequence"`
}

func placeOf(entry replay.Entry) decisionPlace {
	return decisionPlace{entry.Fact, slices.Index(events.Projections(), entry.Projection), entry.Sequence}
}

func (p decisionPlace) compare(other decisionPlace) int {
	return cmp.Or(cmp.Compare(p.Fact, other.Fact), cmp.Compare(p.Projection, other.Projection), cmp.Compare(p.Sequence, other.Sequence))
}

func (*Site) decisions(ctx context.Context, r *request) (page decisionPage, err error) {
	var after decisionPlace
	if err := readOpaque("after", r.after, &after); err != nil {
		return page, err
	}
	q, direction := r.query, 1
	q.From, q.To, q.NewestFirst = r.from, r.to, r.newestFirst
	switch {
	case after.Fact == 0:
	case q.NewestFirst:
		q.To, direction = replay.AtFact(after.Fact), -1
	default:
		q.From = replay.AtFact(after.Fact)
	}
	page.Items, page.progress = []decision{}, r.progressAt(r.to, r.past.Head.Sequence)
	var last decisionPlace
	for entry, err := range replay.History(ctx, r.log.Hub(), q) {
		var item decision
		if err == nil {
			item, err = newDecision(entry.Decision, entry.Change)
		}
		switch {
		case err != nil:
			return page, err
		case after.Fact > 0 && placeOf(entry).compare(after)*direction <= 0:
		case q.NewestFirst && r.from.IsHead() && entry.Fact <= r.past.Pruning.Through.Sequence:
			return page, nil
		case len(page.Items) == r.limit:
			page.Next = opaque(last)
			return page, nil
		default:
			page.Items, last = append(page.Items, item), placeOf(entry)
		}
	}
	return page, nil
}
