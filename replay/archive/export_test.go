package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

func TestAnArchiveRestoresToTheSameBytesUnderAnyName(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Play(t, s.Hub, sim.Story(start))
	for name, magic := range map[string]string{"jsonl": "{", "gz": "\x1f\x8b", "zst": "\x28\xb5\x2f\xfd"} {
		path := filepath.Join(t.TempDir(), "a."+name)
		expectWhole(t, Must(ExportFile(t.Context(), logOf(t, s.Hub), path, nil))(t))
		content := Must(os.ReadFile(path))(t)
		is, again := Recognize(bytes.NewReader(content))
		if !is || !bytes.HasPrefix(content, []byte(magic)) {
			t.Fatalf("%s begins with %q", path, content[:4])
		}
		hub := Must(s.Store.Hub(name))(t)
		if restored := Must(Restore(t.Context(), hub, again, nil))(t); restored.Head != head || !exported(t, hub).equal(exported(t, s.Hub)) {
			t.Errorf("%s restores to other events", path)
		}
		if report := Must(VerifyFile(t.Context(), bytes.NewReader(content[:len(content)-5]), VerifyOptions{}))(t); report.Fault == nil {
			t.Errorf("%s verifies without its last bytes", path)
		}
	}
	recording := sim.Story(start)
	if is, again := Recognize(bytes.NewReader(recording)); is || !bytes.Equal(Must(io.ReadAll(again))(t), recording) {
		t.Error("a recording is taken for an archive, or is not handed on whole")
	}
}

func TestEveryLineIsACloudEventWithASchema(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Record(t, s.Hub, flips())
	Check(t, workers.CatchUp(t.Context(), s.Hub, head.Sequence-4, workers.Options{}))
	Must(Prune(t.Context(), logOf(t, s.Hub), PruneOptions{Before: replay.AtFact(head.Sequence - 4), Archive: filepath.Join(t.TempDir(), "a")}))(t)
	ids, types := map[string]bool{}, map[string]bool{}
	for i, line := range exported(t, s.Hub) {
		var e event.Event
		if err := errors.Join(e.UnmarshalJSON(line), e.Validate(), schematest.Validate(e.Type(), line)); err != nil || ids[e.ID()] {
			t.Errorf("line %d: %v, or its id is used twice", i+1, err)
		}
		ids[e.ID()], types[e.Type()] = true, true
	}
	if !types[events.ArchiveBase] || !types[events.ArchiveUndecided] {
		t.Errorf("the archive has only %v", types)
	}
}

func TestAnInterruptedRestoreIsFinished(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	head := simtest.Play(t, s.Hub, flips())
	whole := exported(t, s.Hub)
	mustPrune(t, s.Hub, replay.AtFact(head.Sequence-3))
	for name, f := range map[string]file{"whole": whole, "pruned": exported(t, s.Hub)} {
		// With 0, all is lost that was waiting for the first flush.
		for _, lacking := range []int{0, 1, 4, 7} {
			hub := Must(s.Store.Hub(name + strconv.Itoa(lacking)))(t)
			job := restoration{hub: hub}
			Check(t, readFile(bytes.NewReader(f[:len(f)-lacking].bytes()))(func(e entry) error { return job.take(t.Context(), e) }))
			if lacking == 0 {
				job.appended = 0
			} else {
				Check(t, job.restorer.Flush(t.Context()))
			}
			restored := Must(Restore(t.Context(), hub, bytes.NewReader(f.bytes()), nil))(t)
			if restored.Appended+job.appended != restored.Facts || !exported(t, hub).equal(f) {
				t.Errorf("hub %s got %d and then %d of %d facts, or has other events", hub.Name(), job.appended, restored.Appended, restored.Facts)
			}
		}
	}
}

func TestAHubThatIsNotEmptyIsLeftAlone(t *testing.T) {
	t.Parallel()
	s, shorter := small(t)
	other := Must(s.Store.Hub("other"))(t)
	simtest.Play(t, other, flips())
	mustPrune(t, other, replay.AtFact(8))
	before := exported(t, s.Hub)
	for name, f := range map[string]file{"a shorter one": shorter, "a pruned one": exported(t, other)} {
		if _, err := Restore(t.Context(), s.Hub, bytes.NewReader(f.bytes()), nil); !errors.Is(err, eventlog.ErrNotEmpty) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	if _, err := Restore(t.Context(), other, bytes.NewReader(before.bytes()), nil); !errors.Is(err, eventlog.ErrNotEmpty) {
		t.Errorf("another log gave %v", err)
	}
	if !exported(t, s.Hub).equal(before) {
		t.Error("a refused restore changed the hub")
	}

	watched := Must(s.Store.Hub("watched"))(t)
	defer Must(watched.Lease(t.Context(), eventlog.RoleBridge, "bridge"))(t).Release()
	if _, err := Restore(t.Context(), watched, bytes.NewReader(before.bytes()), nil); err == nil || !strings.Contains(err.Error(), "already has a bridge") {
		t.Errorf("a hub with a bridge gave %v", err)
	}
}

func TestARunningStoreExportsConsistently(t *testing.T) {
	t.Parallel()
	s := StartUnsynced(t)
	simtest.Record(t, s.Hub, sim.Story(start))
	facts, live := s.Facts(t), Must(s.Store.Hub("live"))(t)
	appender := Must(live.Appender(t.Context()))(t)
	Check(t, errors.Join(appender.Copy(facts[0]), appender.Flush(t.Context())))

	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 2)
	go func() { ended <- workers.Run(ctx, live, workers.Options{}) }()
	go func() {
		var err error
		for _, fact := range facts[1:] {
			err = errors.Join(err, appender.Copy(fact), appender.Flush(ctx))
			time.Sleep(2 * time.Millisecond)
		}
		ended <- err
	}()
	for head := uint64(0); head < uint64(len(facts)); {
		report := exported(t, live).verify(t)
		head = report.Head.Sequence
		if report.Fault != nil {
			t.Fatal(report.Fault)
		}
	}
	Check(t, <-ended)
	stop()
	Check(t, <-ended)
}

func TestAFailedExportKeepsTheFileThatWasThere(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "a.gz")
	Check(t, os.WriteFile(path, []byte("earlier"), 0o600))
	killed := Must(os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".partial-"))(t)
	Check(t, killed.Close())
	errFull := errors.New("no room")
	err := writeFile(path, func(w io.Writer) error {
		Must(w.Write(make([]byte, 1<<20)))(t)
		return errFull
	})
	if !errors.Is(err, errFull) || string(Must(os.ReadFile(path))(t)) != "earlier" || len(Must(os.ReadDir(filepath.Dir(path)))(t)) != 1 {
		t.Errorf("got %v, or the folder has changed", err)
	}
}
