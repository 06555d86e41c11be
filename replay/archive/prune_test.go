package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/subscribe"
	"github.com/fleetfold/fleetfold/workers"
)

// midway is while the story's rollout is stalled, and before its deadline has passed.
var midway = replay.AtTime(start.Add(12 * time.Minute))

func pruneOptions(t *testing.T, hub *eventlog.Hub, before replay.Point) PruneOptions {
	return PruneOptions{
		Before: before, Archive: filepath.Join(t.TempDir(), "past.jsonl.zst"),
		Decide: func(ctx context.Context, through uint64) error {
			return workers.CatchUp(ctx, hub, through, workers.Options{})
		},
	}
}

func mustPrune(t *testing.T, hub *eventlog.Hub, before replay.Point) PruneResult {
	t.Helper()
	return Must(Prune(t.Context(), logOf(t, hub), pruneOptions(t, hub, before)))(t)
}

func stateAt(t *testing.T, hub *eventlog.Hub, at replay.Point) events.State {
	t.Helper()
	return Must(replay.FoldAt(t.Context(), logOf(t, hub), at, replay.Options{FromStart: true}))(t).State()
}

func storedState(t *testing.T, hub *eventlog.Hub) events.State {
	t.Helper()
	state := events.State{}
	for _, entry := range Collect(t, replay.History(t.Context(), hub, replay.Query{})) {
		state.Apply(entry.Change)
	}
	return state
}

func expectSame(t *testing.T, what string, got, want events.State) {
	t.Helper()
	if differences := got.Diff(want); len(differences) > 0 || len(want) == 0 {
		t.Errorf("%s differs in %d of %d keys", what, len(differences), len(want))
	}
}

func sameDecisions(a, b replay.Entry) bool { return a.Sequence == b.Sequence && a.Equal(b.Decision) }

func TestLaterDecisionsAreThoseOfAWholeLog(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Record(t, s.Hub, sim.Story(start))
	whole := exported(t, s.Hub).restore(t, s, "whole")
	decideAll(t, whole)

	// The worker has come only as far as the point, so it decides on all the rest from the base.
	options := pruneOptions(t, s.Hub, midway)
	options.Decide = nil
	through := Must(midway.Resolve(t.Context(), logOf(t, s.Hub)))(t)
	if _, err := Prune(t.Context(), logOf(t, s.Hub), options); err == nil || !strings.Contains(err.Error(), "not stored yet") {
		t.Errorf("a prune ahead of the worker gave %v", err)
	}
	Check(t, workers.CatchUp(t.Context(), s.Hub, through, workers.Options{}))
	first := Must(Prune(t.Context(), logOf(t, s.Hub), options))(t)
	decideAll(t, s.Hub)
	later := replay.Query{From: midway}
	if got := Collect(t, replay.History(t.Context(), s.Hub, later)); len(got) == 0 ||
		!slices.EqualFunc(got, Collect(t, replay.History(t.Context(), whole, later)), sameDecisions) {
		t.Error("the decisions after the base are not those of the whole log")
	}
	if size := Must(logOf(t, s.Hub).Size(t.Context()))(t); size.Events != head.Sequence-first.Facts+1 {
		t.Errorf("%d facts are left of %d, after %d were pruned", size.Events, head.Sequence, first.Facts)
	}

	second := mustPrune(t, s.Hub, replay.AtTime(start.Add(30*time.Minute+20*time.Second)))
	expectWhole(t, verified(t, s.Hub))
	for _, at := range []replay.Point{replay.AtFact(second.Through.Sequence), replay.AtTime(start.Add(35 * time.Minute)), {}} {
		expectSame(t, "the state at "+at.String(), stateAt(t, s.Hub, at), stateAt(t, whole, at))
	}
	expectSame(t, "the stored state", storedState(t, s.Hub), storedState(t, whole))

	// The second archive holds the first one's head, and the past between the two.
	between := Must(s.Store.Hub("between"))(t)
	content := Must(os.Open(second.Archive))(t)
	defer content.Close()
	if restored := Must(Restore(t.Context(), between, content, nil))(t); restored.Pruned.Through != first.Through {
		t.Errorf("the second archive begins at %+v", restored.Pruned.Through)
	}
	expectSame(t, "the archived state", stateAt(t, between, midway), stateAt(t, whole, midway))

	f := exported(t, s.Hub)
	copied := f.restore(t, s, "copied")
	later.From = replay.AtFact(second.Through.Sequence + 1)
	if !exported(t, copied).equal(f) ||
		!slices.EqualFunc(Collect(t, replay.History(t.Context(), copied, later)), Collect(t, replay.History(t.Context(), s.Hub, later)), sameDecisions) {
		t.Error("a pruned log does not restore to the same events at the same sequences")
	}
}

func TestAPruneThatStopsAtAnyStepIsFinished(t *testing.T) {
	t.Parallel()
	s, f := small(t)
	before := replay.AtFact(f.verify(t).Head.Sequence)
	reference := f.restore(t, s, "reference")
	present, options := stateAt(t, reference, replay.Point{}), pruneOptions(t, reference, before)
	var steps []string
	options.after = func(step string) error {
		steps = append(steps, step)
		return nil
	}
	Must(Prune(t.Context(), logOf(t, reference), options))(t)
	want, wantSize := exported(t, reference), Must(replay.Status(t.Context(), logOf(t, reference)))(t)
	if len(steps) < 6 {
		t.Fatalf("the steps are only %q", steps)
	}

	errStop := errors.New("stopped")
	for i, step := range steps {
		Check(t, os.Remove(options.Archive))
		hub := f.restore(t, s, fmt.Sprint("stopped-", i))
		options.Decide, options.after = pruneOptions(t, hub, before).Decide, func(done string) error {
			if done == step {
				return errStop
			}
			return nil
		}
		if _, err := Prune(t.Context(), logOf(t, hub), options); !errors.Is(err, errStop) {
			t.Fatalf("stopping after %s gave %v", step, err)
		}
		expectWhole(t, verified(t, hub))
		expectSame(t, "the state after "+step, stateAt(t, hub, replay.Point{}), present)
		_, err := replay.FoldAt(t.Context(), logOf(t, hub), replay.AtFact(3), replay.Options{})
		if committed := i >= slices.Index(steps, "fact"); committed != (err != nil) || committed && !exported(t, hub).equal(want) {
			t.Errorf("after %s an early point gives %v, or the export is not the final one", step, err)
		}

		options.after = nil
		Must(Prune(t.Context(), logOf(t, hub), options))(t)
		size := Must(replay.Status(t.Context(), logOf(t, hub)))(t)
		sameCount := func(a, b replay.ProjectionStatus) bool { return a.Decisions.Events == b.Decisions.Events }
		if !exported(t, hub).equal(want) || size.Facts.Events != wantSize.Facts.Events || !slices.EqualFunc(size.Projections, wantSize.Projections, sameCount) {
			t.Errorf("a prune that stopped after %s does not end as one that did not", step)
		}
	}
}

// subscribeUntilCaughtUp returns nil if the subscriber gets to the streams' ends.
func subscribeUntilCaughtUp(t *testing.T, s *Server, from subscribe.Start, handle subscribe.Handler) error {
	errDone := errors.New("caught up")
	options := subscribe.Options{Start: from, CaughtUp: func(context.Context, subscribe.Position) error { return errDone }}
	if err := Must(subscribe.New(s.Folder.Conn(), options))(t).Run(t.Context(), handle); !errors.Is(err, errDone) {
		return fmt.Errorf("the run ended: %w", err)
	}
	return nil
}

func TestReadersOfAPrunedLog(t *testing.T) {
	t.Parallel()
	s, ctx := StartUnsynced(t), t.Context()
	simtest.Play(t, s.Hub, sim.Story(start))
	whole := exported(t, s.Hub).restore(t, s, "whole")
	result, log := mustPrune(t, s.Hub, midway), logOf(t, s.Hub)
	ignore := func(context.Context, subscribe.Delivery) error { return nil }

	t.Run("an earlier point names the archive", func(t *testing.T) {
		early := replay.AtTime(start.Add(time.Minute))
		_, byTime := replay.FoldAt(ctx, log, early, replay.Options{})
		_, byFact := replay.FoldAt(ctx, log, replay.AtFact(result.Through.Sequence-1), replay.Options{})
		_, window := replay.OpenWindow(ctx, log, events.ProjectionCompliance, early, replay.Point{})
		refusals := []error{byTime, byFact, window, subscribeUntilCaughtUp(t, s, subscribe.FromFact(result.Through.Sequence), ignore)}
		for _, query := range []replay.Query{{From: replay.AtFact(result.Through.Sequence)}, {To: early}} {
			for _, err := range replay.History(ctx, s.Hub, query) {
				refusals = append(refusals, err)
			}
		}
		first := Collect(t, replay.History(ctx, whole, replay.Query{}))[0]
		behind := subscribeUntilCaughtUp(t, s, subscribe.After(subscribe.Position{Streams: map[events.Projection]eventlog.Cursor{first.Projection: first.Cursor()}}), ignore)
		for i, err := range append(refusals, behind) {
			if _, refused := errors.AsType[*eventlog.PrunedError](err); !refused || !strings.Contains(err.Error(), result.Archive) {
				t.Errorf("reader %d gave %v", i, err)
			}
		}
		if !errors.Is(behind, subscribe.ErrPositionGone) {
			t.Errorf("a subscriber that is behind gave %v", behind)
		}
	})

	t.Run("a new subscriber gets the whole state", func(t *testing.T) {
		for _, from := range []subscribe.Start{subscribe.Present(), subscribe.Beginning()} {
			state := events.State{}
			Check(t, subscribeUntilCaughtUp(t, s, from, func(_ context.Context, delivery subscribe.Delivery) error {
				state.Apply(delivery.Change)
				return nil
			}))
			expectSame(t, "the subscriber's state", state, storedState(t, whole))
		}
		Check(t, subscribeUntilCaughtUp(t, s, subscribe.FromFact(result.Through.Sequence+1), ignore))
	})

	t.Run("a report on the rest is unchanged", func(t *testing.T) {
		for _, from := range []replay.Point{{}, midway} {
			got := Must(report.Compliance(ctx, log, report.ComplianceOptions{Options: report.Options{From: from}}))(t)
			want := Must(report.Compliance(ctx, logOf(t, whole), report.ComplianceOptions{Options: report.Options{From: replay.AtTime(got.From)}}))(t)
			if got, want := Must(events.Marshal(got.Rows))(t), Must(events.Marshal(want.Rows))(t); string(got) != string(want) {
				t.Errorf("from %s:\n got %s\nwant %s", from, got, want)
			}
		}
	})

	t.Run("only a verdict that is pruned lacks its reasons", func(t *testing.T) {
		for name, pruned := range map[string]bool{"drain-west-1": true, "drain-west-1-again": false} {
			explanation := Must(explain.Key(ctx, log, events.Key{Entity: events.EntityEviction, Name: name}, explain.Options{}))(t)
			if (len(explanation.Inputs) == 0) != pruned || !strings.Contains(strings.Join(explanation.Notes, " "), result.Archive) {
				t.Errorf("got %+v", explanation)
			}
		}
	})
}

func TestAnImportAfterAPruneFindsTheSameChanges(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	simtest.Play(t, s.Hub, flips())
	whole := exported(t, s.Hub).restore(t, s, "whole")
	mustPrune(t, s.Hub, replay.Point{})
	later := sim.NewHub(start.Add(time.Hour))
	later.Govern("sec", "audit", "", "", "", "c1", "c2")
	recording := later.Recording()
	appended := func(hub *eventlog.Hub) (data []string) {
		before := headOf(t, hub)
		after := simtest.Play(t, hub, recording)
		for _, fact := range Collect(t, logOf(t, hub).Facts(t.Context(), before, after.Sequence)) {
			data = append(data, string(fact.Data))
		}
		return data
	}
	if got := appended(s.Hub); !slices.Equal(got, appended(whole)) || !strings.Contains(strings.Join(got, ""), `"change":"changed"`) {
		t.Errorf("the importer does not recall from the base what it does from the facts: %q", got)
	}
	expectWhole(t, verified(t, s.Hub))
}

func TestAStreamLostAfterPruningIsRebuiltAsANewEpoch(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Play(t, s.Hub, flips())
	result := mustPrune(t, s.Hub, replay.AtFact(head.Sequence-3))
	want := storedState(t, s.Hub)
	Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	if report := verified(t, s.Hub); report.Fault == nil || len(report.Undecided) != 1 {
		t.Errorf("without the stream: %+v", report)
	}
	decideAll(t, s.Hub)
	first := s.Decisions(t, events.ProjectionCompliance)[0]
	if first.Epoch != events.Epoch(first.RulesVersion, result.Through.Sequence) || !first.Correction || first.Fact != result.Through.Sequence {
		t.Errorf("the stream begins with %+v", first.Origin)
	}
	expectSame(t, "the rebuilt state", storedState(t, s.Hub), want)
	f := exported(t, s.Hub)
	expectWhole(t, f.verify(t))
	if !exported(t, f.restore(t, s, "copied")).equal(f) {
		t.Error("the rebuilt stream does not restore")
	}
	mustPrune(t, s.Hub, replay.Point{})
	expectWhole(t, verified(t, s.Hub))
}

func TestABaseOfOtherRulesIsDecidedAgain(t *testing.T) {
	t.Parallel()
	s, _ := small(t)
	mustPrune(t, s.Hub, replay.Point{})
	log := logOf(t, s.Hub)
	base := Must(log.Base(t.Context(), Must(log.Pruning(t.Context()))(t)))(t)
	rewrite := func(old, replacement string) events.State {
		for i, line := range base.Lines {
			if !bytes.HasPrefix(line, []byte(`{"fact"`)) {
				base.Lines[i] = bytes.ReplaceAll(line, []byte(old), []byte(replacement))
			}
		}
		return Must(projector.Restore(base.All()))(t).State()
	}
	present := stateAt(t, s.Hub, replay.Point{})
	if len(rewrite(`"compliant":"Compliant"`, `"compliant":"Pending","retired":1`).Diff(present)) == 0 {
		t.Error("under the same rules, the ledger is not taken as it is")
	}
	base.Lines = append(base.Lines, []byte(`{"entry":{"key":{"entity":"retired","name":"a"},"value":{}}}`),
		[]byte(`{"ledger":{"projection":"retired"}}`), []byte(`{"entry":{"key":{"entity":"policy","name":"b"},"value":{}}}`))
	expectSame(t, "the state under other rules", rewrite(`"rulesVersion":`, `"rulesVersion":10`), present)
}

func TestPruneBesideARunningWorkerAndBridge(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Record(t, s.Hub, flips())
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- workers.Run(ctx, s.Hub, workers.Options{}) }()
	defer func() {
		stop()
		Check(t, <-ended)
	}()

	importing := Must(s.Hub.Lease(ctx, eventlog.RoleBridge, "import"))(t)
	if _, err := Prune(ctx, logOf(t, s.Hub), pruneOptions(t, s.Hub, replay.Point{})); err == nil || headOf(t, s.Hub) != head {
		t.Errorf("a prune beside an import gave %v", err)
	}
	importing.Release()

	bridge := Must(s.Hub.Lease(ctx, eventlog.RoleBridge, "bridge"))(t)
	appender := Must(s.Hub.Appender(ctx))(t)
	mustPrune(t, s.Hub, replay.Point{})
	Must(appender.Add(head.Time, events.Tick{}))(t)
	if err := appender.Flush(ctx); !errors.Is(err, eventlog.ErrConflict) {
		t.Errorf("the bridge's next write gave %v", err)
	}
	bridge.Release()
	simtest.Play(t, s.Hub, sim.Story(start.Add(time.Hour)))
	expectWhole(t, verified(t, s.Hub))
}

func TestPruneLosesNothing(t *testing.T) {
	t.Parallel()
	s, _ := small(t)
	log, ctx := logOf(t, s.Hub), t.Context()
	options := pruneOptions(t, s.Hub, replay.AtFact(8))
	refused := func(what, cause string) {
		t.Helper()
		before, content := Must(log.Size(ctx))(t), Must(os.ReadFile(options.Archive))(t)
		_, err := Prune(ctx, log, options)
		if !strings.Contains(fmt.Sprint(err), cause) || Must(log.Size(ctx))(t) != before || !slices.Equal(Must(os.ReadFile(options.Archive))(t), content) {
			t.Errorf("%s gave %v, or changed something", what, err)
		}
	}
	Check(t, os.WriteFile(options.Archive, []byte("notes"), 0o600))
	refused("another file", "not an archive of this log")
	Check(t, os.Remove(options.Archive))

	options.after = func(step string) error {
		if step != "archive" {
			return nil
		}
		return os.Truncate(options.Archive, 100)
	}
	if _, err := Prune(ctx, log, options); !strings.Contains(fmt.Sprint(err), "does not read back") || Must(log.Pruning(ctx))(t).Fact != 0 {
		t.Errorf("a damaged archive gave %v", err)
	}
	Check(t, os.Remove(options.Archive))

	options.after = nil
	Must(Prune(ctx, log, options))(t)
	options.Before = replay.AtFact(10)
	refused("the last prune's archive", "holds facts that were pruned")
	if _, err := ExportFile(ctx, log, options.Archive, nil); err == nil {
		t.Error("an export replaced the only copy of the pruned facts")
	}

	Check(t, s.JetStream.DeleteObjectStore(ctx, "fleetfold_default_bases"))
	Check(t, s.JetStream.DeleteObjectStore(ctx, "fleetfold_default_snapshots"))
	if err := workers.Run(ctx, s.Hub, workers.Options{}); verified(t, s.Hub).Fault == nil || !errors.Is(err, eventlog.ErrBaseLost) {
		t.Errorf("without its base the log verifies, or its worker gave %v", err)
	}
}

func TestAnImportThatMetTheCapGoesOnAfterAPrune(t *testing.T) {
	t.Parallel()
	s, simulated := StartUnsynced(t), sim.NewHub(start)
	policy := simulated.Govern("sec", "audit", "", "", "", "c1")
	simtest.Play(t, s.Hub, flipping(simulated, policy, 100))
	roomy := exported(t, s.Hub).restore(t, s, "roomy")

	// The stream takes the beginning of the import, and then not another byte.
	recording := flipping(simulated, policy, 20)
	before, after := headOf(t, roomy), simtest.Record(t, roomy, recording)
	facts := Collect(t, logOf(t, roomy).Facts(t.Context(), before, after.Sequence))
	appender := Must(s.Hub.Appender(t.Context()))(t)
	for _, fact := range facts[:10] {
		Check(t, appender.Copy(fact))
	}
	Check(t, appender.Flush(t.Context()))
	info := Must(s.JetStream.Stream(t.Context(), "fleetfold_default_facts"))(t).CachedInfo()
	info.Config.MaxBytes = int64(info.State.Bytes) //nolint:gosec // It is small.
	Must(s.JetStream.UpdateStream(t.Context(), info.Config))(t)

	result := mustPrune(t, s.Hub, replay.Point{})
	if result.UnfinishedImport != before.Sequence+1 || result.Through.Sequence != before.Sequence-1 {
		t.Fatalf("the prune gave %+v, and the import began after fact %d", result, before.Sequence)
	}
	head := simtest.Play(t, s.Hub, recording)
	got := slices.DeleteFunc(Collect(t, logOf(t, s.Hub).Facts(t.Context(), before, head.Sequence)), func(f events.Fact) bool { return f.Type == events.FactPruned })
	if !slices.EqualFunc(got, facts, func(a, b events.Fact) bool { return bytes.Equal(a.Data, b.Data) && a.Time.Equal(b.Time) }) {
		t.Errorf("the import has %d facts, which are not the %d of one that was never interrupted", len(got), len(facts))
	}
	result = mustPrune(t, s.Hub, replay.AtFact(head.Sequence))
	if result.UnfinishedImport != 0 || simtest.Record(t, s.Hub, recording).Sequence != head.Sequence+1 {
		t.Errorf("the next prune gave %+v, or the import was repeated after it", result)
	}
	expectWhole(t, verified(t, s.Hub))
}
