// Package embedded runs the NATS server of a data folder inside whichever process needs it first.
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// maxStore is beyond any disk. The server's default follows the free space at each start, and
	// would then refuse to open streams whose caps no longer fit.
	maxStore = 1 << 60
	// maxPayload holds the largest object that etcd stores, uncompressed.
	maxPayload = 4 << 20
)

// CheckListen reports whether the embedded server may listen on an address. It has no
// authentication, so only loopback is allowed.
func CheckListen(address string) error {
	_, _, err := splitListen(address)
	return err
}

func splitListen(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return "", 0, fmt.Errorf("%q is not an address of the form HOST:PORT", address)
	}
	if ip := net.ParseIP(host); host != "localhost" && (ip == nil || !ip.IsLoopback()) {
		return "", 0, fmt.Errorf("the embedded NATS server has no authentication, so it listens only on loopback, not on %q: "+
			"to serve other machines, run a NATS server with credentials and pass --nats", address)
	}
	if number == 0 {
		return host, server.RANDOM_PORT, nil
	}
	return host, int(number), nil
}

// startServer calls writeFailed, once and on a goroutine of its own, if a stream fails to write to the disk.
func startServer(options Options, writeFailed func(*server.Server)) (*server.Server, error) {
	host, port, err := splitListen(options.Listen)
	if err != nil {
		return nil, err
	}
	srv, err := server.NewServer(&server.Options{
		ServerName:        "fleetfold",
		Host:              host,
		Port:              port,
		NoSigs:            true,
		MaxPayload:        maxPayload,
		JetStream:         true,
		JetStreamMaxStore: maxStore,
		StoreDir:          options.Dir,
		SyncAlways:        !options.Throwaway,
	})
	if err != nil {
		return nil, fmt.Errorf("configure the embedded NATS server: %w", err)
	}
	log := &serverLog{log: options.Logger, writeFailed: sync.OnceFunc(func() { go writeFailed(srv) })}
	srv.SetLogger(log, false, false)
	srv.Start()
	for !srv.ReadyForConnections(50 * time.Millisecond) {
		if fatal := log.fatal.Load(); fatal != nil {
			srv.Shutdown()
			return nil, errors.New("start the embedded NATS server: " + *fatal)
		}
	}
	return srv, nil
}

func stopServer(srv *server.Server) {
	srv.Shutdown()
	srv.WaitForShutdown()
}

// serverLog passes on the server's errors, and keeps a fatal one in place of exiting.
type serverLog struct {
	log         *slog.Logger
	fatal       atomic.Pointer[string]
	writeFailed func()
}

func (l *serverLog) Fatalf(format string, args ...any) {
	l.fatal.CompareAndSwap(nil, new(fmt.Sprintf(format, args...)))
}

func (l *serverLog) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	// The first comes at each try to read a damaged block, and the second at each start while a stream that was cut
	// ends within a batch. The reader names what is missing.
	if strings.HasPrefix(text, "Received an error looking up message") ||
		strings.Contains(text, "Failed restoring partial batch") && strings.Contains(text, ": stat ") {
		l.log.Debug("embedded NATS server", "error", text)
		return
	}
	l.log.Warn("embedded NATS server", "error", text)
	// The server has no other way to tell its host.
	if strings.Contains(strings.ToLower(text), "critical write error") {
		l.writeFailed()
	}
}

func (l *serverLog) Warnf(format string, args ...any) {
	l.log.Debug("embedded NATS server", "warning", fmt.Sprintf(format, args...))
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
