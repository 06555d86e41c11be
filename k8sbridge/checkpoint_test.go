package k8sbridge

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/internal/sim"
)

func TestACheckpointChangesNothingThatIsRecalled(t *testing.T) {
	t.Parallel()
	s, ctx := logtest.StartUnsynced(t), t.Context()
	lines := bytes.SplitAfter(sim.Story(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)), []byte("\n"))
	record := func(lines [][]byte) events.Position {
		input := logtest.Must(ReadFiles([]string{"-"}, ReadOptions{Stdin: bytes.NewReader(bytes.Join(lines, nil))}))(t)
		options := ImportOptions{Configure: func(settings *events.Settings) { settings.Rules, settings.RecordResources = events.Fleet014, true }}
		return logtest.Must(input.Import(ctx, s.Hub, options))(t).Head
	}
	expectRecalled := func(from uint64) {
		t.Helper()
		got := logtest.Must(recall(ctx, s.Hub))(t)
		want := logtest.Must(recallFrom(logtest.Must(s.Hub.Log(ctx))(t).LastFacts(ctx, recalledSubjects...)))(t)
		if want.checkpointed = from; want.size() == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf(" got %+v\nwant %+v", got, want)
		}
	}
	middle := record(lines[:len(lines)/2])
	logtest.Check(t, logtest.Must(recall(ctx, s.Hub))(t).checkpoint(s.Hub, middle)(ctx))
	expectRecalled(middle.Sequence)
	head := record(lines[len(lines)/2:])
	expectRecalled(middle.Sequence)

	firstOnly := func(yield func([]byte, error) bool) {
		yield(logtest.Must(recall(ctx, s.Hub))(t).records()[0].Bytes(), nil)
	}
	foreign := head
	foreign.Hash[0]++
	for position, content := range map[events.Position]eventlog.Lines{head: firstOnly, foreign: firstOnly} {
		logtest.Check(t, s.Hub.SaveCheckpoint(ctx, position, checkpointFormat, content))
		expectRecalled(0)
	}
}

func TestALongImportLeavesACheckpoint(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	var recording strings.Builder
	for i := range checkpointEvery {
		recording.WriteString(`{"type":"` + []string{"ADDED", "DELETED"}[i%2] +
			`","object":{"apiVersion":"cluster.open-cluster-management.io/v1","kind":"ManagedCluster","metadata":{"name":"c"}}}`)
	}
	input := logtest.Must(ReadFiles([]string{"-"}, ReadOptions{Stdin: strings.NewReader(recording.String())}))(t)
	head := logtest.Must(input.Import(t.Context(), s.Hub, ImportOptions{}))(t).Head
	if from := logtest.Must(recall(t.Context(), s.Hub))(t).checkpointed; from != head.Sequence {
		t.Errorf("the log ends at %d, and its checkpoint is at %d", head.Sequence, from)
	}
}
