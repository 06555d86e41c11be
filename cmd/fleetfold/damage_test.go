package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/workers"
)

// tinyStore returns a running store with a few facts and their decisions.
func tinyStore(t *testing.T) *logtest.Server {
	t.Helper()
	s, hub := logtest.StartUnsynced(t), sim.NewHub(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	policy := hub.Govern("sec", "audit", "", "", "", "c1")
	for _, compliance := range []events.Compliance{events.NonCompliant, events.Compliant, events.NonCompliant} {
		hub.Wait(10 * time.Second)
		policy.Report("c1", compliance, "found "+string(compliance))
	}
	logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, simtest.Play(t, s.Hub, hub.Recording()).Sequence, workers.Options{}))
	return s
}

// expect runs a command in this process, and returns its output.
func expect(t *testing.T, dir, command string, status int, message string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := run(t.Context(), append(strings.Fields(command), "--data", dir), strings.NewReader(""), &stdout, &stderr)
	if got != status || !strings.Contains(stdout.String()+stderr.String(), message) {
		t.Fatalf("%s exits %d, not %d with %q:\n%s%s", command, got, status, message, &stdout, &stderr)
	}
	return stdout.String()
}

// flipAfterAKill damages the last place in a stream that holds a text.
func flipAfterAKill(t *testing.T, dir, part, text string) {
	t.Helper()
	messages := filepath.Join(dir, "jetstream", "$G", "streams", "fleetfold_default_"+part, "msgs")
	logtest.Check(t, os.Remove(filepath.Join(messages, "index.db")))
	rewrite(t, filepath.Join(messages, "1.blk"), func(content []byte) []byte {
		content[bytes.LastIndex(content, []byte(text))] ^= 1
		return content
	})
}

func TestALossIsNamedUntilItIsAccepted(t *testing.T) {
	s := tinyStore(t)
	lost := len(s.Facts(t)) - 1
	s.Folder.Close()
	flipAfterAKill(t, s.Dir, "facts", fmt.Sprintf("ce-id: %d\r\n", lost))
	missing := fmt.Sprintf("fact %d is missing", lost)
	expect(t, s.Dir, "get", exitFailure, missing)
	expect(t, s.Dir, "verify", exitNo, missing)
	expect(t, s.Dir, "worker --once --rebuild compliance", exitFailure, "nothing is rebuilt")
	expect(t, s.Dir, "repair", exitNo, fmt.Sprintf("the log ends at fact %d", lost-1))
	expect(t, s.Dir, "repair --accept-loss", 0, fmt.Sprintf("now ends at fact %d", lost-1))
	expect(t, s.Dir, "verify --strict", 0, fmt.Sprintf("Verified %d facts", lost-1))
}

func TestAScanDoesNotPassOverADamagedFact(t *testing.T) {
	s := tinyStore(t)
	facts := s.Facts(t)
	var lost events.Fact
	for _, fact := range facts {
		if bytes.Contains(fact.Data, []byte("found NonCompliant")) {
			lost = fact
		}
	}
	// The log's last fact is checked in any case.
	s.Append(t, facts[len(facts)-1].Time, events.Tick{})
	s.Folder.Close()
	rewrite(t, filepath.Join(s.Dir, "jetstream", "$G", "streams", "fleetfold_default_facts", "msgs", "1.blk"), func(content []byte) []byte {
		content[bytes.LastIndex(content, []byte("found NonCompliant"))] ^= 1
		return content
	})
	s = logtest.Open(t, s.Dir, eventlog.Options{})
	scan := logtest.Must(query.Scan(t.Context(), logtest.Must(s.Hub.Log(t.Context()))(t)))(t)
	fact, err := query.First(scan.Facts(t.Context(), query.FactSelection{Through: query.End, Subject: lost.Subject}))
	if damage, ok := errors.AsType[*events.ChainError](err); !ok || damage.Sequence != lost.Sequence {
		t.Errorf("the last fact about the replica is %d, with %v; want fact %d named as damaged", fact.Sequence, err, lost.Sequence)
	}
}

func TestDecisionsAreRebuiltWithOrWithoutARunningWorker(t *testing.T) {
	s := tinyStore(t)
	want := expect(t, s.Dir, "export -", 0, "")
	s.Folder.Close()
	flipAfterAKill(t, s.Dir, "compliance", "NonCompliant")
	expect(t, s.Dir, "verify", exitNo, "--rebuild compliance")
	expect(t, s.Dir, "worker --rebuild compliance", exitUsage, "needs --once")
	expect(t, s.Dir, "worker --once --rebuild compliance", 0, "Rebuilt")

	s = logtest.Open(t, s.Dir, eventlog.Options{})
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- workers.Run(ctx, s.Hub, workers.Options{Isolate: true}) }()
	defer func() {
		stop()
		logtest.Check(t, <-stopped)
	}()
	logtest.Eventually(t, "the worker has the hub", func() bool { return logtest.Must(s.Hub.Holder(ctx, eventlog.RoleWorker))(t) != nil })
	expect(t, s.Dir, "worker --once --rebuild compliance", 0, "Rebuilt")
	if expect(t, s.Dir, "export -", 0, "") != want {
		t.Error("the rebuilt decisions are not the same")
	}
}

func TestStrictFailsOnABacklog(t *testing.T) {
	s := tinyStore(t)
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	logtest.Check(t, s.Hub.SetProgressNote(t.Context(), eventlog.ProgressNote{}))
	expect(t, s.Dir, "verify", 0, "Not stored yet")
	expect(t, s.Dir, "verify --strict", exitNo, "not stored yet")
}

func TestAReadOnlyFolderIsReadAndLeftAsItIs(t *testing.T) {
	s := tinyStore(t)
	s.Folder.Close()
	want := expect(t, s.Dir, "history", 0, "")
	listing := func() (all string) {
		logtest.Check(t, filepath.WalkDir(s.Dir, func(path string, entry fs.DirEntry, err error) error {
			info := logtest.Must(entry.Info())(t)
			all += fmt.Sprintln(path, info.Size(), info.ModTime())
			return err
		}))
		return all
	}
	logtest.Check(t, os.Chmod(s.Dir, 0o500))      //nolint:gosec // It is a folder.
	defer func() { _ = os.Chmod(s.Dir, 0o700) }() //nolint:gosec // It is a folder.
	before := listing()
	expect(t, s.Dir, "history", 0, want)
	expect(t, s.Dir, "prune --before head --archive "+filepath.Join(t.TempDir(), "past"), exitFailure, "read-only")
	if after := listing(); after != before {
		t.Errorf("the folder was\n%s\nand is\n%s", before, after)
	}
}
