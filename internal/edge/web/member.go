package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/members"
)

type member struct {
	At events.Position `json:"at"`
	progress
	Member  *members.Member `json:"member,omitzero" jsonschema_description:"Left out once the cluster has left."`
	Notes   []string        `json:"notes,omitempty" jsonschema_description:"Why the answer may be out of date."`
	History []memberEvent   `json:"history"`
	Total   int             `json:"total" jsonschema_description:"The length of the history before the limit."`
}

type memberEvent struct {
	members.Event
	Text string `json:"text,omitempty" jsonschema_description:"The detail, the effects and the cause, in words."`
}

func (*Site) member(ctx context.Context, r *request) (member, error) {
	r.at = r.to
	state, progress, err := r.state(ctx)
	if err != nil {
		return member{}, err
	}
	history, historyErr := members.History(ctx, r.past, r.query.Name, state.At.Sequence)
	found, listErr := members.List(ctx, r.past, state, r.query.Name)
	notes, notesErr := members.Doubts(ctx, r.past, state)
	m := member{At: state.At, progress: progress, Notes: notes}
	if len(found) > 0 {
		m.Member = &found[0]
	}
	history = members.From(history, r.from)
	m.Total = len(history)
	for _, event := range slices.Backward(history[max(len(history)-r.limit, 0):]) {
		m.History = append(m.History, memberEvent{event, event.Sentences()})
	}
	return m, cmp.Or(historyErr, listErr, notesErr)
}
