// Package embedded runs the NATS server of a data folder inside whichever process needs it first.
package embedded

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// maxStore is beyond any disk. The server's default follows the free space at each start, and
	// would then refuse to open streams whose caps no longer fit.
	maxStore = 1 << 60
	// maxPayload holds the largest object that etcd stores, uncompressed.
	maxPayload = 4 << 20
	// authTimeout allows for a loaded machine.
	authTimeout = 30 * time.Second
)

// CheckListen reports whether the embedded server may listen on an address. There it asks
// for no credentials, so only loopback is allowed.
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
		return "", 0, fmt.Errorf("--nats-listen has no authentication, so it listens only on loopback, not on %q: "+
			"to serve other machines, run a NATS server with credentials and pass --nats", address)
	}
	if number == 0 {
		return host, server.RANDOM_PORT, nil
	}
	return host, int(number), nil
}

// An instance is a running server.
type instance struct {
	*server.Server
	endpoint Endpoint
	// gate is nil unless the server is [SubscribeOnly].
	gate *nats.Conn
}

// startServer calls writeFailed, once and on a goroutine of its own, if a stream fails to write to the disk.
func startServer(options Options, at Endpoint, progress *recovery, writeFailed func(*instance)) (*instance, error) {
	host, port, err := splitListen(at.Address)
	if err != nil {
		return nil, err
	}
	config := &server.Options{
		ServerName:        "fleetfold",
		Host:              host,
		Port:              port,
		NoSigs:            true,
		AuthTimeout:       authTimeout.Seconds(),
		MaxPayload:        maxPayload,
		JetStream:         true,
		JetStreamMaxStore: maxStore,
		StoreDir:          options.Dir,
		SyncAlways:        !options.Throwaway,
	}
	auth := &authenticator{dir: options.Dir, endpoint: at, logger: options.Logger, started: make(chan struct{})}
	if at.Access != Unrestricted {
		config.CustomClientAuthentication = auth
	}
	srv := &instance{endpoint: at}
	if srv.Server, err = server.NewServer(config); err != nil {
		return nil, fmt.Errorf("configure the embedded NATS server: %w", err)
	}
	log := &serverLog{log: options.Logger, password: at.password, progress: progress, writeFailed: sync.OnceFunc(func() { go writeFailed(srv) })}
	srv.SetLogger(log, false, false)
	progress.begin("loading streams", len(listStreams(options.Dir)))
	if err := srv.start(auth, log); err != nil {
		srv.stop()
		return nil, fmt.Errorf("start the embedded NATS server: %w", err)
	}
	return srv, nil
}

func (s *instance) start(auth *authenticator, log *serverLog) (err error) {
	admit := sync.OnceFunc(func() { close(auth.started) })
	defer admit()
	s.Start()
	for !s.ReadyForConnections(50 * time.Millisecond) {
		if fatal := log.fatal.Load(); fatal != nil {
			return errors.New(*fatal)
		}
	}
	s.endpoint.Address = s.Addr().String()
	if s.endpoint.Access != SubscribeOnly {
		return nil
	}
	// An account that came before the start would keep JetStream from the global one, which has the streams.
	account, g, err := admitSubscribers(s.Server)
	if err != nil {
		return err
	}
	auth.subscribers = account
	admit()
	s.gate, err = g.open(s.Server, s.endpoint.password)
	return err
}

// idle reports whether no client is connected but the gate.
func (s *instance) idle() bool { return s.NumClients() == 0 || s.gate != nil && s.NumClients() == 1 }

func (s *instance) stop() {
	if s.gate != nil {
		s.gate.Close()
	}
	s.Shutdown()
	s.WaitForShutdown()
}
