//go:build unix

package testhub

import (
	"runtime"
	"slices"
	"testing"
)

func TestAPortIsGivenOutOnce(t *testing.T) {
	first := FreePorts(t, 3)
	runtime.GC() // It closes a socket that nothing holds.
	ports := slices.Concat(first, FreePorts(t, 3))
	slices.Sort(ports)
	if len(slices.Compact(slices.Clone(ports))) != 6 {
		t.Errorf("got %v, want six different ports", ports)
	}
}
