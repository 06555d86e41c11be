// Package web serves the page, the read-only API behind it, and the routes that tell how a process is.
// docs/web.md describes them.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
)

const (
	readyTimeout    = 2 * time.Second
	shutdownTimeout = 2 * time.Second
)

// Health returns the routes that are no part of the page: /healthz, /readyz and /metrics. The process is ready
// when the store answers and bridgeReady, unless nil, returns nil.
func Health(store *eventlog.Store, bridgeReady func() error, metrics http.Handler) *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		// Anyone may ask, and the causes can name addresses, so they stay in the log.
		if _, err := store.Hubs(ctx); err != nil {
			http.Error(w, "the store does not answer", http.StatusServiceUnavailable)
		} else if bridgeReady != nil && bridgeReady() != nil {
			http.Error(w, "the bridge is listing the hub or cannot record it: see its log", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

// Serve answers requests until the context ends, which ends theirs too.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, logger *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(grace); errors.Is(err, context.DeadlineExceeded) {
		return server.Close()
	}
	return nil
}
