package hubs

import (
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

var (
	start          = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	calm, troubled = simtest.Troubles(start)
)

func assess(t *testing.T, s *logtest.Server, point replay.Point, projections ...events.Projection) Coverage {
	t.Helper()
	log, _, err := Open(t.Context(), s.Store, events.DefaultHub)
	logtest.Check(t, err)
	c := Coverage{Hub: events.DefaultHub}
	past := logtest.Must(query.NewPast(t.Context(), log, logtest.Must(query.Scan(t.Context(), log))(t)))(t)
	if err := c.Assess(t.Context(), past, point, projections); err != nil {
		c.Fail(err)
	}
	return c
}

// Coverage comes from the facts and a report's gaps from the decisions, so each checks the other.
func TestAHubIsStaleJustWhereAReportHasAGap(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	simtest.Play(t, s.Hub, calm)
	simtest.Play(t, s.Hub, troubled)
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	gaps := logtest.Must(replay.OpenWindow(t.Context(), log, events.ProjectionCompliance, replay.Point{}, replay.Point{}))(t).Gaps
	seen := map[State]int{}
	for moment := start.Add(-time.Second); moment.Before(start.Add(65 * time.Minute)); moment = moment.Add(5*time.Minute + time.Second) {
		want, until := Fresh, moment
		if gap, inGap := gaps.Around(moment); moment.Before(start) {
			want, until = Unrecorded, time.Time{}
		} else if inGap {
			want, until = Stale, gap.From
		}
		if got := assess(t, s, replay.AtTime(moment), events.ProjectionCompliance); got.State != want || !got.ObservedUntil.Equal(until) {
			t.Errorf("at %s the coverage is %+v, not %s and observed until %s", moment, got, want, until)
		}
		seen[want]++
	}
	if seen[Stale] < 3 || seen[Fresh] < 3 {
		t.Errorf("the moments were %v", seen)
	}
}

func TestThePresentIsFreshOnlyWhileABridgeConfirmsWhatIsRead(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	simtest.Play(t, s.Hub, calm)
	// A question and a follower come to the present by different ways.
	expect := func(state State, reason string, projections ...events.Projection) {
		t.Helper()
		for _, got := range []Coverage{assess(t, s, replay.Point{}, projections...), present(t.Context(), s.Store, events.DefaultHub, projections, 0)} {
			if got.State != state || got.Reason != reason {
				t.Errorf("the coverage of %v is %+v, not %s: %s", projections, got, state, reason)
			}
		}
	}
	all := events.Projections()
	expect(Stale, reasonNoBridge, all...)
	for _, role := range []eventlog.Role{eventlog.RoleBridge, eventlog.RoleWorker} {
		defer logtest.Must(s.Hub.Lease(t.Context(), role, "test"))(t).Release()
	}
	expect(Stale, reasonSilent, all...)

	tick := events.Tick{Confirmed: map[events.Kind]time.Time{}}
	for _, known := range products.Kinds {
		tick.Confirmed[known.Kind] = time.Now()
	}
	s.Append(t, time.Now(), tick)
	expect(Fresh, "", all...)

	forbid := func(kind events.Kind) string {
		s.Append(t, time.Now(), events.Coverage{Kinds: []events.KindCoverage{{Kind: kind, State: events.Forbidden}}})
		return "the bridge may not read " + kind.Name()
	}
	reason := forbid("ManifestWork.work.open-cluster-management.io")
	expect(Fresh, "", all...)
	expect(Stale, reason, events.ProjectionWorks)
	reason = forbid("Policy.policy.open-cluster-management.io")
	expect(Stale, reason, all...)
	expect(Fresh, "", events.ProjectionPlacement)
}

func TestAdviceNamesTheHub(t *testing.T) {
	c := Coverage{Hub: "edge"}
	c.Lack(1, false)
	if want := `decisions are missing for its last 1 fact, since no worker is running: run "fleetfold worker --once --hub edge"`; c.Reason != want {
		t.Errorf("the reason is %s", c.Reason)
	}
}
