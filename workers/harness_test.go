package workers

import (
	"bytes"
	"context"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

func TestMain(m *testing.M) {
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/nats-io/nats-server/v2/server.init.0.func1"))
}

// recorded returns a server whose default hub has the simulated story's facts, and no decisions.
func recorded(t *testing.T) (*logtest.Server, []events.Fact) {
	t.Helper()
	s := logtest.Start(t)
	return s, record(t, s, sim.Story(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)))
}

func record(t *testing.T, s *logtest.Server, recording []byte) []events.Fact {
	t.Helper()
	input := logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: bytes.NewReader(recording)}))(t)
	logtest.Must(input.Import(t.Context(), s.Hub, k8sbridge.ImportOptions{}))(t)
	return s.Facts(t)
}

func last(facts []events.Fact) uint64 { return facts[len(facts)-1].Sequence }

// copyFacts appends facts to a hub.
func copyFacts(t *testing.T, hub *eventlog.Hub, facts []events.Fact) {
	t.Helper()
	appender := logtest.Must(hub.Appender(t.Context()))(t)
	for _, fact := range facts {
		logtest.Check(t, appender.Copy(fact))
	}
	logtest.Check(t, appender.Flush(t.Context()))
}

// publish appends decisions to one of a hub's streams, as a worker that was killed after them would have.
func publish(t *testing.T, hub *eventlog.Hub, projection events.Projection, decisions []events.Decision) {
	t.Helper()
	publisher := logtest.Must(hub.Publisher(t.Context(), projection))(t)
	for _, decision := range decisions {
		logtest.Check(t, publisher.Add(decision))
	}
	logtest.Check(t, publisher.Flush(t.Context()))
}

func stored(t *testing.T, hub *eventlog.Hub, projection events.Projection) (decisions []events.Decision) {
	t.Helper()
	stream := logtest.Must(hub.Decisions(t.Context(), projection))(t)
	for _, decision := range logtest.Collect(t, stream.Read(t.Context(), 0, logtest.Must(stream.Tail(t.Context()))(t).Sequence)) {
		decisions = append(decisions, decision.Decision)
	}
	return decisions
}

func checkExactlyOnce(t *testing.T, hub *eventlog.Hub, facts []events.Fact) {
	t.Helper()
	want := logtest.Derive(t, facts)
	for _, projection := range events.Projections() {
		if got := stored(t, hub, projection); !slices.EqualFunc(got, want[projection], events.Decision.Equal) {
			t.Errorf("the %d stored %s decisions are not the %d that the facts give", len(got), projection, len(want[projection]))
		}
	}
}

// background runs a worker until the returned function, or the test's end, stops it.
func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(stop)
	return stop
}

func awaitProgress(t *testing.T, hub *eventlog.Hub, sequence uint64) {
	t.Helper()
	logtest.Eventually(t, "the worker has caught up", func() bool {
		return logtest.Must(hub.Progress(t.Context()))(t).Sequence >= sequence
	})
}

// firstFolded returns options that note the first fact which a worker folds.
func firstFolded(options Options) (Options, *uint64) {
	first := new(uint64)
	options.Progress = func(sequence uint64) {
		if *first == 0 {
			*first = sequence
		}
	}
	return options, first
}

func newestSnapshot(t *testing.T, s *logtest.Server) (newest eventlog.Snapshot) {
	t.Helper()
	note := func(snapshot eventlog.Snapshot) bool { newest = snapshot; return true }
	logtest.Must(s.Hub.Log(t.Context()))(t).Restore(t.Context(), eventlog.Follow, note, func(eventlog.Lines) error { return nil }, func(err error) { t.Error(err) })
	return newest
}
