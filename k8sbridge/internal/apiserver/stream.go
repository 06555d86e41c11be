package apiserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// The ways in which a watch fails without an error from the server.
var (
	ErrSilent   = errors.New("the watch stayed open but went silent")
	ErrCutShort = errors.New("the hub keeps closing the watch")
)

// A Stream is one watch, which the server is expected to end on time. client-go's own watches end
// in the same way whether it did, the connection broke, or there never was one.
type Stream struct {
	endpoint Endpoint
	body     io.Closer
	decoder  *jsontext.Decoder
	request  context.Context
	cancel   context.CancelCauseFunc
	// The server's timeout falls between earliest and due. The silence timer gives up when that is overdue.
	earliest, due time.Time
	overdue       time.Duration
	silence       *time.Timer
}

// An Event is what a watch shows.
type Event struct {
	// Object is nil in a bookmark.
	Object          *trim.Observation
	Added, Deleted  bool
	ResourceVersion string
}

// Watch asks for the changes after a resourceVersion, and for the server to end the watch after a time.
func (a *Client) Watch(ctx context.Context, e Endpoint, after string, lasting, overdue time.Duration) (*Stream, error) {
	// The server's clock may run a little faster than ours.
	s := &Stream{endpoint: e, earliest: time.Now().Add(lasting - lasting/100), overdue: overdue}
	s.request, s.cancel = context.WithCancelCause(ctx)
	s.silence = time.AfterFunc(lasting+overdue, func() { s.cancel(ErrSilent) })
	defer s.silence.Stop()
	options := metav1.ListOptions{Watch: true, ResourceVersion: after, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(lasting.Seconds()))}
	body, err := a.read(e, options).Stream(s.request)
	if err != nil {
		defer s.cancel(nil)
		return nil, cmp.Or(context.Cause(s.request), e.explain("watch", err))
	}
	// A request may have waited in the server's queue.
	s.body, s.decoder, s.due = body, jsontext.NewDecoder(body, untyped.Lenient), time.Now().Add(lasting)
	return s, nil
}

// Next returns neither an event nor an error once the server has ended the watch at its time. That is
// its word that there were no more changes, which no other end is.
func (s *Stream) Next() (*Event, error) {
	// Time spent between two calls is not the hub's silence.
	s.silence.Reset(max(time.Until(s.due), 0) + s.overdue)
	decoded, err := untyped.Read(s.decoder)
	s.silence.Stop()
	switch finished := err == io.EOF; { //nolint:errorlint // Only the decoder's own EOF is a clean end.
	case finished && time.Now().Before(s.earliest):
		return nil, ErrCutShort
	case finished:
		return nil, context.Cause(s.request)
	case err != nil:
		return nil, cmp.Or(context.Cause(s.request), err)
	}
	fields, _ := decoded.(untyped.Object)
	change, o := untyped.Text(fields, "type"), untyped.Map(fields, "object")
	event := &Event{Added: change == "ADDED", Deleted: change == "DELETED", ResourceVersion: untyped.Text(untyped.Map(o, "metadata"), "resourceVersion")}
	switch {
	case change == "ERROR":
		return nil, s.endpoint.explain("watch", apierrors.FromObject(&unstructured.Unstructured{Object: o}))
	case event.ResourceVersion != "" && (event.Added || event.Deleted || change == "MODIFIED"):
		event.Object = s.endpoint.observeObject(o)
	case event.ResourceVersion == "" || change != "BOOKMARK":
		return nil, fmt.Errorf("a watch event of the type %q cannot be read", change)
	}
	return event, nil
}

// Close ends the watch, if there is one. It may be called again.
func (s *Stream) Close() {
	if s != nil {
		_ = s.body.Close()
		s.cancel(nil)
	}
}
