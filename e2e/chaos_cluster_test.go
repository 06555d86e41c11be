//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// natsConfigVariable makes the test binary run as a NATS server, so that one can be killed for real.
const natsConfigVariable = "FLEETFOLD_E2E_NATS_CONFIG"

func runAsNATSServer(config string) error {
	options, err := server.ProcessConfigFile(config)
	if err != nil {
		return err
	}
	srv, err := server.NewServer(options)
	if err != nil {
		return err
	}
	srv.ConfigureLogger()
	srv.Start()
	srv.WaitForShutdown()
	return nil
}

// A natsNode is one server of a cluster. Clients reach it only through its relay.
type natsNode struct {
	config string
	relay  *relay
}

func (n natsNode) command() *exec.Cmd {
	command := exec.Command(os.Args[0]) //nolint:noctx // The test's clean-up kills it.
	command.Env = []string{natsConfigVariable + "=" + n.config}
	return command
}

// planCluster configures three servers that sync every write, and returns them with their clients' URL.
func planCluster(t *testing.T) (nodes []natsNode, url string) {
	ports := testhub.FreePorts(t, 6)
	routes := fmt.Sprintf("nats://127.0.0.1:%d, nats://127.0.0.1:%d, nats://127.0.0.1:%d", ports[3], ports[4], ports[5])
	var urls []string
	for i := range 3 {
		dir := t.TempDir()
		node := natsNode{config: filepath.Join(dir, "nats.conf"), relay: startRelay(t, fmt.Sprint("127.0.0.1:", ports[i]))}
		logtest.Check(t, os.WriteFile(node.config, fmt.Appendf(nil, `
			server_name: n%d
			listen: "127.0.0.1:%d"
			jetstream { store_dir: %q, sync_interval: always }
			cluster { name: chaos, listen: "127.0.0.1:%d", no_advertise: true, routes: [%s] }
		`, i, ports[i], dir, ports[3+i], routes), 0o600))
		nodes, urls = append(nodes, node), append(urls, "nats://"+node.relay.listener.Addr().String())
	}
	return nodes, strings.Join(urls, ",")
}

// A relay passes TCP connections on until it is told to cut them.
type relay struct {
	listener net.Listener
	mu       sync.Mutex
	open     []net.Conn
}

func startRelay(t *testing.T, target string) *relay {
	r := &relay{listener: logtest.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)}
	t.Cleanup(func() {
		_ = r.listener.Close()
		r.cut()
	})
	go func() {
		for {
			client, err := r.listener.Accept()
			if err != nil {
				return
			}
			upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			r.mu.Lock()
			r.open = append(r.open, client, upstream)
			r.mu.Unlock()
			go pass(client, upstream)
			go pass(upstream, client)
		}
	}()
	return r
}

func pass(to, from net.Conn) {
	defer to.Close()
	_, _ = io.Copy(to, from) // Its failure is the point.
}

func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.open {
		_ = conn.Close()
	}
	r.open = nil
}
