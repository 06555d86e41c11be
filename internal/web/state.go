package web

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

func (s *Site) result(ctx context.Context, r *request) (events.Result, error) {
	m, err := s.folds.at(ctx, r.log, r.at)
	if err != nil {
		return events.Result{}, err
	}
	if m.Len() > s.limits.resultKeys {
		return events.Result{}, refuse(http.StatusUnprocessableEntity,
			"the state has %d keys, and at most %d are sent in one piece: page through the route state", m.Len(), s.limits.resultKeys)
	}
	return m.Result(), nil
}

type statePage struct {
	At    events.Position `json:"at"`
	Items []stateItem     `json:"items"`
	Next  string          `json:"next,omitempty" jsonschema_description:"Pass it as after. Every page is of the same point."`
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

func (s *Site) state(ctx context.Context, r *request) (statePage, error) {
	var place statePlace
	if err := readOpaque("after", r.after, &place); err != nil {
		return statePage{}, err
	}
	if err := r.checkExists(ctx, place.Fact); err != nil {
		return statePage{}, err
	}
	if r.after != "" {
		r.at = replay.AtFact(place.Fact)
	}
	m, err := s.folds.at(ctx, r.log, r.at)
	if err != nil {
		return statePage{}, err
	}
	page := statePage{At: m.Position()}
	for key, value := range m.From(place.Key) {
		inState := slices.ContainsFunc(r.query.States, func(state string) bool { return strings.EqualFold(state, value.State()) })
		// The filter names no projection, so any will do.
		if !r.query.Matches("", key) || len(r.query.States) > 0 && !inState {
			continue
		}
		if len(page.Items) == r.limit {
			page.Next = opaque(statePlace{m.Position().Sequence, key})
			break
		}
		page.Items = append(page.Items, stateItem{key, value.State(), value.Detail(), value})
	}
	return page, nil
}
