package fold

import (
	"bytes"
	"unique"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/viewjson"
)

// A Fact is a decoded one.
type Fact struct {
	position events.Position
	// body is nil for a type of a later release. An ObjectChange has no Object.
	body events.Body
	// object is what an addition or a change leaves.
	object *Object
}

// Position returns the fact's place in its log.
func (f *Fact) Position() events.Position { return f.position }

func (r *Rules) parseInSteps(fact events.Fact) (Fact, error) {
	body, err := fact.Body()
	change, isObject := body.(events.ObjectChange)
	if err != nil || !isObject {
		return Fact{position: fact.Position, body: body}, err
	}
	var view kube.Object
	if change.Error == "" && change.Change != events.ObjectDeleted {
		// This fails on a recorded object if these rules read a field that the recorder's did not.
		if view, err = r.Decode(change.Kind, change.Object); err != nil {
			change.Error = err.Error()
		}
	}
	return objectInput(fact, change, view), nil
}

// Decode reads an object into its kind's view.
func (r *Rules) Decode(kind events.Kind, object []byte) (kube.Object, error) {
	view := r.NewView(kind)
	if err := kube.Unmarshal(object, view); err != nil {
		return nil, err
	}
	return view, nil
}

// Check returns the error of [Rules.Decode] for an object that trimming has written. It is several times faster.
func (r *Rules) Check(kind events.Kind, object []byte) error {
	if viewjson.Unmarshal(object, r.NewView(kind)) {
		return nil
	}
	_, err := r.Decode(kind, object)
	return err
}

// parseAtOnce decodes a well-formed object and the fact around it in one pass. It reports false
// for any other fact.
func (r *Rules) parseAtOnce(kind events.Kind, fact events.Fact) (Fact, bool) {
	whole := struct {
		events.ObjectChange
		View kube.Object `json:"object"`
	}{View: r.NewView(kind)}
	// Every real object has an API version, so one shows that there was an object.
	if !viewjson.Unmarshal(fact.Data, &whole) || whole.Kind != kind || whole.Error != "" || whole.View.Meta().APIVersion == "" {
		return Fact{}, false
	}
	return objectInput(fact, whole.ObjectChange, whole.View), true
}

// kindOf finds the kind of an added or changed object where the log's own encoder puts it.
func kindOf(fact events.Fact) (events.Kind, bool) {
	var start string
	switch fact.Type {
	case events.FactObjectChanged:
		start = `{"change":"changed","kind":"`
	case events.FactObjectAdded:
		start = `{"change":"added","kind":"`
	default:
		return "", false
	}
	rest, begins := bytes.CutPrefix(fact.Data, []byte(start))
	end := bytes.IndexAny(rest, `"\`)
	if !begins || end < 0 || rest[end] != '"' {
		return "", false
	}
	return events.Kind(rest[:end]), true
}

func objectInput(fact events.Fact, change events.ObjectChange, view kube.Object) Fact {
	// Objects that share their kind's string are compared without a look at it.
	change.Object, change.Kind = nil, unique.Make(change.Kind).Value()
	input := Fact{position: fact.Position, body: change}
	if change.Change != events.ObjectDeleted {
		input.object = &Object{Ref: change.Ref, Added: fact.Sequence, Heartbeat: change.Heartbeat, Error: change.Error, View: view}
	}
	return input
}
