package events

import (
	"strings"
	"time"

	"github.com/google/uuid"
)

const archiveTypePrefix = "fleetfold.archive."

// The CloudEvents types that occur in archives alone.
const (
	// ArchiveBase carries one [BaseRecord] of a pruned log. Its subject is the base's digest.
	ArchiveBase = archiveTypePrefix + "base.v1"
	// ArchiveUndecided carries [Undecided], and ends an archive that lacks its last decisions.
	ArchiveUndecided = archiveTypePrefix + "undecided.v1"
)

// Undecided says that an archive was exported while the worker was behind.
//
// Deprecated: internal to fleetfold. Read and check archives with package archive.
type Undecided struct {
	// Decisions counts those that each projection's stream was still to get.
	Decisions map[Projection]uint64 `json:"decisions"`
}

// An ArchiveEvent is a line of an archive that is neither a fact nor a decision.
//
// Deprecated: internal to fleetfold. Read and check archives with package archive.
type ArchiveEvent struct {
	Log               uuid.UUID
	ID, Type, Subject string
	Time              time.Time
	Data              []byte
}

func (e ArchiveEvent) attributes() []attribute {
	return coreAttributes(e.ID, e.Log, e.Type, e.Subject, e.Time)
}

// Header returns the event's attributes as the headers of a binary-mode CloudEvent.
func (e ArchiveEvent) Header() Header { return binaryMode(e.attributes()) }

// Structured returns the event as a structured CloudEvent on one line.
func (e ArchiveEvent) Structured() ([]byte, error) { return structuredMode(e.attributes(), e.Data) }

// IsArchiveEvent tells an [ArchiveEvent]'s header from a fact's or a decision's.
//
// Deprecated: internal to fleetfold. Read and check archives with package archive.
func IsArchiveEvent(header Header) bool {
	values := header[headerType]
	return len(values) > 0 && strings.HasPrefix(values[0], archiveTypePrefix)
}

// ParseArchiveEvent reads a binary-mode CloudEvent.
//
// Deprecated: internal to fleetfold. Read and check archives with package archive.
func ParseArchiveEvent(header Header, data []byte) (ArchiveEvent, error) {
	r := readAttributes(header)
	event := ArchiveEvent{
		Log: r.log(), ID: r.text(headerID), Type: r.text(headerType), Subject: r.text(headerSubject), Time: r.time(), Data: data,
	}
	return event, r.err
}
