package events

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	headerFactSequence = "ce-factseq"
	headerFactIndex    = "ce-factindex"
	headerFactLast     = "ce-factlast"
	headerRulesVersion = "ce-rulesversion"
	headerEpoch        = "ce-epoch"
	headerCorrection   = "ce-correction"
)

// A Projection is one fold over a hub's facts, with a decision stream of its own.
type Projection string

// The projections.
const (
	ProjectionPlacement  Projection = "placement"
	ProjectionCompliance Projection = "compliance"
	ProjectionEviction   Projection = "eviction"
	ProjectionClusters   Projection = "clusters"
	ProjectionResources  Projection = "resources"
	ProjectionRuns       Projection = "runs"
	ProjectionWorks      Projection = "works"
)

// Projections returns every projection, in the order in which a fold runs them.
func Projections() []Projection {
	return []Projection{
		ProjectionPlacement, ProjectionCompliance, ProjectionEviction, ProjectionClusters, ProjectionResources, ProjectionRuns, ProjectionWorks,
	}
}

// Optional reports whether the projection has no decisions, and no stream, until the log shows an object
// that it is about. A subscriber gets its decisions only by asking for them.
func (p Projection) Optional() bool { return p == ProjectionRuns || p == ProjectionWorks }

// A Decision is one change to one key of a projection. The same facts give the same bytes.
type Decision struct {
	Origin
	// Type is the [Entity.Type] of the key that changed.
	Type string
	// Subject is the NATS subject without [DecisionPrefix]. A key keeps one subject for good.
	Subject string
	// Data is the exact, uncompressed JSON of the [Change].
	Data []byte
}

// Origin says what caused a decision, and so fixes its place in its stream and its id.
type Origin struct {
	Log        uuid.UUID
	Projection Projection
	// Epoch changes when a lost stream cannot be rebuilt as it was. Stream positions hold within one epoch.
	Epoch string
	// RulesVersion is the version of the projection's rules that decided.
	RulesVersion int
	// Fact and Time are the sequence and time of the fact that caused the decision.
	Fact uint64
	Time time.Time
	// Index counts the projection's decisions for that fact, from 0.
	Index int
	// Last marks the final one, after which the projection's keys are consistent with each other.
	Last bool
	// Correction marks a decision that brings the stream in line with new rules or a new epoch,
	// rather than with a change on the hub.
	Correction bool
}

// Epoch names a stream that was begun under a rules version, after a log's first facts were pruned
// (0 if none were). Those two fix every byte, so a stream rebuilt under the same epoch is identical.
func Epoch(rulesVersion int, prunedThrough uint64) string {
	return fmt.Sprintf("%d.%d", rulesVersion, prunedThrough)
}

// ID returns the event's id, a UUIDv5.
func (o Origin) ID() uuid.UUID {
	return uuid.NewSHA1(o.Log, fmt.Appendf(nil, "%s/%s/%d/%d/%d", o.Projection, o.Epoch, o.RulesVersion, o.Fact, o.Index))
}

// Decide wraps a change as a decision.
func (o Origin) Decide(change Change) (Decision, error) {
	data, err := Marshal(change)
	if err != nil {
		return Decision{}, fmt.Errorf("encode the decision on %s: %w", change.Key, err)
	}
	return Decision{Origin: o, Type: change.Entity.Type(), Subject: change.Subject(o.Projection), Data: data}, nil
}

// DecideAll wraps the changes that one fact caused, numbering them from o.Index and marking the last.
// It ends at the first error.
func (o Origin) DecideAll(changes []Change) iter.Seq2[Decision, error] {
	return func(yield func(Decision, error) bool) {
		for i, change := range changes {
			origin := o
			origin.Index, origin.Last = o.Index+i, i == len(changes)-1
			if decision, err := origin.Decide(change); !yield(decision, err) || err != nil {
				return
			}
		}
	}
}

func (d Decision) attributes() []attribute {
	attributes := append(coreAttributes(d.ID().String(), d.Log, d.Type, d.Subject, d.Time),
		attribute{headerFactSequence, formatNumber(d.Fact)},
		attribute{headerFactIndex, strconv.Itoa(d.Index)},
		attribute{headerFactLast, strconv.FormatBool(d.Last)},
		attribute{headerRulesVersion, strconv.Itoa(d.RulesVersion)},
		attribute{headerEpoch, d.Epoch},
	)
	if d.Correction {
		attributes = append(attributes, attribute{headerCorrection, "true"})
	}
	return attributes
}

// Header returns the decision's attributes as the headers of a binary-mode CloudEvent.
func (d Decision) Header() Header { return binaryMode(d.attributes()) }

// Structured returns the decision as a structured CloudEvent on one line.
func (d Decision) Structured() ([]byte, error) { return structuredMode(d.attributes(), d.Data) }

// Equal reports whether two decisions are the same event, byte for byte.
func (d Decision) Equal(other Decision) bool {
	sameTime := d.Time.Equal(other.Time)
	other.Time = d.Time
	return sameTime && d.Origin == other.Origin && d.Type == other.Type && d.Subject == other.Subject &&
		string(d.Data) == string(other.Data)
}

// ParseDecision reads a binary-mode CloudEvent.
func ParseDecision(header Header, data []byte) (Decision, error) {
	r := readAttributes(header)
	d := Decision{
		Origin: Origin{
			Log:          r.log(),
			Epoch:        r.text(headerEpoch),
			RulesVersion: r.integer(headerRulesVersion),
			Fact:         r.number(headerFactSequence),
			Time:         r.time(),
			Index:        r.integer(headerFactIndex),
			Last:         r.boolean(headerFactLast),
			Correction:   header[headerCorrection] != nil && r.boolean(headerCorrection),
		},
		Type:    r.text(headerType),
		Subject: r.text(headerSubject),
		Data:    data,
	}
	projection, _, _ := strings.Cut(d.Subject, ".")
	d.Projection = Projection(projection)
	r.expect(headerID, d.ID().String())
	if r.err != nil {
		return Decision{}, r.err
	}
	return d, nil
}
