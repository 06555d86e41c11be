//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/subscribe"
)

// serviceAccount is that of deploy/rbac. Every bridge in these tests runs as it.
const serviceAccount = "system:serviceaccount:fleetfold:fleetfold"

// A rig is one test's installation: an empty hub, a data folder, and a subscriber.
type rig struct {
	t          *testing.T
	hub        *testhub.Hub
	kubeconfig string
	data       string
	natsAt     string
	// env is added to that of each command.
	env  []string
	conn *nats.Conn
	log  *eventlog.Hub

	mu        sync.Mutex
	state     events.State
	delivered []subscribe.Delivery
}

// newRig gives the bridge the read-only role, and any others that are named.
func newRig(t *testing.T, roles ...string) *rig {
	t.Helper()
	return newRigOn(t, borrowHub(t), roles...)
}

func newRigOn(t *testing.T, hub *testhub.Hub, roles ...string) *rig {
	t.Helper()
	r := newStoreRig(t)
	r.hub = hub
	for _, role := range append(roles, "read-only") {
		r.grant(role)
	}
	r.kubeconfig = r.hub.Kubeconfig(t, serviceAccount)
	r.subscribe()
	return r
}

// newStoreRig has neither a hub nor a subscriber.
func newStoreRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, data: t.TempDir(), state: events.State{}}
	binary(t)
	r.natsAt = fmt.Sprintf("127.0.0.1:%d", testhub.FreePorts(t, 1)[0])
	// This connection only ever is a client, so killing fleetfold kills the store's server too.
	r.conn = logtest.Must(nats.Connect("nats://"+r.natsAt, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(50*time.Millisecond), nats.ReconnectJitter(0, 0), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
	t.Cleanup(r.conn.Close)
	r.log = logtest.Must(logtest.Must(eventlog.Open(r.conn, eventlog.Options{}))(t).Hub(events.DefaultHub))(t)
	return r
}

func roleManifest(t *testing.T, role string) string {
	return string(logtest.Must(os.ReadFile("../deploy/rbac/" + role + ".yaml"))(t))
}

func (r *rig) grant(role string) {
	r.hub.Put(r.t, roleManifest(r.t, role))
	hub := r.hub
	r.t.Cleanup(func() {
		hub.Remove(r.t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: fleetfold-"+role+"}}")
	})
}

// proxy puts a proxy between the hub and the bridges that start afterwards.
func (r *rig) proxy() *hubProxy {
	proxy := startProxy(r.t, r.hub)
	r.kubeconfig = r.hub.Kubeconfig(r.t, serviceAccount, proxy.leadThrough)
	return proxy
}

func (r *rig) subscribe() {
	subscriber := logtest.Must(subscribe.New(r.conn, subscribe.Options{Start: subscribe.Beginning()}))(r.t)
	var running sync.WaitGroup
	r.t.Cleanup(running.Wait)
	running.Go(func() {
		err := subscriber.Run(r.t.Context(), func(_ context.Context, delivery subscribe.Delivery) error {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.state.Apply(delivery.Change)
			r.delivered = append(r.delivered, delivery)
			return nil
		})
		if err != nil {
			r.t.Errorf("the subscriber stopped: %v", err)
		}
	})
}

// command gives fleetfold an environment that leads nowhere but to this rig.
func (r *rig) command(args ...string) *exec.Cmd {
	command := exec.Command(binary(r.t), args...) //nolint:noctx // The test's clean-up kills it.
	command.Env = []string{"HOME=" + r.t.TempDir(), "FLEETFOLD_LISTEN=127.0.0.1:0", "FLEETFOLD_NATS_LISTEN=" + r.natsAt}
	command.Env = append(command.Env, r.env...)
	command.Args = append(command.Args, "--data", r.data)
	return command
}

// start runs a fleetfold command until the test ends.
func (r *rig) start(args ...string) *testhub.Process {
	r.t.Helper()
	process := testhub.Run(r.t, r.command(args...))
	r.t.Cleanup(func() {
		process.Kill()
		// With GOFLAGS=-race the binary has the detector too, and a killed process has no exit code to tell.
		if said := process.Stderr.String(); strings.Contains(said, "DATA RACE") {
			r.t.Error(said)
		} else if r.t.Failed() {
			r.t.Logf("fleetfold %s said:\n%s", strings.Join(args, " "), process.Stderr.Tail())
		}
	})
	return process
}

// output runs a fleetfold command that must succeed.
func (r *rig) output(args ...string) string {
	r.t.Helper()
	return testhub.Output(r.t, r.command(args...))
}

// up starts the whole pipeline, and waits until it has listed the hub.
func (r *rig) up(flags ...string) *testhub.Process { return r.record("up", flags...) }

func (r *rig) record(command string, flags ...string) *testhub.Process {
	r.t.Helper()
	process := r.start(append([]string{command, "--kubeconfig", r.kubeconfig}, flags...)...)
	r.awaitLog(process, "recording the hub")
	return process
}

// worker starts a worker, and waits until it serves the store, so that the store outlives any bridge.
func (r *rig) worker() *testhub.Process {
	r.t.Helper()
	process := r.start("worker")
	r.await("the store is served", r.conn.IsConnected)
	return process
}

func (r *rig) await(what string, done func() bool) {
	r.t.Helper()
	logtest.Eventually(r.t, what, done)
}

func (r *rig) awaitLog(process *testhub.Process, text string) {
	r.t.Helper()
	r.await(fmt.Sprintf("fleetfold says %q", text), func() bool {
		process.MustRun(r.t)
		return strings.Contains(process.Stderr.String(), text)
	})
}

// value returns what the subscriber holds for a key, or nil.
func (r *rig) value(key events.Key) events.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state[key]
}

func (r *rig) deliveries() []subscribe.Delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.delivered)
}

// awaitState waits until the subscriber has a key in a state. The empty state is the key's absence.
func (r *rig) awaitState(key events.Key, state string) {
	r.t.Helper()
	r.await(fmt.Sprintf("%s is %q", key, state), func() bool {
		value := r.value(key)
		return value == nil && state == "" || value != nil && value.State() == state
	})
}

func (r *rig) awaitVerdict(eviction string) *events.Eviction {
	r.t.Helper()
	r.await("eviction "+eviction+" has a verdict", func() bool { return r.value(evictionKey(eviction)) != nil })
	return r.value(evictionKey(eviction)).(*events.Eviction)
}
