package web

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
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
	explanation, err := explain.Key(ctx, r.log, key, explain.Options{At: replay.AtFact(at.Sequence)})
	if progress.Behind > 0 {
		explanation.Notes = append(explanation.Notes, fmt.Sprintf("The worker is behind, so this leaves out the last %s.", fold.Count(int(progress.Behind), "fact"))) //nolint:gosec // No log is that long.
	}
	return explanation, err
}

type hubList struct {
	Hubs    []string `json:"hubs"`
	Default string   `json:"default" jsonschema_description:"The hub that the server was started for. It may have no log yet."`
}

func (s *Site) hubs(ctx context.Context, _ *request) (hubList, error) {
	hubs, err := s.Store.Hubs(ctx)
	return hubList{hubs, s.Hub}, err
}

type hubStatus struct {
	replay.HubStatus
	Oldest events.Position `json:"oldest" jsonschema_description:"The earliest point that can be shown."`
}

func (*Site) status(ctx context.Context, r *request) (hubStatus, error) {
	status, err := replay.Status(ctx, r.log)
	if err != nil {
		return hubStatus{}, err
	}
	pruning, err := r.log.Pruning(ctx)
	if err != nil {
		return hubStatus{}, err
	}
	oldest := pruning.Through
	if pruning.Fact == 0 {
		var first events.Fact
		first, err = r.log.Fact(ctx, 1)
		oldest = first.Position
	}
	return hubStatus{status, oldest}, err
}

func (*Site) position(ctx context.Context, r *request) (events.Position, error) {
	return r.indexed(r.at).Locate(ctx, r.log)
}

func (*Site) fact(ctx context.Context, r *request) (jsontext.Value, error) {
	fact, err := r.log.Fact(ctx, r.sequence)
	if err != nil {
		return nil, err
	}
	return fact.Structured()
}
