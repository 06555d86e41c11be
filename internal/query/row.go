package query

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/viewjson"
)

// A Row is a stored decision, taken apart as far as can be done without decoding its value.
type Row struct {
	events.Origin
	// Sequence is its place in its stream.
	Sequence uint64
	Head
	// Value is JSON, and empty in a tombstone.
	Value string
	// Whole is set only if the fields above do not give the decision back, as with one of a later release.
	Whole *events.Decision
}

// A Head is an [events.Change] without its value.
type Head struct {
	events.Key
	Event         events.KeyEvent `json:"event"`
	State         string          `json:"state,omitempty"`
	PreviousState string          `json:"previousState,omitempty"`
}

// valueMember cannot stand inside a JSON string, whose quotes are escaped.
const valueMember = `,"value":`

// NewRow returns an [*eventlog.DecisionError] for a decision whose data is not a change.
func NewRow(stored eventlog.StoredDecision) (Row, error) {
	row := Row{Origin: stored.Origin, Sequence: stored.Sequence}
	head, value, found := bytes.Cut(stored.Data, []byte(valueMember))
	if found {
		head, row.Value = append(slices.Clip(head), '}'), string(bytes.TrimSuffix(value, []byte("}")))
	}
	var err error
	if !viewjson.Unmarshal(head, &row.Head) {
		row.Head = Head{}
		err = json.Unmarshal(head, &row.Head)
	}
	if err == nil && (row.Entity == "" || found == (row.Event == events.KeyRemoved)) {
		err = errors.New("it is not a change")
	}
	if err != nil {
		return Row{}, row.Damaged(err)
	}
	if !row.Stored().Equal(stored.Decision) {
		row.Whole = &stored.Decision
	}
	return row, nil
}

// RowOf returns the row of a change that is not stored.
func RowOf(origin events.Origin, sequence uint64, change events.Change) (Row, error) {
	decision, err := origin.Decide(change)
	if err != nil {
		return Row{}, err
	}
	return NewRow(eventlog.StoredDecision{Decision: decision, Sequence: sequence})
}

// Damaged names the decision in an error about its content.
func (r *Row) Damaged(err error) error {
	return &eventlog.DecisionError{Projection: r.Projection, Sequence: r.Sequence, Problem: "is damaged: " + err.Error()}
}

// Stored returns the decision, byte for byte.
func (r *Row) Stored() eventlog.StoredDecision {
	if r.Whole != nil {
		return eventlog.StoredDecision{Decision: *r.Whole, Sequence: r.Sequence}
	}
	data, _ := events.Marshal(r.Head) // Text always encodes.
	if r.Value != "" {
		data = append(append(append(data[:len(data)-1], valueMember...), r.Value...), '}')
	}
	decision := events.Decision{Origin: r.Origin, Type: r.Entity.Type(), Subject: r.Subject(r.Projection), Data: data}
	return eventlog.StoredDecision{Decision: decision, Sequence: r.Sequence}
}

// Change decodes the row. It leaves out the value of an entity of a later release.
func (r *Row) Change() (events.Change, error) {
	change := events.Change{Key: r.Key, Event: r.Event, State: r.State, PreviousState: r.PreviousState}
	if r.Value == "" {
		return change, nil
	}
	change.Value = r.Entity.NewValue()
	if change.Value == nil || viewjson.Unmarshal([]byte(r.Value), change.Value) {
		return change, nil
	}
	change.Value = r.Entity.NewValue()
	if err := json.Unmarshal([]byte(r.Value), change.Value); err != nil {
		return events.Change{}, r.Damaged(err)
	}
	return change, nil
}

// Compare orders rows by the facts that caused them, then by projection, then as their stream does.
func (r *Row) Compare(other *Row) int {
	if r.Fact != other.Fact || r.Projection == other.Projection {
		return cmp.Or(cmp.Compare(r.Fact, other.Fact), cmp.Compare(r.Sequence, other.Sequence))
	}
	return cmp.Compare(slices.Index(events.Projections(), r.Projection), slices.Index(events.Projections(), other.Projection))
}

// CompareKeys orders rows by their keys.
func (r *Row) CompareKeys(other *Row) int { return r.Key.Compare(other.Key) }

// A FlatFact is a fact whose data package codec copies at once, and not byte by byte.
type FlatFact struct {
	Rest events.Fact
	Data string
}

// Flatten is the reverse of [FlatFact.Fact].
func Flatten(fact events.Fact) FlatFact {
	data := string(fact.Data)
	fact.Data = nil
	return FlatFact{fact, data}
}

// Fact is the reverse of [Flatten].
func (f FlatFact) Fact() events.Fact {
	f.Rest.Data = []byte(f.Data)
	return f.Rest
}
