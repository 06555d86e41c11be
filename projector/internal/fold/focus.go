package fold

import (
	"bytes"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// A Focus is the part of the answers that somebody wants. An engine leaves out whatever cannot bear
// on that part, and gives it the same values as ever. The zero value is everything.
type Focus struct {
	// Projections, unless empty, are the only ones to run.
	Projections []events.Projection
	// Name, unless empty, is that of the keys that are wanted, besides those of freshness. Others may
	// be missing or wrong.
	Name string
}

func (f Focus) runs(spec Spec) bool {
	return len(f.Projections) == 0 || slices.Contains(f.Projections, spec.Name)
}

func (f Focus) isWhole() bool { return len(f.Projections) == 0 && f.Name == "" }

// A need says which objects of a kind a focus takes.
type need int

const (
	needsNone need = iota
	needsNamed
	needsAll
)

func (f Focus) need(specs []Spec, kind events.Kind) need {
	if f.isWhole() {
		return needsAll
	}
	most := needsNone
	for _, spec := range specs {
		switch {
		case !f.runs(spec) || !spec.Reads(kind):
		case f.Name != "" && slices.Contains(spec.ByName, kind):
			most = needsNamed
		default:
			return needsAll
		}
	}
	return most
}

// names is the test of [Spec.ByName].
func (f Focus) names(object *Object) bool {
	return strings.Contains(object.Name, f.Name) || object.View != nil && object.View.Meta().Metadata.Labels.Get(kube.LabelParent) == f.Name
}

func (f Focus) wants(name familyName) bool {
	return f.Name == "" || name.name == f.Name || name.entity == events.EntityFreshness
}

// Parse is [Parse] for the engines of this focus alone.
func (f Focus) Parse(specs []Spec, fact events.Fact) (Input, error) {
	kind, ok := kindOf(fact)
	if !ok {
		return Parse(fact)
	}
	switch need := f.need(specs, kind); {
	case need == needsNone:
		// Time passes with it all the same.
		return Input{position: fact.Position, body: events.Tick{}}, nil
	case need == needsNamed && !f.mayBeIn(fact.Data):
		// The object's last version may have been named, so to this focus it is gone.
		if ref, ok := refOf(kind, fact.Subject); ok {
			return Input{position: fact.Position, body: events.ObjectChange{Change: events.ObjectDeleted, Ref: ref}}, nil
		}
	}
	return Parse(fact)
}

// mayBeIn reports whether some JSON may hold the name.
func (f Focus) mayBeIn(data []byte) bool {
	mayBeEscaped := bytes.Contains(data, []byte(`\u`)) || strings.ContainsAny(f.Name, "\"\\/\b\f\n\r\t")
	return mayBeEscaped || bytes.Contains(data, []byte(f.Name))
}

// refOf reads the subject of a fact about an object, which ends in its namespace and name.
func refOf(kind events.Kind, subject string) (events.Ref, bool) {
	tokens := strings.Split(subject, ".")
	if len(tokens) < 2 {
		return events.Ref{}, false
	}
	namespace, namespaceErr := events.Unescape(tokens[len(tokens)-2])
	name, nameErr := events.Unescape(tokens[len(tokens)-1])
	return events.Ref{Kind: kind, Namespace: namespace, Name: name}, namespaceErr == nil && nameErr == nil
}
