//go:build e2e

package e2e

import (
	"sync"
	"sync/atomic"
	"testing"
)

// A gate stops one request inside a proxy, so that a test can act at an exact point in the bridge's work.
type gate struct {
	reached atomic.Bool
	opened  chan struct{}
	open    func()
}

func newGate(t *testing.T) *gate {
	g := &gate{opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	t.Cleanup(g.open)
	return g
}

// holdFirst blocks its first caller until the gate is opened, and reports whether the caller was that one.
func (g *gate) holdFirst() bool {
	if g.reached.Swap(true) {
		return false
	}
	<-g.opened
	return true
}
