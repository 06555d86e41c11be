package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/internal/edge/metrics"
	"github.com/fleetfold/fleetfold/internal/edge/pasts"
	"github.com/fleetfold/fleetfold/internal/edge/web"
	"github.com/fleetfold/fleetfold/workers"
)

const defaultListen = "127.0.0.1:8080"

// httpFlags say where a process answers HTTP, and whom.
type httpFlags struct {
	address      string
	page         bool
	access       web.Access
	metricsToken string
	// live is set by a command that runs the hub's worker too.
	live *workers.Live
}

// add gives a command the health routes and the metrics, if asked for.
func (f *httpFlags) add(cmd *cobra.Command) {
	checkedFlag(cmd, &f.address, "listen", "HOST:PORT", "address for /healthz, /readyz and /metrics (default none)", checkAddress)
	f.addMetricsToken(cmd)
}

func (f *httpFlags) addMetricsToken(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.metricsToken, "metrics-token", "", "`secret` that /metrics asks for; FLEETFOLD_METRICS_TOKEN keeps it out of the process list")
}

// addPage gives a command the page and the API too.
func (f *httpFlags) addPage(cmd *cobra.Command) {
	f.page = true
	checkedFlag(cmd, &f.address, "listen", "HOST:PORT",
		"address of the page, the API and the metrics (default "+defaultListen+", or a free port if that is taken)", checkAddress)
	cmd.Flags().StringVar(&f.access.Token, "token", "", "`secret` that the page and the API ask for; FLEETFOLD_TOKEN keeps it out of the process list")
	f.addMetricsToken(cmd)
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

// A service is what a process that keeps running has open: a store, and an address that is bound and not yet served.
type service struct {
	*httpFlags
	*store
	// listener is nil for a process that answers no HTTP.
	listener net.Listener
	logger   *slog.Logger
	// onlyHub keeps the metrics to one hub.
	onlyHub     string
	bridgeReady func() error
	opened      time.Time
}

// open listens before it opens the store, so that a bad address changes nothing.
func (f *httpFlags) open(cmd *cobra.Command, source *storeFlags, logger *slog.Logger) (_ *service, err error) {
	s := &service{httpFlags: f, logger: logger, opened: time.Now()}
	if f.page || f.address != "" {
		if err := cmp.Or(checkToken(cmd, "token", &f.access.Token), checkToken(cmd, "metrics-token", &f.metricsToken)); err != nil {
			return nil, err
		}
		if s.listener, err = f.listen(cmd.Context(), logger); err != nil {
			return nil, err
		}
	}
	if s.store, err = source.open(cmd, logger); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (f *httpFlags) listen(ctx context.Context, logger *slog.Logger) (net.Listener, error) {
	address := cmp.Or(f.address, defaultListen)
	if f.page && !isLoopback(address) && f.access.Token == "" && !f.access.BehindProxy {
		return nil, usagef("other machines can reach %s: give --token, or --behind-proxy if a proxy checks who may look", address)
	}
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp", address)
	if err != nil && f.address == "" {
		logger.Warn("the default address is taken, so a free port is used", "address", address)
		listener, err = config.Listen(ctx, "tcp", "127.0.0.1:0")
	}
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return listener, nil
}

func (s *service) close() {
	if s.store != nil {
		s.store.close()
	}
	if s.listener != nil {
		_ = s.listener.Close() // The server may have closed it.
	}
}

func (s *service) httpURL() string { return "http://" + s.listener.Addr().String() }

// serveDuring runs the work of a process that keeps running, and answers HTTP until that returns.
func (s *service) serveDuring(ctx context.Context, work func(context.Context) error) error {
	if s.listener == nil {
		return work(ctx)
	}
	group, workCtx := errgroup.WithContext(ctx)
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	exporter := metrics.New(s.conn, s.Store, s.onlyHub, s.logger)
	mux := web.Health(s.Store, s.bridgeReady, web.WithToken(s.metricsToken, exporter.Handler()))
	if s.page {
		indexes := &pasts.Server{Options: s.pastOptions(s.logger), Home: s.hub, Live: s.live}
		if s.throwaway != "" {
			// Unlike a command, the page has many questions for an archive.
			indexes.Dir = filepath.Join(s.throwaway, "index")
		}
		site := web.Options{Conn: s.conn, Store: s.Store, Hub: s.hub.Name(), Pasts: indexes, Access: s.access, Logger: s.logger}
		if s.throwaway != "" && s.data == "" {
			site.Archive = filepath.Base(s.place)
		}
		mux.Handle("/", web.New(site).Handler())
		group.Go(func() error { indexes.Run(ctx); return nil })
	}
	s.logger.Info("listening", "url", s.httpURL())
	if s.metricsToken == "" && (s.access.Token != "" || !isLoopback(s.listener.Addr().String())) {
		s.logger.Warn("/metrics asks for no token, and shows the hubs' names and totals: give --metrics-token to protect it")
	}
	group.Go(func() error { s.awaitStart(ctx); exporter.Run(ctx); return nil })
	group.Go(func() error { return web.Serve(ctx, s.listener, mux, s.logger) })
	group.Go(func() error { defer stop(); return work(workCtx) })
	return group.Wait()
}

// beside returns work that has a task run in the background, once the process has started.
func (s *service) beside(work func(context.Context) error, task func(context.Context)) func(context.Context) error {
	return func(ctx context.Context) error {
		var running sync.WaitGroup
		defer running.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		running.Go(func() {
			s.awaitStart(ctx)
			task(ctx)
		})
		return work(ctx)
	}
}

func untilInterrupted(ctx context.Context) error {
	<-ctx.Done()
	return nil
}
