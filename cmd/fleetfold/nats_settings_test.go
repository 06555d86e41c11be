package main

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

func configured(t *testing.T, config string) *server.Server {
	t.Helper()
	options := new(server.Options)
	Check(t, options.ProcessConfigString(config))
	return Serve(t, options)
}

// expectAll uses every sort of stream, bucket and consumer that fleetfold has.
func (s natsServer) expectAll(t *testing.T, writing []string, flags ...string) {
	t.Helper()
	dir := t.TempDir()
	for _, command := range [][]string{
		append([]string{"demo"}, writing...),
		append([]string{"worker", "--once", "--rebuild", "placement"}, writing...),
		{"prune", "--before", "head", "--archive", filepath.Join(dir, "past.jsonl")},
		{"verify", "--strict"},
		{"get", "placements"},
	} {
		if status, output := s.run(t, append(command, flags...)...); status != 0 || strings.Contains(output, "WARN") {
			t.Fatalf("%s ended with %d:\n%s", command, status, output)
		}
	}
}

func TestNATSWithLowLimits(t *testing.T) {
	t.Parallel()
	srv := configured(t, `jetstream {max_memory_store: 0, limits {max_request_batch: 16, batch {max_msgs: 20}}}`)
	natsServer{srv.ClientURL()}.expectAll(t, nil)
}

func TestNATSThatRequiresCaps(t *testing.T) {
	t.Parallel()
	s := natsServer{configured(t, `accounts {A {jetstream {max_bytes_required: true}, users: [{user: a}]}}, no_auth_user: a`).ClientURL()}
	if status, output := s.run(t, "bridge", "--simulate"); status != exitFailure || !strings.Contains(output, "max_bytes_required: give --max-stream-bytes") {
		t.Errorf("bridge ended with %d:\n%s", status, output)
	}
	s.expectAll(t, []string{"--max-stream-bytes", "16Mi"})
}

func TestNATSInADomainBehindALeaf(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", testhub.FreePorts(t, 1)[0])
	hub := configured(t, fmt.Sprintf(`server_name: hub, jetstream {domain: fleet}, leafnodes {listen: %q}`, address))
	leaf := Serve(t, &server.Options{ServerName: "leaf", JetStreamDomain: "edge", LeafNode: server.LeafNodeOpts{
		Remotes: []*server.RemoteLeafOpts{{URLs: []*url.URL{{Scheme: "nats", Host: address}}}},
	}})
	Eventually(t, "the leaf is connected", func() bool { return hub.NumLeafNodes() == 1 && leaf.NumLeafNodes() == 1 })

	natsServer{leaf.ClientURL()}.expectAll(t, nil, "--nats-domain", "fleet")
	if status, output := (natsServer{hub.ClientURL()}).run(t, "get", "placements"); status != 0 || !strings.Contains(output, "storefront") {
		t.Errorf("in the domain itself, get ended with %d:\n%s", status, output)
	}
	natsServer{leaf.ClientURL()}.expectRefusal(t, "--nats-domain", "--nats-domain", "a.b")
}

func TestNATSWithTLSFirst(t *testing.T) {
	t.Parallel()
	pair, cert, _ := selfSigned(t)
	s := natsServer{Serve(t, &server.Options{
		TLSHandshakeFirst: true, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12},
	}).ClientURL()}
	s.expectAccess(t, "--nats-ca", cert, "--nats-tls-first")
	s.expectRefusal(t, "handshake_first, give --nats-tls-first", "--nats-ca", cert)
}
