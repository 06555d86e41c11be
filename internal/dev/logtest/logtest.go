// Package logtest gives tests a store on a real NATS server of their own.
package logtest

import (
	"cmp"
	"iter"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

// A Server is an embedded server in a temporary folder, with its default hub.
type Server struct {
	Dir       string
	Folder    *embedded.Folder
	JetStream jetstream.JetStream
	Store     *eventlog.Store
	Hub       *eventlog.Hub
}

// Start runs a server until the test ends.
func Start(t testing.TB) *Server { return Open(t, t.TempDir(), eventlog.Options{}) }

// StartUnsynced is [Start] for a test that writes much, and in which no process dies.
func StartUnsynced(t testing.TB) *Server {
	return open(t, embedded.Options{Dir: t.TempDir(), Throwaway: true}, eventlog.Options{})
}

// Open connects to a data folder until the test ends, or its Folder is closed.
func Open(t testing.TB, dir string, options eventlog.Options) *Server {
	t.Helper()
	return open(t, embedded.Options{Dir: dir}, options)
}

func open(t testing.TB, folder embedded.Options, options eventlog.Options) *Server {
	t.Helper()
	s := &Server{Dir: folder.Dir, Folder: Must(embedded.Open(t.Context(), folder))(t)}
	t.Cleanup(s.Folder.Close)
	s.JetStream = Must(jetstream.New(s.Folder.Conn()))(t)
	s.Store = Must(eventlog.Open(s.Folder.Conn(), options))(t)
	s.Hub = Must(s.Store.Hub(events.DefaultHub))(t)
	return s
}

// Serve runs a server as an operator's own would be, but on a free loopback port and in a temporary
// folder, until the test ends.
func Serve(t testing.TB, options *server.Options) *server.Server {
	t.Helper()
	options.Host, options.Port, options.NoSigs, options.JetStream, options.StoreDir = "127.0.0.1", server.RANDOM_PORT, true, true, t.TempDir()
	// The defaults are too short for a loaded machine.
	options.AuthTimeout, options.TLSTimeout = cmp.Or(options.AuthTimeout, 60), cmp.Or(options.TLSTimeout, 60)
	srv := Must(server.NewServer(options))(t)
	srv.Start()
	t.Cleanup(func() {
		srv.Shutdown()
		srv.WaitForShutdown()
	})
	Eventually(t, "the server listens", func() bool { return srv.ReadyForConnections(time.Second) })
	return srv
}

// Append stores facts in the default hub, all at one time, and returns the new head.
func (s *Server) Append(t testing.TB, at time.Time, bodies ...events.Body) events.Position {
	t.Helper()
	appender := Must(s.Hub.Appender(t.Context()))(t)
	for _, body := range bodies {
		Must(appender.Add(at, body))(t)
	}
	Check(t, appender.Flush(t.Context()))
	return appender.Head()
}

// Decide stores the changes that one fact caused as decisions of the default hub, and returns them.
func (s *Server) Decide(t testing.TB, origin events.Origin, changes ...events.Change) []events.Decision {
	t.Helper()
	decisions := Collect(t, origin.DecideAll(changes))
	s.Publish(t, decisions...)
	return decisions
}

// Publish stores decisions of one projection in the default hub.
func (s *Server) Publish(t testing.TB, decisions ...events.Decision) {
	t.Helper()
	publisher := Must(s.Hub.Publisher(t.Context(), decisions[0].Projection))(t)
	for _, decision := range decisions {
		Check(t, publisher.Add(decision))
	}
	Check(t, publisher.Flush(t.Context()))
}

// Facts returns the default hub's whole log.
func (s *Server) Facts(t testing.TB) []events.Fact {
	t.Helper()
	log := Must(s.Hub.Log(t.Context()))(t)
	head := Must(log.Head(t.Context()))(t)
	return Collect(t, log.Facts(t.Context(), events.Position{}, head.Sequence))
}

// Decisions returns one whole decision stream of the default hub.
func (s *Server) Decisions(t testing.TB, projection events.Projection) []eventlog.StoredDecision {
	t.Helper()
	decisions := Must(s.Hub.Decisions(t.Context(), projection))(t)
	tail := Must(decisions.Tail(t.Context()))(t)
	return Collect(t, decisions.Read(t.Context(), 0, tail.Sequence))
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must unwraps a call's result, as in Must(call())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return value
	}
}

// Collect returns all that a sequence yields, and fails the test on an error.
func Collect[T any](t testing.TB, sequence iter.Seq2[T, error]) []T {
	t.Helper()
	var all []T
	for value, err := range sequence {
		Check(t, err)
		all = append(all, value)
	}
	return all
}

// Eventually waits until done holds. Its limit only ends a test that would otherwise hang.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
