//go:build unix

// Package testhub gives tests a hub: a real etcd and kube-apiserver on loopback, with the CRDs of
// KubeFleet and Open Cluster Management but none of their controllers.
package testhub

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// A Hub is a running pair of servers.
type Hub struct {
	dir, token      string
	port, etcdPort  int
	etcd, apiServer *Process
	config          *rest.Config
	client          dynamic.Interface
	// flags are the API server's, beyond those that it always has.
	flags []string
}

// Program returns the path of a program in KUBEBUILDER_ASSETS or on PATH, or else skips the test.
// Where FLEETFOLD_E2E_REQUIRED or CI is set, it fails the test instead.
func Program(t testing.TB, name, source string) string {
	t.Helper()
	path := program(name)
	if path == "" {
		stop := t.Skipf
		if os.Getenv("FLEETFOLD_E2E_REQUIRED") != "" || os.Getenv("CI") != "" {
			stop = t.Fatalf
		}
		stop("%s is neither in KUBEBUILDER_ASSETS nor on PATH: it comes with the package %s", name, source)
	}
	return path
}

// program returns the path of a program, or nothing.
func program(name string) string {
	if path, err := exec.LookPath(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name)); err == nil {
		return path
	}
	path, _ := exec.LookPath(name)
	return path
}

// Start runs a hub with all its CRDs in an empty folder. It may outlive the test, so the caller stops it.
func Start(t testing.TB, dir string, apiServerFlags ...string) *Hub {
	t.Helper()
	Program(t, "etcd", "etcd")
	Program(t, "kube-apiserver", "kubernetes-server")
	Program(t, "kubectl", "kubernetes-client")
	h := &Hub{dir: dir, token: rand.Text(), flags: apiServerFlags}
	key := logtest.Must(x509.MarshalECPrivateKey(logtest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)))(t)
	logtest.Check(t, os.WriteFile(h.path("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key}), 0o600))
	logtest.Check(t, os.WriteFile(h.path("tokens.csv"), []byte(h.token+",admin,admin,system:masters\n"), 0o600))
	started := false
	t.Cleanup(func() {
		if !started {
			h.Stop()
		}
	})
	h.launch(t)
	h.InstallCRDs(t)
	started = true
	return h
}

// Backup copies the hub's data as it is now. The function that it returns starts another hub from
// that copy, with the same credentials, until the test ends.
func (h *Hub) Backup(t testing.TB) (restore func() *Hub) {
	t.Helper()
	restored := &Hub{dir: t.TempDir(), token: h.token, flags: h.flags}
	h.etcd.Pause(t)
	err := os.CopyFS(restored.dir, os.DirFS(h.dir))
	h.etcd.Resume(t)
	logtest.Check(t, err)
	return func() *Hub {
		t.Cleanup(restored.Stop)
		restored.launch(t)
		return restored
	}
}

func (h *Hub) launch(t testing.TB) {
	t.Helper()
	ports := FreePorts(t, 3)
	h.port, h.etcdPort = ports[0], ports[1]
	clients, peers := loopback("http", h.etcdPort), loopback("http", ports[2])
	h.etcd = Run(t, exec.Command(program("etcd"), "--data-dir", h.path("etcd"), //nolint:noctx // It outlives the test.
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers,
		"--heartbeat-interval", "20", "--election-timeout", "200"))
	h.StartAPIServer(t)
}

// StartAPIServer starts the API server, on the port that it had if it was killed, and waits until it is ready.
func (h *Hub) StartAPIServer(t testing.TB) {
	t.Helper()
	command := exec.Command(program("kube-apiserver"), "--etcd-servers", loopback("http", h.etcdPort), //nolint:noctx // It outlives the test.
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", strconv.Itoa(h.port),
		"--cert-dir", h.path("certs"), "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--service-account-issuer", "https://127.0.0.1",
		"--service-account-key-file", h.path("accounts.key"), "--service-account-signing-key-file", h.path("accounts.key"),
		"--token-auth-file", h.path("tokens.csv"), "--authorization-mode", "RBAC", "--disable-admission-plugins", "ServiceAccount")
	command.Args = append(command.Args, h.flags...)
	h.apiServer = Run(t, command)
	h.config = &rest.Config{Host: loopback("https", h.port), BearerToken: h.token, QPS: -1, WarningHandler: rest.NoWarnings{}}
	logtest.Eventually(t, "the API server is ready", func() bool {
		h.etcd.MustRun(t)
		h.apiServer.MustRun(t)
		return h.ready(t)
	})
	h.client = logtest.Must(dynamic.NewForConfig(h.config))(t)
}

// ready also picks up the certificate, which the server writes as it starts.
func (h *Hub) ready(t testing.TB) bool {
	certificate, err := os.ReadFile(h.path("certs/apiserver.crt"))
	if err != nil {
		return false
	}
	h.config.CAData = certificate
	client, err := rest.HTTPClientFor(h.config)
	if err != nil {
		return false
	}
	response, err := client.Do(logtest.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, h.config.Host+"/readyz", nil))(t))
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// KillAPIServer ends the API server without warning, and leaves etcd running.
func (h *Hub) KillAPIServer() { h.apiServer.Kill() }

// Stop ends all of the hub's servers.
func (h *Hub) Stop() {
	for _, server := range []*Process{h.apiServer, h.etcd} {
		if server != nil {
			server.Kill()
		}
	}
}

// Anonymous returns the API server's address and certificate.
func (h *Hub) Anonymous() *rest.Config { return rest.AnonymousClientConfig(h.config) }

// Kubeconfig writes a kubeconfig with which a client acts as a user, or as the administrator if user is empty.
func (h *Hub) Kubeconfig(t testing.TB, user string, edits ...func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	t.Helper()
	cluster := &clientcmdapi.Cluster{Server: h.config.Host, CertificateAuthorityData: h.config.CAData}
	credentials := &clientcmdapi.AuthInfo{Token: h.token, Impersonate: user}
	for _, edit := range edits {
		edit(cluster, credentials)
	}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	logtest.Check(t, clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "hub",
		Contexts:       map[string]*clientcmdapi.Context{"hub": {Cluster: "hub", AuthInfo: "user"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"hub": cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"user": credentials},
	}, path))
	return path
}

// Kubectl runs kubectl as the administrator, and returns what it prints.
func (h *Hub) Kubectl(t testing.TB, stdin string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program("kubectl"),
		append([]string{"--kubeconfig", h.Kubeconfig(t, ""), "--cache-dir", t.TempDir()}, args...)...)
	command.Stdin = strings.NewReader(stdin)
	return Output(t, command)
}

func (h *Hub) path(name string) string { return filepath.Join(h.dir, name) }

func loopback(scheme string, port int) string { return fmt.Sprintf("%s://127.0.0.1:%d", scheme, port) }
