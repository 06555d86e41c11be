package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	// lockFile keeps a second server off the folder, which NATS itself would let in.
	lockFile = "lock"
	// addressFile tells other processes where the lock's holder listens.
	addressFile = "address"

	// startTimeout covers another process's recovery of a large store.
	startTimeout = 2 * time.Minute
	// linger lets other processes' short commands finish before their server goes.
	linger = time.Second
	poll   = 20 * time.Millisecond
)

// Options say which folder to open.
type Options struct {
	Dir string
	// Listen is the server's HOST:PORT, should this process run it. The default is a free loopback port.
	Listen string
	Logger *slog.Logger
	// Throwaway leaves writes unsynced, for a folder that is removed after use.
	Throwaway bool
}

// A Folder is a connection to a data folder's server. The process that holds the folder's lock
// runs the server, and the others connect to it. When it exits, one of them takes over.
type Folder struct {
	options  Options
	lock     *flock.Flock
	conn     *nats.Conn
	warnOnce sync.Once

	mu     sync.Mutex
	server *server.Server
	heads  *headKeeper
	closed bool
}

// Exists reports whether dir has ever been opened as a data folder.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open connects to the folder's server, starting it if no other process has. It creates the folder if need be.
func Open(options Options) (*Folder, error) {
	options.Listen = cmp.Or(options.Listen, "127.0.0.1:0")
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if err := CheckListen(options.Listen); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	f := &Folder{options: options, lock: flock.New(filepath.Join(options.Dir, lockFile))}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	var serveErr, connectErr error
	timeout := wait.Until(ctx, poll, func() bool {
		serveErr = f.serve()
		if serveErr != nil {
			return true
		}
		// The dialer ignores the URL: it looks the address up anew each time.
		f.conn, connectErr = nats.Connect("nats://127.0.0.1", nats.SetCustomDialer(dialer{f}), nats.SkipHostLookup(),
			nats.Name("fleetfold"), nats.MaxReconnects(-1), nats.ReconnectWait(5*poll), nats.ReconnectJitter(poll, poll),
			nats.NoCallbacksAfterClientClose(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		return connectErr == nil
	})
	if serveErr != nil {
		return nil, fmt.Errorf("data folder %s: %w", options.Dir, serveErr)
	}
	if timeout != nil {
		f.stop()
		return nil, fmt.Errorf("data folder %s is locked by a process that does not answer: %w", options.Dir, connectErr)
	}
	return f, nil
}

// Conn returns the connection, which reconnects by itself until the folder is closed.
func (f *Folder) Conn() *nats.Conn { return f.conn }

// URL returns where other NATS clients can reach the server.
func (f *Folder) URL() string {
	address, _ := f.address() // Without an address, between two servers, there is no URL to give.
	return "nats://" + address
}

// Serving reports whether this process runs the server.
func (f *Folder) Serving() bool { return f.own() != nil }

func (f *Folder) own() *server.Server {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.server
}

// Close ends the connection, and stops the server if this process runs it.
func (f *Folder) Close() {
	f.conn.Close()
	f.stop()
}

func (f *Folder) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	if f.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	_ = wait.Until(ctx, time.Millisecond, func() bool { return f.server.NumClients() == 0 }) // The others take over.
	f.shutDown()
}

func (f *Folder) shutDown() {
	_ = os.Remove(f.addressPath()) // The next server replaces it anyway.
	f.heads.finish()
	f.server = nil
	_ = f.lock.Unlock() // The lock also ends with the process.
}

// serve starts the server unless this process or another runs it already.
func (f *Folder) serve() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return net.ErrClosed
	}
	if f.server != nil {
		return nil
	}
	if locked, err := f.lock.TryLock(); !locked {
		return err
	}
	// A killed process leaves its address behind, and its port may be another program's by now.
	_ = os.Remove(f.addressPath())
	srv, err := f.start()
	if err != nil {
		return errors.Join(err, f.lock.Unlock())
	}
	// On a full disk this process can still read the folder.
	if err := os.WriteFile(f.addressPath(), []byte(srv.Addr().String()+"\n"), 0o600); err != nil {
		f.options.Logger.Warn("other processes cannot find this one's server", "error", err)
	}
	f.server = srv
	return nil
}

func (f *Folder) start() (*server.Server, error) {
	dir, logger := f.options.Dir, f.options.Logger
	known, err := readHeads(dir, logger)
	if err == nil {
		err = inspect(dir, known, logger)
	}
	if err != nil {
		return nil, err
	}
	srv, err := startServer(f.options, f.restartWhenWritable)
	if err != nil {
		return nil, err
	}
	if f.heads, err = keepHeads(dir, srv, known, logger); err != nil {
		stopServer(srv)
		return nil, err
	}
	return srv, nil
}

func (f *Folder) addressPath() string { return filepath.Join(f.options.Dir, addressFile) }

func (f *Folder) address() (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.server != nil {
		return f.server.Addr().String(), nil
	}
	content, err := os.ReadFile(f.addressPath())
	if err != nil {
		return "", err
	}
	address, complete := strings.CutSuffix(string(content), "\n")
	if !complete {
		return "", errors.New("its server is still starting")
	}
	return address, CheckListen(address)
}

type dialer struct{ folder *Folder }

func (d dialer) Dial(network, _ string) (net.Conn, error) {
	if err := d.folder.serve(); err != nil {
		// The client tries again without a word, many times a second.
		if !errors.Is(err, net.ErrClosed) {
			d.folder.warnOnce.Do(func() {
				d.folder.options.Logger.Warn("cannot take over the data folder; still trying", "error", err)
			})
		}
		return nil, err
	}
	// A pipe spares each message two system calls.
	if own := d.folder.own(); own != nil {
		return own.InProcessConn()
	}
	address, err := d.folder.address()
	if err != nil {
		return nil, err
	}
	return net.DialTimeout(network, address, time.Second) //nolint:noctx // The client's dialer has no context.
}
