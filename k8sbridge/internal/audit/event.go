// Package audit reduces Kubernetes audit events, from a webhook or from files, to the requests that the log records.
// It never holds a body for longer than it takes to pass over it.
package audit

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// An event has the fields that are read of an audit.k8s.io/v1 Event.
type event struct {
	Level            string `json:"level"`
	AuditID          string `json:"auditID"`
	Stage            string `json:"stage"`
	RequestURI       string `json:"requestURI"`
	Verb             string `json:"verb"`
	User             user   `json:"user"`
	ImpersonatedUser user   `json:"impersonatedUser"`
	UserAgent        string `json:"userAgent"`
	ObjectRef        struct {
		APIGroup    string `json:"apiGroup"`
		Resource    string `json:"resource"`
		Subresource string `json:"subresource"`
		Namespace   string `json:"namespace"`
		identity
	} `json:"objectRef"`
	ResponseStatus struct {
		Code    int      `json:"code"`
		Details identity `json:"details"`
	} `json:"responseStatus"`
	RequestObject  body      `json:"requestObject"`
	ResponseObject body      `json:"responseObject"`
	Received       time.Time `json:"requestReceivedTimestamp"`
	Completed      time.Time `json:"stageTimestamp"`
}

type user struct {
	Username string `json:"username"`
}

type identity struct {
	Name            string `json:"name"`
	UID             string `json:"uid"`
	ResourceVersion string `json:"resourceVersion"`
}

// A body is all that is read of a request's or a response's.
type body struct {
	Metadata identity `json:"metadata"`
	// DryRun is one of a delete's options.
	DryRun []string `json:"dryRun"`
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom]. A body may be any JSON, as a patch is.
func (b *body) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	type plain body
	raw, err := decoder.ReadValue()
	if err == nil && raw.Kind() == '{' && json.Unmarshal(raw, (*plain)(b), decoder.Options()) != nil {
		*b = body{}
	}
	return err
}

func (e *event) isValid() bool {
	return e.AuditID != "" && e.Stage != "" && e.Verb != "" && e.Received.Year() > 1 && e.Completed.Year() > 1 && e.Completed.Year() < 9999 && e.Received.Year() < 9999
}

// maxName is well beyond any object's, and keeps a subject within what NATS takes.
const maxName = 253

// request reports false unless the event is the end of a write that succeeded, and that can bear on an edit.
func (e *event) request() (events.Request, bool) {
	ref, deletes := &e.ObjectRef, e.Verb == "delete" || e.Verb == "deletecollection"
	writes := deletes || slices.Contains([]string{"create", "update", "patch"}, e.Verb)
	if !writes || e.Stage != "ResponseComplete" || e.ResponseStatus.Code/100 != 2 || len(ref.Name) > maxName || len(ref.Namespace) > maxName {
		return events.Request{}, false
	}
	kind := products.AuditedKind(ref.APIGroup, ref.Resource)
	_, rawQuery, _ := strings.Cut(e.RequestURI, "?")
	query, _ := url.ParseQuery(rawQuery) // Like the API server, it passes over what it cannot read.
	if !e.bearsOnEdits(kind) || query.Has("dryRun") || deletes && len(e.RequestObject.DryRun) > 0 {
		return events.Request{}, false
	}
	q := events.Request{
		Ref: events.Ref{Kind: kind, Namespace: ref.Namespace, Name: ref.Name}, Subresource: ref.Subresource, Verb: e.Verb, Created: e.ResponseStatus.Code == 201,
		User: fold.Excerpt(e.User.Username), Impersonated: fold.Excerpt(e.ImpersonatedUser.Username),
		Received: e.Received.UTC(), Completed: e.Completed.UTC(), AuditID: short(e.AuditID),
	}
	if ref.Resource == "namespaces" {
		// The hub takes a namespace to be in itself.
		q.Namespace = ""
	}
	if e.Verb != "deletecollection" {
		response := &e.ResponseObject.Metadata
		q.UID, q.Result = short(response.UID), short(response.ResourceVersion)
		if q.Name == "" && len(response.Name) <= maxName {
			q.Name = response.Name
		}
	}
	switch {
	case deletes:
		q.MaybeDryRun = e.Level == "Metadata"
		if q.UID == "" {
			q.UID = short(e.ResponseStatus.Details.UID)
		}
	case query.Get("fieldManager") != "":
		q.Manager = trim.Manager(query.Get("fieldManager"))
	default:
		// So the API server names a manager that does not name itself.
		product, _, _ := strings.Cut(e.UserAgent, "/")
		q.Manager = trim.Manager(product)
	}
	if e.Verb == "update" {
		q.Previous = short(ref.ResourceVersion)
	}
	return q, true
}

// bearsOnEdits leaves out what controllers write all day: statuses, and the objects of Kubernetes' own namespaces.
func (e *event) bearsOnEdits(kind events.Kind) bool {
	known := products.Find(kind)
	switch subresource := e.ObjectRef.Subresource; {
	case known != nil:
		return subresource == "" || subresource == "status" && known.Edits.Status
	case kind == "" || strings.HasPrefix(e.ObjectRef.Namespace, "kube-"):
		return false
	default:
		return subresource == "" || subresource == "scale"
	}
}

// short bounds an identifier, which a client may have chosen.
func short(text string) string { return strings.ToValidUTF8(text[:min(len(text), 64)], "") }
