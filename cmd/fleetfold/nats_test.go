package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/fleetfold/fleetfold/eventlog"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
	"github.com/fleetfold/fleetfold/internal/query"
)

// A natsServer runs commands against an external server.
type natsServer struct{ url string }

func (s natsServer) run(t *testing.T, args ...string) (status int, output string) {
	var stdout, stderr bytes.Buffer
	status = run(t.Context(), append(args, "--nats", s.url), nil, &stdout, &stderr)
	return status, stdout.String() + stderr.String()
}

// expectAccess writes facts and decisions, and reads them back.
func (s natsServer) expectAccess(t *testing.T, flags ...string) {
	t.Helper()
	for _, command := range [][]string{{"demo"}, {"get", "placements"}} {
		if status, output := s.run(t, append(command, flags...)...); status != 0 || !strings.Contains(output, "storefront") {
			t.Fatalf("%s ended with %d:\n%s", command, status, output)
		}
	}
}

func (s natsServer) expectRefusal(t *testing.T, want string, flags ...string) string {
	t.Helper()
	status, output := s.run(t, append([]string{"status"}, flags...)...)
	if status == 0 || !strings.Contains(output, want) {
		t.Errorf("with %q, status ended with %d and does not say %q:\n%s", flags, status, want, output)
	}
	return output
}

func keyFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "key")
	Check(t, os.WriteFile(path, content, 0o600))
	return path
}

func TestNATSWithAPassword(t *testing.T) {
	t.Parallel()
	address := Serve(t, &server.Options{Username: "writer", Password: "right-password"}).Addr().String()
	natsServer{"nats://writer:right-password@" + address}.expectAccess(t)
	for url, want := range map[string]string{
		"nats://writer:wrong-password@" + address:    "Authorization Violation",
		"nats://writer:wrong-pass/word@" + address:   "percent-encode",
		"nats://writer:wrong-pass,word@" + address:   "percent-encode",
		"nats://writer:wrong-pass%zz@x@" + address:   "percent-encode",
		"nats://writer:wrong-pass#word@" + address:   "percent-encode",
		"nats://writer:wrong-pass%2Fword@" + address: "Authorization Violation",
	} {
		if output := (natsServer{url}).expectRefusal(t, want); strings.Contains(output, "wrong-pass") {
			t.Errorf("the password is shown:\n%s", output)
		}
	}
}

func TestNATSWithAnNKey(t *testing.T) {
	t.Parallel()
	user, stranger := Must(nkeys.CreateUser())(t), Must(nkeys.CreateUser())(t)
	s := natsServer{Serve(t, &server.Options{Nkeys: []*server.NkeyUser{{Nkey: Must(user.PublicKey())(t)}}}).ClientURL()}
	s.expectAccess(t, "--nats-nkey", keyFile(t, Must(user.Seed())(t)))
	s.expectRefusal(t, "Authorization Violation")
	s.expectRefusal(t, "Authorization Violation", "--nats-nkey", keyFile(t, Must(stranger.Seed())(t)))
	s.expectRefusal(t, "--nats-nkey", "--nats-nkey", keyFile(t, []byte("no seed")))
}

func TestNATSWithCredentials(t *testing.T) {
	t.Parallel()
	operator, accounts := Must(nkeys.CreateOperator())(t), new(server.MemAccResolver)
	newAccount := func(limits jwt.JetStreamLimits) nkeys.KeyPair {
		key := Must(nkeys.CreateAccount())(t)
		claims := jwt.NewAccountClaims(Must(key.PublicKey())(t))
		claims.Limits.JetStreamLimits = limits
		Check(t, accounts.Store(claims.Subject, Must(claims.Encode(operator))(t)))
		return key
	}
	credentials := func(account nkeys.KeyPair, denied ...string) string {
		key := Must(nkeys.CreateUser())(t)
		claims := jwt.NewUserClaims(Must(key.PublicKey())(t))
		claims.Pub.Deny = denied
		return keyFile(t, Must(jwt.FormatUserConfig(Must(claims.Encode(account))(t), Must(key.Seed())(t)))(t))
	}
	system, plain := newAccount(jwt.JetStreamLimits{}), newAccount(jwt.JetStreamLimits{})
	fleet := newAccount(jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit})
	s := natsServer{Serve(t, &server.Options{
		TrustedKeys: []string{Must(operator.PublicKey())(t)}, AccountResolver: accounts, SystemAccount: Must(system.PublicKey())(t),
	}).ClientURL()}

	s.expectAccess(t, "--nats-creds", credentials(fleet))
	s.expectRefusal(t, "Authorization Violation")
	s.expectRefusal(t, "Authorization Violation", "--nats-creds", credentials(Must(nkeys.CreateAccount())(t)))
	s.expectRefusal(t, "not enabled for account", "--nats-creds", credentials(plain))
	s.expectRefusal(t, `lacks a permission (Permissions Violation for Publish to "$JS.API.STREAM.`, "--nats-creds", credentials(fleet, "$JS.API.>"))
	s.expectRefusal(t, "missing.creds", "--nats-creds", filepath.Join(t.TempDir(), "missing.creds"))
}

// selfSigned returns a certificate for loopback that is its own authority, and its files.
func selfSigned(t *testing.T) (pair tls.Certificate, certPath, keyPath string) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: t.Name()}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	certPath = keyFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: Must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)}))
	keyPath = keyFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: Must(x509.MarshalPKCS8PrivateKey(private))(t)}))
	return Must(tls.LoadX509KeyPair(certPath, keyPath))(t), certPath, keyPath
}

func TestNATSWithMutualTLS(t *testing.T) {
	t.Parallel()
	serverPair, serverCert, _ := selfSigned(t)
	clientPair, clientCert, clientKey := selfSigned(t)
	_, strangerCert, strangerKey := selfSigned(t)
	clients := x509.NewCertPool()
	clients.AddCert(clientPair.Leaf)
	s := natsServer{Serve(t, &server.Options{TLSVerify: true, TLSConfig: &tls.Config{
		Certificates: []tls.Certificate{serverPair}, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12,
	}}).ClientURL()}

	s.expectAccess(t, "--nats-ca", serverCert, "--nats-cert", clientCert, "--nats-key", clientKey)
	s.expectRefusal(t, "unknown authority", "--nats-ca", strangerCert, "--nats-cert", clientCert, "--nats-key", clientKey)
	s.expectRefusal(t, "tls", "--nats-ca", serverCert)
	s.expectRefusal(t, "tls", "--nats-ca", serverCert, "--nats-cert", strangerCert, "--nats-key", strangerKey)
	s.expectRefusal(t, "give --nats-cert and --nats-key together", "--nats-ca", serverCert, "--nats-cert", clientCert)

	// Naming an authority must not fall back to plain text.
	natsServer{Serve(t, &server.Options{}).ClientURL()}.expectRefusal(t, "secure connection not available", "--nats-ca", serverCert)
}

func TestNATSWithASmallPayloadLimitIsNamedAtStart(t *testing.T) {
	t.Parallel()
	s := natsServer{Serve(t, &server.Options{MaxPayload: 64 << 10}).ClientURL()}
	if status, output := s.run(t, "worker"); status != exitFailure || !strings.Contains(output, "max_payload is 65536 bytes") {
		t.Errorf("worker ended with %d:\n%s", status, output)
	}
}

func TestPruneMakesRoomInAServerAtItsLimit(t *testing.T) {
	t.Parallel()
	srv := Serve(t, &server.Options{JetStreamMaxStore: 4 << 20})
	s := natsServer{srv.ClientURL()}
	s.expectAccess(t)
	conn := Must(nats.Connect(s.url))(t)
	defer conn.Close()
	hub := Must(Must(eventlog.Open(conn, eventlog.Options{}))(t).Hub("default"))(t)
	// Snapshots of other rules take what room is left, in ever smaller pieces.
	for i, size := 0, 1<<20; size > 100; i++ {
		content := make([]byte, size)
		Must(rand.Read(content))(t)
		snapshot := eventlog.Snapshot{Rules: fmt.Sprint("other-", i)}
		if err := hub.AddSnapshot(t.Context(), snapshot, query.Slice([][]byte{content})); err != nil {
			size /= 2
		}
	}
	status, output := s.run(t, "prune", "--before", "head", "--archive", filepath.Join(t.TempDir(), "past.jsonl"))
	if status != 0 || !strings.Contains(output, "short of room") || !strings.Contains(output, "Pruned ") {
		t.Errorf("prune ended with %d:\n%s", status, output)
	}
}
