package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/subscribe"
)

// flipping is a recording in which a policy flips once a minute, for some minutes.
func flipping(hub *sim.Hub, policy *sim.Policy, minutes int) []byte {
	for range minutes {
		hub.Wait(time.Minute)
		policy.Report("c1", []events.Compliance{events.NonCompliant, events.Compliant}[hub.Now.Minute()%2], hub.Now.String())
	}
	return hub.Recording()
}

// A sealedLog has 80 minutes, of which all but the last four or five are in segments.
type sealedLog struct {
	*Server
	folder segment.Folder
	// unsealed is its export from before.
	unsealed file
}

func keepMinutes(minutes int) Keep { return Keep{Age: time.Duration(minutes) * time.Minute} }

func newSealedLog(t *testing.T) sealedLog {
	t.Helper()
	l := sealedLog{Server: StartUnsynced(t), folder: segment.Folder(t.TempDir())}
	hub := sim.NewHub(start)
	simtest.Play(t, l.Hub, flipping(hub, hub.Govern("sec", "audit", "", "", "", "c1"), 80))
	l.unsealed = exported(t, l.Hub)
	for _, minutes := range []int{60, 32, 16, 4} {
		mustSeal(t, l.Hub, l.folder, keepMinutes(minutes))
	}
	return l
}

func mustSeal(t *testing.T, hub *eventlog.Hub, to eventlog.Archive, keep Keep) SealResult {
	t.Helper()
	result := Must(Seal(t.Context(), logOf(t, hub), SealOptions{Keep: keep, Archive: to}))(t)
	if result.Facts == 0 {
		t.Fatalf("nothing was sealed: %+v", result)
	}
	decideAll(t, hub)
	return result
}

func segmentsOf(t *testing.T, hub *eventlog.Hub) []segment.Entry {
	t.Helper()
	log := logOf(t, hub)
	return Must(log.Segments(t.Context(), Must(log.Pruning(t.Context()))(t)))(t).Segments
}

func (f file) beginsWith(other file) bool { return len(f) >= len(other) && f[:len(other)].equal(other) }

func TestASealThatStopsAtAnyStepIsFinished(t *testing.T) {
	t.Parallel()
	s, f := small(t)
	options := SealOptions{Keep: Keep{Age: time.Second}, Archive: segment.Folder(t.TempDir())}
	var steps []string
	options.after = func(step string) error {
		steps = append(steps, step)
		return nil
	}
	reference := f.restore(t, s, "reference")
	Must(Seal(t.Context(), logOf(t, reference), options))(t)
	want, wantStatus := exported(t, reference), Must(replay.Status(t.Context(), logOf(t, reference)))(t)
	if !slices.Equal(steps, []string{"archive", "read back", "base", "fact", "facts", "compliance"}) || !want.beginsWith(f) {
		t.Fatalf("the steps are %q, or the export has changed", steps)
	}
	errStop := errors.New("stopped")
	for i, step := range steps {
		hub := f.restore(t, s, fmt.Sprint("stopped-", i))
		options.after = func(done string) error { return map[string]error{step: errStop}[done] }
		if _, err := Seal(t.Context(), logOf(t, hub), options); !errors.Is(err, errStop) {
			t.Fatalf("stopping after %s gave %v", step, err)
		}
		expectWhole(t, verified(t, hub))
		if !exported(t, hub).beginsWith(f) {
			t.Errorf("after %s the export has changed", step)
		}
		options.after = nil
		Must(Seal(t.Context(), logOf(t, hub), options))(t)
		status := Must(replay.Status(t.Context(), logOf(t, hub)))(t)
		sameCount := func(a, b replay.ProjectionStatus) bool { return a.Decisions.Events == b.Decisions.Events }
		if !exported(t, hub).equal(want) || status.Facts.Events != wantStatus.Facts.Events || !slices.EqualFunc(status.Projections, wantStatus.Projections, sameCount) {
			t.Errorf("a seal that stopped after %s does not end as one that did not", step)
		}
	}
	if files := Must(filepath.Glob(options.Archive.Place() + "/*/*"))(t); len(files) != 1 {
		t.Errorf("the attempts have left %q", files)
	}
}

// spoiling is an archive that takes a file, and keeps another.
type spoiling struct{ segment.Folder }

func (s spoiling) Put(ctx context.Context, name string, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	data[len(data)/3]++
	return s.Folder.Put(ctx, name, io.NewSectionReader(bytes.NewReader(data), 0, content.Size()))
}

func TestNothingIsPurgedThatIsNotSafelyArchived(t *testing.T) {
	t.Parallel()
	s, f := small(t)
	blocked := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(blocked, nil, 0o600))
	for want, to := range map[string]eventlog.Archive{"not a directory": segment.Folder(blocked), "is damaged": spoiling{segment.Folder(t.TempDir())}} {
		before := Must(logOf(t, s.Hub).Size(t.Context()))(t)
		_, err := Seal(t.Context(), logOf(t, s.Hub), SealOptions{Keep: Keep{Age: time.Second}, Archive: to})
		if err == nil || !strings.Contains(err.Error(), want) || Must(logOf(t, s.Hub).Size(t.Context()))(t) != before {
			t.Errorf("got %v, want %q and the same log", err, want)
		}
	}
	undecided := Must(s.Store.Hub("undecided"))(t)
	simtest.Record(t, undecided, flips())
	result := Must(Seal(t.Context(), logOf(t, undecided), SealOptions{Keep: Keep{Age: time.Second}, Archive: segment.Folder(t.TempDir())}))(t)
	if result.Facts > 0 || !strings.Contains(result.Waiting, "decisions are stored only up to fact 0") || !exported(t, s.Hub).beginsWith(f) {
		t.Errorf("a log without decisions gave %+v", result)
	}
}

func TestAMissingSegmentIsNamedByWhatNeedsIt(t *testing.T) {
	t.Parallel()
	l, ctx := newSealedLog(t), t.Context()
	segments := segmentsOf(t, l.Hub)
	lost := segments[0]
	inLost, inLast := replay.AtFact(lost.Through.Sequence-1), replay.AtFact(segments[3].Through.Sequence-1)
	want := stateAt(t, l.Hub, inLast)
	Check(t, os.Remove(filepath.Join(string(l.folder), lost.Name)))

	log := logOf(t, l.Hub)
	_, history := query.Collect(replay.History(ctx, l.Hub, replay.Query{}))
	_, state := replay.FoldAt(ctx, log, inLost, replay.Options{})
	_, compliance := report.Compliance(ctx, log, report.ComplianceOptions{})
	_, export := Export(ctx, log, io.Discard, nil)
	for i, err := range []error{history, state, compliance, export, verified(t, l.Hub).Fault} {
		if named := fmt.Sprintf("%s, with facts 1 to %d, is missing", lost.Name, lost.Through.Sequence); err == nil || !strings.Contains(err.Error(), named) {
			t.Errorf("reader %d gave %v", i, err)
		}
	}
	// A later segment's opening stands in for it.
	expectSame(t, "a later sealed state", Must(replay.FoldAt(ctx, log, inLast, replay.Options{}))(t).State(), want)

	Check(t, os.RemoveAll(string(l.folder)))
	Must(replay.FoldAt(ctx, log, replay.Point{}, replay.Options{}))(t)
	recent := report.Options{From: replay.AtTime(start.Add(78 * time.Minute))}
	if rows := Must(report.Compliance(ctx, log, report.ComplianceOptions{Options: recent}))(t).Rows; len(rows) != 1 {
		t.Errorf("without the archive, a report on the last minutes has %+v", rows)
	}
}

// The log is longer than what a reader fetches ahead, so that the purge does cut into the read.
func TestVerifyOutlastsTheSealsThatOvertakeIt(t *testing.T) {
	t.Parallel()
	s, simulated, folder := StartUnsynced(t), sim.NewHub(start), segment.Folder(t.TempDir())
	head := simtest.Play(t, s.Hub, flipping(simulated, simulated.Govern("sec", "audit", "", "", "", "c1"), 1300))
	for _, minutes := range []int{560, 4} {
		sealed := false
		found := Must(VerifyLog(t.Context(), logOf(t, s.Hub), VerifyOptions{Fact: func(at events.Position) {
			if at.Sequence == 50 {
				sealed = mustSeal(t, s.Hub, folder, keepMinutes(minutes)).Facts > 1024
			}
		}}))(t)
		expectWhole(t, found)
		if !sealed || found.Facts < head.Sequence || found.Derived < 2600 {
			t.Errorf("verify has seen %d facts and %d decisions, and the seal was large enough: %t", found.Facts, found.Derived, sealed)
		}
	}
}

func TestASubscriberIsToldWhereTheSealedPastIs(t *testing.T) {
	t.Parallel()
	l := newSealedLog(t)
	state := events.State{}
	apply := func(_ context.Context, delivery subscribe.Delivery) error {
		state.Apply(delivery.Change)
		return nil
	}
	if err := subscribeUntilCaughtUp(t, l.Server, subscribe.FromFact(5), apply); !errors.Is(err, subscribe.ErrPositionGone) || !strings.Contains(err.Error(), "segments at "+string(l.folder)) {
		t.Errorf("got %v", err)
	}
	Check(t, subscribeUntilCaughtUp(t, l.Server, subscribe.Present(), apply))
	expectSame(t, "the subscriber's state", state, stateAt(t, l.Hub, replay.Point{}))
}

func TestALostStreamGoesOnFromItsSegments(t *testing.T) {
	t.Parallel()
	l := newSealedLog(t)
	want := exported(t, l.Hub)
	Check(t, l.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	if fault := verified(t, l.Hub).Fault; fault == nil || !strings.Contains(fault.Problem, "--rebuild compliance") {
		t.Errorf("without the stream, verify finds %v", fault)
	}
	decideAll(t, l.Hub)
	expectWhole(t, verified(t, l.Hub))
	if !exported(t, l.Hub).equal(want) {
		t.Error("the rebuilt stream is not the one that was lost")
	}
	mustSeal(t, l.Hub, l.folder, keepMinutes(1))
	expectWhole(t, verified(t, l.Hub))
}

func TestSegmentsAloneGiveTheLogBack(t *testing.T) {
	t.Parallel()
	l := newSealedLog(t)
	last := segmentsOf(t, l.Hub)[3]
	var content bytes.Buffer
	expectWhole(t, Must(ExportSegments(t.Context(), l.folder, last.Name, &content, nil))(t))
	if head := Must(VerifyFile(t.Context(), bytes.NewReader(content.Bytes()), VerifyOptions{}))(t).Head; head != last.Through || !bytes.HasPrefix(l.unsealed.bytes(), content.Bytes()) {
		t.Errorf("they give a log up to %+v, or not the one that was sealed", head)
	}
}

func TestARestoredCopyHasNoSegmentsUntilItIsSealedItself(t *testing.T) {
	t.Parallel()
	l := newSealedLog(t)
	f := exported(t, l.Hub)
	copied := f.restore(t, l.Server, "copied")
	Check(t, os.RemoveAll(string(l.folder)))
	if pruning := Must(copied.Pruning(t.Context()))(t); pruning.Fact != 0 || !exported(t, copied).equal(f) {
		t.Errorf("the copy is pruned as %+v, or is not the same log", pruning)
	}
	if sealed := mustSeal(t, copied, l.folder, keepMinutes(8)).Sealed; sealed.Segments != 1 || !exported(t, copied).beginsWith(f) {
		t.Errorf("the copy is sealed as %+v, or has changed", sealed)
	}
}

func TestAPruneTakesTheSegmentsIntoItsArchive(t *testing.T) {
	t.Parallel()
	l := newSealedLog(t)
	if result := mustPrune(t, l.Hub, replay.AtFact(10)); result.Facts > 0 || !result.Sealed {
		t.Errorf("a prune inside the sealed part gave %+v", result)
	}
	result := mustPrune(t, l.Hub, replay.AtTime(start.Add(78*time.Minute)))
	Check(t, os.RemoveAll(string(l.folder)))
	expectWhole(t, verified(t, l.Hub))
	past := Must(os.Open(result.Archive))(t)
	defer past.Close()
	if found := Must(VerifyFile(t.Context(), past, VerifyOptions{}))(t); found.Fault != nil || found.Facts != result.Through.Sequence {
		t.Errorf("the archive has %+v", found)
	}

	// Sealed again, it begins at the prune, in the store and in a copy.
	mustSeal(t, l.Hub, l.folder, Keep{Age: time.Second})
	for _, hub := range []*eventlog.Hub{l.Hub, exported(t, l.Hub).restore(t, l.Server, "copied")} {
		expectWhole(t, verified(t, hub))
		_, err := replay.FoldAt(t.Context(), logOf(t, hub), replay.AtFact(10), replay.Options{})
		if err == nil || !strings.Contains(err.Error(), result.Archive) {
			t.Errorf("in hub %s a pruned point gives %v", hub.Name(), err)
		}
	}
}

func TestAnArchiveMovesOnlyWhole(t *testing.T) {
	t.Parallel()
	l := newSealedLog(t)
	moved := segment.Folder(filepath.Join(t.TempDir(), "moved"))
	if _, err := Seal(t.Context(), logOf(t, l.Hub), SealOptions{Keep: keepMinutes(1), Archive: moved}); err == nil || !strings.Contains(err.Error(), "copy them all") {
		t.Fatalf("got %v", err)
	}
	Check(t, os.Rename(string(l.folder), string(moved)))
	mustSeal(t, l.Hub, moved, keepMinutes(1))
	expectWhole(t, verified(t, l.Hub))
}

func TestALongBacklogBecomesSeveralSegments(t *testing.T) {
	t.Parallel()
	s, simulated := StartUnsynced(t), sim.NewHub(start)
	simtest.Play(t, s.Hub, flipping(simulated, simulated.Govern("sec", "audit", "", "", "", "c1"), 80))
	result := Must(Seal(t.Context(), logOf(t, s.Hub), SealOptions{Keep: keepMinutes(4), Archive: segment.Folder(t.TempDir()), segmentFacts: 40}))(t)
	if result.Sealed.Through.Time.Before(start.Add(74*time.Minute)) || result.Facts != result.Sealed.Through.Sequence || result.Sealed.Segments < 3 {
		t.Errorf("%d facts are sealed, as %+v", result.Facts, result.Sealed)
	}
	expectWhole(t, verified(t, s.Hub))
}

func TestASizeBoundsTheHistoryInTheStore(t *testing.T) {
	t.Parallel()
	s, simulated, folder := StartUnsynced(t), sim.NewHub(start), segment.Folder(t.TempDir())
	policy, keep := simulated.Govern("sec", "audit", "", "", "", "c1"), Keep{Bytes: 150 << 10}
	var result SealResult
	for range 12 {
		simtest.Play(t, s.Hub, flipping(simulated, policy, 10))
		result = Must(Seal(t.Context(), logOf(t, s.Hub), SealOptions{Keep: keep, Archive: folder}))(t)
		log := logOf(t, s.Hub)
		if size := Must(historyBytes(t.Context(), log, Must(query.TakeSurvey(t.Context(), log, s.Hub.ProgressNote))(t)))(t); size > keep.Bytes {
			t.Fatalf("%d bytes are left", size)
		}
	}
	if result.Sealed == nil || result.Sealed.Segments < 3 || result.Sealed.Segments > 8 {
		t.Errorf("the log is sealed as %+v", result.Sealed)
	}
}

// Whoever can write to the store can seal a base of their own, and recompute the hashes that name it.
func TestVerifyHoldsTheBaseAgainstTheSealedFacts(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	simtest.Play(t, s.Hub, flips())
	forger := newSealer(logOf(t, s.Hub), SealOptions{Keep: Keep{Age: 15 * time.Second}, Archive: segment.Folder(t.TempDir())}, false)
	forger.job.Mark = func(ctx context.Context, base *events.Base) error {
		base = Must(bases.Collect(base.All()))(t)
		for i, line := range base.Lines {
			if bytes.HasPrefix(line, []byte(`{"entry"`)) {
				base.Lines[i] = []byte(strings.NewReplacer(`"NonCompliant"`, `"Pending"`, `"Compliant"`, `"Pending"`).Replace(string(line)))
			}
		}
		base = Must(events.NewBase(base.Lines))(t)
		Check(t, s.Hub.SaveBase(ctx, base))
		return forger.mark(ctx, base)
	}
	_, _, err := forger.job.Run(t.Context())
	Check(t, err)
	if fault := verified(t, s.Hub).Fault; fault == nil || !strings.Contains(fault.Problem, "differs from the facts in the compliance projection") {
		t.Errorf("got %v", fault)
	}
}

// The first release could not seal, so this one stands in for it.
func TestALogThatEarlierRulesSealedIsCorrectedAsAWholeOne(t *testing.T) {
	t.Parallel()
	s, folder := openZip(t, "testdata/rules1.zip"), segment.Folder(t.TempDir())
	twin := exported(t, s.Hub).restore(t, s, "twin")
	decideAll(t, twin)
	// The seal goes beyond the last decisions, to which corrections would otherwise be added.
	head := s.Append(t, headOf(t, s.Hub).Time.Add(time.Second), events.Tick{})
	earlier := newSealer(logOf(t, s.Hub), SealOptions{Archive: folder}, false)
	earlier.job.Through = func(context.Context) (uint64, error) { return head.Sequence, nil }
	earlier.job.RulesVersion = func(events.Projection) int { return 1 }
	earlier.job.Mark = func(ctx context.Context, base *events.Base) error {
		return logOf(t, s.Hub).MarkSealed(ctx, base, folder.Place(), earlier.catalog, events.Sealed{Rules: map[events.Projection]int{}})
	}
	_, _, err := earlier.job.Run(t.Context())
	Check(t, err)

	decideAll(t, s.Hub)
	for _, step := range []string{"corrected", "sealed again"} {
		expectSame(t, "the stored state, "+step, storedState(t, s.Hub), storedState(t, twin))
		expectSame(t, "the folded state, "+step, stateAt(t, s.Hub, replay.Point{}), storedState(t, twin))
		if found, inFile := verified(t, s.Hub), exported(t, s.Hub).verify(t); found.Fault != nil || inFile.Fault != nil || found.Derived == 0 {
			t.Fatalf("%s, verify finds %v and %v, and derives %d decisions", step, found.Fault, inFile.Fault, found.Derived)
		}
		got, want := Collect(t, replay.History(t.Context(), s.Hub, replay.Query{})), Collect(t, replay.History(t.Context(), twin, replay.Query{}))
		if len(got) != len(want) {
			t.Errorf("%s, the history has %d decisions and not %d", step, len(got), len(want))
		}
		s.Append(t, headOf(t, s.Hub).Time.Add(time.Minute), events.Tick{})
		decideAll(t, s.Hub)
		mustSeal(t, s.Hub, folder, Keep{Age: time.Second})
	}
}
