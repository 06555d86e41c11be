package trim_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// benchmarkLines returns the demo's watch events, or those in the file that FLEETFOLD_BENCH_WATCH names.
func benchmarkLines(b *testing.B) [][]byte {
	recording := sim.Story(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	if path := os.Getenv("FLEETFOLD_BENCH_WATCH"); path != "" {
		recording = logtest.Must(os.ReadFile(path))(b)
	}
	return bytes.Split(bytes.TrimSpace(recording), []byte("\n"))
}

// BenchmarkObserve measures an object's way from a watch event's bytes to what the recorder compares.
func BenchmarkObserve(b *testing.B) {
	lines := benchmarkLines(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		observeEvent(b, lines[i%len(lines)])
	}
}

// BenchmarkReplay measures what a start without a checkpoint does for each object.
func BenchmarkReplay(b *testing.B) {
	var facts []events.Fact
	log := record.Chain{Made: func(events.Fact) error { return nil }}
	for _, line := range benchmarkLines(b) {
		facts = append(facts, logtest.Must(log.Add(time.Time{}, observeEvent(b, line).Change(events.ObjectAdded)))(b))
	}
	b.ReportAllocs()
	logtest.Must(record.Replay(func(yield func(events.Fact, error) bool) {
		for i := 0; b.Loop(); i++ {
			yield(facts[i%len(facts)], nil)
		}
	}))(b)
}

func observeEvent(b *testing.B, line []byte) *trim.Observation {
	event, err := untyped.Decode(line)
	if err != nil {
		b.Fatal(err)
	}
	o := untyped.Map(event.(untyped.Object), "object")
	group, _, _ := bytes.Cut([]byte(untyped.Text(o, "apiVersion")), []byte("/"))
	return trim.Observe(events.KindOf(string(group), untyped.Text(o, "kind")), o, false)
}
