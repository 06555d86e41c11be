package k8sbridge

import (
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// recallResources returns the last catalog, and the kinds besides the hub's own that the log does not call absent.
func recallResources(ctx context.Context, hub *eventlog.Hub, head events.Position, past *recollection) ([]events.Kind, events.Catalog, error) {
	var catalog events.Catalog
	if head.Sequence == 0 {
		return nil, catalog, nil
	}
	log, err := hub.Log(ctx)
	if err != nil {
		return nil, catalog, err
	}
	if data, stated := past.stated[events.FactSubject(catalog)]; stated {
		if err := json.Unmarshal([]byte(data), &catalog); err != nil {
			return nil, catalog, err
		}
	}
	present := map[events.Kind]bool{}
	coverage, err := log.Coverage(ctx, head.Sequence)
	for _, kind := range coverage {
		present[kind.Kind] = kind.State != events.Absent
	}
	for kind, objects := range past.objects {
		present[kind] = present[kind] || len(objects) > 0
	}
	maps.DeleteFunc(present, func(kind events.Kind, is bool) bool { return !is || findHubKind(kind) != nil })
	return slices.Sorted(maps.Keys(present)), catalog, err
}

func eachBody(facts iter.Seq2[events.Fact, error], take func(events.Body)) error {
	return each(facts, func(fact events.Fact) error {
		body, err := fact.Body()
		if err == nil {
			take(body)
		}
		return err
	})
}

// each stops at the first error, be it the sequence's or take's.
func each[T any](sequence iter.Seq2[T, error], take func(T) error) error {
	for value, err := range sequence {
		if err == nil {
			err = take(value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
