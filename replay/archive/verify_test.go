package archive

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

// small returns the archive of a short log, cut after its last decision.
func small(t *testing.T) (*Server, file) {
	t.Helper()
	s := StartUnsynced(t)
	simtest.Play(t, s.Hub, flips())
	f := exported(t, s.Hub)
	for f.decision(t, len(f)-1) == nil {
		f = f[:len(f)-1]
	}
	return s, f
}

// factAt returns the fact that a line of a whole log's archive holds, or that caused its decision.
func (f file) factAt(t *testing.T, i int) (fact uint64) {
	t.Helper()
	for line := range i + 1 {
		if f.decision(t, line) == nil {
			fact++
		}
	}
	return fact
}

func changed(line []byte, at int) []byte {
	line = bytes.Clone(line)
	line[at] ^= 1
	return line
}

func TestTamperingWithAnyLineIsNamed(t *testing.T) {
	t.Parallel()
	_, f := small(t)
	expectWhole(t, f.verify(t))
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The test is seeded.
	for i, line := range f {
		tampered := map[string]file{
			"a changed byte":     f.with(i, changed(line, random.IntN(len(line)))),
			"its removal":        f.with(i),
			"an extra attribute": f.with(i, slices.Concat([]byte(`{"approved":"yes",`), line[1:])),
			"an empty line":      f.with(i, nil, line),
		}
		if i+1 < len(f) {
			tampered["a swap"] = f.with(i+1).with(i, f[i+1], line)
		}
		for how, g := range tampered {
			fault := g.verify(t).Fault
			if fault == nil || fault.Line != i+1 || fault.Fact != f.factAt(t, i) {
				t.Errorf("%s at line %d, fact %d, gave %#v", how, i+1, f.factAt(t, i), fault)
			}
		}
		if fault := f.with(i, line, line).verify(t).Fault; fault == nil || fault.Line != i+2 {
			t.Errorf("a repeat of line %d gave %#v", i+1, fault)
		}
	}
}

func TestNoByteOfALineCanChange(t *testing.T) {
	t.Parallel()
	_, f := small(t)
	first := slices.IndexFunc(f, func(line []byte) bool { return bytes.Contains(line, []byte("fleetfold.decision.")) })
	for _, i := range []int{0, first} {
		for at := range f[i] {
			if fault := f[:first+1].with(i, changed(f[i], at)).verify(t).Fault; fault == nil || fault.Line != i+1 {
				t.Errorf("byte %d of line %d gave %#v", at, i+1, fault)
			}
		}
	}
}

func TestAForgedDecisionIsNamed(t *testing.T) {
	t.Parallel()
	_, f := small(t)
	last := len(f) - 1
	count := uint64(0)
	for i := range f {
		if decision := f.decision(t, i); decision != nil && decision.Projection == events.ProjectionCompliance {
			count++
		}
	}
	// Each forgery is a well-formed event, whose id fits its attributes.
	for name, forge := range map[string]func(*events.Decision){
		"verdict": func(d *events.Decision) {
			d.Data = bytes.ReplaceAll(d.Data, []byte(`"Compliant"`), []byte(`"Pending"`))
		},
		"time":         func(d *events.Decision) { d.Time = d.Time.Add(1) },
		"epoch":        func(d *events.Decision) { d.Epoch = "1.7" },
		"correction":   func(d *events.Decision) { d.Correction = true },
		"later rules":  func(d *events.Decision) { d.RulesVersion++ },
		"feigned pass": func(d *events.Decision) { d.RulesVersion, d.Correction = d.RulesVersion+1, true },
	} {
		decision := f.decision(t, last)
		forge(decision)
		fault := f.with(last, Must(decision.Structured())(t)).verify(t).Fault
		if fault == nil || fault.Line != last+1 || fault.Projection != events.ProjectionCompliance || fault.Decision != count {
			t.Errorf("a forged %s gave %#v", name, fault)
		}
	}
	extra := f.decision(t, last)
	extra.Index++
	if fault := append(f, Must(extra.Structured())(t)).verify(t).Fault; fault == nil || fault.Decision != count+1 {
		t.Errorf("an added decision gave %#v", fault)
	}
}

func TestOnlyAKeptHashExposesALogThatWasCutShort(t *testing.T) {
	t.Parallel()
	s, f := small(t)
	facts, head := s.Facts(t), f.verify(t).Head
	for hash, want := range map[events.Hash]Anchor{
		head.Hash:                {Place: AnchorHead, Fact: head.Sequence},
		facts[3].Hash:            {Place: AnchorEarlier, Fact: 4},
		facts[len(facts)-1].Hash: {Place: AnchorAbsent},
	} {
		report := Must(VerifyFile(t.Context(), bytes.NewReader(f.bytes()), VerifyOptions{Anchor: &hash}))(t)
		want.Hash = hash
		if report.Fault != nil || *report.Anchor != want {
			t.Errorf("got %v and %+v, want %+v", report.Fault, report.Anchor, want)
		}
	}
}

func TestAWorkersBacklogIsNoMismatch(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Record(t, s.Hub, flips())
	Check(t, workers.CatchUp(t.Context(), s.Hub, head.Sequence-4, workers.Options{}))
	report, f := verified(t, s.Hub), exported(t, s.Hub)
	if report.Fault != nil || len(report.Undecided) != 1 || !slices.Equal(f.verify(t).Undecided, report.Undecided) {
		t.Fatalf("the store gave %+v, and its archive %+v", report, f.verify(t))
	}
	notice := len(f) - 1
	lastDecision := notice - 1
	for f.decision(t, lastDecision) == nil {
		lastDecision--
	}
	for how, g := range map[string]file{
		"no notice": f.with(notice), "no last fact": f.with(notice - 1), "no last decision": f.with(lastDecision),
		"a changed count": f.with(notice, changed(f[notice], len(f[notice])-4)),
	} {
		if g.verify(t).Fault == nil {
			t.Errorf("an archive with %s verifies", how)
		}
	}

	restored := f.restore(t, s, "restored")
	decideAll(t, s.Hub)
	decideAll(t, restored)
	if whole := exported(t, s.Hub); !whole.equal(exported(t, restored)) || whole.verify(t).Decisions != report.Decisions+report.Undecided[0].Decisions {
		t.Error("a worker does not complete the restored hub as it does the first, or not by the backlog reported")
	}
}

// underOtherRules rewrites an archive as if a later release had taken the compliance stream over after one fact.
func (f file) underOtherRules(t *testing.T, after uint64) (g file) {
	t.Helper()
	for i, line := range f {
		decision := f.decision(t, i)
		if decision == nil || decision.Projection != events.ProjectionCompliance || decision.Fact < after {
			g = append(g, line)
			continue
		}
		later := *decision
		later.RulesVersion++
		if decision.Fact > after {
			later.Data = bytes.ReplaceAll(later.Data, []byte("flipped"), []byte("reworded"))
			line = Must(later.Structured())(t)
		}
		g = append(g, line)
		if decision.Fact == after && decision.Last {
			later.Index, later.Correction = later.Index+1, true
			key := events.Key{Entity: events.EntityRules, Name: string(later.Projection)}
			marker := Must(later.Decide(events.NewChange(key, nil, &events.RulesChange{From: decision.RulesVersion, To: later.RulesVersion})))(t)
			g = append(g, Must(marker.Structured())(t))
		}
	}
	return g
}

func TestOlderRulesAreReportedAndRestoredAsTheyAre(t *testing.T) {
	t.Parallel()
	s, f := small(t)
	whole, g := f.verify(t), slices.Clone(f)
	want := Span{Projection: events.ProjectionCompliance, RulesVersion: 1, ToFact: whole.Head.Sequence}
	for i := range f {
		if decision := f.decision(t, i); decision != nil && decision.Projection == want.Projection {
			decision.RulesVersion, decision.Epoch = 1, events.Epoch(1, 0)
			decision.Data = bytes.ReplaceAll(decision.Data, []byte("flipped"), []byte("reworded"))
			g[i] = Must(decision.Structured())(t)
			want.FromFact, want.Decisions = cmp.Or(want.FromFact, decision.Fact), want.Decisions+1
		}
	}
	report := g.verify(t)
	if report.Fault != nil || !slices.Equal(report.Unverified, []Span{want}) || report.Derived != whole.Derived-want.Decisions {
		t.Fatalf("got %+v and %v", report, report.Fault)
	}
	if !exported(t, g.restore(t, s, "earlier")).equal(g) {
		t.Error("the decisions were not restored as they are")
	}
	if fault := g.with(len(g) - 2).verify(t).Fault; fault == nil || fault.Line != len(g)-1 {
		t.Errorf("a line removed from the span gave %#v", fault)
	}
}

func TestRulesThatWereNeverReleasedFail(t *testing.T) {
	t.Parallel()
	_, f := small(t)
	if fault := f.underOtherRules(t, f.verify(t).Head.Sequence-1).verify(t).Fault; fault == nil || !strings.Contains(fault.Problem, "no release") {
		t.Errorf("got %#v", fault)
	}
}

// This release stands in for the next.
func TestCorrectionsToThisReleaseAreDerived(t *testing.T) {
	t.Parallel()
	_, f := small(t)
	asNextRelease := func(g file) Report {
		v := newFileVerifier(VerifyOptions{})
		v.streams[slices.Index(events.Projections(), events.ProjectionCompliance)].ours++
		return Must(v.run(t.Context(), readFile(bytes.NewReader(g.bytes())), nil))(t)
	}
	head := f.verify(t).Head.Sequence
	upgraded := f.underOtherRules(t, head)
	if report := asNextRelease(upgraded); report.Fault != nil || len(report.Unverified) != 1 || report.Decisions != report.Derived+report.Unverified[0].Decisions {
		t.Errorf("got %+v and %v", report, report.Fault)
	}
	// The earlier rules gave another answer, which the marker alone does not put right.
	cluster := len(upgraded) - 3
	wrong := upgraded.with(cluster, bytes.ReplaceAll(upgraded[cluster], []byte(`"compliant":"Compliant"`), []byte(`"compliant":"Compliant","message":"fine"`)))
	if fault := asNextRelease(wrong).Fault; fault == nil || fault.Line != len(wrong) {
		t.Errorf("a missing correction gave %#v", fault)
	}
	marker := wrong.decision(t, len(wrong)-1)
	right := Must(upgraded.decision(t, cluster).Change())(t)
	correction := marker.Origin
	correction.Index++
	marker.Last = false
	corrected := wrong.with(len(wrong)-1, Must(marker.Structured())(t),
		Must(Must(correction.Decide(events.NewChange(right.Key, right.Value, right.Value)))(t).Structured())(t))
	if fault := asNextRelease(corrected).Fault; fault != nil {
		t.Error(fault)
	}
}

func TestTamperingWithAPrunedArchiveIsNoticed(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Play(t, s.Hub, flips())
	mustPrune(t, s.Hub, replay.AtFact(head.Sequence-3))
	f := exported(t, s.Hub)
	expectWhole(t, f.verify(t))
	random := rand.New(rand.NewPCG(3, 4)) //nolint:gosec // The test is seeded.
	for i, line := range f {
		tampered := map[string]file{"its removal": f.with(i), "a repeat": f.with(i, line, line)}
		for range 3 {
			at := random.IntN(len(line))
			tampered[fmt.Sprint("byte ", at)] = f.with(i, changed(line, at))
		}
		if i+1 < len(f) {
			tampered["a swap"] = f.with(i+1).with(i, f[i+1], line)
		}
		for how, g := range tampered {
			if fault := g.verify(t).Fault; fault == nil || fault.Line > i+2 {
				t.Errorf("%s at line %d gave %#v", how, i+1, fault)
			}
		}
	}
}

// flipInStore flips a bit of the last place where a stream's block file holds a text, while no server runs.
func flipInStore(t *testing.T, s *Server, stream, text string) *Server {
	t.Helper()
	s.Folder.Close()
	block := filepath.Join(s.Dir, "jetstream", "$G", "streams", stream, "msgs", "1.blk")
	content := Must(os.ReadFile(block))(t)
	Check(t, os.WriteFile(block, changed(content, bytes.LastIndex(content, []byte(text))+1), 0o600))
	return Open(t, s.Dir, eventlog.Options{})
}

func TestADamagedMessageInTheStoreIsNamed(t *testing.T) {
	t.Parallel()
	t.Run("fact", func(t *testing.T) {
		t.Parallel()
		s, _ := small(t)
		s = flipInStore(t, s, "fleetfold_default_facts", "ce-id: 7\r\n")
		if fault := verified(t, s.Hub).Fault; fault == nil || fault.Fact != 7 {
			t.Errorf("got %#v", fault)
		}
		path := filepath.Join(t.TempDir(), "a.jsonl")
		if _, err := ExportFile(t.Context(), logOf(t, s.Hub), path, nil); err == nil || len(Must(os.ReadDir(filepath.Dir(path)))(t)) > 0 {
			t.Errorf("an export gave %v, or left a file", err)
		}
	})
	t.Run("decision", func(t *testing.T) {
		t.Parallel()
		s, _ := small(t)
		s = flipInStore(t, s, "fleetfold_default_compliance", s.Decisions(t, events.ProjectionCompliance)[3].ID().String())
		if fault := verified(t, s.Hub).Fault; fault == nil || fault.Projection != events.ProjectionCompliance || fault.Decision != 4 {
			t.Errorf("got %#v", fault)
		}
	})
}

func TestADecisionPutIntoTheStoreIsNamedAndExported(t *testing.T) {
	t.Parallel()
	s, _ := small(t)
	stored := s.Decisions(t, events.ProjectionCompliance)
	forged := stored[len(stored)-1].Decision
	forged.Fact += 1000
	s.Publish(t, forged)
	if fault := verified(t, s.Hub).Fault; fault == nil || fault.Decision != uint64(len(stored))+1 {
		t.Errorf("got %#v", fault)
	}
	var content bytes.Buffer
	if report := Must(Export(t.Context(), logOf(t, s.Hub), &content, nil))(t); report.Fault == nil || !strings.Contains(content.String(), forged.ID().String()) {
		t.Errorf("the export reports %v, or leaves the evidence out", report.Fault)
	}
}

func TestAnUnknownAttributeInTheStoreIsNamed(t *testing.T) {
	t.Parallel()
	s, _ := small(t)
	fact := Must(headOf(t, s.Hub).Next(start, events.Tick{}))(t)
	msg := &nats.Msg{Subject: events.FactPrefix(events.DefaultHub) + fact.Subject, Header: fact.Header(), Data: fact.Data}
	msg.Header.Set("ce-approved", "yes")
	Must(s.JetStream.PublishMsg(t.Context(), msg))(t)
	if fault := verified(t, s.Hub).Fault; fault == nil || fault.Fact != fact.Sequence || !strings.Contains(fault.Problem, `"approved"`) {
		t.Errorf("got %#v", fault)
	}
}

func TestAStreamThatHasLostDecisionsIsNoBacklog(t *testing.T) {
	t.Parallel()
	s, f := small(t)
	stored := s.Decisions(t, events.ProjectionCompliance)
	restored := f.restore(t, s, "restored")
	for _, hub := range []*eventlog.Hub{s.Hub, restored} {
		Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_"+hub.Name()+"_compliance"))
		if fault := verified(t, hub).Fault; fault == nil || fault.Projection != events.ProjectionCompliance || fault.Decision != 1 {
			t.Errorf("a deleted stream of hub %s gave %#v", hub.Name(), fault)
		}
	}
	s.Publish(t, stored[0].Decision, stored[1].Decision)
	if fault := verified(t, s.Hub).Fault; fault == nil || fault.Decision != 3 {
		t.Errorf("an older copy gave %#v", fault)
	}
	decideAll(t, s.Hub)
	expectWhole(t, verified(t, s.Hub))
}

func TestABadSnapshotIsNamedAndRemoved(t *testing.T) {
	t.Parallel()
	s, _ := small(t)
	facts, fold := s.Facts(t), projector.New()
	for facts[len(facts)-1].Type != events.FactObjectChanged {
		facts = facts[:len(facts)-1]
	}
	wrong := facts[len(facts)-1].Position
	for _, fact := range facts[:len(facts)-1] {
		fold.Apply(Must(projector.Parse(fact))(t))
	}
	// In place of the last change, the fold gets a fact that means nothing to it.
	fold.Apply(Must(projector.Parse(events.Fact{Position: wrong, Type: "fleetfold.fact.forecast.v1"}))(t))
	for problem, content := range map[string]eventlog.Lines{"differs from the facts": fold.Snapshot(), "cut short": func(func([]byte, error) bool) {}} {
		Check(t, s.Hub.AddSnapshot(t.Context(), eventlog.Snapshot{Position: wrong, Rules: projector.Rules()}, content))
		if fault := verified(t, s.Hub).Fault; fault == nil || fault.Fact != wrong.Sequence || !strings.Contains(fault.Problem, problem) {
			t.Errorf("got %#v, want %q", fault, problem)
		}
		expectWhole(t, verified(t, s.Hub))
		if left := Must(s.Hub.Snapshots(t.Context()))(t); len(left) > 0 && left[len(left)-1].Sequence == wrong.Sequence {
			t.Errorf("the snapshots are %v", left)
		}
	}
}

func TestAWorkersSnapshotsVerifyBeforeAndAfterAPrune(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Record(t, s.Hub, sim.Story(start))
	Check(t, workers.CatchUp(t.Context(), s.Hub, head.Sequence, workers.Options{SnapshotEvery: 50}))
	expectWhole(t, verified(t, s.Hub))
	mustPrune(t, s.Hub, replay.AtFact(head.Sequence/2))
	expectWhole(t, verified(t, s.Hub))
	if snapshots := Must(s.Hub.Snapshots(t.Context()))(t); len(snapshots) < 3 {
		t.Errorf("only %v were checked", snapshots)
	}
}
