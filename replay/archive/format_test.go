package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
)

var (
	makeFixtures    = flag.Bool("make-fixtures", false, "write the fixtures of the present format")
	replaceFixtures = flag.Bool("replace-fixtures", false, "let -make-fixtures replace those that exist")
)

// A pin is what a fixture's hub held when it was made.
type pin struct {
	Head      events.Hash `json:"head"`
	Facts     uint64      `json:"facts"`
	Decisions uint64      `json:"decisions"`
}

func pinOf(report Report) pin { return pin{report.Head.Hash, report.Facts, report.Decisions} }

func fixtureFolder(format int) string { return filepath.Join("testdata", fmt.Sprint("format", format)) }

// Each format has a data folder with a whole hub and a pruned one, and an archive of each.
func TestFixturesOfEveryFormatOpenWhole(t *testing.T) {
	t.Parallel()
	if *makeFixtures {
		writeFixtures(t, fixtureFolder(events.Format))
	}
	for format := 1; format <= events.Format; format++ {
		folder := fixtureFolder(format)
		var pins map[string]pin
		Check(t, json.Unmarshal(Must(os.ReadFile(filepath.Join(folder, "pins.json")))(t), &pins))
		if len(pins) != 2 {
			t.Fatalf("%s pins %d hubs", folder, len(pins))
		}
		s := openZip(t, filepath.Join(folder, "data.zip"))
		for name, want := range pins {
			restored := Must(s.Store.Hub(name + "-restored"))(t)
			Must(Restore(t.Context(), restored, bytes.NewReader(Must(os.ReadFile(filepath.Join(folder, name+".jsonl.zst")))(t)), nil))(t)
			expectOpensWhole(t, restored, want)
			expectOpensWhole(t, Must(s.Store.Hub(name))(t), want)
		}
	}
}

// openZip starts a server on a copy of a packed data folder.
func openZip(t *testing.T, file string) *Server {
	t.Helper()
	data, packed := t.TempDir(), Must(zip.OpenReader(file))(t)
	Check(t, os.CopyFS(data, packed))
	Check(t, packed.Close())
	return Open(t, data, eventlog.Options{})
}

func expectOpensWhole(t *testing.T, hub *eventlog.Hub, want pin) {
	t.Helper()
	if report := verified(t, hub); report.Fault != nil || pinOf(report) != want {
		t.Fatalf("hub %s: got %+v and %v, want %+v", hub.Name(), pinOf(report), report.Fault, want)
	}
	result := Must(replay.FoldAt(t.Context(), logOf(t, hub), replay.Point{}, replay.Options{}))(t).State().Result()
	if len(result.Placements) != 3 || len(result.Policies) != 2 || len(result.Evictions) != 2 || len(result.Malformed) > 0 {
		t.Errorf("hub %s has %+v", hub.Name(), result)
	}
	// This release's worker takes over, under newer rules if it has them.
	decideAll(t, hub)
	expectSame(t, "the stored state of hub "+hub.Name(), storedState(t, hub), stateAt(t, hub, replay.Point{}))
	if report := verified(t, hub); report.Fault != nil || len(report.Undecided) > 0 {
		t.Errorf("hub %s, once taken over: %v, undecided %v", hub.Name(), report.Fault, report.Undecided)
	}
}

func writeFixtures(t *testing.T, folder string) {
	if _, err := os.Stat(folder); err == nil && !*replaceFixtures {
		t.Fatalf("%s exists, and stands for what users have: pass -replace-fixtures only if no release has had this format", folder)
	}
	Check(t, os.RemoveAll(folder))
	Check(t, os.MkdirAll(folder, 0o750))
	s, pins := Start(t), map[string]pin{}
	simtest.Play(t, s.Hub, sim.Story(start))
	pruned := exported(t, s.Hub).restore(t, s, "pruned")
	// The log records the archive's path, which should be no particular machine's.
	p := newPruner(logOf(t, pruned), PruneOptions{Before: midway, Archive: "/archives/past.jsonl.zst"})
	p.job.WriteArchive = func(context.Context, uint64) error { return nil }
	_, _, err := p.job.Run(t.Context())
	Check(t, err)
	mustPrune(t, pruned, midway)
	for _, hub := range []*eventlog.Hub{s.Hub, pruned} {
		pins[hub.Name()] = pinOf(Must(ExportFile(t.Context(), logOf(t, hub), filepath.Join(folder, hub.Name()+".jsonl.zst"), nil))(t))
	}
	s.Folder.Close()

	var data bytes.Buffer
	packer := zip.NewWriter(&data)
	Check(t, packer.AddFS(os.DirFS(s.Dir)))
	Check(t, packer.Close())
	Check(t, os.WriteFile(filepath.Join(folder, "data.zip"), data.Bytes(), 0o600))
	listed := Must(json.Marshal(pins, json.Deterministic(true), jsontext.WithIndent("  ")))(t)
	Check(t, os.WriteFile(filepath.Join(folder, "pins.json"), append(listed, '\n'), 0o600))
}
