package embedded_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

const anyPort = "127.0.0.1:0"

// A transcript keeps all that is logged.
type transcript struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (l *transcript) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(line)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}

func (l *transcript) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func connect(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn := logtest.Must(nats.Connect(url, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
	t.Cleanup(conn.Close)
	return conn
}

func expectFullAccess(t *testing.T, conn *nats.Conn) {
	t.Helper()
	logtest.Must(logtest.Must(jetstream.New(conn))(t).CreateStream(t.Context(), jetstream.StreamConfig{Name: "any"}))(t)
}

func passwordOf(t *testing.T, folder *embedded.Folder) string {
	t.Helper()
	password, _ := logtest.Must(url.Parse(folder.URL()))(t).User.Password()
	if password == "" {
		t.Fatalf("%s has no password", folder.URL())
	}
	return password
}

func TestOnlyThePasswordOpensAPrivateServer(t *testing.T) {
	t.Parallel()
	log := new(transcript)
	folder := open(t, embedded.Options{Dir: t.TempDir(), Logger: log.logger()})
	at, password := folder.Endpoint(), passwordOf(t, folder)
	for _, user := range [][2]string{{}, {"owner", ""}, {"owner", password[1:]}, {"gate", password}, {password, "x"}, {"critical write error", "x"}} {
		if _, err := nats.Connect(at.URL(), nats.UserInfo(user[0], user[1])); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting as %q gave %v", user, err)
		}
	}
	expectFullAccess(t, connect(t, folder.URL()))
	folder.Close()

	if text := log.String(); strings.Contains(text+fmt.Sprintf("%v %+v", at, at), password) || strings.Count(text, "level=WARN") != 1 ||
		!strings.Contains(text, "fleetfold status") || strings.Contains(text, "level=ERROR") {
		t.Errorf("the log should have one hint, and no password:\n%s", text)
	}
}

func TestAPasswordEndsWithItsServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := open(t, embedded.Options{Dir: dir})
	password := passwordOf(t, first)
	first.Close()
	if _, err := os.Stat(filepath.Join(dir, "credentials")); err == nil || passwordOf(t, open(t, embedded.Options{Dir: dir})) == password {
		t.Error("the password is kept")
	}
}

// An earlier release reads the address file, and connects without credentials.
func TestAnExplicitAddressIsOpenToAllAndSaysSo(t *testing.T) {
	t.Parallel()
	dir, log := t.TempDir(), new(transcript)
	folder := open(t, embedded.Options{Dir: dir, Listen: anyPort, Logger: log.logger()})
	address := strings.TrimSuffix(string(logtest.Must(os.ReadFile(filepath.Join(dir, "address")))(t)), "\n")
	expectFullAccess(t, connect(t, address))
	if folder.URL() != "nats://"+address || !strings.Contains(log.String(), "--nats-subscribe-only") {
		t.Errorf("the server is at %s, and logged:\n%s", folder.URL(), log)
	}
}

func TestAWidenedFolderIsMadePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("modes say nothing here")
	}
	t.Parallel()
	dir, log, elsewhere := fiveFacts(t), new(transcript), filepath.Join(t.TempDir(), "elsewhere")
	logtest.Check(t, os.Mkdir(filepath.Join(dir, embedded.IndexFolder), 0o700))
	for _, path := range append(logtest.Must(filepath.Glob(filepath.Join(dir, "*")))(t), dir) {
		logtest.Check(t, os.Chmod(path, 0o777)) //nolint:gosec // That is the fault.
	}
	logtest.Check(t, os.Symlink(elsewhere, filepath.Join(dir, "credentials")))

	open(t, embedded.Options{Dir: dir, Logger: log.logger()})
	for _, path := range logtest.Must(filepath.Glob(filepath.Join(dir, "*")))(t) {
		if mode := logtest.Must(os.Lstat(path))(t).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %s", path, mode)
		}
	}
	if _, err := os.Stat(elsewhere); err == nil {
		t.Error("the password was written through a link")
	}
	if logtest.Must(os.Stat(dir))(t).Mode().Perm() != 0o777 || !strings.Contains(log.String(), "chmod o-w") {
		t.Errorf("the folder itself should be left, with a warning:\n%s", log)
	}
}
