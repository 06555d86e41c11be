// Package simtest puts a simulated hub's recording through the real pipeline.
package simtest

import (
	"bytes"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/workers"
)

// Record appends a recording to a hub's log, and returns the new head. The span since the
// recording before it is unobserved.
func Record(t testing.TB, hub *eventlog.Hub, recording []byte) events.Position {
	t.Helper()
	input := logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: bytes.NewReader(recording)}))(t)
	return logtest.Must(input.Import(t.Context(), hub, k8sbridge.ImportOptions{}))(t).Head
}

// Play is [Record], and stores the decisions too.
func Play(t testing.TB, hub *eventlog.Hub, recording []byte) events.Position {
	t.Helper()
	head := Record(t, hub, recording)
	logtest.Check(t, workers.CatchUp(t.Context(), hub, head.Sequence, workers.Options{}))
	return head
}
