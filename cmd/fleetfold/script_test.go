package main

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

func TestMain(m *testing.M) { testscript.Main(privateCache{m}, map[string]func(){"fleetfold": main}) }

// privateCache keeps the tests' indexes out of the user's cache folder.
type privateCache struct{ *testing.M }

func (m privateCache) Run() int {
	cache, err := os.MkdirTemp("", "fleetfold-cache")
	if err := cmp.Or(err, os.Setenv("XDG_CACHE_HOME", cache)); err != nil {
		panic(err)
	}
	defer os.RemoveAll(cache)
	return m.M.Run()
}

// TestScripts runs the commands as a user would, each in a process of its own. Every script starts
// with story.jsonl, the simulated fleet's recording from 2030-01-01T00:00:00Z on, and full.jsonl, which
// has the optional kinds too.
func TestScripts(t *testing.T) {
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	story, full := sim.Story(start), sim.FullStory(start)
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("XDG_CACHE_HOME", filepath.Join(env.WorkDir, ".cache"))
			// The race detector otherwise sleeps for a second whenever a process exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return cmp.Or(os.WriteFile(env.WorkDir+"/story.jsonl", story, 0o600), os.WriteFile(env.WorkDir+"/full.jsonl", full, 0o600))
		},
		Condition: func(name string) (bool, error) {
			if name != "mounts" {
				return false, errors.New("unknown condition " + name)
			}
			return exec.CommandContext(t.Context(), "unshare", "--map-root-user", "--mount", "true").Run() == nil, nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"address": scriptAddress,
			"fetch":   scriptFetch,
			// exits STATUS COMMAND... runs a command that must end with that status.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				if exit, ok := errors.AsType[*exec.ExitError](ts.Exec(args[1], args[2:]...)); ok {
					status = exit.ExitCode()
				}
				if strconv.Itoa(status) != args[0] {
					ts.Fatalf("the exit status is %d, not %s", status, args[0])
				}
			},
			// await PATTERN FILE waits until a file that a background command writes matches.
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				pattern := regexp.MustCompile(args[0])
				for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(20 * time.Millisecond) {
					if content, _ := os.ReadFile(ts.MkAbs(args[1])); pattern.Match(content) {
						return
					} else if time.Now().After(deadline) {
						ts.Fatalf("%s never matched %s:\n%s", args[1], args[0], content)
					}
				}
			},
		},
	})
}

func TestEveryCommandHasExamplesThatUseItsOwnFlags(t *testing.T) {
	root := newRoot(func() {})
	commands := root.Commands()
	for len(commands) > 0 {
		cmd := commands[0]
		commands = append(commands[1:], cmd.Commands()...)
		if cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, line := range regexp.MustCompile(`fleetfold ([^|>\n]*)`).FindAllStringSubmatch(cmd.Example, -1) {
			used, args, err := newRoot(func() {}).Find(regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`).FindAllString(line[1], -1))
			logtest.Check(t, err)
			if err := used.ParseFlags(args); err != nil {
				t.Errorf("the example %q: %v", line[0], err)
			}
		}
	}
}
