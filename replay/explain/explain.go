// Package explain says why a key has, or had, its state: the rule that decided, its inputs and
// arithmetic, and the facts that last changed those inputs. It says only what the log shows.
package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// ErrNotFound means that the log shows nothing of that name or id, up to the point asked for.
var ErrNotFound = errors.New("there is nothing to explain")

// Options say at which point to explain.
type Options struct {
	At replay.Point
	replay.Options
}

// An Explanation is about one key. All its sentences may hold a hub's text.
type Explanation struct {
	events.Key
	// At is the last fact that the explanation rests on.
	At events.Position `json:"at"`
	// State is empty for a key that was removed.
	State   string `json:"state,omitempty"`
	Summary string `json:"summary"`
	// Rule states the rule that decided, and Reasoning applies it.
	Rule      string   `json:"rule"`
	Reasoning []string `json:"reasoning"`
	Inputs    []Input  `json:"inputs"`
	// Removals are the latest bindings that a placement lost, oldest first.
	Removals []Removal `json:"removals,omitempty"`
	// Edits are the last that were made to the inputs and to what is related to them, oldest first.
	Edits []replay.Edit `json:"edits,omitempty"`
	// Decision is the last stored one on the key, unless no worker has stored any.
	Decision *Decision `json:"decision,omitzero"`
	Notes    []string  `json:"notes,omitempty"`
}

// The parts of an explanation that the projections write.
type (
	// An Input is an object that the rule read, and the fact that last changed what it read there.
	Input = fold.Input
	// A Citation names the fact that shows something.
	Citation = fold.Citation
	// Seen says how the bridge learned of a change, and so what its fact's time means.
	Seen = fold.Seen
	// A Removal is a binding that is unscheduled, deleting or gone.
	Removal = fold.Removal
	// Cause says why a binding was removed.
	Cause = fold.Cause
)

// The ways to learn of a change: as it happened, in a first listing, or from a difference found later.
const (
	Watched  = fold.Watched
	Listed   = fold.Listed
	Inferred = fold.Inferred
)

// The causes that a log can show.
const (
	CauseEviction         = fold.CauseEviction
	CausePlacementDeleted = fold.CausePlacementDeleted
	CauseClusterLeft      = fold.CauseClusterLeft
	CausePolicyEdit       = fold.CausePolicyEdit
	CauseUnknown          = fold.CauseUnknown
)

// A Decision names a stored decision and the fact that caused it.
type Decision struct {
	ID            uuid.UUID       `json:"id"`
	Fact          uint64          `json:"fact"`
	Time          time.Time       `json:"time"`
	Event         events.KeyEvent `json:"event"`
	PreviousState string          `json:"previousState,omitempty"`
	RulesVersion  int             `json:"rulesVersion"`
	// Cause says what that fact recorded, such as "Policy west-1/security.audit changed".
	Cause string `json:"cause"`
}

// Key explains one key. The key may have been removed by then.
func Key(ctx context.Context, log *eventlog.Log, key events.Key, options Options) (Explanation, error) {
	s, err := open(ctx, log, options)
	if err != nil {
		return Explanation{}, err
	}
	return s.explain(key, false)
}

// ByID explains the stored decision with an id, as of the fact that caused it. It reads every
// decision up to that one, so a caller that has the key and the fact is better served by [Key].
func ByID(ctx context.Context, log *eventlog.Log, id uuid.UUID, options replay.Options) (Explanation, error) {
	ctx, past, err := query.Of(ctx, log)
	if err == nil {
		err = past.Check(events.Projections()...)
	}
	if err != nil {
		return Explanation{}, err
	}
	for entry, err := range past.History(ctx, query.Selection{Through: query.End}) {
		if err != nil {
			return Explanation{}, err
		}
		if entry.ID() != id {
			continue
		}
		explanation, err := Key(ctx, log, entry.Key, Options{replay.AtFact(entry.Fact), options})
		if err == nil && explanation.Decision != nil && explanation.Decision.ID != id {
			explanation.Notes = append(explanation.Notes, fmt.Sprintf("Decision %s said %q, and was corrected at the same fact.", id, entry.State))
		}
		return explanation, err
	}
	return Explanation{}, fmt.Errorf("%w: no stored decision has the id %s", ErrNotFound, id)
}

// A Selector names the keys to explain.
type Selector struct {
	events.Filter
	// ClusterScoped leaves out keys that have a namespace.
	ClusterScoped bool
}

// Matching explains each key that a selector matches, present or removed, in key order.
func Matching(ctx context.Context, log *eventlog.Log, selector Selector, options Options) ([]Explanation, error) {
	s, err := open(ctx, log, options)
	if err != nil {
		return nil, err
	}
	keys := map[events.Key]bool{}
	selection := query.Selection{Filter: selector.Filter, ClusterScoped: selector.ClusterScoped}
	state, err := s.past.State(s.ctx, s.at, selection.Reads()...)
	if err := cmp.Or(err, s.past.Check(selection.Reads()...)); err != nil {
		return nil, err
	}
	for item := range each(s, state.Items(s.ctx, selection)) {
		keys[item.Key] = true
	}
	selection.Removed = true
	for row := range each(s, s.past.Tracks(s.ctx, selection.At(s.at.Sequence))) {
		keys[row.Key] = true
	}
	if s.err == nil && len(keys) == 0 {
		return nil, s.notFound(events.QualifiedName(selector.Namespace, selector.Name), selector.Cluster)
	}
	var explanations []Explanation
	for _, key := range slices.SortedFunc(maps.Keys(keys), events.Key.Compare) {
		explanation, err := s.explain(key, false)
		if err != nil {
			return nil, err
		}
		explanations = append(explanations, explanation)
	}
	return explanations, s.err
}

// Binding explains the placement's entry on the cluster that a KubeFleet binding targets, or
// targeted before it was removed. A ClusterResourceBinding has no namespace.
func Binding(ctx context.Context, log *eventlog.Log, namespace, name string, options Options) (Explanation, error) {
	s, err := open(ctx, log, options)
	if err != nil {
		return Explanation{}, err
	}
	key, found := products.BindingKey(s, namespace, name)
	if s.err == nil && !found {
		return Explanation{}, s.notFound(events.QualifiedName(namespace, name), "")
	}
	return s.explain(key, true)
}
