//go:build unix

package testhub

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
)

// Ports come from below the range that Linux and macOS draw on for outgoing connections and for port 0. One from
// within it can be taken before the program that it is meant for listens, or while that program is down.
const firstPort, lastPort = 20000, 32767

// claims holds a UDP socket on the number of each port given out, which tells other test binaries that the port is
// spoken for. They stay open because a hub outlives the test that started it.
var claims struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreePorts returns loopback ports on which nothing listens, and which no other test gets while this binary runs.
func FreePorts(t testing.TB, count int) []int {
	t.Helper()
	var ports []int
	for port := firstPort; len(ports) < count; port++ {
		if port > lastPort {
			t.Fatalf("fewer than %d ports are free from %d to %d", count, firstPort, lastPort)
		}
		if claim(t.Context(), port) {
			ports = append(ports, port)
		}
	}
	return ports
}

func claim(ctx context.Context, port int) bool {
	var config net.ListenConfig
	address := fmt.Sprintf("127.0.0.1:%d", port)
	socket, err := config.ListenPacket(ctx, "udp", address)
	if err != nil {
		return false
	}
	claims.Lock()
	defer claims.Unlock()
	claims.sockets = append(claims.sockets, socket)

	listener, err := config.Listen(ctx, "tcp", address)
	return err == nil && listener.Close() == nil
}
