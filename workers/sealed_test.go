package workers

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/replay/archive"
)

func TestNewRulesFoldTheSegmentsAndWaitAloneForThem(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	folder := t.TempDir() + "/segments"
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{}))
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	logtest.Must(archive.Seal(t.Context(), log, archive.SealOptions{Keep: archive.Keep{Age: time.Minute}, Archive: segment.Folder(folder)}))(t)
	logtest.Check(t, os.Rename(folder, folder+".away"))

	background(t, func(ctx context.Context) error { return Run(ctx, s.Hub, Options{rules: nextRelease, Isolate: true}) })
	head := s.Append(t, facts[len(facts)-1].Time, events.Tick{})
	logtest.Eventually(t, "only the changed projection waits", func() bool {
		noted := logtest.Must(s.Hub.ProgressNote(t.Context()))(t).Projections
		return strings.Contains(noted[events.ProjectionCompliance].Fault, "is missing") && noted[events.ProjectionPlacement].Through.Sequence == head.Sequence
	})
	logtest.Check(t, os.Rename(folder+".away", folder))
	awaitProgress(t, s.Hub, head.Sequence)

	fresh := logtest.Must(s.Store.Hub("fresh"))(t)
	copyFacts(t, fresh, facts)
	logtest.Check(t, CatchUp(t.Context(), fresh, last(facts), Options{rules: nextRelease}))
	decisions := func(hub *eventlog.Hub) *eventlog.Decisions {
		return logtest.Must(hub.Decisions(t.Context(), events.ProjectionCompliance))(t)
	}
	got, want := logtest.Must(decisions(s.Hub).State(t.Context()))(t), logtest.Must(decisions(fresh).State(t.Context()))(t)
	if version := logtest.Must(decisions(s.Hub).Tail(t.Context()))(t).RulesVersion; version != nextRelease.Spec(events.ProjectionCompliance).Version || len(got.Diff(want)) > 0 {
		t.Errorf("the stream is at rules version %d, and differs from a new one in %v", version, got.Diff(want))
	}
}
