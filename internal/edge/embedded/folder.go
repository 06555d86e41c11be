package embedded

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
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
	freePort = "127.0.0.1:0"

	// linger lets other processes' short commands finish before their server goes.
	linger = time.Second
	poll   = 20 * time.Millisecond
	// tendInterval is how long a process with an address of its own waits at most for a private server to notice.
	tendInterval = 200 * time.Millisecond
)

// Options say which folder to open.
type Options struct {
	Dir string
	// Listen is a HOST:PORT at which the server asks for no credentials. The default is a private server on a free loopback port.
	Listen string
	// SubscribeOnly lets those who come to Listen without credentials do no more than follow decisions.
	SubscribeOnly bool
	Logger        *slog.Logger
	// Throwaway leaves writes unsynced, for a folder that is removed after use.
	Throwaway bool
}

// A Folder is a connection to a data folder's server. The process that holds the folder's lock
// runs the server, and the others connect to it. When it exits, one of them takes over.
type Folder struct {
	options     Options
	conn        *nats.Conn
	stopTending context.CancelFunc
	tending     sync.WaitGroup

	mu    sync.Mutex
	lock  *flock.Flock
	claim claim
	// mine is where this process serves next, and dialed where it last connected.
	mine, dialed Endpoint
	// server is nil unless this process holds the lock.
	server *instance
	heads  *headKeeper
	// announced is set once other processes can find the server.
	announced bool
	closed    bool
}

// Exists reports whether dir has ever been opened as a data folder.
func Exists(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, server.JetStreamStoreDir))
	return !errors.Is(err, fs.ErrNotExist)
}

// Open connects to the folder's server, starting it if no other process has. It creates the folder if need be.
// The context bounds only the wait for another process, which lasts as long as that one's recovery.
func Open(ctx context.Context, options Options) (*Folder, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	if err := CheckListen(cmp.Or(options.Listen, freePort)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(options.Dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	f := &Folder{options: options, lock: flock.New(filepath.Join(options.Dir, lockFile)), claim: newClaim(options), mine: newEndpoint(options)}
	if err := f.connect(ctx); err != nil {
		f.stop()
		return nil, fmt.Errorf("data folder %s: %w", options.Dir, err)
	}
	ctx, f.stopTending = context.WithCancel(context.WithoutCancel(ctx))
	f.tending.Go(func() {
		for wait.For(ctx, tendInterval) == nil {
			f.tend()
		}
	})
	return f, nil
}

func newEndpoint(options Options) Endpoint {
	switch {
	case options.Listen == "":
		return Endpoint{Address: freePort, Access: Private, password: rand.Text()}
	case options.SubscribeOnly:
		return Endpoint{Address: options.Listen, Access: SubscribeOnly, password: rand.Text()}
	}
	return Endpoint{Address: options.Listen, Access: Unrestricted}
}

// Conn returns the connection, which reconnects by itself until the folder is closed.
func (f *Folder) Conn() *nats.Conn { return f.conn }

// Endpoint returns that of the server to which this process last connected.
func (f *Folder) Endpoint() Endpoint {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.dialed
}

// URL returns where the owner's other NATS clients connect. It may hold a password, so it must not be logged.
func (f *Folder) URL() string { return f.Endpoint().OwnerURL() }

// Serving reports whether this process runs the server.
func (f *Folder) Serving() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.server != nil
}

// Close ends the connection, and stops the server if this process runs it.
func (f *Folder) Close() {
	f.stopTending()
	f.tending.Wait()
	f.conn.Close()
	f.stop()
}

func (f *Folder) stop() {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer f.claim.drop()
	f.closed = true
	if f.server == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), linger)
	defer cancel()
	_ = wait.Until(ctx, time.Millisecond, f.server.idle) // The others take over.
	f.shutDown()
}

func (f *Folder) shutDown() {
	withdraw(f.options.Dir)
	f.heads.finish(f.server.stop)
	f.server = nil
	_ = f.lock.Unlock() // The lock also ends with the process.
}

// tend does what a running server owes to other processes.
func (f *Folder) tend() {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.server == nil:
	case f.claim.yields():
		f.options.Logger.Info("handing the data folder's server to a process that has --nats-listen")
		f.shutDown()
		// Whoever takes the port next is sent the old password by subscribers that reconnect.
		f.mine = newEndpoint(f.options)
	case !f.announced:
		f.announced = f.server.endpoint.announce(f.options.Dir) == nil
	}
}

// serve starts the server unless this process or another runs it already, or is about to.
func (f *Folder) serve() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return net.ErrClosed
	}
	f.claim.take()
	if f.server != nil || f.claim.yields() {
		return nil
	}
	if locked, err := f.takeLock(); !locked {
		return err
	}
	// A killed process leaves its address behind, and its port may be another program's by now.
	withdraw(f.options.Dir)
	srv, err := f.start()
	if err != nil {
		f.claim.drop()
		return errors.Join(err, f.lock.Unlock())
	}
	// On a full disk this process can still read the folder.
	if err = srv.endpoint.announce(f.options.Dir); err != nil {
		f.options.Logger.Warn("other processes cannot find this one's server yet", "error", err)
	}
	f.server, f.announced = srv, err == nil
	if srv.endpoint.Access == Unrestricted {
		f.options.Logger.Warn("any user of this machine can read, change or erase the store at --nats-listen: add --nats-subscribe-only", "nats", srv.endpoint.URL())
	}
	return nil
}

func (f *Folder) start() (*instance, error) {
	dir, logger := f.options.Dir, f.options.Logger
	makePrivate(dir, logger)
	progress := startRecovery(dir, logger)
	defer progress.finish()
	known, err := readHeads(dir, logger)
	if err == nil {
		err = inspect(dir, known, progress, logger)
	}
	if err != nil {
		return nil, err
	}
	srv, err := startServer(f.options, f.mine, progress, f.restartWhenWritable)
	if err != nil {
		return nil, err
	}
	if f.heads, err = keepHeads(dir, srv.Server, known, logger); err != nil {
		srv.stop()
		return nil, err
	}
	return srv, nil
}
