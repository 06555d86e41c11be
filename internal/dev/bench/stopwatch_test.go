//go:build e2e && linux

package bench

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// A stopwatch times each change from just before its request until an observer has it.
type stopwatch struct {
	mu sync.Mutex
	// awaited are by cluster, the oldest first.
	awaited map[string][]awaited
	took    []time.Duration
}

type awaited struct {
	healthy bool
	since   time.Time
}

type latencies struct{ p50, p99 float64 }

func (s *stopwatch) expect(object load.Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == nil {
		s.awaited = map[string][]awaited{}
	}
	s.awaited[object.Cluster] = append(s.awaited[object.Cluster], awaited{object.Healthy, time.Now()})
}

// saw also ends the wait for an earlier change, which an observer that coalesces never shows.
func (s *stopwatch) saw(cluster string, healthy bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changes := s.awaited[cluster]
	if len(changes) == 0 {
		return
	}
	seen := slices.IndexFunc(changes, func(change awaited) bool { return change.healthy == healthy }) + 1
	for _, change := range changes[:seen] {
		s.took = append(s.took, time.Since(change.since))
	}
	s.awaited[cluster] = changes[seen:]
	if seen == len(changes) {
		delete(s.awaited, cluster)
	}
}

func (s *stopwatch) await(b *testing.B) latencies {
	logtest.Eventually(b, "every change is seen", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.awaited) == 0
	})
	slices.Sort(s.took)
	return latencies{milliseconds(s.took[len(s.took)/2]), milliseconds(s.took[len(s.took)*99/100])}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
