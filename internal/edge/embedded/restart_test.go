//go:build unix

package embedded_test

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// A limit on the size of files fails writes as a full disk does, and takes no privileges. It
// holds for the whole process, so this test is not parallel.
func TestAFullDiskStopsWritesUntilThereIsRoom(t *testing.T) {
	s, now := logtest.Start(t), time.Now()
	before := s.Append(t, now, events.Tick{})
	appender := logtest.Must(s.Hub.Appender(t.Context()))(t)
	logtest.Must(appender.Add(now, events.Settings{SkippedNamespaces: []string{strings.Repeat("x", 2<<20)}}))(t)

	var unlimited syscall.Rlimit
	logtest.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	makeRoom := func() { logtest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited)) }
	defer makeRoom()
	logtest.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: unlimited.Max}))

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if appender.Flush(ctx) == nil {
		t.Fatal("the write went through")
	}
	if facts := s.Facts(t); facts[len(facts)-1].Hash != before.Hash {
		t.Fatalf("the full store holds %d facts", len(facts))
	}

	makeRoom()
	logtest.Eventually(t, "the write goes through", func() bool { return appender.Flush(t.Context()) == nil })
	if facts := s.Facts(t); len(facts) != 3 || facts[2].Hash != appender.Head().Hash {
		t.Errorf("the store holds %d facts", len(facts))
	}
}
