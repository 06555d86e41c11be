package record_test

import (
	"bytes"
	"encoding/hex"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/files"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

func TestACheckpointChangesNothingThatIsLoaded(t *testing.T) {
	t.Parallel()
	s, ctx := logtest.StartUnsynced(t), t.Context()
	lines := bytes.SplitAfter(sim.Story(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)), []byte("\n"))
	add := func(lines [][]byte) events.Position {
		input := logtest.Must(files.ReadFiles([]string{"-"}, files.ReadOptions{Stdin: bytes.NewReader(bytes.Join(lines, nil))}))(t)
		options := files.ImportOptions{Configure: func(settings *events.Settings) { settings.Rules, settings.RecordResources = events.Fleet014, true }}
		return logtest.Must(input.Import(ctx, s.Hub, options))(t).Head
	}
	expectLoaded := func(from uint64) {
		t.Helper()
		got := logtest.Must(record.Load(ctx, s.Hub))(t)
		want := logtest.Must(record.Replay(logtest.Must(s.Hub.Log(ctx))(t).LastFacts(ctx, record.Subjects...)))(t)
		*want.Checkpointed() = from
		if want.Size() == 0 || !reflect.DeepEqual(got, want) {
			t.Errorf(" got %+v\nwant %+v", got, want)
		}
	}
	middle := add(lines[:len(lines)/2])
	logtest.Check(t, logtest.Must(record.Load(ctx, s.Hub))(t).Checkpoint(s.Hub, middle)(ctx))
	expectLoaded(middle.Sequence)
	head := add(lines[len(lines)/2:])
	expectLoaded(middle.Sequence)

	firstOnly := func(yield func([]byte, error) bool) {
		yield(logtest.Collect(t, logtest.Must(record.Load(ctx, s.Hub))(t).Records())[0], nil)
	}
	foreign := head
	foreign.Hash[0]++
	for position, content := range map[events.Position]eventlog.Lines{head: firstOnly, foreign: firstOnly} {
		logtest.Check(t, s.Hub.SaveCheckpoint(ctx, position, record.CheckpointFormat(), content))
		expectLoaded(0)
	}
}

func TestALongImportLeavesACheckpoint(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	var recording strings.Builder
	for i := range record.CheckpointEvery {
		recording.WriteString(`{"type":"` + []string{"ADDED", "DELETED"}[i%2] +
			`","object":{"apiVersion":"cluster.open-cluster-management.io/v1","kind":"ManagedCluster","metadata":{"name":"c"}}}`)
	}
	input := logtest.Must(files.ReadFiles([]string{"-"}, files.ReadOptions{Stdin: strings.NewReader(recording.String())}))(t)
	head := logtest.Must(input.Import(t.Context(), s.Hub, files.ImportOptions{}))(t).Head
	if from := *logtest.Must(record.Load(t.Context(), s.Hub))(t).Checkpointed(); from != head.Sequence {
		t.Errorf("the log ends at %d, and its checkpoint is at %d", head.Sequence, from)
	}
}

// The fixture's records must not be rewritten.
func TestAStoredCheckpointOpens(t *testing.T) {
	state := logtest.Must(record.ReadCheckpoint(func(yield func([]byte, error) bool) {
		for line := range strings.FieldsSeq(string(logtest.Must(os.ReadFile("testdata/checkpoint-2.hex"))(t))) {
			yield(hex.DecodeString(line))
		}
	}))(t)
	ref, at := events.Ref{Kind: events.KindMemberCluster, Name: "a"}, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	cluster := logtest.Must(untyped.Decode([]byte(`{"metadata":{"name":"a","uid":"u","resourceVersion":"7"},"status":{"resourceUsage":{"capacity":{"cpu":"2"}},
		"agentStatus":[{"type":"MemberAgent","lastReceivedHeartbeat":"2030-01-01T00:00:00Z"}]}}`)))(t)
	want := trim.Observe(ref.Kind, cluster.(untyped.Object), false).Digests
	if got, _ := state.Last(ref); got.Digests != want || got.UID != "u" || got.Heartbeat != events.HeartbeatAlive || got.Stamp != at.Unix() {
		t.Errorf("got %+v, want the digests %+v", got, want)
	}
}
