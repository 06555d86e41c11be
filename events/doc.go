// Package events is fleetfold's vocabulary: the facts that a bridge records, the decisions that
// workers derive from them, the subjects that both travel on, and their coding as CloudEvents 1.0.
//
// A [Fact] and a [Decision] are envelopes around exact JSON bytes. [Fact.Body] and
// [Decision.Change] give the typed content. docs/log-format.md specifies the same format for
// readers in other languages.
package events

// Format is the version of the log's format that this release writes, and the newest that it reads.
const Format = 1

// DefaultHub names the hub when the user names none.
const DefaultHub = "default"
