package k8sbridge

import (
	"context"
	"io"
	"net/http"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/audit"
)

// AuditWebhook returns the handler to which the hub's API server can post its audit events, with a bearer token. It
// acknowledges a batch once the log holds its requests, and has the server try again while the bridge is not recording.
func (b *Bridge) AuditWebhook(token string) http.Handler {
	return audit.NewWebhook(token, b.runner.Store, b.runner.Log)
}

// An AuditLog holds what is recorded of some files of Kubernetes audit events. Its zero value is empty.
type AuditLog struct{ batch audit.Batch }

// AuditResult says what became of an audit log's events.
type AuditResult = audit.ImportResult

// Add reads a file of events as JSON, which may be gzipped.
func (l *AuditLog) Add(file io.Reader) error { return l.batch.ReadFile(file) }

// Import appends the requests that a hub's log lacks. It appends nothing if a bridge is watching the hub.
func (l *AuditLog) Import(ctx context.Context, hub *eventlog.Hub) (AuditResult, error) {
	return l.batch.Import(ctx, hub)
}
