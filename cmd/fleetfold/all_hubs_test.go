package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/hubs"
)

// severalHubs is an external server that gets a hub in each condition.
type severalHubs struct {
	t     *testing.T
	url   string
	store *eventlog.Store
	js    jetstream.JetStream
}

var noon = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)

func (s severalHubs) hub(name string) *eventlog.Hub { return logtest.Must(s.store.Hub(name))(s.t) }

// run fails the test unless the command has a status, and its output or its notes match each pattern.
func (s severalHubs) run(command string, status int, patterns ...string) string {
	s.t.Helper()
	var stdout, stderr strings.Builder
	got := run(s.t.Context(), append(strings.Fields(command), "--nats", s.url), nil, &stdout, &stderr)
	all := stdout.String() + stderr.String()
	missing := slices.DeleteFunc(patterns, func(pattern string) bool { return regexp.MustCompile("(?m)" + pattern).MatchString(all) })
	if got != status || len(missing) > 0 {
		s.t.Fatalf("%s exits %d, not %d, or lacks %q:\n%.6000s\n%s", command, got, status, missing, &stdout, &stderr)
	}
	return stdout.String()
}

func TestAllHubs(t *testing.T) {
	t.Parallel()
	url := logtest.Serve(t, &server.Options{}).ClientURL()
	conn := logtest.Must(nats.Connect(url))(t)
	defer conn.Close()
	s := severalHubs{t, url, logtest.Must(eventlog.Open(conn, eventlog.Options{}))(t), logtest.Must(jetstream.New(conn))(t)}
	s.run("get --all-hubs", exitFailure, "nothing has been recorded")

	calm, troubled := simtest.Troubles(noon)
	shifted, _ := simtest.Troubles(noon.Add(2 * time.Minute))
	simtest.Play(t, s.hub("prod"), calm)
	simtest.Play(t, s.hub("prod"), troubled)
	simtest.Play(t, s.hub("edge"), shifted)
	s.answersInFull()

	simtest.Record(t, s.hub("undecided"), calm)
	lost := simtest.Play(t, s.hub("damaged"), calm)
	lost.Sequence++
	logtest.Check(t, s.hub("damaged").SetProgress(t.Context(), lost))
	s.answersInPart()
	s.watches()

	// A hub whose decisions are damaged still has a state, but no history.
	logtest.Must(s.js.Publish(t.Context(), events.DecisionPrefix("edge")+"compliance.policy.a.b", []byte("no decision")))(t)
	s.run("get policies --all-hubs", exitPartial, `folded from the facts, since .*--rebuild compliance --hub edge"`, `^edge \(stale\) +security/signed-images`)
	s.run("history policies --all-hubs", exitPartial, `^edge +Failed .*compliance`, `^prod +2024`)

	logtest.Check(t, s.js.DeleteStream(t.Context(), "fleetfold_edge_facts"))
	s.run("get policies --all-hubs", exitPartial, `^edge +Failed .*fact stream that no longer exists`)
}

// prod has a gap from 12:10 to 12:20 and ends at 13:00. edge runs from 12:02 to 12:12.
func (s severalHubs) answersInFull() {
	s.run("get --all-hubs --at 2024-03-01T12:45Z", 0,
		`\AHUB +COVERAGE`, `^edge +Stale +\d+ +2024-03-01T12:12:00Z +no bridge`, `^prod +Fresh`,
		`^HUB +POLICY.*\nedge \(stale\) +security/signed-images +Compliant.*\nprod +security/signed-images +NonCompliant`,
		`(?s)HUB +WARNING.*HUB +PLACEMENT.*HUB +EVICTION[^\n]*HUB'S VERDICT`)
	s.run("get evictions drain-west-1 --all-hubs --at 2024-03-01T12:40Z", 0, `^prod +drain-west-1`)
	s.run("get policies nope --all-hubs", exitFailure, `"nope" is not among the policies on any hub`)
	s.run("get members west-1 --all-hubs", 0, `^edge \(stale\) +west-1`, `^HUB +KNOWN AS`)
	s.run("get resources --all-hubs", exitFailure, `^prod +Unrecorded .*--record-resources`, "no hub has an answer")
	s.run("history members west-1 --all-hubs", 0, `^prod +2024-03-01T12:00(?s:.*)^edge +2024-03-01T12:02`)
	s.run("history --all-hubs", 0, `\AHUB +TIME`, `^edge +2024-03-01T12:02.* edit `, `^prod +2024-03-01T12:30.*NonCompliant`)
	s.run("history --by someone --all-hubs", exitFailure, `^edge +Unrecorded .*no audit events`)

	for _, command := range []string{"get -o json", "get policies -o json", "get members -o json", "report rollouts --to 2024-03-01T13:00Z -o json"} {
		var all hubs.Answer[jsontext.Value]
		logtest.Check(s.t, json.Unmarshal([]byte(s.run(command+" --all-hubs", 0, `"partial": false`, `"stale": true`)), &all))
		alone := jsontext.Value(s.run(command+" --hub edge", 0))
		if got := all.Hubs[0].Answer; got.Compact() != nil || alone.Compact() != nil || !bytes.Equal(*got, alone) {
			s.t.Errorf("%s has for one of all hubs\n%s\nand for it alone\n%s", command, got, alone)
		}
	}
	s.historyIsEachHubsInOrderOfTime("history -o json")
	s.historyIsEachHubsInOrderOfTime("history --edits -o json")
}

func (s severalHubs) historyIsEachHubsInOrderOfTime(command string) {
	byHub := map[string]string{}
	var last time.Time
	for line := range strings.Lines(s.run(command+" --all-hubs", 0)) {
		var event struct {
			Hub  string    `json:"hub"`
			Time time.Time `json:"time"`
		}
		logtest.Check(s.t, json.Unmarshal([]byte(line), &event))
		if event.Time.Before(last) {
			s.t.Fatalf("%s comes after %s", line, last)
		}
		last = event.Time
		byHub[event.Hub] += strings.Replace(line, fmt.Sprintf(`"hub":%q,`, event.Hub), "", 1)
	}
	for _, hub := range []string{"edge", "prod"} {
		if alone := s.run(command+" --hub "+hub, 0, `^\{`); byHub[hub] != alone {
			s.t.Errorf("%s has other lines for hub %s among all than alone", command, hub)
		}
	}
}

func (s severalHubs) answersInPart() {
	s.run("status", exitFailure, `^Hub damaged cannot be read: .*is missing or damaged`, `^prod +\d+`)
	s.run("get policies --all-hubs --at 2024-03-01T12:01Z", exitPartial,
		`^damaged +Failed .*is missing or damaged.*"fleetfold repair --hub damaged"`, `^edge +Unrecorded .*nothing had been recorded by`,
		`^undecided +security/signed-images`, "no worker is running", "partial: hub damaged is Failed, hub edge is Unrecorded$")
	s.run("get policies nope --all-hubs -o yaml", exitPartial, "^partial: true", "is not among the policies on the hubs that answered")
	s.run("history policies --all-hubs", exitPartial, `^undecided +Behind .*worker --once --hub undecided`, `^prod +2024`)
	// The range goes on to the newest fact of any hub, so the time since edge fell silent counts.
	s.run("report compliance --all-hubs", exitPartial,
		`^undecided +Behind`, `on hub edge, from \S+ to 2024-03-01T13:00:00Z:\n  - The hub was not observed for 48m`, `^edge +security +signed-images +east-1 .* 48m`)
	page := s.run("report compliance --all-hubs -o html", exitPartial,
		"<h1>Compliance on all hubs", "It lacks these hubs: damaged, undecided", `<tr><td class="word">prod</td><td class="word">security`, "of hub edge, which ended")
	if strings.Contains(page, "<script") {
		s.t.Error("a cluster's message is markup")
	}
	s.run("report compliance --all-hubs --to 2020-01-01 -o html", exitFailure, `\AHUB +COVERAGE`, "no hub has an answer")

	var got []string
	for _, r := range logtest.Must(csv.NewReader(strings.NewReader(s.run("report evictions --all-hubs -o csv", exitPartial))).ReadAll())(s.t) {
		got = append(got, strings.Join([]string{r[0], r[1], r[len(r)-5], r[len(r)-2]}, ","))
	}
	want := []string{"hub,name,rangeUnobservedSeconds,hubCoverage", "damaged,,,Failed", "edge,,2880,Stale", "prod,drain-west-1,600,Stale", "undecided,,,Behind"}
	if !slices.Equal(got, want) {
		s.t.Errorf("the CSV has %q", got)
	}
}

func (s severalHubs) watches() {
	output := logtest.Must(os.Create(filepath.Join(s.t.TempDir(), "output")))(s.t)
	defer output.Close()
	ctx, interrupt := context.WithCancel(s.t.Context())
	status := make(chan int)
	go func() {
		status <- run(ctx, []string{"watch", "policies", "--all-hubs", "--durable", "pager", "--nats", s.url}, nil, output, output)
	}()
	for _, pattern := range []string{`^prod +2024.*NonCompliant`, `^edge +2024`, "^Hub damaged is Failed", "^Hub undecided is Behind", "^Hub edge is Stale"} {
		logtest.Eventually(s.t, "watch prints "+pattern, func() bool {
			return regexp.MustCompile("(?m)" + pattern).Match(logtest.Must(os.ReadFile(output.Name()))(s.t))
		})
	}
	interrupt()
	if got := <-status; got != exitPartial {
		s.t.Errorf("watch exits %d:\n%s", got, logtest.Must(os.ReadFile(output.Name()))(s.t))
	}
}

func TestAllHubsIsRefusedWhereItMakesNoSense(t *testing.T) {
	expect := func(command string, status int, message string) {
		t.Helper()
		var stderr strings.Builder
		if got := run(t.Context(), strings.Fields(command), nil, io.Discard, &stderr); got != status || !strings.Contains(stderr.String(), message) {
			t.Errorf("%s exits %d, not %d with %q:\n%s", command, got, status, message, &stderr)
		}
	}
	for _, command := range []string{"get --at 5", "get members --at 5", "history --to 5", "watch --from 5", "report rollouts --from 5"} {
		expect(command+" --all-hubs", exitUsage, "each hub numbers its own facts")
	}
	expect("get --all-hubs --hub prod", exitUsage, "not both")
	expect("get --all-hubs --archive past", exitUsage, "an archive holds one hub")
	expect("report compliance --all-hubs -o oscal", exitUsage, "assesses one hub")

	// The command line overrules a variable, and so these get as far as the store.
	t.Setenv("FLEETFOLD_HUB", "prod")
	expect("get --all-hubs", exitFailure, "there is no store")
	t.Setenv("FLEETFOLD_ALL_HUBS", "true")
	expect("get --hub prod --at 5", exitFailure, "there is no store")
	expect("get", exitUsage, "not both")
}
