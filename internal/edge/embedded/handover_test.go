package embedded_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gofrs/flock"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

func TestAnExplicitAddressTakesEffectWhoeverCameFirst(t *testing.T) {
	t.Parallel()
	first := logtest.Start(t)
	bystander := logtest.Open(t, first.Dir, eventlog.Options{})
	head, password := first.Append(t, time.Now(), events.Tick{}), passwordOf(t, first.Folder)

	explicit := open(t, embedded.Options{Dir: first.Dir, Listen: anyPort, SubscribeOnly: true})
	if !explicit.Serving() || first.Folder.Serving() || explicit.Endpoint().Access != embedded.SubscribeOnly {
		t.Fatalf("the server is %s", explicit.Endpoint().Access)
	}
	if facts := bystander.Facts(t); facts[len(facts)-1].Hash != head.Hash {
		t.Errorf("after the handover the log holds %+v", facts)
	}
	bystander.Folder.Close()

	// One explicit address does not displace another, but goes before the others when its turn comes.
	standby := open(t, embedded.Options{Dir: first.Dir, Listen: anyPort})
	if standby.Serving() {
		t.Fatal("the second address has displaced the first")
	}
	explicit.Close()
	logtest.Eventually(t, "the second address is served", standby.Serving)
	standby.Close()
	logtest.Eventually(t, "the first opener serves again", func() bool { return first.Folder.Serving() && first.Folder.Conn().IsConnected() })
	if passwordOf(t, first.Folder) == password {
		t.Error("the password of a port that was given up still holds")
	}
}

func TestAnAddressInUseLeavesTheServerToItsHolder(t *testing.T) {
	t.Parallel()
	first, address := logtest.Start(t), occupyPort(t).Addr().String()
	if _, err := embedded.Open(t.Context(), embedded.Options{Dir: first.Dir, Listen: address}); err == nil || !strings.Contains(err.Error(), address) {
		t.Fatalf("got %v", err)
	}
	first.Append(t, time.Now(), events.Tick{})
}

// hold locks a folder as another process does, and leaves some files in it.
func hold(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	lock := flock.New(filepath.Join(dir, "lock"))
	logtest.Check(t, lock.Lock())
	t.Cleanup(func() { _ = lock.Close() })
	for name, content := range files {
		logtest.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}

func TestARecoveryIsWaitedForWithItsProgress(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		dir, log := hold(t, map[string]string{"recovery": "loading streams: 3 of 9"}), new(transcript)
		ctx, interrupt := context.WithCancel(t.Context())
		time.AfterFunc(150*time.Second, interrupt)
		if _, err := embedded.Open(ctx, embedded.Options{Dir: dir, Logger: log.logger()}); !errors.Is(err, context.Canceled) {
			t.Errorf("the wait ended with %v", err)
		}
		if !strings.Contains(log.String(), `progress="loading streams: 3 of 9" waited=2m25s`) {
			t.Errorf("it logged:\n%s", log)
		}
	})
}

func TestAServerThatCannotBeReachedIsGivenUpOn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		_, err := embedded.Open(t.Context(), embedded.Options{Dir: hold(t, map[string]string{"address": "nonsense\n"})})
		if err == nil || !strings.Contains(err.Error(), "does not answer") {
			t.Errorf("the wait ended with %v", err)
		}
	})
}
