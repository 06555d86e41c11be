package fold

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// MaxCited bounds the inputs of one sort in an explanation, which could otherwise grow with the fleet.
const MaxCited = 10

// An Account is an explanation being written. It comes with what the log shows, and a projection's
// Explain fills in the rest.
type Account struct {
	events.Key
	// Value is nil if the key was removed. Last is the last value that it had, if that is known.
	Value, Last events.Value
	// Decisions yields the stored ones on the key, the newest first. There are none if they do not end in Value.
	Decisions iter.Seq[Decision]
	// Then is the fact at which the rule read its inputs. Past goes on to the one that was asked about.
	Then Moment
	Past Past
	// Pruned is zero for a log that is whole.
	Pruned events.Pruned

	// Summary comes filled in, for the projection to say better.
	Summary, Rule    string
	Reasoning, Notes []string
	Inputs           []Input
	Removals         []Removal
}

// World returns the one that the rule read, so that an explanation can run the rule's own code.
func (a *Account) World() *World { return &World{Header: a.Then.Header(), moment: a.Then} }

// Fact returns the one at which the rule read its inputs.
func (a *Account) Fact() uint64 { return a.Then.Header().Position.Sequence }

// Say adds a sentence to the reasoning, unless it is empty.
func (a *Account) Say(format string, args ...any) {
	if sentence := strings.TrimSpace(fmt.Sprintf(format, args...)); sentence != "" {
		a.Reasoning = append(a.Reasoning, sentence)
	}
}

// Note adds a remark on what the explanation can and cannot speak for.
func (a *Account) Note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

// Sibling returns the value of another key with the same namespace and name, or nil.
func (a *Account) Sibling(entity events.Entity, cluster string) events.Value {
	return a.Then.Get(events.Key{Entity: entity, Namespace: a.Namespace, Name: a.Name, Cluster: cluster})
}

// Siblings yields in order all such keys of an entity.
func (a *Account) Siblings(entity events.Entity) iter.Seq2[events.Key, events.Value] {
	return a.Then.Parts(entity, a.Namespace, a.Name)
}

// Tally says how the clusters of the key's placement or policy divide among states, and returns those of each.
func (a *Account) Tally(entity events.Entity, item string) map[string][]string {
	byState, total := map[string][]string{}, 0
	for key, value := range a.Siblings(entity) {
		if key.Item == item {
			byState[value.State()] = append(byState[value.State()], key.Cluster)
			total++
		}
	}
	for _, state := range slices.Sorted(maps.Keys(byState)) {
		a.Say("%s on %d of %s: %s.", state, len(byState[state]), Count(total, "cluster"), List(byState[state]))
	}
	return byState
}

// Cite adds an input. read says what the rule reads of an object, so a fact that leaves its words
// as they were did not change the input.
func Cite[V kube.Object](a *Account, ref events.Ref, read func(view V, heartbeat events.Heartbeat) string) {
	if slices.ContainsFunc(a.Inputs, func(cited Input) bool { return cited.Object == ref }) {
		return
	}
	describe := func(v Version) string {
		if v.View == nil {
			return "is malformed: " + v.Error
		}
		text := read(v.View.(V), v.Heartbeat)
		if v.View.Meta().Deleting() {
			text += ", and is being deleted"
		}
		return text
	}
	input := Input{Object: ref, Says: "does not exist"}
	if a.World().Unseen(ref.Kind) != "" {
		input.Says = "is not known, since the input had none of its kind"
	}
	for v := range a.Past.Versions(ref, a.Fact()) {
		says := "was deleted"
		if !v.Deleted() {
			says = describe(v)
		}
		if input.Fact > 0 && says != input.Says {
			input.OrEarlier = false
			break
		}
		input = Input{ref, says, v.Citation, v.Change == events.ObjectChanged}
	}
	a.Inputs = append(a.Inputs, input)
}

func (a *Account) lastDeletion(ref events.Ref) *Version {
	return Find(a.Past.Lifecycle(ref, a.Fact()), Version.Deleted)
}

// NoteReuse says so if an object has the name of one that was deleted.
func (a *Account) NoteReuse(ref events.Ref) {
	if ended := a.lastDeletion(ref); ended != nil && a.Then.Object(ref) != nil {
		a.Note("The name was used before, by an object that was deleted (%s). To explain that one, ask at fact %d.", ended.Citation, ended.Fact-1)
	}
}

// Exists reports whether the object that the key is about can be read, and says so if not.
func (a *Account) Exists(ref events.Ref) bool {
	object, ended := a.Then.Object(ref), a.lastDeletion(ref)
	switch {
	case object != nil && object.View == nil:
		a.Say("%s is malformed, so the rules go on without it: %s.", ref, object.Error)
	case object != nil:
		a.NoteReuse(ref)
	case ended != nil:
		a.Say("%s was deleted (%s), and its state went with it.", ref, ended.Citation)
		a.Note("To explain its last state, ask at fact %d.", ended.Fact-1)
	default:
		a.Say("%s does not exist.", ref)
	}
	return object != nil && object.View != nil
}

// ExplainDisagreement gives the rule of [Ledger.CompareWithHub].
func (a *Account) ExplainDisagreement(warning *events.Warning) {
	a.Rule = "The hub disagrees when its own top-level status differs from the one derived from its objects for over a minute of observed time."
	a.Say("They have differed since %s.", Stamp(warning.Since))
}
