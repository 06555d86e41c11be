package main

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// readiness answers a probe: the service is ready while it is connected, once it has caught up.
type readiness struct {
	// conn is nil until it has caught up.
	conn atomic.Pointer[nats.Conn]
}

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if conn := r.conn.Load(); conn == nil || !conn.IsConnected() {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
	}
}

func (r *readiness) serve(address string) {
	server := http.Server{Addr: address, Handler: r, ReadHeaderTimeout: 5 * time.Second}
	slog.Error("cannot answer probes", "error", server.ListenAndServe())
}
