package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"strconv"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/internal/metrics"
	"github.com/fleetfold/fleetfold/internal/web"
	"github.com/fleetfold/fleetfold/workers"
)

const defaultListen = "127.0.0.1:8080"

// httpFlags say where a process answers HTTP, and whom.
type httpFlags struct {
	address string
	page    bool
	access  web.Access
	// live is set by a command that runs the hub's worker too.
	live *workers.Live
}

// add gives a command the health routes and the metrics, if asked for.
func (f *httpFlags) add(cmd *cobra.Command) {
	checkedFlag(cmd, &f.address, "listen", "HOST:PORT", "address for /healthz, /readyz and /metrics (default none)", checkAddress)
}

// addPage gives a command the page and the API too.
func (f *httpFlags) addPage(cmd *cobra.Command) {
	f.page = true
	checkedFlag(cmd, &f.address, "listen", "HOST:PORT",
		"address of the page, the API and the metrics (default "+defaultListen+", or a free port if that is taken)", checkAddress)
	cmd.Flags().StringVar(&f.access.Token, "token", "", "`secret` that the page and the API ask for; FLEETFOLD_TOKEN keeps it out of the process list")
	cmd.Flags().BoolVar(&f.access.BehindProxy, "behind-proxy", false, "a proxy checks who may look, so ask for no token on any address")
	cmd.Flags().StringSliceVar(&f.access.Hosts, "allow-host", nil,
		"host `names` to answer for, besides localhost and addresses (default none, or any with --token or --behind-proxy)")
}

func checkAddress(address string) error {
	_, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return errors.New("give HOST:PORT, such as " + defaultListen)
	}
	return nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && ip.IsLoopback()
}

// An endpoint is an address that is bound, and not yet served.
type endpoint struct {
	*httpFlags
	// listener is nil for a process that answers no HTTP.
	listener net.Listener
	logger   *slog.Logger
	// onlyHub keeps the metrics to one hub.
	onlyHub     string
	bridgeReady func() error
}

// listen comes before any other work, so that a bad address changes nothing.
func (f *httpFlags) listen(ctx context.Context, logger *slog.Logger) (*endpoint, error) {
	e := &endpoint{httpFlags: f, logger: logger}
	if !f.page && f.address == "" {
		return e, nil
	}
	address := cmp.Or(f.address, defaultListen)
	if f.page && !isLoopback(address) && f.access.Token == "" && !f.access.BehindProxy {
		return nil, usagef("other machines can reach %s: give --token, or --behind-proxy if a proxy checks who may look", address)
	}
	var (
		config net.ListenConfig
		err    error
	)
	if e.listener, err = config.Listen(ctx, "tcp", address); err != nil && f.address == "" {
		logger.Warn("the default address is taken, so a free port is used", "address", address)
		e.listener, err = config.Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return e, nil
}

func (e *endpoint) close() {
	if e.listener != nil {
		_ = e.listener.Close() // The server may have closed it.
	}
}

func (e *endpoint) url() string { return "http://" + e.listener.Addr().String() }

// serveDuring runs the work of a process that keeps running, and answers HTTP until that returns.
func (e *endpoint) serveDuring(ctx context.Context, s *store, work func(context.Context) error) error {
	tuning, stopTuning := context.WithCancel(ctx)
	defer stopTuning()
	go boundGarbage(tuning)
	if e.listener == nil {
		return work(ctx)
	}
	group, workCtx := errgroup.WithContext(ctx)
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	exporter := metrics.New(s.conn, s.Store, e.onlyHub, e.logger)
	mux := web.Health(s.Store, e.bridgeReady, exporter.Handler())
	if e.page {
		site := web.New(web.Options{Conn: s.conn, Store: s.Store, Hub: s.hub.Name(), Live: e.live, Access: e.access, Logger: e.logger})
		mux.Handle("/", site.Handler())
		group.Go(func() error { giveWay(ctx, e.live); site.Run(ctx); return nil })
	}
	e.logger.Info("listening", "url", e.url())
	group.Go(func() error { giveWay(ctx, e.live); exporter.Run(ctx); return nil })
	group.Go(func() error { return web.Serve(ctx, e.listener, mux, e.logger) })
	group.Go(func() error { defer stop(); return work(workCtx) })
	return group.Wait()
}

func untilInterrupted(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
