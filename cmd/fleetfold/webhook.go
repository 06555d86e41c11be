package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/internal/edge/web"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

// minAuditToken keeps out a token that can be guessed, with which anybody could put words in a user's mouth.
const minAuditToken = 16

// webhookFlags say where a bridge takes the hub's audit events, and from whom.
type webhookFlags struct {
	address, token, certificate, key string
	// listener is nil unless the webhook is open.
	listener net.Listener
}

func (f *webhookFlags) add(cmd *cobra.Command) {
	checkedFlag(cmd, &f.address, "audit-listen", "HOST:PORT", "address at which to take the hub's audit events, which say who made each change (default none)", checkAddress)
	cmd.Flags().StringVar(&f.token, "audit-token", "", "`secret` that the hub must send with them; FLEETFOLD_AUDIT_TOKEN keeps it out of the process list")
	cmd.Flags().StringVar(&f.certificate, "audit-cert", "", "`file` of the TLS certificate for --audit-listen")
	cmd.Flags().StringVar(&f.key, "audit-key", "", "`file` of that certificate's key")
}

func (f *webhookFlags) open(cmd *cobra.Command) (err error) {
	f.token = trimToken(f.token)
	switch {
	case f.address == "" && (typed(cmd, "audit-token") || typed(cmd, "audit-cert") || typed(cmd, "audit-key")):
		return usagef("--audit-token, --audit-cert and --audit-key need --audit-listen")
	case f.address == "":
		return nil
	case len(f.token) < minAuditToken:
		return usagef("--audit-listen needs an --audit-token of at least %d characters", minAuditToken)
	case (f.certificate == "") != (f.key == ""):
		return usagef("--audit-cert and --audit-key go together")
	case f.certificate == "" && !isLoopback(f.address):
		return usagef("other machines can reach %s, and audit events can hold Secrets: give --audit-cert and --audit-key", f.address)
	case f.certificate != "":
		if _, err := f.loadCertificate(nil); err != nil {
			return err
		}
	}
	if f.listener, err = new(net.ListenConfig).Listen(cmd.Context(), "tcp", f.address); err != nil {
		return fmt.Errorf("--audit-listen: %w", err)
	}
	if f.certificate != "" {
		f.listener = tls.NewListener(f.listener, &tls.Config{GetCertificate: f.loadCertificate, MinVersion: tls.VersionTLS12})
	}
	return nil
}

// loadCertificate is called for each connection, so that a renewed certificate needs no restart.
func (f *webhookFlags) loadCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(f.certificate, f.key)
	if err != nil {
		return nil, fmt.Errorf("--audit-cert and --audit-key: %w", err)
	}
	return &certificate, nil
}

func (f *webhookFlags) close() {
	if f.listener != nil {
		_ = f.listener.Close() // The server may have closed it.
	}
}

// during returns work beside which the webhook is served, if it is open.
func (f *webhookFlags) during(bridge *k8sbridge.Bridge, logger *slog.Logger, work func(context.Context) error) func(context.Context) error {
	if f.listener == nil {
		return work
	}
	return func(ctx context.Context) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		group, ctx := errgroup.WithContext(ctx)
		logger.Info("taking audit events", "address", f.listener.Addr().String(), "tls", f.certificate != "")
		group.Go(func() error { return web.Serve(ctx, f.listener, bridge.AuditWebhook(f.token), logger) })
		group.Go(func() error { defer stop(); return work(ctx) })
		return group.Wait()
	}
}
