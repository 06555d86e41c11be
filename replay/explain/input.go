package explain

import (
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector"
)

// An Input is an object that the rule read, and the fact that last changed what it read there.
type Input struct {
	Object events.Ref `json:"object"`
	// Says completes a sentence about the object, such as "sets minAvailable to 3".
	Says string `json:"says"`
	Citation
	// OrEarlier means that the facts before this one were pruned, and may have said the same.
	OrEarlier bool `json:"orEarlier,omitzero"`
}

// cite adds an input. read says what the rule reads of an object, so a fact that leaves its words
// as they were did not change the input.
func cite[V kube.Object](a *account, ref events.Ref, read func(view V, heartbeat events.Heartbeat) string) {
	describe := func(view kube.Object, heartbeat events.Heartbeat, problem string) string {
		if view == nil {
			return "is malformed: " + problem
		}
		text := read(view.(V), heartbeat)
		if view.Meta().Deleting() {
			text += ", and is being deleted"
		}
		return text
	}
	input := Input{Object: ref, Says: "does not exist"}
	if object := a.fold.Object(ref); object != nil {
		input.Says = describe(object.View, object.Heartbeat, object.Error)
	}
	said := ""
	for i, v := range a.versions(ref) {
		if v.Fact > a.fold.Position().Sequence {
			break
		}
		says := "was deleted"
		if !v.deleted() {
			says = describe(v.view, v.Heartbeat, v.Error)
		}
		if says != said {
			said, input = says, Input{ref, says, v.Citation, i == 0 && v.Change == events.ObjectChanged}
		}
	}
	if !slices.ContainsFunc(a.Inputs, func(cited Input) bool { return cited.Object == ref }) {
		a.Inputs = append(a.Inputs, input)
	}
}

// viewOf returns nil if the object is missing or malformed.
func viewOf[T any, P interface {
	*T
	kube.Object
}](fold *projector.Fold, ref events.Ref) P {
	if object := fold.Object(ref); object != nil {
		view, _ := object.View.(P)
		return view
	}
	return nil
}

func (a *account) lastDeletion(ref events.Ref) *version {
	for _, v := range slices.Backward(a.versions(ref)) {
		if v.deleted() && v.Fact <= a.fold.Position().Sequence {
			return &v
		}
	}
	return nil
}

func (a *account) noteReuse(ref events.Ref) {
	if ended := a.lastDeletion(ref); ended != nil && a.fold.Object(ref) != nil {
		a.note("The name was used before, by an object that was deleted (%s). To explain that one, ask at fact %d.", ended.Citation, ended.Fact-1)
	}
}

// ownerExists reports whether the object that the key is about can be read, and says so if not.
func (a *account) ownerExists(ref events.Ref) bool {
	object, ended := a.fold.Object(ref), a.lastDeletion(ref)
	switch {
	case object != nil && object.View == nil:
		a.say("%s is malformed, so the rules go on without it: %s.", ref, object.Error)
	case object != nil:
		a.noteReuse(ref)
	case ended != nil:
		a.say("%s was deleted (%s), and its state went with it.", ref, ended.Citation)
		a.note("To explain its last state, ask at fact %d.", ended.Fact-1)
	default:
		a.say("%s does not exist.", ref)
	}
	return object != nil && object.View != nil
}
