package query

import (
	"context"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// A Document encodes as [events.Result] does. It reads its long lists while they are written, one name at a time.
type Document struct {
	Placements         list[placement]                      `json:"placements"`
	Policies           list[events.PolicyResult]            `json:"policies"`
	Evictions          []events.EvictionResult              `json:"evictions"`
	ClusterSelections  list[events.ClusterSelectionResult]  `json:"clusterSelections"`
	ResourceSelections list[events.ResourceSelectionResult] `json:"resourceSelections"`
	events.Result
}

// Document returns the whole state's.
func (s State) Document(ctx context.Context) (d Document, err error) {
	short := events.Entities()
	long := func(entities ...events.Entity) iter.Seq2[part, error] {
		short = slices.DeleteFunc(short, func(entity events.Entity) bool { return slices.Contains(entities, entity) })
		return s.byName(ctx, Selection{Filter: events.Filter{Entities: entities}})
	}
	// These are half of a fleet's document, and decoding them only to encode them again would double its cost.
	s.verbatim = events.EntityPlacementCluster
	d.Placements = list[placement]{long(events.EntitySchedule, events.EntityPlacementCluster, events.EntityPlacement), part.placements}
	d.Policies = list[events.PolicyResult]{
		long(events.EntityPolicyCluster, events.EntityPolicy), func(p part) []events.PolicyResult { return p.Policies },
	}
	d.ClusterSelections = list[events.ClusterSelectionResult]{
		long(events.EntityCandidate, events.EntityClusterSelection), func(p part) []events.ClusterSelectionResult { return p.ClusterSelections },
	}
	d.ResourceSelections = list[events.ResourceSelectionResult]{
		long(events.EntitySelectedResource, events.EntityResourceSelection), func(p part) []events.ResourceSelectionResult { return p.ResourceSelections },
	}
	d.Result, err = Result(s.Items(ctx, Selection{Filter: events.Filter{Entities: short}}))
	d.Evictions = d.Result.Evictions
	return d, err
}

// A part is the result for one name, and by cluster the values for which that has stand-ins.
type part struct {
	events.Result
	encoded map[string]string
}

type placement struct {
	events.PlacementResult
	PlacementStatuses []any `json:"placementStatuses"`
}

// An encodedStatus encodes as [events.PlacementClusterResult] does.
type encodedStatus struct {
	ClusterName string         `json:"clusterName"`
	Value       jsontext.Value `json:",embed"` //nolint:staticcheck // It knows the option only by its earlier name, inline.
}

func (p part) placements() (placements []placement) {
	for _, result := range p.Placements {
		statuses := make([]any, len(result.PlacementStatuses))
		for i, status := range result.PlacementStatuses {
			statuses[i] = &result.PlacementStatuses[i]
			if value, found := p.encoded[status.ClusterName]; found {
				statuses[i] = &encodedStatus{status.ClusterName, jsontext.Value(value)}
			}
		}
		placements = append(placements, placement{result, statuses})
	}
	return placements
}

// byName yields a part for each name. It reads some names ahead.
func (s State) byName(ctx context.Context, selection Selection) iter.Seq2[part, error] {
	parts := func(ctx context.Context) iter.Seq2[part, error] {
		return func(yield func(part, error) bool) {
			var items []Item
			encoded := map[string]string{}
			flush := func() bool {
				result, err := Result(Slice(items))
				whole := part{result, encoded}
				items, encoded = items[:0], map[string]string{}
				return yield(whole, err)
			}
			for item, err := range s.Items(ctx, selection) {
				if err != nil {
					yield(part{}, err)
					return
				}
				if len(items) > 0 && (item.Name != items[0].Name || item.Namespace != items[0].Namespace) && !flush() {
					return
				}
				items = append(items, item)
				if item.encoded != "" {
					encoded[item.Cluster] = item.encoded
				}
			}
			flush()
		}
	}
	return func(yield func(part, error) bool) {
		queue := flow.Ahead(ctx, 16, parts)
		defer queue.Stop()
		queue.All(yield)
	}
}

type list[T any] struct {
	parts iter.Seq2[part, error]
	pick  func(part) []T
}

// MarshalJSONTo implements [json.MarshalerTo].
func (l list[T]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for part, err := range l.parts {
		entries := l.pick(part)
		for i := 0; err == nil && i < len(entries); i++ {
			err = json.MarshalEncode(encoder, &entries[i])
		}
		if err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}
