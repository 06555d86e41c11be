// Package explain says why a key has, or had, its state: the rule that decided, its inputs and
// arithmetic, and the facts that last changed those inputs. It says only what the log shows.
package explain

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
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
	// Decision is the last stored one on the key, unless no worker has stored any.
	Decision *Decision `json:"decision,omitzero"`
	Notes    []string  `json:"notes,omitempty"`
}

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
	return s.explain(key)
}

// ByID explains the stored decision with an id, as of the fact that caused it. It reads every
// decision up to that one, so a caller that has the key and the fact is better served by [Key].
func ByID(ctx context.Context, log *eventlog.Log, id uuid.UUID, options replay.Options) (Explanation, error) {
	for entry, err := range replay.History(ctx, log.Hub(), replay.Query{}) {
		if err != nil {
			return Explanation{}, err
		}
		if entry.ID() != id {
			continue
		}
		explanation, err := Key(ctx, log, entry.Change.Key, Options{replay.AtFact(entry.Fact), options})
		if err == nil && explanation.Decision != nil && explanation.Decision.ID != id {
			explanation.Notes = append(explanation.Notes, fmt.Sprintf("Decision %s said %q, and was corrected at the same fact.", id, entry.Change.State))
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
	for _, projection := range events.Projections() {
		for key := range s.present.View(projection).All() {
			if selector.Matches(projection, key) && (!selector.ClusterScoped || key.Namespace == "") {
				keys[key] = true
			}
		}
	}
	for entry := range s.history(replay.Query{Filter: selector.Filter, ClusterScoped: selector.ClusterScoped}) {
		keys[entry.Change.Key] = true
	}
	if s.err == nil && len(keys) == 0 {
		return nil, s.notFound(events.QualifiedName(selector.Namespace, selector.Name), selector.Cluster)
	}
	var explanations []Explanation
	for _, key := range slices.SortedFunc(maps.Keys(keys), events.Key.Compare) {
		explanation, err := s.explain(key)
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
	ref := scopeOf(namespace).binding(name)
	view := viewOf[kube.Binding](s.present, ref)
	for _, v := range s.versions(ref) {
		if recorded, ok := v.view.(*kube.Binding); ok {
			view = recorded
		}
	}
	if s.err != nil {
		return Explanation{}, s.err
	}
	if view == nil || parentOf(view) == "" {
		return Explanation{}, s.notFound(events.QualifiedName(namespace, name), "")
	}
	s.namedBinding = name
	return s.explain(events.Key{Entity: events.EntityPlacementCluster, Namespace: namespace, Name: parentOf(view), Cluster: view.Spec.TargetCluster})
}
