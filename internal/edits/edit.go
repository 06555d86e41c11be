// Package edits says what was changed in a hub's objects, and by whom. It works both out from the facts when it is
// asked, so the answer does not depend on when, how often or in what order the audit events came.
package edits

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// An Edit is a change of what people write of an object: anything but its status and its bookkeeping.
type Edit struct {
	Object events.Ref `json:"object"`
	fold.Citation
	Action Action `json:"action"`
	// Summary says in a sentence what happened and who did it, and Details what changed. Both may hold a hub's text.
	Summary string   `json:"summary"`
	Details []string `json:"details,omitempty"`
	// Fields are the kept ones that differ.
	Fields []FieldChange `json:"fields,omitempty"`
	// Parts are the resources or templates inside the object that differ.
	Parts []Part `json:"parts,omitempty"`
	// Unobserved means that something else changed, or may have, of which the log has no details.
	Unobserved bool `json:"unobserved,omitzero"`
	// Weakened lists the ways in which a policy now demands less.
	Weakened []string `json:"weakened,omitempty"`
	// Via names the tool that wrote, by its field manager. If there are several, it was one of them.
	Via []string `json:"via,omitempty"`
	// Author is nil in a log without audit events.
	Author *Author `json:"author,omitzero"`
}

// Action says what an edit did.
type Action string

// What an edit can do.
const (
	Added   Action = "added"
	Changed Action = "changed"
	// Deleting is a deletion that waits for finalizers.
	Deleting Action = "deleting"
	Deleted  Action = "deleted"
	// Found stands for the last write before the oldest fact that the log has of an object.
	Found Action = "found"
)

// A FieldChange is a part of an object that differs. A side that lacks the part is left out.
type FieldChange struct {
	// Path is such as "spec.policy-templates[tls].objectDefinition.spec.severity".
	Path   string         `json:"path"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// A Part is a wrapped object that was added, changed or deleted.
type Part struct {
	events.ContentChange
	Action Action `json:"action"`
	// Author is set, in a log with audit events, for a resource that a snapshot copies from the hub.
	Author *Author `json:"author,omitzero"`
}

// An Author is the attribution of an edit to a user.
type Author struct {
	Certainty Certainty `json:"certainty"`
	// Requests are those that may have made the edit, in the order in which the hub received them.
	Requests []Request `json:"requests,omitempty"`
	// OrUnknown means that it may as well have been a request which the log lacks.
	OrUnknown bool `json:"orUnknown,omitzero"`
}

// Certainty says how sure an attribution is.
type Certainty string

// How sure an attribution can be.
const (
	// Exact is one request that names the object's very version, its creation or its deletion.
	Exact Certainty = "exact"
	// Probable means that all the requests that fit by time, tool and order are one user's.
	Probable Certainty = "probable"
	// Ambiguous means that several users' do.
	Ambiguous Certainty = "ambiguous"
	// Unknown means that none does.
	Unknown Certainty = "unknown"
)

// A Request cites the fact of an audit event.
type Request struct {
	Fact         uint64 `json:"fact"`
	User         string `json:"user"`
	Impersonated string `json:"impersonated,omitempty"`
	Verb         string `json:"verb"`
	// Time is when the hub received it.
	Time time.Time `json:"time"`
}

// Names reports whether a user is, or may be, the author of the edit or of a part.
func (e *Edit) Names(user string) bool {
	return e.Author.names(user) || slices.ContainsFunc(e.Parts, func(part Part) bool { return part.Author.names(user) })
}

func (a *Author) names(user string) bool {
	return a != nil && slices.ContainsFunc(a.Requests, func(r Request) bool { return r.User == user || r.Impersonated == user })
}
