package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// Streams are read forwards only, so the newest decisions are found in ever longer spans of facts.
const firstSpan, spanGrowth = 256, 8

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
	list := oldestFirst
	if r.newestFirst {
		list = newestFirst
	}
	// One more than is sent tells whether there is another page.
	entries, err := list(ctx, r, after, r.limit+1)
	if err != nil {
		return page, err
	}
	if len(entries) > r.limit {
		entries = entries[:r.limit]
		page.Next = opaque(placeOf(entries[r.limit-1]))
	}
	page.Items = make([]decision, len(entries))
	for i, entry := range entries {
		if page.Items[i], err = newDecision(entry.Decision, entry.Change); err != nil {
			return page, err
		}
	}
	return page, nil
}

func oldestFirst(ctx context.Context, r *request, after decisionPlace, count int) (entries []replay.Entry, _ error) {
	query := r.query
	if query.From, query.To = r.from, r.to; after.Fact > 0 {
		query.From = replay.AtFact(after.Fact)
	}
	for entry, err := range replay.History(ctx, r.log.Hub(), query) {
		if err != nil {
			return nil, err
		}
		if placeOf(entry).compare(after) > 0 {
			if entries = append(entries, entry); len(entries) == count {
				break
			}
		}
	}
	return entries, nil
}

func newestFirst(ctx context.Context, r *request, before decisionPlace, count int) (entries []replay.Entry, _ error) {
	floor, err := factBefore(ctx, r)
	end := before.Fact
	if end == 0 && err == nil {
		end, err = r.to.Resolve(ctx, r.log)
	}
	for span := uint64(firstSpan); err == nil && end > floor && len(entries) < count; span *= spanGrowth {
		start, query := end-min(span, end-floor), r.query
		query.From, query.To = replay.AtFact(start+1), replay.AtFact(end)
		var last []replay.Entry
		for entry, err := range replay.History(ctx, r.log.Hub(), query) {
			if err != nil {
				return nil, err
			}
			if before.Fact > 0 && placeOf(entry).compare(before) >= 0 {
				break
			}
			if last = append(last, entry); len(entries)+len(last) > count {
				last = last[1:]
			}
		}
		slices.Reverse(last)
		entries, end = append(entries, last...), start
	}
	return entries, err
}

// factBefore returns the last fact before the request's from, or before the oldest that is stored.
func factBefore(ctx context.Context, r *request) (uint64, error) {
	if from, isTime := r.from.Time(); isTime {
		return r.log.SequenceAt(ctx, from.Add(-1))
	}
	if from, isFact := r.from.Fact(); isFact {
		return max(from, 1) - 1, nil
	}
	pruning, err := r.log.Pruning(ctx)
	return pruning.Through.Sequence, err
}
