package subscribe_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/subscribe"
)

func TestFilters(t *testing.T) {
	h := newHub(t)
	keys := []events.Key{
		{Entity: events.EntityPlacement, Name: "web"},
		{Entity: events.EntityPlacement, Namespace: "shop", Name: "web.v2"},
		{Entity: events.EntityPlacementCluster, Name: "web", Cluster: "east"},
		{Entity: events.EntityPlacementCluster, Name: "web", Cluster: "west"},
		{Entity: events.EntityWarning, Name: "web", Item: "east"},
		{Entity: events.EntityPolicyCluster, Namespace: "shop", Name: "*", Cluster: "east"},
		{Entity: events.EntityReservation, Name: "web", Cluster: "east", Item: "web-east-1"},
	}
	for _, key := range keys {
		h.decide(events.NewChange(key, nil, key.Entity.NewValue()))
	}
	for _, c := range []struct {
		filter subscribe.Filter
		want   []int
	}{
		{subscribe.Filter{}, []int{0, 1, 2, 3, 4, 5, 6}},
		{subscribe.Filter{Projections: []events.Projection{events.ProjectionCompliance, events.ProjectionEviction}}, []int{5, 6}},
		{subscribe.Filter{Entities: []events.Entity{events.EntityWarning, events.EntityPlacement, events.EntityWarning}}, []int{0, 1, 4}},
		{subscribe.Filter{Namespace: "shop"}, []int{1, 5}},
		{subscribe.Filter{Name: "web"}, []int{0, 2, 3, 4, 6}},
		{subscribe.Filter{Name: "web.v2"}, []int{1}},
		{subscribe.Filter{Name: "*"}, []int{5}},
		{subscribe.Filter{Cluster: "east"}, []int{2, 5, 6}},
		{subscribe.Filter{Name: "web", Cluster: "west"}, []int{3}},
		{subscribe.Filter{Name: "nobody"}, nil},
	} {
		for _, start := range []subscribe.Start{subscribe.Present(), subscribe.Beginning()} {
			var got []int
			options := subscribe.Options{Filter: c.filter, Start: start, CaughtUp: func(context.Context, subscribe.Position) error { return io.EOF }}
			err := h.subscriber(options).Run(t.Context(), func(_ context.Context, d subscribe.Delivery) error {
				got = append(got, slices.Index(keys, d.Change.Key))
				return nil
			})
			slices.Sort(got)
			if err != io.EOF || !slices.Equal(got, c.want) { //nolint:errorlint // The error comes back unwrapped.
				t.Errorf("%+v gave keys %v and %v, want %v", c.filter, got, err, c.want)
			}
		}
	}
}

func TestThePositionPassesWhatTheFilterLeavesOut(t *testing.T) {
	h := newHub(t)
	h.decide(available("a"), available("b"), available("c"))
	options := subscribe.Options{Filter: subscribe.Filter{Name: "a"}, Start: subscribe.Beginning()}
	if got := h.start(options).expect("a", caughtUp).stop().Streams[events.ProjectionPlacement].Sequence; got != 3 {
		t.Errorf("the position is at decision %d, want 3", got)
	}
}

func TestBadOptions(t *testing.T) {
	h := newHub(t)
	for want, options := range map[string]subscribe.Options{
		`hub name "Prod"`:                  {Hub: "Prod"},
		`"placements" is not a projection`: {Filter: subscribe.Filter{Projections: []events.Projection{"placements"}}},
		`"pod" is not an entity`:           {Filter: subscribe.Filter{Entities: []events.Entity{"pod"}}},
		"no decision can match":            {Filter: subscribe.Filter{Entities: []events.Entity{events.EntityPolicy}, Cluster: "east"}},
	} {
		if _, err := subscribe.New(h.Folder.Conn(), options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
