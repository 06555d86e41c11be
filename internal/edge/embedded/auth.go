package embedded

import (
	"crypto/subtle"
	"log/slog"
	"sync"

	"github.com/nats-io/nats-server/v2/server"
)

// The users that know the password.
const (
	ownerUser = "owner"
	gateUser  = "gate"
)

// An authenticator admits clients to a server that is not [Unrestricted].
type authenticator struct {
	dir      string
	endpoint Endpoint
	logger   *slog.Logger
	warnOnce sync.Once
	// subscribers is their account, or nil if they are not let in. It is set before started is closed.
	subscribers *server.Account
	started     chan struct{}
}

// Check implements [server.Authentication].
func (a *authenticator) Check(client server.ClientAuthentication) bool {
	// The port opens a moment sooner, and a client that is refused twice gives up for good.
	<-a.started
	given := client.GetOpts()
	knows := subtle.ConstantTimeCompare([]byte(given.Password), []byte(a.endpoint.password)) == 1
	switch {
	case knows && given.Username == ownerUser:
	case a.subscribers == nil || given.Username == ownerUser:
		a.warnOnce.Do(func() {
			a.logger.Warn(`refused a NATS client without the store's password: "fleetfold status" shows the address to give it`)
		})
		return false
	case knows && given.Username == gateUser:
		client.RegisterUser(&server.User{Account: a.subscribers})
	default:
		client.RegisterUser(&server.User{Account: a.subscribers, Permissions: subscriberPermissions(a.dir)})
	}
	return true
}
