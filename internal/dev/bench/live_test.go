//go:build e2e && linux

package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/nats-io/nats.go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/subscribe"
)

var (
	propagatorPath = flag.String("propagator", "", "a governance-policy-propagator 0.19.0 binary to compare with")
	liveChanges    = flag.Int("changes", 1200, "how many changes to time")
)

const changeInterval = time.Second / 20

// BenchmarkLive times changes from a real API server to a subscriber, beside a bare watch.
func BenchmarkLive(b *testing.B) {
	clusters := scaled(1000)
	b.Run("policy", func(b *testing.B) {
		r := newRace(b, load.Shape{Managed: clusters, Policies: 1}, events.KindPolicy)
		ours := r.runUp(events.EntityPolicyCluster, string(events.Compliant))
		atMost(b, "CPU of up for a change", ours.cpu, 2, "ms")
		atMost(b, "decisions for a change", ours.kilobytes, 2, "KB")
		floor := r.runRelay()
		note(b, "bare relay: to a subscriber, p99", floor.result.p99, "ms")
		note(b, "bare relay: CPU for a change", floor.cpu, "ms")
		atMost(b, "CPU for a change, against the bare relay", ours.cpu/floor.cpu, 1.5, "times")
		if *propagatorPath != "" {
			theirs := r.runPropagator()
			note(b, "propagator: bare watch, p99", theirs.bare.p99, "ms")
			note(b, "propagator: to its root's status, p50", theirs.result.p50, "ms")
			note(b, "propagator: to its root's status, p99", theirs.result.p99, "ms")
			note(b, "propagator: CPU for a change", theirs.cpu, "ms")
			note(b, "propagator: status for a change", theirs.kilobytes, "KB")
		}
	})
	b.Run("placement", func(b *testing.B) {
		r := newRace(b, load.Shape{Members: clusters, Placements: 1, Spread: clusters}, events.KindClusterResourceBinding)
		ours := r.runUp(events.EntityPlacementCluster, string(events.PhaseAvailable))
		note(b, "CPU of up for a change", ours.cpu, "ms")
		note(b, "decisions for a change", ours.kilobytes, "KB")
	})
}

// A race changes the status of one kind's objects on a hub, and times who sees that when.
type race struct {
	b     *testing.B
	hub   *testhub.Hub
	fleet *load.Fleet
	kind  events.Kind
}

// An outcome is in milliseconds, and for one change.
type outcome struct {
	bare, result   latencies
	cpu, kilobytes float64
}

func newRace(b *testing.B, shape load.Shape, kind events.Kind) *race {
	r := &race{b: b, hub: testhub.Start(b, b.TempDir()), fleet: load.New(shape, time.Now()), kind: kind}
	r.fleet.StatusOnly = true
	b.Cleanup(r.hub.Stop)
	namespaces := map[string]bool{"": true}
	for object := range r.fleet.Objects() {
		if !namespaces[object.Namespace] {
			namespaces[object.Namespace] = true
			r.hub.Put(b, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", object.Namespace))
		}
	}
	seed(b, r.hub, r.fleet.Objects())
	return r
}

// runUp compares it with a process that finds a file where its index would be, and so keeps none.
func (r *race) runUp(entity events.Entity, healthy string) outcome {
	b, unindexed := r.b, r.b.TempDir()
	logtest.Check(b, os.WriteFile(filepath.Join(unindexed, "index"), nil, 0o600))
	o, without := r.record(b.TempDir(), entity, healthy), r.record(unindexed, entity, healthy)
	note(b, "bare watch, p50", o.bare.p50, "ms")
	note(b, "bare watch, p99", o.bare.p99, "ms")
	note(b, "to a subscriber, p50", o.result.p50, "ms")
	atMost(b, "to a subscriber, p99", o.result.p99, max(3*o.bare.p99, o.bare.p99+10), "ms")
	note(b, "without an index: bare watch, p50", without.bare.p50, "ms")
	note(b, "without an index: bare watch, p99", without.bare.p99, "ms")
	note(b, "without an index: to a subscriber, p50", without.result.p50, "ms")
	note(b, "without an index: to a subscriber, p99", without.result.p99, "ms")
	atMost(b, "CPU for a change, against up without an index", o.cpu/without.cpu, 1.15, "times")
	return o
}

func (r *race) record(data string, entity events.Entity, healthy string) outcome {
	b, decided := r.b, new(stopwatch)
	up := serve(b, data, "up", "--kubeconfig", r.hub.Kubeconfig(b, ""))
	defer up.Interrupt(b)
	up.awaitDecided(b)
	conn := logtest.Must(nats.Connect(up.natsURL))(b)
	defer conn.Close()

	var bytes atomic.Int64
	subscriber := logtest.Must(subscribe.New(conn, subscribe.Options{Start: subscribe.OnlyNew()}))(b)
	defer background(b, func(ctx context.Context) error {
		return subscriber.Run(ctx, func(_ context.Context, delivery subscribe.Delivery) error {
			if change := delivery.Change; change.Entity == entity {
				decided.saw(change.Cluster, change.State == healthy)
			}
			message := nats.Msg{Subject: events.DecisionPrefix(events.DefaultHub) + delivery.Decision.Subject, Header: delivery.Decision.Header(), Data: delivery.Decision.Data}
			bytes.Add(int64(message.Size()))
			return nil
		})
	})()
	return r.run(up.Process, decided, &bytes)
}

func (r *race) runPropagator() outcome {
	b, rolledUp := r.b, new(stopwatch)
	r.hub.Define(b, testhub.Definition{Kind: "PolicyAutomation.policy.open-cluster-management.io", Versions: "v1beta1", Namespaced: true})
	command := exec.CommandContext(b.Context(), *propagatorPath, "--kubeconfig", r.hub.Kubeconfig(b, ""),
		"--leader-elect=false", "--enable-webhooks=false", "--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0")
	command.Env = []string{"WATCH_NAMESPACE="}
	propagator := testhub.Run(b, command)
	defer propagator.Kill()

	var bytes, listed atomic.Int64
	defer r.watch(load.PolicyNamespace, func(root *unstructured.Unstructured) {
		clusters, _, _ := unstructured.NestedFieldNoCopy(root.Object, "status", "status")
		entries, _ := clusters.([]any)
		for _, entry := range entries {
			entry := entry.(map[string]any)
			rolledUp.saw(entry["clustername"].(string), entry["compliant"] == string(events.Compliant))
		}
		listed.Store(int64(len(entries)))
		bytes.Add(int64(len(logtest.Must(json.Marshal(root.Object["status"]))(b))))
	})()
	logtest.Eventually(b, "the propagator has rolled up every cluster", func() bool {
		propagator.MustRun(b)
		return listed.Load() == int64(r.fleet.Managed)
	})
	return r.run(propagator, rolledUp, &bytes)
}

// run makes changes on a fixed schedule, so that a slow answer does not lighten the load.
func (r *race) run(process *testhub.Process, result *stopwatch, bytes *atomic.Int64) outcome {
	b, bare, changes := r.b, new(stopwatch), scaled(*liveChanges)
	defer r.watch(metav1.NamespaceAll, func(object *unstructured.Unstructured) { bare.saw(statusOf(object)) })()
	awaitIdle(b, process)
	bytes.Store(0)
	cpu, ticker := process.CPU(b), time.NewTicker(changeInterval)
	defer ticker.Stop()
	var requests sync.WaitGroup
	for range changes {
		r.fleet.Now = (<-ticker.C).UTC()
		object := r.fleet.Change()
		patch := statusPatch(b, object)
		bare.expect(object)
		result.expect(object)
		requests.Go(func() {
			_, err := r.hub.Client(r.kind).Namespace(object.Namespace).Patch(b.Context(), object.Name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
			if err != nil {
				b.Error(err)
			}
		})
	}
	requests.Wait()
	o := outcome{bare: bare.await(b), result: result.await(b)}
	o.cpu, o.kilobytes = milliseconds(process.CPU(b)-cpu)/float64(changes), float64(bytes.Load())/1000/float64(changes)
	return o
}

func statusPatch(b *testing.B, object load.Object) []byte {
	var parts struct {
		Status jsontext.Value `json:"status"`
	}
	logtest.Check(b, json.Unmarshal(object.JSON, &parts))
	return fmt.Appendf(nil, `[{"op":"replace","path":"/status","value":%s}]`, parts.Status)
}

// statusOf reads a binding or a replica.
func statusOf(object *unstructured.Unstructured) (cluster string, healthy bool) {
	if object.GetLabels()[kube.LabelParent] == "" {
		compliant, _, _ := unstructured.NestedString(object.Object, "status", "compliant")
		return object.GetNamespace(), compliant == string(events.Compliant)
	}
	cluster, _, _ = unstructured.NestedString(object.Object, "spec", "targetCluster")
	_, failed, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "failedPlacements")
	return cluster, !failed
}

// watch follows the race's kind with the standard client, from now until stop is called.
func (r *race) watch(namespace string, see func(*unstructured.Unstructured)) (stop func()) {
	client := r.hub.Client(r.kind).Namespace(namespace)
	now := logtest.Must(client.List(r.b.Context(), metav1.ListOptions{}))(r.b)
	for _, object := range now.Items {
		see(&object)
	}
	return background(r.b, func(ctx context.Context) error {
		stream, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: now.GetResourceVersion()})
		if err != nil {
			return err
		}
		for event := range stream.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				see(object)
			}
		}
		return fmt.Errorf("the watch of %s has ended", r.kind)
	})
}

// background runs work until stop is called.
func background(b *testing.B, work func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := work(ctx); ctx.Err() == nil {
			b.Error(err)
		}
	})
	return func() { cancel(); running.Wait() }
}
