package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

const factStream = "fleetfold_default_facts"

func factFile(dir, name string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", factStream, name)
}

// fiveFacts returns a folder that was stopped cleanly.
func fiveFacts(t *testing.T) string {
	t.Helper()
	s := logtest.StartUnsynced(t)
	s.Append(t, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC), events.Tick{}, events.Tick{}, events.Tick{}, events.Tick{})
	s.Folder.Close()
	return s.Dir
}

func rewrite(t *testing.T, path string, change func([]byte) []byte) []byte {
	t.Helper()
	content := change(logtest.Must(os.ReadFile(path))(t))
	logtest.Check(t, os.WriteFile(path, content, 0o600))
	return content
}

func flipAfter(text string) func([]byte) []byte {
	return func(content []byte) []byte {
		content[bytes.Index(content, []byte(text))+len(text)] ^= 1
		return content
	}
}

// openLog returns the error of opening a folder's log, and stops the server again.
func openLog(t *testing.T, dir string) error {
	t.Helper()
	s := logtest.Open(t, dir, eventlog.Options{})
	defer s.Folder.Close()
	_, err := s.Hub.Log(t.Context())
	return err
}

func TestAStreamWhoseCreationWasKilledKeepsWhatItLaterTakes(t *testing.T) {
	t.Parallel()
	s := logtest.Start(t)
	logtest.Must(s.Hub.Appender(t.Context()))(t)
	s.Folder.Close()
	logtest.Check(t, os.Remove(filepath.Join(s.Dir, "jetstream", "$G", "streams", "fleetfold_default_facts", "meta.sum")))

	s = logtest.Open(t, s.Dir, eventlog.Options{})
	head := s.Append(t, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC), events.Tick{})
	s.Folder.Close()
	if facts := logtest.Open(t, s.Dir, eventlog.Options{}).Facts(t); uint64(len(facts)) != head.Sequence {
		t.Errorf("%d of %d facts are left", len(facts), head.Sequence)
	}
}

func TestADamagedDescriptionIsMended(t *testing.T) {
	t.Parallel()
	garble := func([]byte) []byte { return []byte("garbled") }
	for name, c := range map[string]struct {
		file   string
		change func([]byte) []byte
		exact  bool
	}{
		"a flipped limit": {"meta.inf", flipAfter(`"max_age":`), true},
		"no checksum":     {"meta.sum", func([]byte) []byte { return nil }, true},
		"garbled":         {"meta.inf", garble, false},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fiveFacts(t)
			before := logtest.Must(os.ReadFile(factFile(dir, "meta.inf")))(t)
			rewrite(t, factFile(dir, c.file), c.change)
			s := logtest.Open(t, dir, eventlog.Options{})
			if head := s.Append(t, time.Now(), events.Tick{}); head.Sequence != 6 {
				t.Errorf("the next fact is %d", head.Sequence)
			}
			if after := logtest.Must(os.ReadFile(factFile(dir, "meta.inf")))(t); bytes.Equal(after, before) != c.exact {
				t.Errorf("the description was %s, and is %s", before, after)
			}
		})
	}
}

func TestABlockThatIsReplacedByOneOfItsSizeAndTimeIsSetAside(t *testing.T) {
	t.Parallel()
	// A stream that is created with a low cap has small blocks.
	s := logtest.Open(t, t.TempDir(), eventlog.Options{MaxStreamBytes: 100_000})
	s.Append(t, time.Now(), slices.Repeat([]events.Body{events.Tick{}}, 150)...)
	block := factFile(s.Dir, "msgs/1.blk")
	logtest.Eventually(t, "the first block is compressed", func() bool { return bytes.HasPrefix(logtest.Must(os.ReadFile(block))(t), []byte("cmp")) })
	s.Folder.Close()
	written := logtest.Must(os.Stat(block))(t).ModTime()
	rewrite(t, block, func(content []byte) []byte {
		content[len(content)-1] ^= 1
		return content
	})
	logtest.Check(t, os.Chtimes(block, time.Time{}, written))
	logtest.Open(t, s.Dir, eventlog.Options{}).Folder.Close()
	if kept, _ := filepath.Glob(filepath.Join(s.Dir, "damaged", factStream, "1.blk.*")); len(kept) != 1 {
		t.Errorf("set aside are %q", kept)
	}
}

// With no record of the head, as in a folder of the first release, the block itself must show what is lost.
func TestDamageAfterAKillIsSetAsideAndStaysKnown(t *testing.T) {
	t.Parallel()
	for _, fact := range []int{3, 5} {
		dir := fiveFacts(t)
		logtest.Check(t, errors.Join(os.Remove(filepath.Join(dir, "heads")), os.Remove(factFile(dir, "msgs/index.db"))))
		damaged := rewrite(t, factFile(dir, "msgs/1.blk"), flipAfter(fmt.Sprintf("ce-id: %d\r\n", fact)))
		for range 2 {
			if err := openLog(t, dir); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("ends at %d and had reached 5", fact-1)) {
				t.Errorf("damage to fact %d gave %v", fact, err)
			}
		}
		kept := logtest.Must(filepath.Glob(filepath.Join(dir, "damaged", factStream, "*")))(t)
		if len(kept) != 1 || !bytes.Equal(logtest.Must(os.ReadFile(kept[0]))(t), damaged) {
			t.Errorf("%v are set aside", kept)
		}
		logtest.Check(t, embedded.CutFacts(dir, events.DefaultHub, 2))
		if facts := logtest.Open(t, dir, eventlog.Options{}).Facts(t); len(facts) != 2 {
			t.Errorf("%d facts are left of the cut", len(facts))
		}
	}
}

func TestALostStreamIsToldFromOneDeletedOnPurpose(t *testing.T) {
	t.Parallel()
	dir := fiveFacts(t)
	logtest.Check(t, os.RemoveAll(factFile(dir, "")))
	if err := openLog(t, dir); !strings.Contains(fmt.Sprint(err), "had reached 5") {
		t.Errorf("a lost folder gave %v", err)
	}
	s := logtest.Open(t, dir, eventlog.Options{})
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), factStream))
	s.Folder.Close()
	if err := openLog(t, dir); !errors.Is(err, eventlog.ErrNoLog) {
		t.Errorf("a deleted stream gave %v", err)
	}
}

func TestAnInterruptedWriteIsNoLoss(t *testing.T) {
	t.Parallel()
	dir := fiveFacts(t)
	rewrite(t, factFile(dir, "msgs/1.blk"), func(content []byte) []byte { return append(content, content[:100]...) })
	logtest.Check(t, openLog(t, dir))
}
