package pace

import (
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/products"
)

func TestAnIdleHubGetsAtMostARequestAMinuteForEachKind(t *testing.T) {
	p := New()
	perMinute := func(requests int, every time.Duration) float64 { return float64(requests) / every.Minutes() }
	for kinds := 1; kinds <= 1000; kinds++ {
		// Without aggregated discovery, a poll takes a request for each group and version.
		for _, requests := range []int{1, 2, 80} {
			rate := perMinute(kinds, p.Watch) + perMinute(requests, p.Poll(p.Discovery, requests, kinds)) + perMinute(1, p.Poll(p.Probe, 1, kinds))
			if rate > float64(kinds) {
				t.Fatalf("%d kinds and a discovery of %d requests come to %.1f requests a minute", kinds, requests, rate)
			}
		}
	}
}

func TestWatchesAreRenewedAtDifferentMoments(t *testing.T) {
	p, taken := New(), map[time.Duration]bool{}
	for n := range products.Kinds {
		length := p.FirstWatch(n)
		if taken[length] || length < BriefWatch || length > p.Watch {
			t.Errorf("first watch %d lasts %s, and those before it %v", n, length, taken)
		}
		taken[length] = true
	}
}
