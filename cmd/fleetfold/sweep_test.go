package main

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

var (
	sweepCases = flag.Int("sweep.cases", 2, "how many of the damaged stores to try, or 0 for all")
	sweepSeed  = flag.Uint64("sweep.seed", 1, "chooses the stores, the damage and the order of the commands")
)

// hangLimit only ends a command that would otherwise never end.
const hangLimit = 30 * time.Second

var sweepCommands = []string{
	"get -o json", "history -o json", "report compliance -o json", "explain placement storefront -o json", "status -o json", "verify", "export -",
}

// namesTheCause matches a failure that gives a stream and a place in it.
var namesTheCause = regexp.MustCompile(`(?m)^fleetfold: .*(fact \d+|decision \d+|decisions? .*\d+|stream \S+ .*message \d+)`)

// ofTheStore matches what status rightly says otherwise once a snapshot is lost, or a description written anew.
var ofTheStore = regexp.MustCompile(`,\s+"(maxBytes|snapshots)": \d+`)

// saysItIsBehind matches an answer that vouches for fewer facts than the log has.
var saysItIsBehind = regexp.MustCompile(`"lag": [1-9]|may lack their decisions`)

type outcome struct {
	stdout, stderr string
	err            error
}

// runOn runs a command on a data folder, in a process of its own.
func runOn(t *testing.T, dir, command string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "fleetfold", append(strings.Fields(command), "--data", dir)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), &stdout, &stderr
	err := cmd.Run()
	if ctx.Err() != nil {
		t.Fatalf("%s hangs: %s", command, &stderr)
	}
	return outcome{ofTheStore.ReplaceAllString(stdout.String(), ""), stderr.String(), err}
}

func mustRunOn(t *testing.T, dir, command string) string {
	t.Helper()
	got := runOn(t, dir, command)
	if got.err != nil {
		t.Fatalf("%s: %v: %s", command, got.err, got.stderr)
	}
	return got.stdout
}

// copyFolder keeps the files' times, as decay on a disk does.
func copyFolder(t *testing.T, from string) string {
	t.Helper()
	to := filepath.Join(t.TempDir(), "data")
	logtest.Check(t, os.CopyFS(to, os.DirFS(from)))
	for _, name := range filesIn(t, to) {
		info := logtest.Must(os.Stat(filepath.Join(from, name)))(t)
		logtest.Check(t, os.Chtimes(filepath.Join(to, name), time.Time{}, info.ModTime()))
	}
	return to
}

func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	logtest.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return names
}

// smallStores returns the simulated fleet's store as a clean stop leaves it and as a kill does, and each command's output.
func smallStores(t *testing.T) (stores map[string]string, want map[string]string) {
	t.Helper()
	// A stream that is created with a low cap keeps its small blocks when the import raises that, so most get compressed.
	s := logtest.Open(t, t.TempDir(), eventlog.Options{MaxStreamBytes: 100_000})
	logtest.Must(s.Hub.Appender(t.Context()))(t)
	for _, projection := range events.Projections() {
		logtest.Must(s.Hub.Publisher(t.Context(), projection))(t)
	}
	story := filepath.Join(t.TempDir(), "story.jsonl")
	logtest.Check(t, os.WriteFile(story, sim.Story(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)), 0o600))
	mustRunOn(t, s.Dir, "import "+story)
	// A question about the past leaves its index in the folder.
	mustRunOn(t, s.Dir, "history")
	killed := copyFolder(t, s.Dir)
	s.Folder.Close()
	want = map[string]string{}
	for _, command := range sweepCommands {
		want[command] = mustRunOn(t, s.Dir, command)
	}
	return map[string]string{"stopped": s.Dir, "killed": killed}, want
}

// A harm changes a file that is not empty, and returns the files that it leaves damaged.
type harm func(t *testing.T, random *rand.Rand, dir, name string) []string

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	info := logtest.Must(os.Stat(path))(t)
	logtest.Check(t, os.WriteFile(path, change(logtest.Must(os.ReadFile(path))(t)), 0o600))
	logtest.Check(t, os.Chtimes(path, time.Time{}, info.ModTime()))
}

// flipWithin flips a bit among a file's first bytes.
func flipWithin(limit int) harm {
	return func(t *testing.T, random *rand.Rand, dir, name string) []string {
		rewrite(t, filepath.Join(dir, name), func(content []byte) []byte {
			at, bit := random.IntN(min(limit, len(content))), random.IntN(8)
			t.Logf("bit %d of byte %d of %d", bit, at, len(content))
			content[at] ^= 1 << bit
			return content
		})
		return []string{name}
	}
}

var harms = map[string]harm{
	"flip": flipWithin(1 << 30),
	// A block begins with lengths and a sequence, which a flip just anywhere would seldom meet.
	"flip-start": flipWithin(22),
	"truncate": func(t *testing.T, random *rand.Rand, dir, name string) []string {
		rewrite(t, filepath.Join(dir, name), func(content []byte) []byte { return content[:random.IntN(len(content))] })
		return []string{name}
	},
	"delete": func(t *testing.T, _ *rand.Rand, dir, name string) []string {
		logtest.Check(t, os.Remove(filepath.Join(dir, name)))
		return nil
	},
	"swap": func(t *testing.T, random *rand.Rand, dir, name string) []string {
		others := slices.DeleteFunc(filesIn(t, dir), func(other string) bool { return other == name || filepath.Ext(other) != filepath.Ext(name) })
		if len(others) == 0 {
			others = slices.DeleteFunc(filesIn(t, dir), func(other string) bool { return other == name })
		}
		other := others[random.IntN(len(others))]
		t.Log("with", other)
		rewrite(t, filepath.Join(dir, name), func(content []byte) (swapped []byte) {
			rewrite(t, filepath.Join(dir, other), func(others []byte) []byte {
				swapped = others
				return content
			})
			return swapped
		})
		return []string{name, other}
	},
}

type sweepCase struct{ store, file, harm string }

func (c sweepCase) String() string {
	return c.store + "," + strings.NewReplacer("jetstream/$G/streams/", "", "/", ",").Replace(c.file) + "," + c.harm
}

// TestDamageSweep harms each file of a store in each way. Every command must then give the answer of the
// whole store or say what is wrong, and must leave the damaged bytes to be looked at.
func TestDamageSweep(t *testing.T) {
	t.Parallel()
	stores, want := smallStores(t)
	var cases []sweepCase
	for store, dir := range stores {
		for _, file := range filesIn(t, dir) {
			for harm := range harms {
				if logtest.Must(os.Stat(filepath.Join(dir, file)))(t).Size() > 0 {
					cases = append(cases, sweepCase{store, file, harm})
				}
			}
		}
	}
	slices.SortFunc(cases, func(a, b sweepCase) int { return cmp.Compare(a.String(), b.String()) })
	rand.New(rand.NewPCG(*sweepSeed, 0)).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] }) //nolint:gosec // It is seeded.
	for i, c := range cases[:min(len(cases), cmp.Or(*sweepCases, len(cases)))] {
		t.Run(c.String(), func(t *testing.T) {
			t.Parallel()
			c.try(t, rand.New(rand.NewPCG(*sweepSeed, uint64(i))), copyFolder(t, stores[c.store]), want) //nolint:gosec // It is seeded.
		})
	}
}

func (c sweepCase) try(t *testing.T, random *rand.Rand, dir string, want map[string]string) {
	evidence := map[string][]byte{}
	harmed := harms[c.harm](t, random, dir, c.file)
	// Without the worker's note, nothing shows that the last facts caused no decisions.
	unproved := strings.Contains(fmt.Sprint(c.file, harmed), "fleetfold_progress")
	for _, name := range harmed {
		// The rest only say what these hold, and are made again.
		if strings.HasSuffix(name, ".blk") || strings.HasPrefix(filepath.Base(name), "meta.") {
			evidence[name] = logtest.Must(os.ReadFile(filepath.Join(dir, name)))(t)
		}
	}
	// The first command meets the damage itself, and the others what that one has left.
	for _, i := range random.Perm(len(sweepCommands)) {
		command := sweepCommands[i]
		switch got := runOn(t, dir, command); {
		case got.err == nil && unproved && saysItIsBehind.MatchString(got.stdout+got.stderr):
		case got.err == nil && got.stdout != want[command]:
			t.Errorf("%s gives a wrong answer: %s\n%s", command, firstDifference(got.stdout, want[command]), got.stderr)
		case got.err != nil && !namesTheCause.MatchString(got.stderr):
			t.Errorf("%s does not name the cause: %v\n%s", command, got.err, got.stderr)
		}
	}
	for name, damaged := range evidence {
		if len(damaged) > 0 && !slices.ContainsFunc(filesIn(t, dir), func(file string) bool {
			return bytes.HasPrefix(logtest.Must(os.ReadFile(filepath.Join(dir, file)))(t), damaged)
		}) {
			t.Errorf("the damaged bytes of %s are gone", name)
		}
	}
}

func firstDifference(got, want string) string {
	gotLines, wantLines := strings.Split(got+"\n(the end)", "\n"), strings.Split(want+"\n(the end)", "\n")
	line := 0
	for gotLines[line] == wantLines[line] {
		line++
	}
	return fmt.Sprintf("line %d is %.200q, not %.200q", line+1, gotLines[line], wantLines[line])
}
