package simtest

import (
	"bytes"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/core/streams"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/products"
)

// Changes returns a simulated hub's recording as the facts of a running bridge, untrimmed. It lets a test be that
// bridge, and so know exactly what the log holds.
func Changes(t testing.TB, hub *sim.Hub) (bodies []events.Body) {
	t.Helper()
	for line := range bytes.Lines(hub.Recording()) {
		var event struct {
			Type   string         `json:"type"`
			Object map[string]any `json:"object"`
		}
		logtest.Check(t, json.Unmarshal(line, &event))
		bodies = append(bodies, events.ObjectChange{
			Change: events.ObjectEvent(strings.ToLower(strings.Replace(event.Type, "MODIFIED", "changed", 1))), Ref: product.PartOf(event.Object).Ref,
			UID: product.At[string](event.Object, "metadata", "uid"), Object: logtest.Must(events.Marshal(event.Object))(t),
		})
	}
	return bodies
}

// Listing returns the facts with which a bridge starts, and finds those changes.
func Listing(t testing.TB, hub *sim.Hub) []events.Body {
	t.Helper()
	var listing, watching events.Coverage
	for _, d := range products.Kinds {
		listing.Kinds = append(listing.Kinds, events.KindCoverage{Kind: d.Kind, State: events.Listing, Reason: streams.BridgeStarted})
		watching.Kinds = append(watching.Kinds, events.KindCoverage{Kind: d.Kind, State: events.Watching})
	}
	return append(append([]events.Body{listing, events.DefaultSettings()}, Changes(t, hub)...), watching)
}
