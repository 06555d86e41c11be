package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// ErrNoDecisions means that no worker has created the projection's stream yet.
var ErrNoDecisions = errors.New("no worker has started on it")

// A Decisions reads one projection's stream. It is safe for concurrent use.
type Decisions struct {
	hub        *Hub
	projection events.Projection
	stream     *stream
	strict     bool
}

// A StoredDecision is a decision and its place in its stream.
type StoredDecision struct {
	events.Decision
	// Sequence counts from 1. A stream rebuilt under the same epoch gives each decision the same one.
	Sequence uint64
}

// A DecisionError names a decision that is missing from its stream, or cannot be read.
type DecisionError struct {
	Projection events.Projection
	Sequence   uint64
	Problem    string
}

func (e *DecisionError) Error() string {
	return fmt.Sprintf("%s decision %d %s", e.Projection, e.Sequence, e.Problem)
}

// Size is how much a stream holds.
type Size struct {
	Events uint64 `json:"events"`
	// Bytes is counted before compression, as the cap is.
	Bytes uint64 `json:"bytes"`
	// MaxBytes is the stream's cap, or 0 if it has none.
	MaxBytes int64 `json:"maxBytes,omitzero"`
}

func sizeOf(info *jetstream.StreamInfo) Size {
	return Size{Events: info.State.Msgs, Bytes: info.State.Bytes, MaxBytes: max(info.Config.MaxBytes, 0)}
}

// Decisions opens a projection's stream for reading. It returns [ErrNoDecisions] if there is none,
// but for an optional projection, which has none until its first decision and reads as empty.
func (h *Hub) Decisions(ctx context.Context, projection events.Projection) (*Decisions, error) {
	stream, err := h.store.openStream(ctx, resourceName(h.name, string(projection)))
	if err != nil || stream == nil && !projection.Optional() {
		return nil, cmp.Or(err, fmt.Errorf("hub %q, projection %s: %w", h.name, projection, ErrNoDecisions))
	}
	return &Decisions{hub: h, projection: projection, stream: stream}, nil
}

// Strict returns a reader of the same stream that takes an unknown attribute for damage.
//
// Deprecated: internal to fleetfold. Use archive.VerifyLog.
func (d *Decisions) Strict() *Decisions {
	return &Decisions{hub: d.hub, projection: d.projection, stream: d.stream, strict: true}
}

// Size returns how much the stream holds. It fails if the count shows some decisions to be missing.
func (d *Decisions) Size(ctx context.Context) (Size, error) {
	if d.dormant() {
		return Size{}, nil
	}
	info, err := d.stream.current(ctx)
	if err != nil {
		return Size{}, err
	}
	return sizeOf(info), d.checkNoHole(ctx, info.State)
}

// checkNoHole notices a block that is gone, since a pruning says how many decisions it keeps.
func (d *Decisions) checkNoHole(ctx context.Context, state jetstream.StreamState) error {
	if state.Msgs == state.LastSeq || state.Msgs == 0 {
		return nil
	}
	pruning, err := d.hub.Pruning(ctx)
	if err != nil {
		return err
	}
	floor, err := d.Floor(ctx, pruning)
	if err != nil || floor > 0 && state.Msgs+floor >= state.LastSeq+pruning.Streams.Of(d.projection).Kept {
		return err
	}
	return d.firstFault(ctx, state.LastSeq)
}

// firstFault reads the stream up to a sequence, to name a decision that is known to be bad.
func (d *Decisions) firstFault(ctx context.Context, through uint64) error {
	for _, err := range d.Read(ctx, 0, through) {
		if err != nil {
			return err
		}
	}
	return nil
}

// Tail returns the last decision, or the zero value if the stream is empty.
func (d *Decisions) Tail(ctx context.Context) (StoredDecision, error) {
	if d.dormant() {
		return StoredDecision{}, nil
	}
	info, err := d.stream.current(ctx)
	if err != nil || info.State.LastSeq == 0 {
		return StoredDecision{}, err
	}
	return d.At(ctx, info.State.LastSeq)
}

// At returns the decision at a sequence, or a [*DecisionError].
func (d *Decisions) At(ctx context.Context, sequence uint64) (StoredDecision, error) {
	if d.dormant() {
		return StoredDecision{}, d.missing(sequence)
	}
	msg, err := d.stream.at(ctx, sequence)
	if msg == nil {
		return StoredDecision{}, cmp.Or(err, d.missing(sequence))
	}
	return d.parse(msg)
}

// LastOn returns the last decision on a key, or the zero value if there is none.
func (d *Decisions) LastOn(ctx context.Context, key events.Key) (StoredDecision, error) {
	if d.dormant() {
		return StoredDecision{}, nil
	}
	msg, err := d.stream.lastOn(ctx, events.DecisionPrefix(d.hub.name)+key.Subject(d.projection), d.firstFault)
	if msg == nil {
		return StoredDecision{}, err
	}
	return d.parse(msg)
}

// Read yields the decisions after one sequence, up to and including another that exists, or without
// end for [Follow]. Filters are decision subjects, which may hold NATS wildcards and must not
// overlap. A missing decision ends the read with a [*DecisionError]: at once without filters, and with them
// at the stream's end, if the read gets there. Without filters a pruned one ends it with a [*PrunedError];
// but a read from 0 yields what a pruning has kept.
func (d *Decisions) Read(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[StoredDecision, error] {
	if d.dormant() {
		return d.readDormant(ctx, after, through, filters)
	}
	if len(filters) > 0 {
		return flow.Map(d.stream.read(ctx, query{after: after, through: through, filters: d.subjects(filters), firstFault: d.firstFault}), d.parse)
	}
	decisions := flow.Map(d.stream.read(ctx, query{after: after, through: through, contiguous: true}), d.parse)
	return func(yield func(StoredDecision, error) bool) {
		last, floor := after, uint64(0)
		for decision, err := range decisions {
			if err == nil && decision.Sequence != last+1 {
				err = d.explainHole(ctx, after > 0, last, decision.Sequence, &floor)
			}
			if !yield(decision, err) || err != nil {
				return
			}
			last = decision.Sequence
		}
		if last < through {
			yield(StoredDecision{}, d.missing(last+1))
		}
	}
}

// Last yields the last decision on each subject that matches the filters, tombstones included, in
// the stream's order. It may yield earlier ones too, so the caller lets later ones win. What it
// yields is the whole state as of the final decision yielded.
func (d *Decisions) Last(ctx context.Context, filters ...string) iter.Seq2[StoredDecision, error] {
	if d.dormant() {
		return d.readDormant(ctx, 0, 0, nil)
	}
	return flow.Map(d.stream.read(ctx, query{through: Follow - 1, filters: d.subjects(filters), lastPerSubject: true}), d.parse)
}

// State returns the state that the stream's decisions add up to.
func (d *Decisions) State(ctx context.Context) (events.State, error) {
	state := events.State{}
	for decision, err := range d.Last(ctx) {
		if err != nil {
			return nil, err
		}
		change, err := decision.Change()
		if errors.Is(err, events.ErrUnknownEntity) {
			continue
		}
		if err != nil {
			return nil, err
		}
		state.Apply(change)
	}
	return state, nil
}

// Search returns the sequence of the last decision for which before holds, or 0. The decisions for
// which it holds must all precede the others, as with a bound on their fact or their time.
func (d *Decisions) Search(ctx context.Context, before func(events.Decision) bool) (uint64, error) {
	if d.dormant() {
		return 0, nil
	}
	info, err := d.stream.current(ctx)
	if err != nil {
		return 0, err
	}
	low, high := uint64(0), info.State.LastSeq
	for low < high {
		middle := high - (high-low)/2
		// Asking by subject finds the next decision where the stream has a hole.
		msg, err := d.stream.get(ctx, middle, jetstream.WithGetMsgSubject(d.stream.info.Config.Subjects[0]))
		if err != nil {
			return 0, err
		}
		if msg == nil || msg.sequence > high {
			high = middle - 1
			continue
		}
		decision, err := d.parse(msg)
		if err != nil {
			return 0, err
		}
		if before(decision.Decision) {
			low = decision.Sequence
		} else {
			high = middle - 1
		}
	}
	return low, nil
}

func (d *Decisions) subjects(filters []string) []string {
	return prefixed(events.DecisionPrefix(d.hub.name), filters)
}

func (d *Decisions) parse(msg *message) (StoredDecision, error) {
	var decision events.Decision
	data, err := msg.data()
	if err == nil {
		decision, err = events.ParseDecision(msg.header, data)
	}
	if err == nil && d.strict {
		err = events.CheckNoOthers(msg.header, decision.Header())
	}
	if err == nil && msg.subject != events.DecisionPrefix(d.hub.name)+decision.Subject {
		err = errors.New("it is stored under another subject than its own")
	}
	if err != nil {
		return StoredDecision{}, &DecisionError{d.projection, msg.sequence, "is damaged: " + err.Error()}
	}
	return StoredDecision{Decision: decision, Sequence: msg.sequence}, nil
}

func (d *Decisions) missing(sequence uint64) error {
	return &DecisionError{d.projection, sequence, "is missing or damaged in the store (stream " + resourceName(d.hub.name, string(d.projection)) + ")"}
}
