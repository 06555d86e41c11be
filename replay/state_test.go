package replay_test

import (
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

func TestFactsReadForABrokenSnapshotAreReadAgainForAnEarlierStart(t *testing.T) {
	s := logtest.Start(t)
	head := simtest.Record(t, s.Hub, sim.Story(historyStart))
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	foldAt := func(sequence uint64, options replay.Options) *projector.Fold {
		return logtest.Must(replay.FoldAt(t.Context(), log, replay.AtFact(sequence), options))(t)
	}
	save := func(fold *projector.Fold, content eventlog.Lines) {
		logtest.Check(t, s.Hub.SaveSnapshot(t.Context(), eventlog.Snapshot{Position: fold.Position(), Rules: projector.Rules()}, content))
	}
	whole := foldAt(head.Sequence, replay.Options{})
	expectStart := func(start uint64) {
		t.Helper()
		var warnings, folded uint64
		got := foldAt(head.Sequence, replay.Options{Warn: func(error) { warnings++ }, Progress: func(done, _ uint64) { folded = done }})
		if differences := got.State().Diff(whole.State()); len(differences) > 0 || warnings != 1 || folded != head.Sequence-start {
			t.Errorf("from fact %d: %d differences, %d warnings and %d facts folded", start, len(differences), warnings, folded)
		}
	}
	early, late := foldAt(50, replay.Options{}), foldAt(100, replay.Options{})

	save(late, func(yield func([]byte, error) bool) { yield([]byte("no record"), nil) })
	expectStart(0)
	save(early, early.Snapshot())
	expectStart(50)
}
