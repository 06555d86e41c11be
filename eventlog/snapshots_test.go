package eventlog_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

// save stores a snapshot at a new fact. Its lines are the words of content, in one shared buffer.
func save(t *testing.T, s *Server, snapshot eventlog.Snapshot, content string) {
	t.Helper()
	snapshot.Position = s.Append(t, noon, events.Tick{})
	buffer := []byte(content)
	Check(t, s.Hub.SaveSnapshot(t.Context(), snapshot, func(yield func([]byte, error) bool) {
		for rest, more := buffer, true; more; {
			var line []byte
			line, rest, more = bytes.Cut(rest, []byte(" "))
			if !yield(line, nil) {
				return
			}
		}
	}))
	if string(buffer) != content {
		t.Errorf("saving changed the caller's bytes to %q", buffer)
	}
}

// restore returns the words of the snapshot that is restored, and why newer ones were not.
func restore(t *testing.T, s *Server) (content string, skipped error) {
	t.Helper()
	Must(s.Hub.Log(t.Context()))(t).Restore(t.Context(), eventlog.Follow, func(eventlog.Snapshot) bool { return true }, func(lines eventlog.Lines) error {
		var words []string
		for line, err := range lines {
			if err != nil {
				return err
			}
			words = append(words, string(line))
		}
		content = strings.Join(words, " ")
		return nil
	}, func(err error) { skipped = errors.Join(skipped, err) })
	return content, skipped
}

func TestASnapshotReplacesTheInterimOnesAndThoseOfOtherRules(t *testing.T) {
	s := start(t)
	for _, snapshot := range []eventlog.Snapshot{{Rules: "1"}, {Rules: "2"}, {Rules: "2", Interim: true}} {
		save(t, s, snapshot, "older")
	}
	newest := "two " + noise(1<<20) + " chunks"
	save(t, s, eventlog.Snapshot{Rules: "2", Interim: true}, newest)
	var kept []uint64
	for _, snapshot := range Must(s.Hub.Snapshots(t.Context()))(t) {
		kept = append(kept, snapshot.Sequence)
	}
	// Each has a subject for its description and one for its chunks, and the others have left nothing.
	if subjects := Must(s.JetStream.Stream(t.Context(), "OBJ_fleetfold_default_snapshots"))(t).CachedInfo().State.NumSubjects; subjects != 4 {
		t.Errorf("the store has %d subjects", subjects)
	}
	if content, skipped := restore(t, s); content != newest || skipped != nil || !slices.Equal(kept, []uint64{5, 3}) {
		t.Errorf("kept the snapshots at %v, restored %d of %d bytes, and skipped %v", kept, len(content), len(newest), skipped)
	}
}

func TestADamagedSnapshotGivesWayToAnOlderOne(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ text, reason string }{
		"content":     {"newer", "the snapshot at fact 3 is unusable"},
		"description": {"00000000000000000003", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			save(t, s, eventlog.Snapshot{}, "the older")
			save(t, s, eventlog.Snapshot{}, "the newer")
			s = reopen(t, s, func() { flip(t, s.Dir, "OBJ_fleetfold_default_snapshots", c.text) })
			content, skipped := restore(t, s)
			if content != "the older" {
				t.Errorf("restored %q", content)
			}
			if c.reason != "" {
				expectMessage(t, skipped, c.reason)
			}
			save(t, s, eventlog.Snapshot{Rules: "2"}, "the next")
			if content, _ := restore(t, s); content != "the next" {
				t.Errorf("after the next save, restored %q", content)
			}
		})
	}
}

func TestASnapshotOfAnotherLogIsNotRestored(t *testing.T) {
	s := start(t)
	save(t, s, eventlog.Snapshot{}, "foreign")
	Check(t, s.JetStream.DeleteStream(t.Context(), factStream))
	s.Append(t, noon, events.Tick{})
	content, skipped := restore(t, s)
	expectMessage(t, skipped, "made from another log")
	if content != "" {
		t.Errorf("restored %q", content)
	}
}
