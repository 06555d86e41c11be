package main

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

func TestAnArchivesStoreIsRemovedWhenTheReaderStopsEarly(t *testing.T) {
	t.Parallel()
	dir, temporary := t.TempDir(), t.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "fleetfold", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TMPDIR="+temporary, "GORACE=atexit_sleep_ms=0")
		return cmd
	}
	logtest.Check(t, os.WriteFile(filepath.Join(dir, "story"), sim.Story(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)), 0o600))
	logtest.Check(t, command("import", "story").Run())
	logtest.Check(t, command("export", "archive").Run())

	r, w, err := os.Pipe()
	logtest.Check(t, errors.Join(err, r.Close()))
	defer w.Close()
	var stderr bytes.Buffer
	history := command("history", "--archive", "archive")
	history.Stdout, history.Stderr = w, &stderr
	err = history.Run()
	if left := logtest.Must(os.ReadDir(temporary))(t); err == nil || len(left) > 0 || bytes.Contains(stderr.Bytes(), []byte("fleetfold:")) {
		t.Errorf("it ended with %v, said %q and left %v", err, &stderr, left)
	}
}
