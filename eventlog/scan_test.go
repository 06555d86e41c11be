package eventlog

import (
	"testing"
	"time"
)

// Finding each object's last fact in a log of 13 GiB takes the server far longer than any other request.
func TestOnlyAReadThatScansALargeStreamGetsMoreTime(t *testing.T) {
	for _, c := range []struct {
		bytes uint64
		query query
		want  time.Duration
	}{
		{13 << 30, query{lastPerSubject: true}, 416 * time.Second},
		{13 << 30, query{filters: []string{"a"}}, 416 * time.Second},
		{13 << 30, query{}, 0},
		{1 << 20, query{lastPerSubject: true}, 0},
	} {
		r := reader{stream: new(stream), query: c.query}
		r.stream.info.State.Bytes = c.bytes
		if r.scanTime() != c.want {
			t.Errorf("%+v in %d bytes gets %s", c.query, c.bytes, r.scanTime())
		}
	}
}
