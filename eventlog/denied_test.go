package eventlog_test

import (
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

func TestARefusedPermissionIsNamed(t *testing.T) {
	t.Parallel()
	appending := func(count int) func(*testing.T, *eventlog.Hub) error {
		return func(t *testing.T, hub *eventlog.Hub) error {
			return add(t, Must(hub.Appender(t.Context()))(t), objects("a", count)...).Flush(t.Context())
		}
	}
	opening := func(t *testing.T, hub *eventlog.Hub) error {
		_, err := hub.Log(t.Context())
		return err
	}
	following := func(t *testing.T, hub *eventlog.Hub) error {
		Check(t, appending(1)(t, hub))
		for _, err := range Must(hub.Log(t.Context()))(t).Facts(t.Context(), events.Position{}, eventlog.Follow) {
			return err
		}
		return nil
	}
	leasing := func(t *testing.T, hub *eventlog.Hub) error {
		_, err := hub.Lease(t.Context(), eventlog.RoleBridge, "test")
		return err
	}
	for name, c := range map[string]struct {
		subject string
		call    func(*testing.T, *eventlog.Hub) error
	}{
		"a request":  {"$JS.API.STREAM.INFO", opening},
		"its reply":  {"_INBOX", opening},
		"a fact":     {"fleetfold.default.facts", appending(1)},
		"a batch":    {"fleetfold.default.facts", appending(50)},
		"a consumer": {"$JS.API.CONSUMER.CREATE", following},
		"a pull":     {"$JS.API.CONSUMER.MSG.NEXT", following},
		"a lease":    {"$KV.fleetfold_leases", leasing},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			deny := &server.SubjectPermission{Deny: []string{c.subject + ".>"}}
			user := &server.User{Username: "u", Permissions: &server.Permissions{Publish: deny, Subscribe: deny}}
			srv := Serve(t, &server.Options{Users: []*server.User{user}, NoAuthUser: user.Username})
			err := c.call(t, hubOn(t, connect(t, srv.ClientURL()), eventlog.Options{}))
			expectError(t, err, eventlog.ErrDenied)
			expectMessage(t, err, c.subject)
		})
	}
}
