package explain

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// mostCited bounds the inputs of one sort, which could otherwise grow with the fleet.
const mostCited = 10

// An account is an explanation being written.
type account struct {
	*source
	Explanation
	// value is nil if the key was removed. last is the last value that it had, if that is known.
	value, last events.Value
	// fold and state are as of the fact at which the rule read its inputs.
	fold  *projector.Fold
	state projector.View
	// decisions are the stored ones on the key.
	decisions []replay.Entry
}

func (s *source) explain(key events.Key) (Explanation, error) {
	a := &account{source: s, Explanation: Explanation{Key: key, At: s.present.Position()}, decisions: s.decisionsOn(key)}
	a.fold, a.state = s.present, s.present.View()
	a.value = a.state.Get(key)
	if s.err == nil && a.value == nil && len(a.decisions) == 0 && s.namedBinding == "" {
		return Explanation{}, s.notFound(events.QualifiedName(key.Namespace, key.Name), key.Cluster)
	}
	a.recall()
	a.summarise()
	if fact := a.decidingFact(); fact >= s.pruning.Through.Sequence {
		a.rewind(fact)
		a.reason()
	} else {
		a.reasonWithoutInputs(fact)
	}
	if s.pruning.Fact > 0 {
		a.note("Of the facts up to %d the store keeps only those that still held then. The archive %s has the others.",
			s.pruning.Through.Sequence, s.pruning.Archive)
	}
	if s.err != nil {
		return Explanation{}, s.err
	}
	return a.Explanation, nil
}

// recall reads the key's past from its stored decisions.
func (a *account) recall() {
	var stored events.Value
	for _, entry := range a.decisions {
		if stored = entry.Change.Value; stored != nil {
			a.last = stored
		}
	}
	if a.Entity == events.EntityRules {
		a.value = stored
	}
	if a.value != nil {
		a.last, a.State = a.value, a.value.State()
	}
	if (stored == nil) != (a.value == nil) || stored != nil && len(events.State{a.Key: stored}.Diff(events.State{a.Key: a.value})) > 0 {
		a.note("The stored decisions do not give this answer yet: the worker is behind, or decided under other rules. " +
			"It is derived from the facts, under this release's rules.")
		a.decisions = nil
	}
	if len(a.decisions) > 0 {
		entry := a.decisions[len(a.decisions)-1]
		a.Decision = &Decision{
			ID: entry.ID(), Fact: entry.Fact, Time: entry.Time, Event: entry.Change.Event, PreviousState: entry.Change.PreviousState,
			RulesVersion: entry.RulesVersion, Cause: a.describeFact(entry.Fact),
		}
		if entry.Correction {
			a.Decision.Cause = "new rules or a rebuilt stream brought a correction"
		}
	}
}

// entered returns the decision with which the key took its present state, or was removed.
func (a *account) entered() *replay.Entry {
	for _, entry := range slices.Backward(a.decisions) {
		if entry.Change.State != entry.Change.PreviousState {
			return &entry
		}
	}
	return nil
}

func (a *account) summarise() {
	since := ""
	if entry := a.entered(); entry != nil {
		since = fmt.Sprintf("%s (fact %d)", stamp(entry.Time), entry.Fact)
	}
	switch subject := title(a.Key); {
	case a.value != nil && since != "":
		a.Summary = fmt.Sprintf("%s has been %s since %s.", subject, a.State, since)
	case a.value != nil:
		a.Summary = fmt.Sprintf("%s is %s.", subject, a.State)
	case since != "":
		a.Summary = fmt.Sprintf("%s was removed at %s. Until then it was %s.", subject, since, a.Decision.PreviousState)
	default:
		a.Summary = subject + " has no state."
	}
}

func title(key events.Key) string {
	noun := map[events.Entity]string{
		events.EntitySchedule: "The schedule of placement", events.EntityPlacementCluster: "Placement", events.EntityPlacement: "Placement",
		events.EntityPolicyCluster: "Policy", events.EntityPolicy: "Policy", events.EntityEviction: "Eviction",
		events.EntityReservation: "The binding of placement", events.EntityClusterSelection: "The cluster selection of placement",
		events.EntityResourceSelection: "The resource selection of placement", events.EntityMalformed: "Object",
		events.EntityFreshness: "Projection", events.EntityRules: "Projection",
	}[key.Entity]
	name := events.QualifiedName(key.Namespace, key.Name)
	switch {
	case key.Entity == events.EntityCandidate:
		return fmt.Sprintf("For placement %s, cluster %s", name, key.Cluster)
	case key.Entity == events.EntitySelectedResource:
		return fmt.Sprintf("For placement %s, resource %s", name, key.Item)
	case key.Entity == events.EntityWarning:
		return fmt.Sprintf("The %s warning on %s", strings.TrimPrefix(key.Item, "Policy"), name)
	case key.Cluster != "":
		return fmt.Sprintf("%s %s on %s", noun, name, key.Cluster)
	}
	return noun + " " + name
}

// decidingFact returns the fact at which the rule last read its inputs.
func (a *account) decidingFact() uint64 {
	switch last := a.last.(type) {
	case *events.Eviction:
		return last.DecidedFact
	case *events.Warning:
		if raised := a.raised(); raised != nil {
			return raised.Fact
		}
	}
	if a.value == nil && a.Decision != nil {
		return a.Decision.Fact
	}
	projections := a.Entity.Projections()
	key := events.Key{Entity: events.EntityFreshness, Name: string(projections[0])}
	if freshness, _ := a.state.Get(key).(*events.Freshness); len(projections) == 1 && freshness != nil && freshness.Stale {
		a.note("This is the last state known: the projection has been out of date since %s. %s", stamp(freshness.Since), freshness.Detail())
		for _, entry := range slices.Backward(a.decisionsOn(key)) {
			if entry.Change.State != entry.Change.PreviousState && entry.Change.State == freshness.State() {
				return entry.Fact
			}
		}
	}
	return a.through()
}

func (a *account) rewind(fact uint64) {
	if fact != a.through() {
		a.fold = a.foldAt(fact)
		a.state = a.fold.View()
	}
}

// reasonWithoutInputs keeps only what the key's own value shows, since later objects prove nothing about a pruned moment.
func (a *account) reasonWithoutInputs(fact uint64) {
	a.reason()
	a.Inputs, a.Removals = nil, nil
	if _, verdict := a.last.(*events.Eviction); !verdict {
		if a.Reasoning = nil; a.last != nil {
			a.say("%s", a.last.Detail())
		}
	}
	a.say("The rule read its inputs at fact %d, which is pruned.", fact)
}

func (a *account) reason() {
	switch a.Entity {
	case events.EntityPlacement, events.EntitySchedule, events.EntityPlacementCluster:
		a.placement()
	case events.EntityPolicy, events.EntityPolicyCluster:
		a.policy()
	case events.EntityEviction:
		a.eviction()
	case events.EntityReservation:
		a.reservation()
	case events.EntityClusterSelection, events.EntityCandidate:
		a.clusterSelection()
	case events.EntityResourceSelection, events.EntitySelectedResource:
		a.resourceSelection()
	case events.EntityWarning:
		a.warning()
	default:
		a.notice()
	}
}

func (a *account) say(format string, args ...any) {
	if sentence := strings.TrimSpace(fmt.Sprintf(format, args...)); sentence != "" {
		a.Reasoning = append(a.Reasoning, sentence)
	}
}

func (a *account) note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func first[T any](items []T) []T { return items[:min(len(items), mostCited)] }

func list(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	text := strings.Join(first(names), ", ")
	if more := len(names) - mostCited; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}

// tally says how the clusters of the key's placement or policy divide among states, and returns
// those of each.
func (a *account) tally(entity events.Entity, item string) map[string][]string {
	byState, total := map[string][]string{}, 0
	var states []string
	for key, value := range a.parts(entity) {
		if key.Item == item {
			if total++; byState[value.State()] == nil {
				states = append(states, value.State())
			}
			byState[value.State()] = append(byState[value.State()], key.Cluster)
		}
	}
	slices.Sort(states)
	for _, state := range states {
		a.say("%s on %d of %s: %s.", state, len(byState[state]), count(total, "cluster"), list(byState[state]))
	}
	return byState
}

// parts yields in order the keys of an entity that have the name of the one being explained.
func (a *account) parts(entity events.Entity) iter.Seq2[events.Key, events.Value] {
	return func(yield func(events.Key, events.Value) bool) {
		for key, value := range a.state.From(a.keyOf(entity, "")) {
			if key.Entity != entity || key.Namespace != a.Namespace || key.Name != a.Name || !yield(key, value) {
				return
			}
		}
	}
}

func (a *account) keyOf(entity events.Entity, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: a.Namespace, Name: a.Name, Cluster: cluster}
}
