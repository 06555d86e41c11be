// Package transcript runs scenarios that are written as commands, each followed by what it must cause.
package transcript

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite what the scenarios expect")

// A Transcript is a scenario's text as a run gives it.
type Transcript struct{ text strings.Builder }

// Files plays each testdata/*.txt, and fails unless that gives the file's text again. With -update it writes the file instead.
func Files(t *testing.T, play func(t *testing.T, script string) string) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("there are no scenarios")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			want := strings.ReplaceAll(string(content), "\r\n", "\n")
			if got := play(t, want); *update {
				if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if got != want {
				t.Errorf("%s is out of date: check this, then run with -update\n%s", path, got)
			}
		})
	}
}

// Run is [Files] for commands that are lists of words. begin returns what carries out one scenario's commands.
func Run(t *testing.T, begin func(*testing.T, *Transcript) func(words []string)) {
	Files(t, func(t *testing.T, script string) string {
		text := &Transcript{}
		run := begin(t, text)
		text.Play(script, func(command string) { run(strings.Fields(command)) })
		return text.String()
	})
}

// Play runs a script, in which a line that starts with ">" is what happened, one that starts with "#" is a
// comment, and the others are commands. It adds all but the first sort to the text.
func (t *Transcript) Play(script string, run func(command string)) {
	for line := range strings.Lines(script) {
		if line[0] == '>' {
			continue
		}
		t.text.WriteString(line)
		if command := strings.TrimSpace(line); command != "" && command[0] != '#' {
			run(command)
		}
	}
}

// String returns the text so far.
func (t *Transcript) String() string { return t.text.String() }

// Printf adds a line that says what happened.
func (t *Transcript) Printf(format string, args ...any) {
	t.text.WriteString(strings.TrimSpace("> "+fmt.Sprintf(format, args...)) + "\n")
}

// Logger adds such a line for each record, without its time.
func (t *Transcript) Logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(&t.text, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			t.text.WriteString("> ")
			return slog.Attr{}
		}
		return a
	}}))
}
