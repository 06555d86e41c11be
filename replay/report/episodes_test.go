package report_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay/report"
)

func withEpisodes(t *testing.T, log *eventlog.Log, options report.Options) []report.ComplianceRow {
	t.Helper()
	return logtest.Must(report.Compliance(t.Context(), log, report.ComplianceOptions{Options: options, Episodes: true}))(t).Rows
}

func checkEpisodesAddUp(t *testing.T, row report.ComplianceRow) {
	t.Helper()
	var sum report.Seconds
	for _, e := range row.Episodes {
		sum += e.Seconds - e.Unobserved - e.Unreachable
	}
	if sum != row.NonCompliant {
		t.Errorf("the episodes add up to %s s, and the row has %s", sum, row.NonCompliant)
	}
}

// describe gives times in minutes since the start, and holds each boundary's time against its fact's.
func describe(t *testing.T, log *eventlog.Log, e report.Episode) string {
	t.Helper()
	boundary := func(b *report.Boundary) string {
		if b == nil {
			return "open"
		}
		if !b.Pruned && !logtest.Must(log.Fact(t.Context(), b.Fact))(t).Time.Equal(b.Time) {
			t.Errorf("fact %d is not of %s", b.Fact, b.Time)
		}
		return fmt.Sprint(b.State, "@", b.Time.Sub(start).Minutes(), map[bool]string{true: " in gap"}[b.InGap], map[bool]string{true: " pruned"}[b.Pruned])
	}
	var messages []string
	for _, m := range e.Messages {
		messages = append(messages, fmt.Sprint(m.Text, "@", m.Time.Sub(start).Minutes()))
	}
	return fmt.Sprintf("%v-%v %s, %s %s", e.From.Sub(start).Minutes(), e.To.Sub(start).Minutes(), boundary(&e.Opened), boundary(e.Closed), messages)
}

func wantEpisodes(t *testing.T, log *eventlog.Log, options report.Options, want ...string) {
	t.Helper()
	var got []string
	for _, row := range withEpisodes(t, log, options) {
		checkEpisodesAddUp(t, row)
		for _, episode := range row.Episodes {
			got = append(got, describe(t, log, episode))
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("from %s to %s:\n got %q\nwant %q", options.From, options.To, got, want)
	}
}

func TestEachEpisodeHasItsOwnMessagesAndFacts(t *testing.T) {
	hub := sim.NewHub(start)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	says := func(state events.Compliance, message string) func() {
		return func() { policy.Report("c1", state, message) }
	}
	for _, step := range []func(){
		says(events.NonCompliant, "a"), says(events.NonCompliant, "b"),
		func() { setAvailable(hub, "c1", events.Unknown) }, func() { setAvailable(hub, "c1", events.True) },
		says(events.Compliant, ""),
		says(events.NonCompliant, "c"), func() { policy.Select() },
		func() { policy.Select("c1") }, func() { setDisabled(hub, policy, true) },
		hub.Bookmark,
	} {
		hub.Wait(10 * time.Minute)
		step()
	}
	log := simtest.Log(t, hub.Recording())

	wantEpisodes(t, log, report.Options{},
		"10-50 NonCompliant@10, Compliant@50 [a@10 b@20]",
		"60-70 NonCompliant@60, Removed@70 [c@60]",
		"80-90 NonCompliant@80, Disabled@90 [c@80]")
	wantEpisodes(t, log, between(25*time.Minute, 45*time.Minute), "25-45 NonCompliant@10, open [b@20]")
	wantEpisodes(t, log, between(45*time.Minute, 55*time.Minute), "45-50 NonCompliant@10, Compliant@50 [b@20]")
	wantEpisodes(t, log, between(50*time.Minute, 55*time.Minute))
	if rows := compliance(t, log, report.Options{}); rows[0].Episodes != nil {
		t.Error("episodes are listed unasked")
	}
	prune(t, log, 25*time.Minute)
	wantEpisodes(t, log, between(45*time.Minute, 55*time.Minute), "45-50 NonCompliant@20 pruned, Compliant@50 [b@20]")
}

func TestAnEpisodeThatAListingFindsSaysSo(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.StartUnsynced(t)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	policy.Report("c1", events.Compliant, "")
	simtest.Play(t, s.Hub, hub.Recording())
	for _, state := range []events.Compliance{events.NonCompliant, events.Compliant} {
		hub.Wait(5 * time.Minute)
		policy.Report("c1", state, "a")
		hub.Wait(5 * time.Minute)
		simtest.Relist(t, s.Hub, hub)
	}
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	wantEpisodes(t, log, report.Options{}, "10-20 NonCompliant@10 in gap, Compliant@20 in gap [a@10]")
	if e := withEpisodes(t, log, report.Options{})[0].Episodes[0]; e.Unobserved != e.Seconds {
		t.Errorf("%s s of %s are unobserved, not all", e.Unobserved, e.Seconds)
	}
}
