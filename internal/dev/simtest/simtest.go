// Package simtest puts a simulated hub's recording through the real pipeline.
package simtest

import (
	"bytes"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/workers"
)

// Read reads a recording, a dump or manifests.
func Read(t testing.TB, content []byte) *k8sbridge.Input {
	t.Helper()
	return logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: bytes.NewReader(content)}))(t)
}

// Facts returns the facts that input gives in a new log.
func Facts(t testing.TB, input *k8sbridge.Input) []events.Fact {
	t.Helper()
	var facts []events.Fact
	logtest.Must(input.Evaluate(events.DefaultSettings(), time.Time{}, func(fact events.Fact) error {
		facts = append(facts, fact)
		return nil
	}))(t)
	return facts
}

// ObjectChanges returns those among some facts, and the time of each.
func ObjectChanges(t testing.TB, facts []events.Fact) (changes []events.ObjectChange, times []time.Time) {
	t.Helper()
	for _, fact := range facts {
		if change, ok := logtest.Must(fact.Body())(t).(events.ObjectChange); ok {
			changes, times = append(changes, change), append(times, fact.Time)
		}
	}
	return changes, times
}

// Log plays a recording on a server of its own, and opens the log.
func Log(t testing.TB, recording []byte) *eventlog.Log {
	t.Helper()
	hub := logtest.Start(t).Hub
	Play(t, hub, recording)
	return logtest.Must(hub.Log(t.Context()))(t)
}

// Record appends a recording to a hub's log, and returns the new head. The span since the
// recording before it is unobserved.
func Record(t testing.TB, hub *eventlog.Hub, recording []byte) events.Position {
	t.Helper()
	return logtest.Must(Read(t, recording).Import(t.Context(), hub, k8sbridge.ImportOptions{}))(t).Head
}

// Relist records what a bridge finds when it returns to a simulated hub, and stores the decisions.
func Relist(t testing.TB, hub *eventlog.Hub, simulated *sim.Hub) events.Position {
	t.Helper()
	options := k8sbridge.ImportOptions{Complete: true, Emptied: []string{"all"}, At: simulated.Now}
	return decide(t, hub, logtest.Must(Read(t, simulated.Dump()).Import(t.Context(), hub, options))(t).Head)
}

// Play is [Record], and stores the decisions too.
func Play(t testing.TB, hub *eventlog.Hub, recording []byte) events.Position {
	t.Helper()
	return decide(t, hub, Record(t, hub, recording))
}

func decide(t testing.TB, hub *eventlog.Hub, head events.Position) events.Position {
	t.Helper()
	logtest.Check(t, workers.CatchUp(t.Context(), hub, head.Sequence, workers.Options{}))
	return head
}

// Sign publishes a checkpoint of a log under a new key, and returns the public one.
func Sign(t testing.TB, log *eventlog.Log) string {
	t.Helper()
	private, public, err := signed.NewKey("fleetfold")
	logtest.Check(t, err)
	signer := signed.Signer{Keys: []signed.PrivateKey{logtest.Must(note.NewSigner(private))(t)}}
	logtest.Must(signer.Sign(t.Context(), log))(t)
	return public
}
