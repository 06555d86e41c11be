package embedded

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

// answerTimeout is for a server that has announced itself. One that is still recovering has all the time it needs.
const answerTimeout = 2 * time.Minute

var errNotHandedOver = errors.New("it has not handed its server over for --nats-listen")

// connect waits until this process or another serves the folder.
func (f *Folder) connect(ctx context.Context) error {
	d := &dialer{folder: f}
	for deadline := time.Now().Add(answerTimeout); ; {
		err := f.serve()
		if err != nil {
			return err
		}
		// The dialer ignores the URL: it looks the address up anew each time.
		f.conn, err = nats.Connect("nats://127.0.0.1", nats.SetCustomDialer(d), nats.SkipHostLookup(),
			nats.UserInfoHandler(func() (string, string) { return ownerUser, f.Endpoint().password }), nats.IgnoreAuthErrorAbort(),
			nats.Name("fleetfold"), nats.MaxReconnects(-1), nats.ReconnectWait(5*poll), nats.ReconnectJitter(poll, poll),
			nats.NoCallbacksAfterClientClose(), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
		switch {
		case err == nil:
			d.takesOver.Store(true)
			return nil
		case errors.Is(err, errStarting):
			deadline = time.Now().Add(answerTimeout)
		case time.Now().After(deadline):
			return fmt.Errorf("it is locked by a process that does not answer: %w", err)
		}
		if err := wait.For(ctx, poll); err != nil {
			return err
		}
	}
}

// A dialer leads to whichever process serves the folder. The client calls it from one goroutine at a time.
type dialer struct {
	folder *Folder
	// takesOver is unset until the first connection, since a failure to serve then ends the command.
	takesOver atomic.Bool
	warned    bool
	// waiting is when the tries began to find no server, and reported when that was last logged.
	waiting, reported time.Time
}

func (d *dialer) Dial(network, _ string) (net.Conn, error) {
	if err := d.takeOver(); err != nil {
		return nil, err
	}
	conn, err := d.folder.dial(network)
	if errors.Is(err, errStarting) {
		d.reportWait()
	} else {
		d.waiting, d.reported = time.Time{}, time.Time{}
	}
	return conn, err
}

func (d *dialer) takeOver() error {
	if !d.takesOver.Load() {
		return nil
	}
	err := d.folder.serve()
	// The client tries again without a word, many times a second.
	if err != nil && !errors.Is(err, net.ErrClosed) && !d.warned {
		d.warned = true
		d.folder.options.Logger.Warn("cannot take over the data folder; still trying", "error", err)
	}
	return err
}

func (d *dialer) reportWait() {
	d.waiting = cmp.Or(d.waiting, time.Now())
	if time.Since(cmp.Or(d.reported, d.waiting)) < reportInterval {
		return
	}
	d.reported = time.Now()
	options := d.folder.options
	options.Logger.Warn("waiting for the process that is opening the data folder", "folder", options.Dir,
		"progress", readRecovery(options.Dir), "waited", time.Since(d.waiting).Round(time.Second))
}

func (f *Folder) dial(network string) (net.Conn, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.server != nil {
		f.dialed = f.server.endpoint
		// A pipe spares each message two system calls.
		return f.server.InProcessConn()
	}
	endpoint, err := findEndpoint(f.options.Dir)
	if err != nil {
		return nil, err
	}
	if endpoint.Access == Private && f.claim.wanted {
		return nil, errNotHandedOver
	}
	f.dialed = endpoint
	return net.DialTimeout(network, endpoint.Address, time.Second) //nolint:noctx // The client's dialer has no context.
}
