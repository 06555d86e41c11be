//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/replay"
)

func TestAnIdleHubIsConfirmedWithFewRequests(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.proxy()
	r.up()
	idleSince, known := time.Now(), r.head()

	var watches, others atomic.Int32
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		switch {
		case !isWatch(request):
			if watches.Load() > 0 {
				others.Add(1)
			}
		case request.URL.Query().Get("timeoutSeconds") == strconv.Itoa(75/speedup()):
			watches.Add(1)
		default:
			t.Errorf("a watch is not of the full length: %s", request.URL)
		}
		hub.ServeHTTP(w, request)
	})
	r.await("a tick confirms every kind", func() bool {
		return slices.ContainsFunc(bodies[events.Tick](r, known), func(tick events.Tick) bool { return confirmsAll(tick, idleSince) })
	})
	r.await("the watches are twice renewed", func() bool { return int(watches.Load()) >= 2*len(testhub.Kinds()) })
	// Watches of 75 s take four fifths of a request a minute.
	if watches, others := watches.Load(), others.Load(); others > watches/4 {
		t.Errorf("an idle hub got %d requests besides %d watches", others, watches)
	}
	want(t, "the coverage facts", bodies[events.Coverage](r, known), nil)
}

func TestTheOIDCAuthProvider(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.kubeconfig = r.oidcKubeconfig()
	up, _ := r.watching()
	up.Kill()
	// The first refresh token is spent, so this takes the tokens that were saved.
	r.up().Kill()

	// A kubeconfig cannot be written while its lock file is there.
	r.kubeconfig = r.oidcKubeconfig()
	logtest.Check(t, os.WriteFile(r.kubeconfig+".lock", nil, 0o600))
	r.awaitLog(r.up(), "the refreshed tokens cannot be saved")
}

func TestStatusListsUnknownKinds(t *testing.T) {
	t.Parallel()
	const run events.Kind = "ClusterResourceEnvelope.placement.kubernetes-fleet.io"
	r := newRig(t)
	awaitUnknown := func(kinds ...events.Kind) {
		r.await("status has the unknown kinds", func() bool {
			var status struct {
				Hubs []replay.HubStatus `json:"hubs"`
			}
			logtest.Check(t, json.Unmarshal([]byte(r.output("status", "-o", "json")), &status))
			return slices.Equal(status.Hubs[0].UnknownKinds, kinds)
		})
	}
	remove := r.hub.Define(t, testhub.Definition{Kind: run, Versions: "v1beta1"})
	t.Cleanup(remove)
	r.watching()
	awaitUnknown(run)
	if table := r.output("status"); !strings.Contains(table, run.Name()+"  "+run.Group()) {
		t.Errorf("status prints:\n%s", table)
	}

	known, decided := r.head(), len(r.deliveries())
	remove()
	awaitUnknown()
	r.checkMatchesHub()
	want(t, "the lists in the log", len(bodies[events.UnknownKinds](r, 0)), 2)
	want(t, "the coverage facts", bodies[events.Coverage](r, known), nil)
	want(t, "the decisions", len(r.deliveries()), decided)
}
