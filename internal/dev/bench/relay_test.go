//go:build e2e && linux

package bench

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// A relay is the least that a process with the design of up can do. It embeds the server, stores each
// line of one watch, reads it back and stores it again for a subscriber. It decodes and decides nothing.

// TestRelay is the relay's process, given a kubeconfig, a resourceVersion and a data folder.
func TestRelay(t *testing.T) {
	kubeconfig, after := os.Getenv("RELAY_KUBECONFIG"), os.Getenv("RELAY_AFTER")
	if kubeconfig == "" {
		t.Skip("only the benchmark runs this")
	}
	server, ctx := logtest.Open(t, os.Getenv("RELAY_DATA"), eventlog.Options{}), t.Context()
	in := logtest.Must(server.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: "in"}))(t)
	logtest.Must(server.JetStream.CreateStream(ctx, jetstream.StreamConfig{Name: "out"}))(t)
	logtest.Must(logtest.Must(in.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{}))(t).Consume(func(msg jetstream.Msg) {
		if _, err := server.JetStream.Publish(ctx, "out", msg.Data()); err != nil {
			t.Error(err)
		}
	}))(t)

	config := logtest.Must(clientcmd.BuildConfigFromFlags("", kubeconfig))(t)
	url := config.Host + "/apis/policy.open-cluster-management.io/v1/policies?watch=1&resourceVersion=" + after
	response, err := logtest.Must(rest.HTTPClientFor(config))(t).Do(logtest.Must(http.NewRequestWithContext(ctx, http.MethodGet, url, nil))(t)) //nolint:gosec // The benchmark names its own hub.
	logtest.Check(t, err)
	defer response.Body.Close()
	logtest.Must(os.Stdout.WriteString(relayReady))(t)
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		logtest.Must(server.JetStream.Publish(ctx, "in", lines.Bytes()))(t)
	}
}

const relayReady = "watching\n"

func (r *race) runRelay() outcome {
	b, relayed, data := r.b, new(stopwatch), r.b.TempDir()
	now := logtest.Must(r.hub.Client(r.kind).List(b.Context(), metav1.ListOptions{Limit: 1}))(b).GetResourceVersion()
	command := exec.CommandContext(b.Context(), logtest.Must(os.Executable())(b), "-test.run=^TestRelay$")
	command.Env = []string{"TMPDIR=" + b.TempDir(), "RELAY_KUBECONFIG=" + r.hub.Kubeconfig(b, ""), "RELAY_AFTER=" + now, "RELAY_DATA=" + data}
	relay := testhub.Run(b, command)
	defer relay.Kill()
	logtest.Eventually(b, "the relay is watching", func() bool {
		relay.MustRun(b)
		return strings.Contains(relay.Stdout.String(), relayReady)
	})
	client := logtest.Open(b, data, eventlog.Options{})
	defer client.Folder.Close()
	defer background(b, func(ctx context.Context) error {
		consumer, err := client.JetStream.OrderedConsumer(ctx, "out", jetstream.OrderedConsumerConfig{})
		if err != nil {
			return err
		}
		consuming, err := consumer.Consume(func(msg jetstream.Msg) {
			var event struct {
				Object map[string]any `json:"object"`
			}
			if json.Unmarshal(msg.Data(), &event) == nil {
				relayed.saw(statusOf(&unstructured.Unstructured{Object: event.Object}))
			}
		})
		if err == nil {
			<-ctx.Done()
			consuming.Stop()
		}
		return err
	})()
	return r.run(relay, relayed, new(atomic.Int64))
}
