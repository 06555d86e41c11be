package logtest

import (
	"cmp"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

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
