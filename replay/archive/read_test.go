package archive

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

// FuzzVerifyFile starts from the first lines of each format's fixture. Whatever a file holds, it gets a report or an error.
func FuzzVerifyFile(f *testing.F) {
	for _, path := range Must(filepath.Glob("testdata/*/*.jsonl*"))(f) {
		content := Must(inflate(bytes.NewReader(Must(os.ReadFile(path))(f))))(f)
		var start bytes.Buffer
		Must(start.ReadFrom(content))(f)
		f.Add(bytes.Join(bytes.SplitAfter(start.Bytes(), []byte("\n"))[:6], nil))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		recognized, again := Recognize(bytes.NewReader(content))
		report, err := VerifyFile(t.Context(), again, VerifyOptions{})
		if err == nil && report.Fault == nil && !recognized {
			t.Fatalf("%q is no archive, and passes as one", content)
		}
	})
}
