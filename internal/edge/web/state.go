package web

import (
	"context"
	"net/http"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

func (s *Site) result(ctx context.Context, r *request) (events.Result, error) {
	state, _, err := r.state(ctx)
	if err != nil {
		return events.Result{}, err
	}
	keys := 0
	return query.Result(flow.Map(state.Items(ctx, query.Selection{}), func(item query.Item) (query.Item, error) {
		keys++
		if keys > s.limits.resultKeys {
			return item, refuse(http.StatusUnprocessableEntity,
				"the state has more keys than the %d that are sent in one piece: page through the route state", s.limits.resultKeys)
		}
		return item, nil
	}))
}

type statePage struct {
	At events.Position `json:"at"`
	progress
	Items []stateItem `json:"items"`
	Next  string      `json:"next,omitempty" jsonschema_description:"Pass it as after. Every page is of the same point."`
}

type stateItem struct {
	events.Key
	State  string       `json:"state"`
	Detail string       `json:"detail,omitempty"`
	Value  events.Value `json:"value" jsonschema_description:"As in the decisions of the entity."`
}

// A statePlace pins the fact too, so that the pages add up to one state while the log grows.
type statePlace struct {
	Fact uint64     `json:"fact"`
	Key  events.Key `json:"key"`
}

func (*Site) state(ctx context.Context, r *request) (statePage, error) {
	var place statePlace
	if err := readOpaque("after", r.after, &place); err != nil {
		return statePage{}, err
	}
	if err := r.checkExists(place.Fact); err != nil {
		return statePage{}, err
	}
	if r.after != "" {
		r.at = replay.AtFact(place.Fact)
	}
	state, progress, err := r.state(ctx)
	if err != nil {
		return statePage{}, err
	}
	page := statePage{At: state.At, progress: progress}
	for item, err := range state.Items(ctx, query.Selection{Filter: r.query.Filter, States: r.query.States, From: place.Key}) {
		if err != nil {
			return statePage{}, err
		}
		key, value := item.Key, item.Value
		if len(page.Items) == r.limit {
			page.Next = opaque(statePlace{state.At.Sequence, key})
			break
		}
		page.Items = append(page.Items, stateItem{key, value.State(), value.Detail(), value})
	}
	return page, nil
}
