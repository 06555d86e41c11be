package web

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

// An answerKey names a question that needs a fold of its own, and so is worth remembering.
type answerKey struct {
	at  events.Hash
	hub string
	// key has only a cluster in a drain preview.
	key events.Key
}

func remembered[T any](ctx context.Context, s *Site, r *request, key events.Key, ask func(replay.Point) (T, error)) (T, error) {
	var answer any
	at, err := locate(ctx, r.log, r.at)
	if err == nil {
		answer, err = s.answers.get(answerKey{at.Hash, r.log.Hub().Name(), key}, func() (any, error) { return ask(replay.AtFact(at.Sequence)) })
	}
	typed, _ := answer.(T)
	return typed, err
}

func (s *Site) drain(ctx context.Context, r *request) (whatif.DrainPreview, error) {
	return remembered(ctx, s, r, events.Key{Cluster: r.query.Cluster}, func(at replay.Point) (whatif.DrainPreview, error) {
		return whatif.Drain(ctx, r.log, []string{r.query.Cluster}, whatif.Options{At: at})
	})
}

func (s *Site) explanation(ctx context.Context, r *request) (explain.Explanation, error) {
	key := events.Key{Entity: r.query.Entities[0], Namespace: r.query.Namespace, Name: r.query.Name, Cluster: r.query.Cluster, Item: r.item}
	return remembered(ctx, s, r, key, func(at replay.Point) (explain.Explanation, error) {
		return explain.Key(ctx, r.log, key, explain.Options{At: at})
	})
}
