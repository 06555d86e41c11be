package web

import (
	"context"
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

func (*Site) drain(ctx context.Context, r *request) (whatif.DrainPreview, error) {
	return whatif.Drain(ctx, r.log, []string{r.query.Cluster}, whatif.Options{At: r.at})
}

func (*Site) explanation(ctx context.Context, r *request) (explain.Explanation, error) {
	at, progress, err := r.locate(ctx)
	if err != nil {
		return explain.Explanation{}, err
	}
	key := events.Key{Entity: r.query.Entities[0], Namespace: r.query.Namespace, Name: r.query.Name, Cluster: r.query.Cluster, Item: r.item}
	explanation, err := r.explain(ctx, key, at)
	if progress.Behind > 0 {
		explanation.Notes = append(explanation.Notes, fmt.Sprintf("The worker is behind, so this leaves out the last %s.", fold.Count(int(progress.Behind), "fact"))) //nolint:gosec // No log is that long.
	}
	return explanation, err
}

func (r *request) explain(ctx context.Context, key events.Key, at events.Position) (explain.Explanation, error) {
	if key.Entity != ofCluster {
		return explain.Key(ctx, r.log, key, explain.Options{At: replay.AtFact(at.Sequence)})
	}
	state, err := r.past.State(ctx, at)
	if err != nil {
		return explain.Explanation{}, err
	}
	explanation, err := members.Explain(ctx, r.past, state, key.Name)
	return explanation.Explanation, err
}
