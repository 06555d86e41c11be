package embedded_test

import (
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, options embedded.Options) *embedded.Folder {
	t.Helper()
	folder := logtest.Must(embedded.Open(t.Context(), options))(t)
	t.Cleanup(folder.Close)
	return folder
}

func occupyPort(t *testing.T) net.Listener {
	t.Helper()
	listener := logtest.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestASecondOpenerUsesTheFirstsServerAndTakesOver(t *testing.T) {
	t.Parallel()
	first := logtest.Start(t)
	second := logtest.Open(t, first.Dir, eventlog.Options{})
	if !first.Folder.Serving() || second.Folder.Serving() || first.Folder.URL() != second.Folder.URL() {
		t.Fatalf("the openers are at %s and %s", first.Folder.URL(), second.Folder.URL())
	}
	head := first.Append(t, time.Now(), events.Tick{})
	first.Folder.Close()
	if facts := second.Facts(t); facts[len(facts)-1].Hash != head.Hash || !second.Folder.Serving() || first.Folder.Serving() {
		t.Errorf("after the handover the log holds %+v", facts)
	}
}

func TestOneOfRacingOpenersServes(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new", "folder")
	folders, errs := make([]*embedded.Folder, 4), make([]error, 4)
	var openers sync.WaitGroup
	for i := range folders {
		openers.Go(func() { folders[i], errs[i] = embedded.Open(t.Context(), embedded.Options{Dir: dir}) })
	}
	openers.Wait()
	servers := 0
	for i, folder := range folders {
		logtest.Check(t, errs[i])
		t.Cleanup(folder.Close)
		if folder.Serving() {
			servers++
		}
	}
	if servers != 1 || !embedded.Exists(dir) {
		t.Errorf("%d openers run a server", servers)
	}
}

func TestTheAddressOfAKilledServerIsNotUsed(t *testing.T) {
	t.Parallel()
	dir, stale := t.TempDir(), occupyPort(t).Addr().String()
	logtest.Check(t, os.WriteFile(filepath.Join(dir, "address"), []byte(stale+"\n"), 0o600))
	if folder := open(t, embedded.Options{Dir: dir}); !folder.Serving() || strings.HasSuffix(folder.URL(), stale) {
		t.Errorf("the folder is at %s", folder.URL())
	}
}

func TestOnlyLoopbackIsAccepted(t *testing.T) {
	t.Parallel()
	for address, want := range map[string]string{
		"127.0.0.1:4222": "", "localhost:0": "", "[::1]:0": "",
		":4222": "only on loopback", "0.0.0.0:0": "only on loopback", "[::]:0": "only on loopback", "nats.example:0": "only on loopback",
		"4222": "HOST:PORT", "localhost:65536": "HOST:PORT",
	} {
		if err := embedded.CheckListen(address); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
}

// A second opener would otherwise only find out when its turn comes to serve.
func TestABadAddressIsRefusedWhoeverServes(t *testing.T) {
	t.Parallel()
	served, unused := t.TempDir(), filepath.Join(t.TempDir(), "unused")
	open(t, embedded.Options{Dir: served})
	for _, dir := range []string{served, unused} {
		if _, err := embedded.Open(t.Context(), embedded.Options{Dir: dir, Listen: "4222"}); err == nil {
			t.Errorf("%s was opened", dir)
		}
	}
	if _, err := os.Stat(unused); err == nil {
		t.Error("the refused folder was created")
	}
}

func TestAPortInUseIsNamedAndLeavesTheFolderFree(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), occupyPort(t).Addr().String()
	if _, err := embedded.Open(t.Context(), embedded.Options{Dir: dir, Listen: address}); err == nil || !strings.Contains(err.Error(), address) {
		t.Fatalf("got %v", err)
	}
	if !open(t, embedded.Options{Dir: dir}).Serving() {
		t.Error("the next opener does not serve")
	}
}

type lineWriter chan string

func (w lineWriter) Write(line []byte) (int, error) {
	select {
	case w <- string(line):
	default:
	}
	return len(line), nil
}

func TestATakeoverThatFailsSaysWhy(t *testing.T) {
	t.Parallel()
	dir, address, logged := t.TempDir(), occupyPort(t).Addr().String(), make(lineWriter, 1)
	first := open(t, embedded.Options{Dir: dir, Listen: anyPort})
	open(t, embedded.Options{Dir: dir, Listen: address, Logger: slog.New(slog.NewTextHandler(logged, nil))})
	first.Close()
	logtest.Eventually(t, "the second opener logs", func() bool { return len(logged) > 0 })
	if line := <-logged; !strings.Contains(line, address) {
		t.Errorf("it logged %s", line)
	}
}
