package main

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// The fixture is the demo's log. Every later release must read it, and confirm it while the compliance rules stay the same.
const (
	fixtureBundle = "testdata/evidence1/bundle.zip"
	fixtureKey    = "testdata/evidence1/key.pub"
)

// unpack returns a bundle's files, the archive uncompressed.
func unpack(t *testing.T, path string) map[string]string {
	bundle := logtest.Must(zip.OpenReader(path))(t)
	defer bundle.Close()
	files := map[string]string{}
	for _, file := range bundle.File {
		content := logtest.Must(fs.ReadFile(bundle, file.Name))(t)
		if strings.HasSuffix(file.Name, ".zst") {
			decoder := logtest.Must(zstd.NewReader(nil))(t)
			content = logtest.Must(decoder.DecodeAll(content, nil))(t)
			decoder.Close()
		}
		files[file.Name] = string(content)
	}
	return files
}

func pack(t *testing.T, files map[string]string) string {
	var out bytes.Buffer
	bundle := zip.NewWriter(&out)
	for name, content := range files {
		if content != "" {
			logtest.Must(io.WriteString(logtest.Must(bundle.Create(name))(t), content))(t)
		}
	}
	path := filepath.Join(t.TempDir(), "bundle.zip")
	logtest.Check(t, bundle.Close())
	logtest.Check(t, os.WriteFile(path, out.Bytes(), 0o600))
	return path
}

func wantRun(t *testing.T, status int, message string, args ...string) {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "fleetfold", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GORACE=atexit_sleep_ms=0"), &out, &out
	_ = cmd.Run() // The status tells.
	if got := cmd.ProcessState.ExitCode(); got != status || !strings.Contains(out.String(), message) {
		t.Errorf("%s: got status %d, want %d and %q:\n%s", args, got, status, message, &out)
	}
}

func TestNoChangeToABundleIsConfirmed(t *testing.T) {
	t.Parallel()
	sound := unpack(t, fixtureBundle)
	wantRun(t, 0, "report is what these facts give", "evidence", "check", fixtureBundle, "--key", fixtureKey)
	wantRun(t, 0, "report is what these facts give", "evidence", "check", pack(t, sound), "--key", fixtureKey)
	replace := func(old, replacement string) func(string) string {
		return func(text string) string { return strings.Replace(text, old, replacement, 1) }
	}
	for _, c := range []struct {
		file    string
		change  func(string) string
		status  int
		message string
	}{
		{"report.json", replace(`"nonCompliantSeconds": 520`, `"nonCompliantSeconds": 52`), 3, "on, it is not what the facts give"},
		{"report.json", func(text string) string { return text + "{}" }, 3, "on, it is not what the facts give"},
		{"report.json", func(text string) string { return text[:len(text)/2] }, 3, "on, it is not what the facts give"},
		{"report.json", func(string) string { return "" }, 1, "it lacks report.json"},
		{"report.html", func(string) string { return "All clear" }, 1, `extra file, "report.html"`},
		{"manifest.json", replace(`"hub"`, `"clusters": ["east-1"], "hub"`), 3, "on, it is not what the facts give"},
		{"manifest.json", replace(`"format": 1`, `"format": 2`), 1, "it has format 2"},
		{"manifest.json", replace(`"default"`, `"../a"`), 1, "not a sound evidence bundle"},
		{"log.checkpoint", replace("\n299\n", "\n298\n"), 3, "it was changed after example.com/fixture"},
		{"log.jsonl.zst", replace(`"compliant":"NonCompliant"`, `"compliant":"Compliant"`), 3, "is damaged"},
		{"log.jsonl.zst", replace(`"state":"NonCompliant"`, `"state":"Compliant"`), 3, "Mismatch"},
		{"log.jsonl.zst", func(text string) string { return text[:strings.Index(text, `{"specversion":"1.0","id":"283"`)] }, 3, "cut short"},
	} {
		changed := maps.Clone(sound)
		changed[c.file] = c.change(sound[c.file])
		wantRun(t, c.status, c.message, "evidence", "check", pack(t, changed), "--key", fixtureKey)
	}
}

func TestWhatTheReleaseWroteIsSignedFromNowOn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	in := func(name string) string { return filepath.Join(dir, name) }
	released := logtest.Must(zip.OpenReader("../../replay/archive/testdata/rules1.zip"))(t)
	defer released.Close()
	logtest.Check(t, os.CopyFS(in("data"), released))
	on := func(args ...string) []string { return append(args, "--data", in("data")) }

	wantRun(t, 0, "", "keygen", in("key"))
	wantRun(t, 0, "Signed through", on("checkpoint", "--signing-key", in("key"), "--checkpoint-to", dir)...)
	wantRun(t, 0, "", on("worker", "--once")...)
	wantRun(t, 0, "The log extends the checkpoint", on("verify", "--key", in("key.pub"), "--checkpoint", in("default"))...)
	// Its decisions cannot be derived again, so they are no evidence.
	wantRun(t, 0, "will not accept this bundle", on("evidence", "write", in("old.zip"))...)
	wantRun(t, 3, "rests on decisions under rules version 1", "evidence", "check", in("old.zip"), "--key", in("key.pub"))

	// Facts after the checkpoint are nobody's word.
	logtest.Check(t, os.WriteFile(in("late"), []byte(`{"apiVersion":"cluster.open-cluster-management.io/v1","kind":"ManagedCluster","metadata":{"name":"late"}}`), 0o600))
	wantRun(t, 0, "", on("import", in("late"), "--at", "2040-01-01")...)
	wantRun(t, 0, "", on("evidence", "write", in("new.zip"), "--signing-key", in("key"), "--from", "2039-01-01")...)
	wantRun(t, 0, "report is what these facts give", "evidence", "check", in("new.zip"), "--key", in("key.pub"))
	mixed := unpack(t, in("new.zip"))
	mixed["log.checkpoint"] = unpack(t, in("old.zip"))["log.checkpoint"]
	wantRun(t, 3, "nothing vouches for the rest", "evidence", "check", pack(t, mixed), "--key", in("key.pub"))
}
