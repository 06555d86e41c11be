// Package pasttest runs the indexes of a test's store.
package pasttest

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/pasts"
)

// Serve returns a running server, once it answers from its index if the hub has a log.
func Serve(t testing.TB, s *logtest.Server) *pasts.Server {
	server := &pasts.Server{Options: pasts.Options{Conn: s.Folder.Conn(), Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}, Home: s.Hub}
	var running sync.WaitGroup
	running.Go(func() { server.Run(t.Context()) })
	t.Cleanup(running.Wait)
	if log, err := s.Hub.Log(t.Context()); err == nil {
		logtest.Eventually(t, "the index answers", func() bool { return logtest.Must(server.Past(t.Context(), log, 0))(t).Indexed })
	}
	return server
}
