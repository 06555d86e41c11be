package members_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
)

func TestAHistorySaysWhatMovedAndOnlyWhyItDid(t *testing.T) {
	hub := sim.NewHub(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	member := events.Ref{Kind: events.KindMemberCluster, Name: "east"}
	pass := func() {
		hub.Wait(2 * time.Minute)
		for _, cluster := range []string{"east", "west", "idle"} {
			if hub.Get(events.Ref{Kind: events.KindMemberCluster, Name: cluster}) != nil {
				hub.Heartbeat(cluster)
			}
		}
	}
	hub.Join("east", map[string]string{"tier": "test", "old": "1"})
	hub.Join("west", map[string]string{"tier": "prod"})
	hub.Join("idle", nil)
	policy := sim.PickAll()
	policy["affinity"] = sim.Object{"clusterAffinity": sim.Object{"requiredDuringSchedulingIgnoredDuringExecution": sim.Object{
		"clusterSelectorTerms": []sim.Object{{"labelSelector": sim.Object{"matchLabels": sim.Object{"tier": "prod"}}}},
	}}}
	prod, pinned := hub.Place("", "prod", policy, "west"), hub.Place("", "pinned", sim.PickN(1), "west")
	pass()
	hub.Put(member, sim.Object{"labels": sim.Object{"tier": "prod"}})
	prod.Schedule("east", "west")
	// This one could pick the cluster all along.
	pinned.Schedule("east")
	pass()
	hub.Put(member, sim.Object{"deletionTimestamp": "2030-01-01T00:04:00Z"})
	pinned.Schedule("west")
	hub.Delete(member)
	pass()
	hub.Join("east", nil)
	// It is not the earlier departure that costs the new cluster this one.
	prod.Schedule("west")
	prod.Begin("west")
	prod.Fail("west", "no quota")

	ctx, past, err := query.Of(t.Context(), simtest.Log(t, hub.Recording()))
	logtest.Check(t, err)
	var got []string
	for _, event := range logtest.Must(members.History(ctx, past, "east", past.Head.Sequence))(t) {
		if event.Kind == events.KindManagedCluster {
			continue
		}
		line := string(event.What) + " " + event.Detail
		if event.What == members.Relabelled {
			line += " " + strings.Join(event.Effects, " ")
		}
		if event.Cause != nil {
			line += fmt.Sprintf(" [%s %t]", event.Cause.What, event.Cause.Probable)
		}
		got = append(got, strings.TrimSpace(line))
	}
	want := []string{
		"Joined Labels: old=1, tier=test.",
		"Relabelled tier: test -> prod, old=1 removed. Placements that can now pick it: prod.",
		"Gained The placement prod. [Relabelled false]",
		"Gained The placement pinned.",
		"Leaving It is being deleted.",
		"Lost The placement pinned. Within a minute it came to west. [Leaving false]",
		"Left",
		"Joined",
		"Lost The placement prod.",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if _, err := members.History(ctx, past, "north", past.Head.Sequence); !errors.Is(err, members.ErrNotFound) {
		t.Errorf("a cluster that never was gave %v", err)
	}

	got = nil
	for _, m := range logtest.Must(members.List(ctx, past, logtest.Must(past.State(ctx, past.Head))(t), ""))(t) {
		got = append(got, fmt.Sprint(m.Name, " ", m.Health, " ", m.Load(), " ", m.Problems))
	}
	if want := []string{"east Healthy  []", "idle Healthy  []", "west Healthy 2 placements [placement prod (Failing)]"}; !slices.Equal(got, want) {
		t.Errorf("the members are %q, want %q", got, want)
	}
}
