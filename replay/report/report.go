// Package report adds a hub's stored decisions up over a range of time: compliance, evictions and
// rollouts. A key's state holds from its decision to the next, and unobserved time is kept apart.
package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// Options bound a report. Both ends are included.
type Options struct {
	// The zero value of From is the oldest fact, and that of To the newest.
	From, To replay.Point
	// Clusters, unless empty, are the only ones to report on.
	Clusters []string
}

// A Header says what a report covers.
type Header struct {
	Hub string `json:"hub"`
	replay.Span
	// Head is the last fact of the log that the report was made from.
	Head events.Position `json:"head"`
	// Unobserved are the parts of the range in which the hub was not observed.
	Unobserved replay.Gaps `json:"unobserved"`
}

func headerOf(hub string, w *replay.Window) Header {
	return Header{Hub: hub, Span: w.Span, Head: w.Head, Unobserved: w.Unobserved()}
}

// Seconds is a duration that JSON shows as a number of seconds, with every nanosecond.
type Seconds time.Duration

// String writes the number of seconds in decimal, without an exponent.
func (s Seconds) String() string {
	text := fmt.Sprintf("%d.%09d", s/Seconds(time.Second), s%Seconds(time.Second))
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// MarshalJSON implements [json.Marshaler].
func (s Seconds) MarshalJSON() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Seconds) UnmarshalJSON(data []byte) error {
	duration, err := time.ParseDuration(string(data) + "s")
	*s = Seconds(duration)
	return err
}

func (o Options) wants(cluster string) bool {
	return len(o.Clusters) == 0 || slices.Contains(o.Clusters, cluster)
}
