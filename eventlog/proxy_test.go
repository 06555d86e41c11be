package eventlog_test

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

type direction bool

const (
	toServer direction = true
	toClient direction = false
)

// A proxy stands between one client and a server, and cuts the connection where a test says.
type proxy struct {
	mu sync.Mutex
	// marker is the text before which the next cut falls, in one direction. It is nil once used.
	marker    []byte
	direction direction
}

// behindProxy returns the server's default hub, as a client sees it through a proxy.
func behindProxy(t *testing.T, s *Server) (*eventlog.Hub, *proxy) {
	t.Helper()
	p, target := new(proxy), s.Folder.Endpoint().Address
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			upstream, err := new(net.Dialer).DialContext(t.Context(), "tcp", target)
			if err != nil {
				_ = client.Close()
				continue
			}
			go p.forward(client, upstream, toServer)
			go p.forward(upstream, client, toClient)
		}
	}()
	return hubOn(t, connect(t, strings.Replace(s.Folder.URL(), target, listener.Addr().String(), 1)), eventlog.Options{}), p
}

// cutBefore arms one cut, and fails the test if it has not happened by the end.
func (p *proxy) cutBefore(t *testing.T, d direction, marker string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.direction, p.marker = d, []byte(marker)
	t.Cleanup(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.marker != nil {
			t.Errorf("%q never passed the proxy", p.marker)
		}
	})
}

func (p *proxy) forward(from, to net.Conn, d direction) {
	defer from.Close()
	defer to.Close()
	var seen []byte
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		// A marker may straddle two reads.
		seen = append(seen[max(0, len(seen)-64):], buffer[:n]...)
		withheld := p.withhold(d, seen, n)
		if _, err := to.Write(buffer[:n-withheld]); err != nil || withheld > 0 {
			return
		}
	}
}

// withhold returns how many of the last fresh bytes come after the cut.
func (p *proxy) withhold(d direction, seen []byte, fresh int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := bytes.LastIndex(seen, p.marker)
	if p.marker == nil || p.direction != d || at < 0 || at+len(p.marker) <= len(seen)-fresh {
		return 0
	}
	p.marker = nil
	return min(len(seen)-at, fresh)
}
