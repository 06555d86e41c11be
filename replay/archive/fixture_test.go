package archive

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Must and Check are most of every line.
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/workers"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// flips is a recording short enough to tamper with in every way. It ends with a decision.
func flips() []byte {
	hub := sim.NewHub(start)
	policy := hub.Govern("sec", "audit", "", "", "", "c1")
	for flip := range 4 {
		hub.Wait(10 * time.Second)
		policy.Report("c1", []events.Compliance{events.NonCompliant, events.Compliant}[flip%2], "flipped <&> \u2028")
	}
	return hub.Recording()
}

func logOf(t *testing.T, hub *eventlog.Hub) *eventlog.Log {
	t.Helper()
	return Must(hub.Log(t.Context()))(t)
}

func headOf(t *testing.T, hub *eventlog.Hub) events.Position {
	t.Helper()
	return Must(logOf(t, hub).Head(t.Context()))(t)
}

func decideAll(t *testing.T, hub *eventlog.Hub) {
	t.Helper()
	Check(t, workers.CatchUp(t.Context(), hub, headOf(t, hub).Sequence, workers.Options{}))
}

// A file is an archive's lines, without their line feeds.
type file [][]byte

func (f file) bytes() []byte { return append(bytes.Join(f, []byte("\n")), '\n') }

func (f file) equal(other file) bool { return slices.EqualFunc(f, other, bytes.Equal) }

// with returns a copy in which some lines stand in place of line i, counted from 0.
func (f file) with(i int, lines ...[]byte) file { return slices.Concat(f[:i], lines, f[i+1:]) }

// decision returns the decision on a line, or nil.
func (f file) decision(t *testing.T, i int) *events.Decision {
	t.Helper()
	header, data, err := events.SplitStructured(f[i])
	Check(t, err)
	if events.IsFact(header) || events.IsArchiveEvent(header) {
		return nil
	}
	return new(Must(events.ParseDecision(header, data))(t))
}

func (f file) verify(t *testing.T) Report {
	t.Helper()
	return Must(VerifyFile(t.Context(), bytes.NewReader(f.bytes()), VerifyOptions{}))(t)
}

// restore puts the archive into a new hub of the server.
func (f file) restore(t *testing.T, s *Server, name string) *eventlog.Hub {
	t.Helper()
	hub := Must(s.Store.Hub(name))(t)
	Must(Restore(t.Context(), hub, bytes.NewReader(f.bytes()), nil))(t)
	return hub
}

func exported(t *testing.T, hub *eventlog.Hub) file {
	t.Helper()
	var content bytes.Buffer
	if report := Must(Export(t.Context(), logOf(t, hub), &content, nil))(t); report.Fault != nil {
		t.Fatal(report.Fault)
	}
	return bytes.Split(bytes.TrimSuffix(content.Bytes(), []byte("\n")), []byte("\n"))
}

func verified(t *testing.T, hub *eventlog.Hub) Report {
	t.Helper()
	return Must(VerifyLog(t.Context(), logOf(t, hub), VerifyOptions{}))(t)
}

func expectWhole(t *testing.T, report Report) {
	t.Helper()
	if report.Fault != nil || len(report.Unverified) > 0 || len(report.Undecided) > 0 {
		t.Fatalf("fault %v, unverified %v, undecided %v", report.Fault, report.Unverified, report.Undecided)
	}
}
