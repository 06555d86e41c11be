// Package streams has what the log and the code that looks after its files must agree on.
package streams

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// Facts is the part of a hub that holds its facts. Each projection's part has the projection's name.
const Facts = "facts"

// Positions is the bucket of subscribers' durable positions.
const Positions = "fleetfold_positions"

// The one stream of all hubs' journals of notifications, and its subjects.
const (
	Receivers        = "fleetfold_receivers"
	ReceiverSubjects = "fleetfold.*.receivers.>"
)

// ReachedKey is the metadata in which a damaged fact stream says which sequence it once reached.
const ReachedKey = "fleetfold.reached"

// BridgeStarted is the reason of the coverage with which a bridge begins to record.
const BridgeStarted = "the bridge has started"

// StartsBridge reports whether a coverage is such a one.
func StartsBridge(coverage events.Coverage) bool {
	return slices.ContainsFunc(coverage.Kinds, func(kind events.KindCoverage) bool { return kind.Reason == BridgeStarted })
}

// Name names a hub's stream or bucket. Hub names hold no underscore.
func Name(hub, part string) string { return "fleetfold_" + hub + "_" + part }

// Split undoes [Name]. It returns nothing for any other name.
func Split(name string) (hub, part string) {
	words := strings.Split(name, "_")
	if len(words) != 3 || name != Name(words[1], words[2]) {
		return "", ""
	}
	return words[1], words[2]
}

// Lost is the error for a stream of facts that ends before one which it is known to have reached.
func Lost(name string, last, reached uint64) error {
	return &events.ChainError{Sequence: last + 1, Problem: fmt.Sprintf(
		`is missing or damaged in stream %s, which now ends at %d and had reached %d: restore a backup, or see "fleetfold repair"`, name, last, reached)}
}
