//go:build unix

package index

import (
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// A limit on the size of files fails writes as a full disk does. It holds for the whole process, so this test is not parallel.
func TestADatabaseThatCannotBeBegunIsAnError(t *testing.T) {
	dir := t.TempDir()
	var unlimited syscall.Rlimit
	logtest.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	defer func() { logtest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited)) }()
	logtest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1, Max: unlimited.Max}))

	if _, err := openDatabase(dir, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), syscall.EFBIG.Error()) {
		t.Errorf("the error is %v, want one that names the failed write", err)
	}
}
