package events

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"
)

const (
	headerPreviousHash = "ce-prevhash"
	headerHash         = "ce-hash"
)

// ErrNewerFormat means that a later release wrote the log in a format that this one cannot read.
var ErrNewerFormat = errors.New("the log's format is newer than this release reads: upgrade fleetfold")

// A Fact is one entry of a hub's log: something that was observed, in the order of observation.
type Fact struct {
	// Position is this fact's own place in the chain. Its Sequence is the event's id.
	Position
	// Previous is the hash of the fact before, or zero in the first.
	Previous Hash
	// Type is one of the Fact… constants, or a type that a later release added.
	Type string
	// Subject is the NATS subject without [FactPrefix].
	Subject string
	// Data is the exact, uncompressed JSON that the hash covers.
	Data []byte
}

// A Position identifies a log up to and including one fact. The zero value precedes every log.
type Position struct {
	// Log is the log's identity. It does not depend on the hub's name.
	Log uuid.UUID `json:"log"`
	// Sequence counts from 1 without gaps.
	Sequence uint64 `json:"sequence"`
	// Time is fact time, which never decreases along a log.
	Time time.Time `json:"time"`
	// Hash covers the fact and, through its predecessor's hash, all before it.
	Hash Hash `json:"hash"`
}

// Next returns the fact that follows p and records body. A time before p's is raised to it.
// The first fact of a log must be a [LogOpened], and no other may be.
func (p Position) Next(at time.Time, body Body) (Fact, error) {
	opened, opens := body.(LogOpened)
	if opens != (p.Sequence == 0) {
		return Fact{}, fmt.Errorf("a %s cannot be fact %d of a log", body.factType(), p.Sequence+1)
	}
	if opens {
		p.Log = opened.Log
	}
	data, err := Marshal(body)
	if err != nil {
		return Fact{}, fmt.Errorf("encode a %s: %w", body.factType(), err)
	}
	if at.Before(p.Time) {
		at = p.Time
	}
	if at.UTC().Year() > 9999 {
		return Fact{}, fmt.Errorf("a fact cannot be dated %s: RFC 3339 ends with the year 9999", formatTime(at))
	}
	return p.Link(at, body.factType(), body.subject(), data), nil
}

// Link returns the fact that follows p in p's log and has exactly this time and content.
func (p Position) Link(at time.Time, factType, subject string, data []byte) Fact {
	fact := Fact{
		Position: Position{Log: p.Log, Sequence: p.Sequence + 1, Time: at.UTC()},
		Previous: p.Hash,
		Type:     factType,
		Subject:  subject,
		Data:     data,
	}
	fact.Hash = fact.sum()
	return fact
}

// A ChainError names the first fact at which a log is not what was written.
type ChainError struct {
	Sequence uint64
	Problem  string
}

func (e *ChainError) Error() string { return fmt.Sprintf("fact %d %s", e.Sequence, e.Problem) }

// Check returns a [*ChainError] unless next is the fact that follows p, and [ErrNewerFormat] if it
// opens a log that this release cannot read.
func (p Position) Check(next Fact) error {
	problem := ""
	switch {
	case next.Sequence != p.Sequence+1:
		problem = fmt.Sprintf("is missing or out of place: fact %d stands there", next.Sequence)
	case p.Sequence > 0 && next.Log != p.Log:
		problem = "belongs to another log, " + next.Log.String()
	case next.Previous != p.Hash:
		problem = "does not carry the hash of the fact before it"
	case next.Time.Before(p.Time):
		problem = "is dated before the fact before it"
	case p.Sequence == 0:
		return checkOpening(next)
	default:
		return nil
	}
	return &ChainError{Sequence: p.Sequence + 1, Problem: problem}
}

func checkOpening(first Fact) error {
	var opened LogOpened
	if first.Type != FactLogOpened || json.Unmarshal(first.Data, &opened) != nil {
		return &ChainError{Sequence: 1, Problem: "does not open a log"}
	}
	if opened.Format > Format {
		return fmt.Errorf("format %d: %w", opened.Format, ErrNewerFormat)
	}
	return nil
}

func (f Fact) sum() Hash {
	lines := appendNumber(make([]byte, 0, 512), f.Sequence)
	lines = appendSource(append(lines, '\n'), f.Log)
	for _, line := range [...]string{f.Type, f.Subject} {
		lines = append(append(lines, '\n'), line...)
	}
	lines = appendTime(append(lines, '\n'), f.Time)
	lines = append(hex.AppendEncode(append(lines, '\n'), f.Previous[:]), '\n')
	hash := sha256.New()
	hash.Write(lines)
	hash.Write(f.Data)
	return Hash(hash.Sum(lines[:0]))
}

func (f Fact) attributes() []attribute {
	return append(coreAttributes(formatNumber(f.Sequence), f.Log, f.Type, f.Subject, f.Time),
		attribute{headerPreviousHash, f.Previous.String()},
		attribute{headerHash, f.Hash.String()},
	)
}

// Header returns the fact's attributes as the headers of a binary-mode CloudEvent.
func (f Fact) Header() Header { return binaryMode(f.attributes()) }

// Structured returns the fact as a structured CloudEvent on one line.
func (f Fact) Structured() ([]byte, error) { return structuredMode(f.attributes(), f.Data) }

// ParseFact reads a binary-mode CloudEvent, and checks the fact against its own hash.
func ParseFact(header Header, data []byte) (Fact, error) {
	r := readAttributes(header)
	fact := Fact{
		Position: Position{Log: r.log(), Sequence: r.number(headerID), Time: r.time(), Hash: r.hash(headerHash)},
		Previous: r.hash(headerPreviousHash),
		Type:     r.text(headerType),
		Subject:  r.text(headerSubject),
		Data:     data,
	}
	if r.err != nil {
		return Fact{}, r.err
	}
	if fact.sum() != fact.Hash {
		return Fact{}, errors.New("its content does not match its hash")
	}
	return fact, nil
}

// A Hash is a SHA-256 digest, written as 64 lower-case hex digits.
type Hash [sha256.Size]byte

// ParseHash reads 64 hex digits.
func ParseHash(text string) (Hash, error) {
	raw, err := hex.AppendDecode(make([]byte, 0, sha256.Size), append(make([]byte, 0, 2*sha256.Size), text...))
	if err != nil || len(raw) != sha256.Size {
		return Hash{}, fmt.Errorf("%q is not a hash of 64 hex digits", text)
	}
	return Hash(raw), nil
}

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (h *Hash) UnmarshalText(text []byte) (err error) {
	*h, err = ParseHash(string(text))
	return err
}
