package files_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/files"
)

// readFolder reads each text as a file of one folder, and returns the warnings, one a line.
func readFolder(t *testing.T, texts ...string) (*k8sbridge.Input, *strings.Builder) {
	t.Helper()
	dir, warnings := t.TempDir(), new(strings.Builder)
	for i, text := range texts {
		logtest.Check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".json")), []byte(text), 0o600))
	}
	warn := func(err *k8sbridge.InputError) { fmt.Fprintln(warnings, err) }
	return logtest.Must(k8sbridge.ReadFiles([]string{dir}, k8sbridge.ReadOptions{Warn: warn}))(t), warnings
}

// versions writes a file. "a5" is the object a at resourceVersion 5, and "A5" another of that name.
// A leading "+", "~" or "-" makes it an event, and a trailing "@2" dates that in minutes.
func versions(words string) (text string) {
	for word := range strings.FieldsSeq(words) {
		eventType := map[byte]string{'+': "ADDED", '~': "MODIFIED", '-': "DELETED"}[word[0]]
		word, minute, dated := strings.Cut(strings.TrimLeft(word, "+~-"), "@")
		object := fmt.Sprintf(`{"apiVersion":%q,"kind":"ManagedCluster","metadata":{"name":%q,"uid":%q,"resourceVersion":%q,"labels":{"is":%q}}}`,
			clusterVersion, strings.ToLower(word[:1]), word[:1], word[1:], word)
		switch {
		case dated:
			text += event("2020-01-01T00:0"+minute+":00Z", eventType, object)
		case eventType != "":
			text += fmt.Sprintf(`{"type":%q,"object":%s}`, eventType, object)
		default:
			text += object
		}
	}
	return text
}

func playedVersions(t *testing.T, facts []events.Fact) string {
	t.Helper()
	var words []string
	changes, _ := simtest.ObjectChanges(t, facts)
	for _, change := range changes {
		word := "-" + change.UID
		if change.Change != events.ObjectDeleted {
			word = logtest.Must(kube.Decode(change.Kind, change.Object))(t).Meta().Metadata.Labels[0].Value
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestTheHigherResourceVersionWins(t *testing.T) {
	for name, c := range map[string]struct{ files, want, warning string }{
		"twice in a dump":               {"a90 a5 b6", "a90 b6", ""},
		"in two dumps":                  {"a100 | a99", "a100", ""},
		"recreated":                     {"A9 | a5", "A9", "with another UID"},
		"a manifest over a dump":        {"a5 | a", "a", ""},
		"a restart without times":       {"+a1 +b2 ~a20 +a1 +b2", "a1 b2 a20", ""},
		"a restart with times":          {"+a1@0 ~a20@1 +a1@2 ~a20@2 ~a21@3", "a1 a20 a21", "Older versions left out: 1"},
		"a restart after a deletion":    {"+a1@0 -a2@1 +a1@2", "a1 -a", "Older versions left out: 1"},
		"an old deletion":               {"+a1@0 -a2@1 +A3@2 -a2@3", "a1 -a A3", "Older versions left out: 1"},
		"a deletion between watches":    {"+a1 +b2 +a1", "a1 b2", "began again here without ManagedCluster b"},
		"watches without times":         {"+a2 ~a30 | +b6 +c1 ~b20 -b31", "c1 a2 b6 b20 a30 -b", ""},
		"a deletion's old version":      {"+a1 +b2 ~b5 -a1 | +c3", "a1 b2 c3 b5 -a", ""},
		"no versions":                   {"+b +a -b", "b a -b", ""},
		"one watch with times":          {"+a2@0 ~a30@5 | +b1 ~b20 -b31", "b1 a2 b20 a30 -b", ""},
		"times to the second":           {"+a2@0 ~a9@1 | +b1@0 ~b8@1", "b1 a2 b8 a9", ""},
		"a dump, and an earlier watch":  {"a20 | +a1 ~a10", "a20", "Older versions left out: 2"},
		"a dump, and a following watch": {"a1 | ~a10@1 ~a20@2", "a1 a10 a20", ""},
	} {
		t.Run(name, func(t *testing.T) {
			var texts []string
			for file := range strings.SplitSeq(c.files, "|") {
				texts = append(texts, versions(file))
			}
			input, warnings := readFolder(t, texts...)
			got := playedVersions(t, simtest.Facts(t, input))
			if got != c.want || !strings.Contains(warnings.String(), c.warning) || c.warning == "" && warnings.Len() > 0 {
				t.Errorf("got %q and the warnings %q, want %q and %q", got, warnings, c.want, c.warning)
			}
		})
	}
}

func TestALaterImportGoesBackOnlyIfItsWatchNeverCatchesUp(t *testing.T) {
	s := logtest.Start(t)
	for _, c := range []struct{ file, warning string }{
		{"+a1@0 ~a20@1", ""},
		{"+a1@2 ~a20@2 ~a21@3", "Older versions left out: 1"},
		{"+a2@4 ~a3@5", "taken to have been restored"},
	} {
		input, warnings := readFolder(t, versions(c.file))
		logtest.Must(input.Import(t.Context(), s.Hub, k8sbridge.ImportOptions{}))(t)
		if !strings.Contains(warnings.String(), c.warning) {
			t.Errorf("%s gives the warnings %q", c.file, warnings)
		}
	}
	if got := playedVersions(t, s.Facts(t)); got != "a1 a20 a21 a2 a3" {
		t.Errorf("got %q", got)
	}
}

func TestACompleteDumpSparesWhatAWatchShowedAfterIt(t *testing.T) {
	s := logtest.Start(t)
	// The dump is played when its objects say, in the middle of the watch.
	dump := strings.Replace(versions("a5"), `"name"`, `"creationTimestamp":"2020-01-01T00:02:00Z","name"`, 1)
	logtest.Must(importText(t, s, dump+versions("+c1@0 +b6@1 ~a7@1 ~b8@3"), k8sbridge.ImportOptions{Complete: true}))(t)
	if got := playedVersions(t, s.Facts(t)); got != "c1 b6 a7 -c b8" {
		t.Errorf("got %q", got)
	}
}

// watchOf streams events that change a hundred clusters, with times or without.
func watchOf(count int, dated bool) io.Reader {
	r, w := io.Pipe()
	go func() {
		defer w.Close()
		for i := range count {
			object := fmt.Sprintf(`{"apiVersion":%q,"kind":"ManagedCluster","metadata":{"name":"c%d","resourceVersion":"%d","labels":{"is":"%d"}}}`,
				clusterVersion, i%100, count-i, i)
			if dated {
				fmt.Fprint(w, event("2020-01-01T00:00:00Z", "MODIFIED", object))
			} else {
				fmt.Fprintf(w, `{"type":"MODIFIED","object":%s}`, object)
			}
		}
	}()
	return r
}

func TestEventsAreNotHeldInMemory(t *testing.T) {
	const count, allowed = 5000, 100 // An event has over 200 bytes besides its object.
	defer func(usual int) { *files.SpoolMemory = usual }(*files.SpoolMemory)
	*files.SpoolMemory = 16 << 10
	// This fills the caches that any reading leaves.
	logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: watchOf(count, true)}))(t)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc) //nolint:gosec // No heap is that large.
	}
	for dated, want := range map[bool]int{true: 100, false: count} {
		before := heap()
		input := logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: watchOf(count, dated)}))(t)
		if held := (heap() - before) / count; held > allowed {
			t.Errorf("dated %t: the input holds %d bytes for each event", dated, held)
		}
		// Without times they are sorted by resourceVersion. With them, all but each cluster's first are outdated.
		changes := 0
		logtest.Must(input.Evaluate(events.DefaultSettings(), time.Time{}, func(fact events.Fact) error {
			if fact.Type == events.FactObjectAdded || fact.Type == events.FactObjectChanged {
				changes++
			}
			return nil
		}))(t)
		if changes != want {
			t.Errorf("dated %t: %d changes, not %d", dated, changes, want)
		}
	}
}
