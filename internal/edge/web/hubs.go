package web

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

type hubList struct {
	Hubs    []string `json:"hubs"`
	Default string   `json:"default" jsonschema_description:"The hub that the server was started for. It may have no log yet."`
	Archive string   `json:"archive,omitempty" jsonschema_description:"The name of the file, if the server shows an archive."`
}

func (s *Site) hubs(ctx context.Context, _ *request) (hubList, error) {
	hubs, err := s.Store.Hubs(ctx)
	return hubList{hubs, s.Hub, s.Archive}, err
}

type hubStatus struct {
	replay.HubStatus
	Oldest   events.Position `json:"oldest" jsonschema_description:"The earliest point that can be shown."`
	PrunedTo string          `json:"prunedTo,omitempty" jsonschema_description:"The archive that has what came before, if that was pruned."`
}

func (*Site) status(ctx context.Context, r *request) (hubStatus, error) {
	status, err := replay.Status(ctx, r.log)
	if err != nil {
		return hubStatus{}, err
	}
	pruning, err := r.log.Beginning(ctx)
	if err != nil {
		return hubStatus{}, err
	}
	oldest := pruning.Through
	if pruning.Fact == 0 {
		var first events.Fact
		first, err = r.log.Fact(ctx, 1)
		oldest = first.Position
	}
	return hubStatus{status, oldest, pruning.Archive}, err
}

func (*Site) fact(ctx context.Context, r *request) (jsontext.Value, error) {
	fact, err := r.log.Fact(ctx, r.sequence)
	if err != nil {
		return nil, err
	}
	return fact.Structured()
}
