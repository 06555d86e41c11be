package eventlog_test

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

// greeter stands in for a server of another version, as far as the handshake goes.
func greeter(t *testing.T, version string) string {
	t.Helper()
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	go func() {
		defer listener.Close()
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "INFO {\"version\":%q,\"max_payload\":1048576}\r\n", version)
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "PING") {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	}()
	return "nats://" + listener.Addr().String()
}

func TestAnUnfitServerIsRefused(t *testing.T) {
	t.Parallel()
	for version, fit := range map[string]bool{"1.14.0": false, "2.9.25": false, "2.11.9": false, "2.12.0-RC.1": true, "3.0.0": true} {
		_, err := eventlog.Open(connect(t, greeter(t, version)), eventlog.Options{})
		if fit {
			Check(t, err)
		} else {
			expectMessage(t, err, "is version "+version+", and fleetfold needs 2.12")
		}
	}
	_, err := eventlog.Open(connect(t, Serve(t, &server.Options{MaxPayload: 64 << 10}).ClientURL()), eventlog.Options{})
	expectMessage(t, err, "max_payload is 65536 bytes")
}

func TestHubsAreApartAndReadingCreatesNothing(t *testing.T) {
	s := start(t)
	_, err := s.Hub.Log(t.Context())
	expectError(t, err, eventlog.ErrNoLog)
	_, err = s.Hub.Decisions(t.Context(), events.ProjectionPlacement)
	expectError(t, err, eventlog.ErrNoDecisions)
	if Must(s.Hub.Progress(t.Context()))(t).Sequence != 0 || Must(s.Hub.Holder(t.Context(), eventlog.RoleBridge))(t) != nil ||
		len(Must(s.Hub.Snapshots(t.Context()))(t)) != 0 || Must(s.JetStream.AccountInfo(t.Context()))(t).Streams != 0 {
		t.Error("the store is not empty")
	}

	head := s.Append(t, noon, events.Tick{})
	other := Must(s.Store.Hub("acme-prod"))(t)
	Check(t, add(t, Must(other.Appender(t.Context()))(t), objects("a", 3)...).Flush(t.Context()))
	Check(t, s.Hub.SetProgress(t.Context(), head))
	expectHead(t, s.Hub, head)
	if hubs := Must(s.Store.Hubs(t.Context()))(t); !slices.Equal(hubs, []string{"acme-prod", "default"}) {
		t.Errorf("the hubs are %q", hubs)
	}
	if Must(s.Hub.Progress(t.Context()))(t).Hash != head.Hash || Must(other.Progress(t.Context()))(t).Sequence != 0 {
		t.Error("the progress is not that of its own hub")
	}
}
