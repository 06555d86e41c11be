package report_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

const day = 24 * time.Hour

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func between(from, to time.Duration) report.Options {
	return report.Options{From: replay.AtTime(start.Add(from)), To: replay.AtTime(start.Add(to))}
}

func compliance(t *testing.T, log *eventlog.Log, options report.Options) []report.ComplianceRow {
	t.Helper()
	return logtest.Must(report.Compliance(t.Context(), log, report.ComplianceOptions{Options: options}))(t).Rows
}

// times are a row's columns, by the indexes below.
type times [8]time.Duration

const (
	compliant = iota
	nonCompliant
	pending
	unknown
	unobserved
	unreachable
	disabled
	absent
)

func timesOf(r report.ComplianceRow) times {
	var all times
	for i, column := range []report.Seconds{r.Compliant, r.NonCompliant, r.Pending, r.Unknown, r.Unobserved, r.Unreachable, r.Disabled, r.Absent} {
		all[i] = time.Duration(column)
	}
	return all
}

func setDisabled(hub *sim.Hub, policy *sim.Policy, disabled bool) {
	spec := maps.Clone(hub.Get(policy.Root())["spec"].(sim.Object))
	spec["disabled"] = disabled
	hub.Put(policy.Root(), sim.Object{"spec": spec})
}

func setAvailable(hub *sim.Hub, cluster string, status events.ConditionStatus) {
	available := sim.Object{"type": "ManagedClusterConditionAvailable", "status": status, "reason": "Simulated"}
	hub.Put(events.Ref{Kind: events.KindManagedCluster, Name: cluster}, sim.Object{"status": sim.Object{"conditions": []sim.Object{available}}})
}

func wantTimes(t *testing.T, log *eventlog.Log, options report.Options, want ...times) {
	t.Helper()
	var got []times
	for _, row := range compliance(t, log, options) {
		got = append(got, timesOf(row))
	}
	if !slices.Equal(got, want) {
		t.Errorf("from %s to %s: got %v, want %v", options.From, options.To, got, want)
	}
}

func TestTransitionsOutliveThePolicyAndItsCluster(t *testing.T) {
	hub := sim.NewHub(start)
	hub.Join("c1", nil)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	policy.Report("c1", events.Compliant, "")
	for i := range 25 {
		hub.Wait(time.Minute)
		policy.Report("c1", []events.Compliance{events.NonCompliant, events.Compliant}[i%2], fmt.Sprint("report ", i))
	}
	hub.Wait(time.Minute)
	hub.Delete(policy.Root())
	hub.Delete(policy.Replica("c1"))
	hub.Delete(events.Ref{Kind: events.KindManagedCluster, Name: "c1"})
	hub.Wait(time.Hour)
	hub.Bookmark()
	log := simtest.Log(t, hub.Recording())

	rows := compliance(t, log, between(time.Second, day))
	if len(rows) != 1 || rows[0].Transitions != 25 || rows[0].LastViolation != "report 24" {
		t.Fatalf("got %+v", rows)
	}
	for i, segment := range rows[0].Segments[1:] {
		if want := start.Add(time.Duration(i+1) * time.Minute); !segment.From.Equal(want) {
			t.Errorf("transition %d is at %s, not %s", i+1, segment.From, want)
		}
	}
	wantTimes(t, log, report.Options{}, times{13 * time.Minute, 13 * time.Minute})
	wantTimes(t, log, between(26*time.Minute, day))
}

func TestAStateHoldsThroughDaysWithoutChange(t *testing.T) {
	hub := sim.NewHub(start.Add(time.Hour))
	hub.Govern("ns", "p", "", "", "", "c1").Report("c1", events.NonCompliant, "broken")
	hub.Wait(4 * day)
	hub.Bookmark()
	rows := compliance(t, simtest.Log(t, hub.Recording()), between(2*day, 3*day))
	if len(rows) != 1 || timesOf(rows[0]) != (times{0, day}) || rows[0].Transitions != 0 || rows[0].LastViolation != "broken" {
		t.Errorf("got %+v", rows)
	}
}

func TestUnobservedTimeIsNeverCompliant(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	policy.Report("c1", events.Compliant, "")
	// The log begins an hour after the policy, and the bridge is down in the third hour.
	hub.Wait(time.Hour)
	simtest.Relist(t, s.Hub, hub)
	hub.Bookmark()
	policy.Report("c1", events.Compliant, "still")
	hub.Wait(time.Hour)
	hub.Bookmark()
	simtest.Play(t, s.Hub, hub.Recording())
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	wantTimes(t, log, between(time.Hour, 150*time.Minute), times{time.Hour, 0, 0, 0, 30 * time.Minute})

	hub.Wait(20 * time.Minute)
	policy.Select("c1", "c2")
	hub.Wait(40 * time.Minute)
	simtest.Relist(t, s.Hub, hub)
	policy.Report("c2", events.Pending, "")
	hub.Wait(time.Hour)
	hub.Bookmark()
	simtest.Play(t, s.Hub, hub.Recording())

	wantTimes(t, log, report.Options{}, times{2 * time.Hour, 0, 0, 0, time.Hour}, times{0, 0, time.Hour, 0, 40 * time.Minute})
	// The gap is announced, and the second pair found, only after this range.
	wantTimes(t, log, between(time.Hour, 150*time.Minute), times{time.Hour, 0, 0, 0, 30 * time.Minute}, times{4: 10 * time.Minute})
	wantTimes(t, log, between(-day, time.Minute), times{4: time.Minute})
	wantTimes(t, log, between(5*time.Hour, 6*time.Hour), times{4: time.Hour}, times{4: time.Hour})
}

func TestTimeAfterAKindWasLastConfirmedIsUnobserved(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	hub.Govern("ns", "p", "", "", "", "c1").Report("c1", events.Compliant, "")
	simtest.Play(t, s.Hub, hub.Recording())
	confirmed := map[events.Kind]time.Time{}
	for _, kind := range []events.Kind{
		events.KindPolicy, events.KindPlacementBinding, events.KindOCMPlacement, events.KindPlacementDecision,
		events.KindPlacementRule, events.KindManagedCluster,
	} {
		confirmed[kind] = start.Add(time.Hour)
	}
	// Only a fact vouches for the policy sets.
	s.Append(t, start.Add(10*time.Minute), events.ObjectChange{
		Change: events.ObjectAdded, Ref: events.Ref{Kind: events.KindPolicySet, Namespace: "ns", Name: "s"}, Object: []byte("{}"),
	})
	head := s.Append(t, start.Add(time.Hour), events.Tick{Confirmed: confirmed})
	log := logtest.Must(s.Hub.Log(t.Context()))(t)

	if _, err := report.Compliance(t.Context(), log, report.ComplianceOptions{}); !errors.Is(err, replay.ErrBehind) {
		t.Errorf("with the worker behind: %v", err)
	}
	wantTimes(t, log, between(0, time.Minute), times{time.Minute})
	logtest.Check(t, s.Hub.SetProgress(t.Context(), head))
	wantTimes(t, log, report.Options{}, times{10 * time.Minute, 0, 0, 0, 50 * time.Minute})
}

// The twin keeps a list of what was true and when, with no notion of decisions or of coverage.
func TestComplianceAgreesWithANaiveTwin(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test must repeat.
	type period struct {
		replay.Span
		column int
	}
	var truth []period
	hub, s := sim.NewHub(start), logtest.Start(t)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	states := []events.Compliance{events.Compliant, events.NonCompliant, events.Pending, "Odd"}
	pass := func(column int) {
		from := hub.Now
		hub.Wait(time.Duration(random.Int64N(int64(2 * time.Minute))))
		truth = append(truth, period{replay.Span{From: from, To: hub.Now}, column})
	}
	for range 4 {
		for range 12 {
			column := random.IntN(len(states))
			policy.Report("c1", states[column], fmt.Sprint("report ", len(truth)/3))
			pass(column)
			if random.IntN(6) == 0 {
				policy.Select()
				pass(absent)
				policy.Select("c1")
			}
			if random.IntN(6) == 0 {
				setAvailable(hub, "c1", events.Unknown)
				pass(unreachable)
				setAvailable(hub, "c1", events.True)
			}
			if random.IntN(6) == 0 {
				setDisabled(hub, policy, true)
				pass(disabled)
				setDisabled(hub, policy, false)
			}
		}
		hub.Bookmark()
		simtest.Play(t, s.Hub, hub.Recording())
		pass(unobserved)
	}
	for column := range len(times{}) {
		if !slices.ContainsFunc(truth, func(p period) bool { return p.column == column }) {
			t.Errorf("the log has no time for column %d", column)
		}
	}
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	for range 25 {
		a, b := time.Duration(random.Int64N(int64(hub.Now.Sub(start)))), time.Duration(random.Int64N(int64(hub.Now.Sub(start))))
		var want, got times
		var span, away time.Duration
		for _, p := range truth {
			// Absence counts only between two stays.
			switch length := min(p.To.Sub(start), max(a, b)) - max(p.From.Sub(start), min(a, b)); {
			case length > 0 && p.column != absent:
				want[p.column] += length
				want[absent] += away
				span, away = span+away+length, 0
			case length > 0 && span > 0:
				away += length
			}
		}
		for _, row := range withEpisodes(t, log, between(min(a, b), max(a, b))) {
			got = timesOf(row)
			checkEpisodesAddUp(t, row)
			if row.Duration() != span {
				t.Errorf("from %s to %s: the row spans %s, not %s", min(a, b), max(a, b), row.Duration(), span)
			}
		}
		if got != want {
			t.Errorf("from %s to %s: got %v, want %v", min(a, b), max(a, b), got, want)
		}
	}
}

func TestUnreachableTimeIsNeitherCompliantNorATransition(t *testing.T) {
	hub := sim.NewHub(start)
	policy := hub.Govern("ns", "p", "", "", "", "a", "b", "c")
	policy.Report("a", events.Compliant, "")
	policy.Report("b", events.Compliant, "")
	policy.Report("c", events.NonCompliant, "broken")
	hub.Wait(time.Hour)
	setAvailable(hub, "b", events.Unknown)
	setAvailable(hub, "c", events.False)
	hub.Wait(3 * time.Hour)
	setAvailable(hub, "b", events.True)
	log := simtest.Log(t, hub.Recording())

	wantTimes(t, log, report.Options{}, times{compliant: 4 * time.Hour},
		times{compliant: time.Hour, unreachable: 3 * time.Hour}, times{nonCompliant: time.Hour, unreachable: 3 * time.Hour})
	if rows := compliance(t, log, between(2*time.Hour, day)); rows[1].Transitions != 0 || rows[2].LastViolation != "broken" {
		t.Errorf("got %+v", rows)
	}
}

func TestAnExcludedClusterDoesNotHaveThePolicy(t *testing.T) {
	hub := sim.NewHub(start)
	policy := hub.Govern("ns", "p", "", "", "", "a", "b")
	exclude := func(clusters ...string) {
		hub.Put(events.Ref{Kind: events.KindPolicySet, Namespace: "ns", Name: "set"}, sim.Object{"spec": sim.Object{
			"policies": []string{"p"}, "exclusions": []sim.Object{{"policyName": "p", "clusterNames": clusters}},
		}})
	}
	exclude("b")
	hub.Put(events.Ref{Kind: events.KindPlacementBinding, Namespace: "ns", Name: "p"}, sim.Object{
		"subjects": []sim.Object{{"apiGroup": events.KindPolicySet.Group(), "kind": events.KindPolicySet.Name(), "name": "set"}},
	})
	for _, step := range []func(){
		func() { exclude("a", "b") }, func() { exclude("b") }, func() { setDisabled(hub, policy, true) }, hub.Bookmark,
	} {
		hub.Wait(time.Hour)
		step()
	}
	wantTimes(t, simtest.Log(t, hub.Recording()), between(time.Minute, 4*time.Hour),
		times{unknown: 119 * time.Minute, absent: time.Hour, disabled: time.Hour})
}

func TestDisabledTimeGoesToTheClustersThatThePolicyWasLastOn(t *testing.T) {
	hub := sim.NewHub(start)
	policy := hub.Govern("ns", "p", "", "", "", "left", "stayed")
	policy.Report("left", events.Compliant, "")
	policy.Report("stayed", events.Compliant, "")
	setDisabled(hub, hub.Govern("ns", "unplaced", "", "", ""), true)
	for _, step := range []func(){
		func() { policy.Select("stayed") },
		func() { setDisabled(hub, policy, true) },
		func() { hub.Put(policy.Root(), sim.Object{"annotations": sim.Object{}}) },
		func() { hub.Delete(policy.Root()) },
		hub.Bookmark,
	} {
		hub.Wait(time.Hour)
		step()
	}
	log := simtest.Log(t, hub.Recording())

	wantTimes(t, log, report.Options{}, times{compliant: time.Hour}, times{compliant: 2 * time.Hour, disabled: 2 * time.Hour})
	wantTimes(t, log, report.Options{Clusters: []string{"left"}}, times{compliant: time.Hour})
	wantTimes(t, log, between(210*time.Minute, day), times{disabled: 30 * time.Minute})
	got := logtest.Must(report.Compliance(t.Context(), log, report.ComplianceOptions{}))(t).DisabledWithoutClusters
	if !slices.Equal(got, []events.NamespacedName{{Namespace: "ns", Name: "unplaced"}}) {
		t.Errorf("the policies without a row are %v", got)
	}
	prune(t, log, 200*time.Minute)
	wantTimes(t, log, between(210*time.Minute, day), times{disabled: 30 * time.Minute})
}

func TestComplianceFiltersAndRanges(t *testing.T) {
	log := simtest.Log(t, sim.Story(start))
	for want, options := range map[int]report.ComplianceOptions{
		12: {Standards: []string{"nist"}},
		6:  {Controls: []string{"au-2", "XX"}},
		4:  {Options: report.Options{Clusters: []string{"east-1", "edge-2"}}},
		1:  {Options: report.Options{Clusters: []string{"east-1"}}, Categories: []string{"CM Configuration Management"}},
		0:  {Controls: []string{"CM-1"}},
	} {
		if rows := logtest.Must(report.Compliance(t.Context(), log, options))(t).Rows; len(rows) != want {
			t.Errorf("%+v gave %d rows, not %d", options, len(rows), want)
		}
	}
	for _, options := range []report.Options{between(time.Hour, 0), {From: replay.AtTime(time.Time{})}} {
		if _, err := report.Evictions(t.Context(), log, options); !errors.Is(err, replay.ErrBadRange) {
			t.Errorf("%+v gave %v", options, err)
		}
	}
}

func TestSecondsKeepEveryNanosecond(t *testing.T) {
	for want, duration := range map[string]time.Duration{"0": 0, "86400": day, "0.000000001": 1, "31536000.000000001": 365*day + 1} {
		var back report.Seconds
		data := logtest.Must(events.Marshal(report.Seconds(duration)))(t)
		logtest.Check(t, back.UnmarshalJSON(data))
		if string(data) != want || time.Duration(back) != duration {
			t.Errorf("%s became %s and then %s", duration, data, back)
		}
	}
}
