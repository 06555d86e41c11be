package workers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

// counting returns rules that count the facts which the placement projection folds.
func counting(rules *fold.Rules) (*fold.Rules, *atomic.Int64) {
	folded, counted := new(atomic.Int64), &fold.Rules{Specs: slices.Clone(rules.Specs), NewView: rules.NewView}
	spec := counted.Spec(events.ProjectionPlacement)
	inner := spec.New
	spec.New = func(world *fold.World) fold.Projection {
		return extended{inner(world), world, func(*fold.World, *fold.Ledger) { folded.Add(1) }}
	}
	return counted, folded
}

func awaitProjection(t *testing.T, hub *eventlog.Hub, projection events.Projection, sequence uint64) {
	t.Helper()
	logtest.Eventually(t, string(projection)+" has caught up", func() bool {
		return logtest.Must(hub.ProgressNote(t.Context()))(t).Projections[projection].Through.Sequence >= sequence
	})
}

func TestARuleChangeRefoldsOnlyItsProjection(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, upgradeAt, Options{SnapshotEvery: 100}))
	rules, folded := counting(nextRelease)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{rules: rules, SnapshotEvery: 100}))
	if want := int64(len(facts) - upgradeAt); folded.Load() != want {
		t.Errorf("placement folded %d facts, and %d were new", folded.Load(), want)
	}
	if newest := newestSnapshot(t, s); newest.Rules != rules.Fingerprint(events.Projections()...) || newest.Position.Sequence != last(facts) {
		t.Errorf("the projections have not come together again: %+v", newest)
	}
	// The old snapshots still serve the past of the other four.
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	engines := logtest.Must(resume.Engines(t.Context(), log, resume.Options{
		Rules: rules, Through: 150, Usable: func(eventlog.Snapshot, events.Projection) bool { return true }, Skipped: func(err error) { t.Error(err) },
	}))(t)
	for _, engine := range engines {
		if at := engine.World().Position.Sequence; at != 100 {
			t.Errorf("%v start at fact %d", engine.Projections(), at)
		}
	}
}

func TestTheOthersGoOnWhileOneProjectionRefolds(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{}))
	// The lead waits for a lane that is near, so this one has to be far behind.
	ticks := make([]events.Body, 2*joinDistance)
	for i := range ticks {
		ticks[i] = events.Tick{}
	}
	head := s.Append(t, facts[len(facts)-1].Time, ticks...)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, head.Sequence, Options{}))
	head = s.Append(t, head.Time, events.Tick{})

	release := make(chan struct{})
	slow := withRules(events.ProjectionCompliance, 1, func(*fold.World, *fold.Ledger) { <-release })
	background(t, func(ctx context.Context) error { return Run(ctx, s.Hub, Options{rules: slow}) })
	awaitProjection(t, s.Hub, events.ProjectionPlacement, head.Sequence)
	if all := logtest.Must(s.Hub.Progress(t.Context()))(t); all.Sequence >= head.Sequence {
		t.Errorf("all is said to be decided through fact %d", all.Sequence)
	}
	close(release)
	awaitProgress(t, s.Hub, head.Sequence)
}

func TestAPanicStopsOnlyItsProjection(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	broken := withRules(events.ProjectionEviction, 0, func(world *fold.World, _ *fold.Ledger) {
		if world.Position.Sequence == upgradeAt {
			panic("a nil map")
		}
	})
	err := CatchUp(t.Context(), s.Hub, last(facts), Options{rules: broken, Isolate: true, SnapshotEvery: 100})
	note := logtest.Must(s.Hub.ProgressNote(t.Context()))(t)
	if !errors.Is(err, errDefect) || !strings.Contains(note.Projections[events.ProjectionEviction].Fault, "a nil map") || note.Sequence >= upgradeAt {
		t.Errorf("the worker ended with %v, and noted %+v", err, note)
	}
	for projection, want := range logtest.Derive(t, facts) {
		if projection != events.ProjectionEviction && !slices.EqualFunc(stored(t, s.Hub, projection), want, events.Decision.Equal) {
			t.Errorf("%s was disturbed", projection)
		}
	}

	mended, folded := counting(products.Rules)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{rules: mended, Isolate: true}))
	checkExactlyOnce(t, s.Hub, facts)
	if note := logtest.Must(s.Hub.ProgressNote(t.Context()))(t); folded.Load() != 0 || note.Sequence != last(facts) {
		t.Errorf("after the mending placement folded %d facts, and the note is %+v", folded.Load(), note)
	}
}

func TestAStoppedProjectionResumesOnceItsStreamIsMended(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	forged := slices.Clone(logtest.Derive(t, facts[:upgradeAt])[events.ProjectionCompliance])
	forged[len(forged)-1].Data = []byte(`{}`)
	publish(t, s.Hub, events.ProjectionCompliance, forged)
	live := new(Live)
	background(t, func(ctx context.Context) error { return Run(ctx, s.Hub, Options{Isolate: true, Live: live}) })
	awaitProjection(t, s.Hub, events.ProjectionPlacement, last(facts))
	if _, shown := live.View(t.Context(), 0); shown {
		t.Error("a state without compliance was shown")
	}
	if err := CatchUp(t.Context(), s.Hub, last(facts), Options{}); err == nil || !strings.Contains(err.Error(), "stopped the compliance projection") {
		t.Errorf("waiting for the worker ended with %v", err)
	}

	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	awaitProgress(t, s.Hub, last(facts))
	checkExactlyOnce(t, s.Hub, facts)
	view, shown := live.View(t.Context(), last(facts))
	if fault := logtest.Must(s.Hub.ProgressNote(t.Context()))(t).Projections[events.ProjectionCompliance].Fault; !shown || view.Len() == 0 || fault != "" {
		t.Errorf("shown is %t, and the fault %q", shown, fault)
	}
}
