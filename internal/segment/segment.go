// Package segment reads and writes the immutable files into which a log's old facts and decisions are sealed.
//
// A segment is a header, blocks that are compressed one by one, and a table of them. The log's chain has the
// digest of a [Catalog], which has that of each table, which has that of each block. So every byte that is
// read is checked against the log. docs/sealing.md gives the format.
package segment

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/fleetfold/fleetfold/events"
)

// Format is the version of the files. Every release reads all the earlier ones.
const Format = 1

// magic begins a segment. The table's offset, size and digest follow.
const (
	magic      = "fleetfold segment\n"
	headerSize = len(magic) + 8 + 8 + len(events.Hash{})
)

// An Entry names a segment, and says what it holds.
type Entry struct {
	Name string `json:"name"`
	// The segment has the facts after After, up to and including Through. Even before a log's first fact, After names the log.
	After   events.Position `json:"after"`
	Through events.Position `json:"through"`
	// Streams gives the sequence of each projection's last decision so far.
	Streams map[events.Projection]uint64 `json:"streams"`
	Events  uint64                       `json:"events"`
	// Opening is set if the segment also has the state at After: a base, and each key's last decision.
	Opening *Opening `json:"opening,omitzero"`
	Table   Extent   `json:"table"`
}

// An Opening spares a reader the segments before its own.
type Opening struct {
	// Base is the digest of the base, and Rules are the versions that made it, if they are known.
	Base    events.Hash               `json:"base"`
	Rules   map[events.Projection]int `json:"rules,omitempty"`
	Streams events.PrunedStreams      `json:"streams"`
}

// Size returns the segment's length in bytes.
func (e *Entry) Size() int64 { return e.Table.Offset + e.Table.Size }

// An Extent is one compressed part of a segment.
type Extent struct {
	Offset int64       `json:"offset"`
	Size   int64       `json:"size"`
	Digest events.Hash `json:"digest"`
}

// A table lists a segment's blocks.
type table struct {
	Format int `json:"format"`
	// Own lacks what the table's digest decides. With Previous it lets the segments be found without their store.
	Own       Entry                                 `json:"own"`
	Previous  *Entry                                `json:"previous,omitzero"`
	Facts     []factBlock                           `json:"facts"`
	Decisions map[events.Projection][]decisionBlock `json:"decisions"`
	// Base and Kept are the opening.
	Base []Extent                              `json:"base,omitempty"`
	Kept map[events.Projection][]decisionBlock `json:"kept,omitempty"`
}

type factBlock struct {
	Extent
	After   events.Position `json:"after"`
	Through events.Position `json:"through"`
	Summary summary         `json:"summary"`
}

type decisionBlock struct {
	Extent
	// Sequence is that of the last decision.
	Sequence  uint64  `json:"sequence"`
	FirstFact uint64  `json:"firstFact"`
	LastFact  uint64  `json:"lastFact"`
	Summary   summary `json:"summary"`
}

// A Decision has its sequence in its stream.
type Decision struct {
	events.Decision
	Sequence uint64
}

// ErrDamaged means that a segment is not what was written.
var ErrDamaged = errors.New("is damaged")

// An Error names a segment that cannot be read.
type Error struct {
	Place string
	Entry Entry
	Err   error
}

func (e *Error) Error() string {
	problem := "cannot be read: " + e.Err.Error()
	if errors.Is(e.Err, fs.ErrNotExist) {
		problem = "is missing: put it back or, if the archive has moved, name its place with --segments"
	} else if errors.Is(e.Err, ErrDamaged) {
		problem = e.Err.Error()
	}
	if e.Entry.Through.Sequence == 0 {
		return fmt.Sprintf("segment %s/%s %s", e.Place, e.Entry.Name, problem)
	}
	return fmt.Sprintf("segment %s/%s, with facts %d to %d, %s", e.Place, e.Entry.Name, e.Entry.After.Sequence+1, e.Entry.Through.Sequence, problem)
}

func (e *Error) Unwrap() error { return e.Err }

// Lost tells a segment that is missing or damaged from an archive that is out of reach.
func (e *Error) Lost() bool { return errors.Is(e.Err, fs.ErrNotExist) || errors.Is(e.Err, ErrDamaged) }
