package events

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrUnknownEntity means that a later release added the entity. A reader passes over such decisions.
var ErrUnknownEntity = errors.New("the decision's entity is not known to this release")

// A Key names one small piece of a hub's derived state. No two projections share a key.
type Key struct {
	Entity    Entity `json:"entity"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Cluster is set for the entities that have one key for each cluster.
	Cluster string `json:"cluster,omitempty"`
	// Item tells apart keys that would otherwise be equal. Each entity says what it holds.
	Item string `json:"item,omitempty"`
}

// Subject returns PROJECTION.ENTITY.NAMESPACE.NAME, followed by the cluster and the item where the
// key has them.
func (k Key) Subject(projection Projection) string {
	names := append(make([]string, 0, 4), k.Namespace, k.Name)
	if k.Entity.PerCluster() {
		names = append(names, k.Cluster)
	}
	if k.Item != "" {
		names = append(names, k.Item)
	}
	return subject(string(projection)+"."+string(k.Entity), names...)
}

// Compare orders keys by namespace and name, and puts parts before the roll-ups that follow from them.
func (k Key) Compare(other Key) int {
	if c := cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name)); c != 0 {
		return c
	}
	if k.Entity != other.Entity {
		return cmp.Compare(k.Entity.rank(), other.Entity.rank())
	}
	return cmp.Or(cmp.Compare(k.Cluster, other.Cluster), cmp.Compare(k.Item, other.Item))
}

func (k Key) String() string {
	text := string(k.Entity) + " " + QualifiedName(k.Namespace, k.Name)
	if k.Cluster != "" {
		text += " on " + k.Cluster
	}
	if k.Item != "" {
		text += " (" + k.Item + ")"
	}
	return text
}

// A Value is what a key holds: a pointer to the struct of its entity. Values are never modified
// once they are published.
type Value interface {
	// State sums the value up in one word, such as "Available" or "NonCompliant".
	State() string
	// Detail says in a sentence what the state leaves out, or is empty. It may hold a hub's text.
	Detail() string
}

// KeyEvent says what happened to a key.
type KeyEvent string

// What can happen to a key. A warning is raised by KeyAdded and cleared by KeyRemoved.
const (
	KeyAdded   KeyEvent = "added"
	KeyChanged KeyEvent = "changed"
	KeyRemoved KeyEvent = "removed"
)

// A Change is the content of a decision: a key's whole new value, or its tombstone.
type Change struct {
	Key
	Event KeyEvent `json:"event"`
	// State is the new value's state. A tombstone has none.
	State string `json:"state,omitempty"`
	// PreviousState is the state that the key had before. An added key had none.
	PreviousState string `json:"previousState,omitempty"`
	// Value is nil in a tombstone.
	Value Value `json:"value,omitzero"`
}

// NewChange describes a key going from one value to another. Either may be nil.
func NewChange(key Key, before, after Value) Change {
	change := Change{Key: key, Event: KeyChanged, Value: after}
	if before == nil {
		change.Event = KeyAdded
	} else {
		change.PreviousState = before.State()
	}
	if after == nil {
		change.Event = KeyRemoved
	} else {
		change.State = after.State()
	}
	return change
}

// ParseChange decodes the JSON of a change. It returns [ErrUnknownEntity], with all but the value
// filled in, for an entity of a later release.
func ParseChange(data []byte) (Change, error) {
	var raw struct {
		Change
		Value jsontext.Value `json:"value"`
	}
	if err := json.Unmarshal(data, &raw); err != nil {
		return Change{}, fmt.Errorf("decode a decision: %w", err)
	}
	value := raw.Entity.NewValue()
	if value == nil {
		return raw.Change, fmt.Errorf("%q: %w", raw.Entity, ErrUnknownEntity)
	}
	if raw.Event != KeyRemoved {
		if err := json.Unmarshal(raw.Value, value); err != nil {
			return Change{}, fmt.Errorf("decode the decision on %s: %w", raw.Key, err)
		}
		raw.Change.Value = value
	}
	return raw.Change, nil
}

// Change decodes the decision's data, as [ParseChange] does.
func (d Decision) Change() (Change, error) { return ParseChange(d.Data) }

// SortChanges puts one projection's changes for one fact in the order in which they are published.
//
// Deprecated: internal to fleetfold. [State.Diff] and the folds give changes in order.
func SortChanges(changes []Change) {
	slices.SortFunc(changes, func(a, b Change) int { return a.Compare(b.Key) })
}
