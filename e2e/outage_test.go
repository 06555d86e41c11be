//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// isListing is false for a probe, which asks for one object.
func isListing(r *http.Request) bool {
	return r.URL.Query().Has("limit") && r.URL.Query().Get("limit") != "1"
}

// A fault is how the watches of one kind fail.
type fault struct {
	kind             events.Kind
	resource, object string
	answer           http.HandlerFunc
	retryAfter       time.Duration
	reason           string

	mu       sync.Mutex
	answered time.Time
}

func (f *fault) serve(t *testing.T, w http.ResponseWriter, request *http.Request, hub http.Handler, failing bool) {
	f.mu.Lock()
	if since := time.Since(f.answered); since < f.retryAfter {
		t.Errorf("%s was asked for %s after a Retry-After of %s", f.resource, since, f.retryAfter)
	}
	if failing && isWatch(request) {
		f.answered, hub = time.Now(), f.answer
	}
	f.mu.Unlock()
	if isListing(request) {
		t.Errorf("%s was listed again", f.resource)
	}
	hub.ServeHTTP(w, request)
}

func (f *fault) reached() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.answered.IsZero()
}

// The faults last for some seconds, so each gets a kind of its own and all run at once.
func TestAnOutageIsAGapButLosesNoChange(t *testing.T) {
	t.Parallel()
	const name, throttled, refused = "fleeting", "the hub has asked the bridge to wait", "the hub answered with an error"
	faults := []*fault{
		{
			kind: events.KindPolicy, resource: "policies", object: policy(name, ""),
			answer: refuse(http.StatusTooManyRequests, 2), retryAfter: 2 * time.Second, reason: throttled,
		},
		{
			kind: events.KindPolicySet, resource: "policysets", object: policySet(name),
			answer: refuseInWatch(http.StatusTooManyRequests, 2), retryAfter: 2 * time.Second, reason: throttled,
		},
		{
			kind: events.KindBudget, resource: "clusterresourceplacementdisruptionbudgets", object: budget(name, 1),
			answer: refuse(http.StatusServiceUnavailable, 1), retryAfter: time.Second, reason: refused,
		},
		{
			kind: events.KindEviction, resource: "clusterresourceplacementevictions", object: eviction(name, 0),
			answer: refuseInWatch(http.StatusGatewayTimeout, 0), reason: refused,
		},
		{
			kind: events.KindClusterResourcePlacement, resource: "clusterresourceplacements", object: placement(name, 1),
			answer: breakOnTime, reason: "the connection to the hub failed",
		},
		{
			kind: events.KindClusterResourceSnapshot, resource: "clusterresourcesnapshots", object: resourceSnapshot(name, ""),
			answer: endAtOnce, reason: "the hub keeps closing the watch",
		},
		{kind: bindings, resource: bindingsResource, object: binding(name, 0), answer: staySilent},
	}
	r := newRig(t)
	proxy := r.proxy()
	_, known := r.watching()

	var over atomic.Bool
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		i := slices.IndexFunc(faults, func(f *fault) bool { return f.resource == resourceOf(request) })
		switch {
		case i >= 0:
			faults[i].serve(t, w, request, hub, !over.Load())
		case request.URL.Path == "/apis":
			refuse(http.StatusTooManyRequests, 1)(w, request)
		default:
			hub.ServeHTTP(w, request)
		}
	})
	for _, f := range faults {
		r.await("a watch of "+f.resource+" fails", func() bool {
			if !f.reached() {
				proxy.breakWatches(f.resource)
			}
			return f.reached()
		})
	}
	failed := time.Now()
	for _, f := range faults {
		r.hub.Put(t, f.object)
		r.hub.Remove(t, f.object)
	}
	for _, f := range faults {
		if reason := r.awaitCoverage(f.kind, events.Listing, known)[0].Reason; f.reason != "" {
			want(t, "the reason for "+f.resource, reason, f.reason)
		}
		r.checkUnconfirmed(failed, known, f.kind)
	}
	r.awaitState(freshnessKey(events.ProjectionPlacement), "Stale")

	over.Store(true)
	for _, f := range faults {
		want(t, "the coverage facts of "+f.resource, len(r.awaitCoverage(f.kind, events.Watching, known)), 2)
		changes := r.changes(f.kind, known)
		if len(changes) < 2 || !strings.HasPrefix(changes[0], "added "+name) || changes[len(changes)-1] != strings.Replace(changes[0], "added", "deleted", 1) {
			t.Errorf("the facts of %s are %q, want those of an object that came and went", f.resource, changes)
		}
	}
	r.awaitState(freshnessKey(events.ProjectionPlacement), "Fresh")
	r.checkMatchesHub()
}
