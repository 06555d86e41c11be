//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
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
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/projector"
)

var (
	chaosFaults = flag.Int("chaos.faults", 12, "how many faults TestChaos causes")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of the faults, kills and changes")
)

const (
	chaosClusters = 8
	// faultsPerRound overlap. After each round the pipeline has to deliver a change end to end.
	faultsPerRound = 6
)

// TestChaos changes a real hub all the while that it kills and pauses two bridges, two workers and
// the three servers of a JetStream cluster, and cuts their connections. The seed fixes the choices;
// the timing is the machine's.
func TestChaos(t *testing.T) {
	c := newChaos(t)
	began := time.Now()
	c.converge()
	faults := []func() string{c.killBridge, c.killWorker, c.killServer, c.pauseHolder, c.cutConnections}
	counts := map[string]int{}
	for caused := 0; caused < *chaosFaults; {
		// Every sort of fault comes up in every round.
		order := append(c.random.Perm(len(faults)), c.random.IntN(len(faults)))
		for _, i := range order[:min(faultsPerRound, *chaosFaults-caused)] {
			c.churn(3)
			counts[faults[i]()]++
			c.churn(3)
			c.restore(false)
			caused++
		}
		c.converge()
	}
	c.restore(true)
	c.converge()
	facts, decisions := c.check()
	t.Logf("seed %d, %s: faults %v; %d changes, %d facts (%d inferred), %d decisions",
		*chaosSeed, time.Since(began).Round(time.Second), counts, c.changes, len(facts), countInferred(t, facts), decisions)
}

type chaos struct {
	*rig
	random                    *rand.Rand
	nodes                     []natsNode
	servers, bridges, workers []*victim
	changes                   int

	// seen holds the facts that a reader was given as the run went on. Only stored facts are ever delivered.
	seenMu sync.Mutex
	seen   []events.Position
}

// A victim is a process that is started again some time after it is killed or paused.
type victim struct {
	command func() *exec.Cmd
	process *testhub.Process
	pid     int
	// until is when a fault ends. It is zero while there is none.
	until  time.Time
	paused bool
}

func newChaos(t *testing.T) *chaos {
	r := &rig{t: t, hub: borrowHub(t), state: events.State{}}
	r.grant("read-only")
	r.hub.Put(t, append(rollout("web", chaosClusters), budget("web", chaosClusters-2), policy("audit", ""))...)

	c := &chaos{rig: r, random: rand.New(rand.NewPCG(*chaosSeed, 0))} //nolint:gosec // It has to be repeatable.
	var url string
	c.nodes, url = planCluster(t)
	for _, node := range c.nodes {
		c.servers = append(c.servers, c.launch(node.command))
	}
	r.conn = logtest.Must(nats.Connect(url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(100*time.Millisecond), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
	t.Cleanup(r.conn.Close)
	store := logtest.Must(eventlog.Open(r.conn, eventlog.Options{}))(t)
	r.log = logtest.Must(store.Hub(events.DefaultHub))(t)
	r.await("the cluster has a leader", func() bool {
		_, err := store.Hubs(t.Context())
		return err == nil
	})

	kubeconfig, home := r.hub.Kubeconfig(t, serviceAccount), t.TempDir()
	role := func(args ...string) func() *exec.Cmd {
		return func() *exec.Cmd {
			command := exec.Command(binary(t), append(args, "--nats", url, "--replicas", "3")...) //nolint:noctx // The test's clean-up kills it.
			command.Env = []string{"HOME=" + home}
			return command
		}
	}
	for range 2 {
		c.bridges = append(c.bridges, c.launch(role("bridge", "--kubeconfig", kubeconfig)))
		c.workers = append(c.workers, c.launch(role("worker")))
	}
	r.subscribe()
	c.followFacts()
	return c
}

func (c *chaos) launch(command func() *exec.Cmd) *victim {
	v := &victim{command: command}
	v.start(c.t)
	c.t.Cleanup(func() {
		v.process.Kill()
		if c.t.Failed() {
			c.t.Logf("%s said:\n%s", v.command(), v.process.Stderr.Tail())
		}
	})
	return v
}

func (v *victim) start(t *testing.T) {
	command := v.command()
	v.process = testhub.Run(t, command)
	v.pid = command.Process.Pid
}

func (c *chaos) followFacts() {
	var following sync.WaitGroup
	c.t.Cleanup(following.Wait)
	following.Go(func() {
		ctx, position := c.t.Context(), events.Position{}
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			log, err := c.log.Log(ctx)
			if err != nil {
				continue
			}
			for fact, err := range log.Facts(ctx, position, eventlog.Follow) {
				if err != nil {
					break
				}
				position = fact.Position
				c.seenMu.Lock()
				c.seen = append(c.seen, position)
				c.seenMu.Unlock()
			}
		}
	})
}

// churn makes some changes on the hub, a little apart.
func (c *chaos) churn(changes int) {
	for range changes {
		number, request := c.random.IntN(chaosClusters), fmt.Sprint("request-", c.random.IntN(5))
		switch healthy := binding("web", number); c.random.IntN(6) {
		case 0:
			c.hub.Remove(c.t, healthy)
		case 1:
			c.hub.Remove(c.t, namedEviction(request, "web", number))
			c.hub.Put(c.t, namedEviction(request, "web", number))
		case 2:
			c.hub.Put(c.t, strings.Replace(healthy, `Applied, status: "True"`, `Applied, status: "False"`, 1))
		default:
			c.hub.Put(c.t, healthy)
		}
		c.changes++
		time.Sleep(time.Duration(c.random.IntN(200)) * time.Millisecond)
	}
}

// holder returns the process that has a role, or any of them if none is known to.
func (c *chaos) holder(role eventlog.Role, among []*victim) *victim {
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
	defer cancel()
	fallback := among[c.random.IntN(len(among))]
	holder, _ := c.log.Holder(ctx, role) // The cluster may be between leaders.
	if i := slices.IndexFunc(among, func(v *victim) bool { return holder != nil && v.pid == holder.PID }); i >= 0 {
		return among[i]
	}
	return fallback
}

// strike first ends any fault that the victim has, so that each one counted is one that hit a running process.
func (c *chaos) strike(v *victim) {
	c.heal(v)
	v.process.MustRun(c.t)
}

func (c *chaos) kill(v *victim) {
	c.strike(v)
	v.process.Kill()
	v.until = time.Now().Add(time.Duration(c.random.IntN(2000)) * time.Millisecond)
}

func (c *chaos) killBridge() string {
	c.kill(c.holder(eventlog.RoleBridge, c.bridges))
	return "bridge killed"
}

func (c *chaos) killWorker() string {
	c.kill(c.holder(eventlog.RoleWorker, c.workers))
	return "worker killed"
}

func (c *chaos) killServer() string {
	// Three replicas promise nothing once two are gone.
	for _, v := range c.servers {
		c.heal(v)
	}
	c.kill(c.servers[c.random.IntN(len(c.servers))])
	return "server killed"
}

func (c *chaos) pauseHolder() string {
	role, among := eventlog.RoleBridge, c.bridges
	if c.random.IntN(2) == 0 {
		role, among = eventlog.RoleWorker, c.workers
	}
	v := c.holder(role, among)
	c.strike(v)
	v.process.Pause(c.t)
	v.paused, v.until = true, time.Now().Add(eventlog.LeaseTTL+2*time.Second)
	return string(role) + " paused"
}

func (c *chaos) cutConnections() string {
	for _, node := range c.nodes {
		node.relay.cut()
	}
	return "connections cut"
}

// restore ends the faults whose time is up, or all of them.
func (c *chaos) restore(all bool) {
	for _, v := range slices.Concat(c.servers, c.bridges, c.workers) {
		if all || time.Now().After(v.until) {
			c.heal(v)
		}
		if v.until.IsZero() {
			v.process.MustRun(c.t)
		}
	}
}

// heal waits out a pause, which is only a fault if it outlasts the lease.
func (c *chaos) heal(v *victim) {
	switch {
	case v.paused:
		time.Sleep(time.Until(v.until))
		v.process.Resume(c.t)
	case !v.until.IsZero():
		v.start(c.t)
	}
	v.until, v.paused = time.Time{}, false
}

// converge waits until a new change on the hub has reached the subscriber.
func (c *chaos) converge() {
	marker := fmt.Sprint("marker-", c.changes, "-", c.random.Uint32())
	c.hub.Put(c.t, policy(marker, ""))
	c.await("a change has come through the pipeline", func() bool {
		c.restore(false)
		return c.value(policyKey(marker)) != nil
	})
}

func (c *chaos) check() (facts []events.Fact, decisions int) {
	var have, want []string
	c.t.Cleanup(func() {
		if !slices.Equal(have, want) {
			c.t.Logf("the subscriber has\n%s\nand the hub\n%s", strings.Join(have, "\n"), strings.Join(want, "\n"))
		}
	})
	c.await("the subscriber's state is the hub's", func() bool {
		have, want = c.states()
		return slices.Equal(have, want)
	})
	for _, v := range c.bridges {
		v.process.Interrupt(c.t)
	}
	facts = c.facts()
	c.await("the workers have caught up", func() bool {
		progress, err := c.log.Progress(c.t.Context())
		return err == nil && progress.Sequence == uint64(len(facts))
	})

	c.seenMu.Lock()
	defer c.seenMu.Unlock()
	for _, position := range c.seen {
		if position.Sequence > uint64(len(facts)) || facts[position.Sequence-1].Hash != position.Hash {
			c.t.Fatalf("fact %d was delivered during the run, and is not in the log now", position.Sequence)
		}
	}
	derived := logtest.Derive(c.t, facts)
	for _, want := range derived {
		decisions += len(want)
	}
	c.await("the subscriber has every decision", func() bool { return len(c.deliveries()) >= decisions })
	for _, projection := range events.Projections() {
		stream := logtest.Must(c.log.Decisions(c.t.Context(), projection))(c.t)
		var stored, delivered []events.Decision
		for _, decision := range logtest.Collect(c.t, stream.Read(c.t.Context(), 0, logtest.Must(stream.Tail(c.t.Context()))(c.t).Sequence)) {
			stored = append(stored, decision.Decision)
		}
		for _, delivery := range c.deliveries() {
			if delivery.Decision.Projection == projection {
				delivered = append(delivered, delivery.Decision)
			}
		}
		if want := derived[projection]; !slices.EqualFunc(stored, want, events.Decision.Equal) || !slices.EqualFunc(delivered, want, events.Decision.Equal) {
			c.t.Errorf("%s: %d decisions are stored and %d were delivered, which are not the %d of a replay", projection, len(stored), len(delivered), len(want))
		}
	}
	return facts, decisions
}

// states sums up the subscriber's state, and what a dump of the hub gives by itself. A verdict
// depends on when it was made, so of evictions only the UIDs are given.
func (c *chaos) states() (subscribed, dumped []string) {
	dump := c.hub.Kubectl(c.t, "", "get", "-A", "-o", "json", strings.Join([]string{
		"clusterresourceplacements.placement.kubernetes-fleet.io", "clusterschedulingpolicysnapshots", "clusterresourcesnapshots",
		"clusterresourcebindings", "clusterresourceplacementevictions", "policies",
	}, ","))
	fold := projector.New()
	input := logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: strings.NewReader(dump)}))(c.t)
	logtest.Must(input.EvaluateWith(k8sbridge.EvaluateOptions{Settings: events.DefaultSettings(), Complete: true}, func(fact events.Fact) error {
		fold.Apply(logtest.Must(projector.Parse(fact))(c.t))
		return nil
	}))(c.t)
	c.mu.Lock()
	defer c.mu.Unlock()
	return timeless(c.state), timeless(fold.State())
}

func timeless(state events.State) (summary []string) {
	for _, key := range state.Keys() {
		switch value := state[key].(type) {
		case *events.Eviction:
			summary = append(summary, key.String()+" "+value.UID)
		case *events.Placement, *events.PlacementCluster, *events.Policy:
			summary = append(summary, key.String()+" "+value.State()+" "+value.Detail())
		}
	}
	return summary
}

func countInferred(t *testing.T, facts []events.Fact) (inferred int) {
	for _, fact := range facts {
		if change, ok := logtest.Must(fact.Body())(t).(events.ObjectChange); ok && change.Inferred {
			inferred++
		}
	}
	return inferred
}
