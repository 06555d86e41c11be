package events

import "time"

// RequestSubjects is the NATS filter for the Subjects of all [Request] facts.
const RequestSubjects = "request.>"

// RequestReach bounds how far a [Request] can be from the fact of the change that it made, if that was watched.
const RequestReach = time.Minute

// A Request records a write that the hub's API server accepted, as its audit event tells of it. It points
// at the change that it made by the object's identity, its versions and the time. No projection reads it.
type Request struct {
	// Ref has no name if the audit event has none, as when a name was generated or a collection deleted.
	Ref
	Subresource string `json:"subresource,omitempty"`
	// Verb is create, update, patch, delete or deletecollection.
	Verb string `json:"verb"`
	// Created means that the request brought the object into being, as an apply can.
	Created bool `json:"created,omitzero"`
	// User is who authenticated, and Impersonated whom that user acted as.
	User         string `json:"user"`
	Impersonated string `json:"impersonated,omitempty"`
	// Manager is the field manager that the request wrote as.
	Manager string `json:"manager,omitempty"`
	// Received and Completed are by the hub's clock.
	Received  time.Time `json:"received"`
	Completed time.Time `json:"completed"`
	// AuditID finds the event in the hub's audit log. A client can choose it, so it need not be unique.
	AuditID string `json:"auditID"`
	// UID is the object's, if the event shows it.
	UID string `json:"uid,omitempty"`
	// Previous is the resourceVersion that an update replaced, and Result the one in the response.
	Previous string `json:"previous,omitempty"`
	Result   string `json:"result,omitempty"`
	// MaybeDryRun marks a delete whose options the event does not show.
	MaybeDryRun bool `json:"maybeDryRun,omitzero"`
}

func (Request) factType() string { return FactRequest }

func (r Request) subject() string {
	return subject("request", r.Kind.Name(), r.Kind.Group(), r.Namespace, r.Name)
}
