//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

func TestWhatKubectlAppliesReachesSubscribers(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	up := r.up()
	watch := r.start("watch", "--from", "1", "-o", "json")

	manifests := strings.Join(append(rollout("shop", 2), policy("audit", "")), "\n---\n")
	r.hub.Kubectl(t, manifests, "apply", "-f", "-")
	r.awaitState(placementKey("shop"), "Scheduling")
	r.awaitState(policyKey("audit"), "Unknown")

	withStatus := strings.Join([]string{policySnapshot("shop", 2), binding("shop", 0), binding("shop", 1)}, "\n---\n")
	r.hub.Kubectl(t, withStatus, "apply", "--server-side", "--subresource", "status", "-f", "-")
	r.awaitState(placementKey("shop"), "Available")

	r.await("watch prints the decision", func() bool { return strings.Contains(watch.Stdout.String(), `"state":"Available"`) })
	if table := r.output("get", "placements"); !strings.Contains(table, "shop") || !strings.Contains(table, "Available") {
		t.Errorf("get placements prints:\n%s", table)
	}
	want(t, "the replay", r.output("replay", "-o", "json"), r.output("get", "-o", "json"))
	want(t, "the bindings' coverage", r.awaitCoverage(events.KindClusterResourceBinding, events.Watching, 0), []events.KindCoverage{
		{Kind: events.KindClusterResourceBinding, State: events.Listing, Reason: "the bridge has started"},
		{Kind: events.KindClusterResourceBinding, State: events.Watching, Version: "v1beta1"},
	})

	watch.Interrupt(t)
	stopping := time.Now()
	up.Interrupt(t)
	r.worker()
	last := bodies[events.Tick](r, r.head()-1)
	if len(last) != 1 || !confirmsAll(last[0], stopping) {
		t.Errorf("a clean stop at %s left %v as the last fact, want a tick that confirms every kind since", stopping, last)
	}
}

func TestARestartInfersWhatItMissedAndRepeatsNoDecision(t *testing.T) {
	r := newRig(t)
	r.hub.Put(t, slices.Concat(rollout("shop", 3), rollout("calm", 1))...)
	up := r.up()
	r.awaitState(placementKey("shop"), "Available")
	r.awaitState(placementKey("calm"), "Available")
	r.awaitState(freshnessKey(events.ProjectionPlacement), "Fresh")
	known, decided := r.head(), len(r.deliveries())

	up.Kill()
	r.hub.Remove(t, binding("shop", 0), binding("shop", 1))
	r.hub.Put(t, binding("shop", 1))
	r.up()
	r.awaitState(placementKey("shop"), "Progressing")

	want(t, "the bindings' facts", r.changes(events.KindClusterResourceBinding, known), []string{
		"deleted shop-member-1 (inferred)", "added shop-member-1 (inferred)", "deleted shop-member-0 (inferred)",
	})
	want(t, "the number of object facts", len(bodies[events.ObjectChange](r, known)), 3)
	want(t, "the kinds that the restart first marks as listing", len(bodies[events.Coverage](r, known)[0].Kinds), len(testhub.Kinds()))

	var news []string
	seen := map[string]bool{}
	for i, delivery := range r.deliveries() {
		if id := delivery.Decision.ID().String(); seen[id] {
			t.Errorf("the decision on %s came twice", delivery.Change.Key)
		} else {
			seen[id] = true
		}
		if key := delivery.Change.Key; i >= decided && delivery.Decision.Projection == events.ProjectionPlacement && key.Entity != events.EntityFreshness {
			news = append(news, key.String())
		}
	}
	want(t, "the placement decisions after the restart", news, []string{"placement-cluster shop on member-0", "placement shop"})
	r.checkMatchesHub()
}

func TestAReservationOutlastsARestart(t *testing.T) {
	r := newRig(t)
	r.hub.Put(t, append(rollout("shop", 3), budget("shop", 2))...)
	up := r.up()
	r.hub.Put(t, eviction("shop", 0))
	want(t, "the first verdict", r.awaitVerdict("shop-member-0").Verdict, events.Allowed)

	up.Kill()
	r.up()
	r.hub.Put(t, eviction("shop", 1))
	second := r.awaitVerdict("shop-member-1")
	want(t, "the second verdict's reason", second.Reason, events.ReasonBudgetExhausted)
	want(t, "its evidence", second.Budget.Unavailable, []events.UnavailableBinding{
		{Name: "shop-member-0", Cluster: "member-0", Why: "Reserved", ReservedBy: "shop-member-0"},
	})
	want(t, "the first verdict, afterwards", r.awaitVerdict("shop-member-0").Verdict, events.Allowed)
	want(t, "the bindings removed without --enforce", r.evicted("shop", 3), nil)
}

func TestALargeListingIsPaged(t *testing.T) {
	r := newRig(t)
	var snapshots []string
	for i := range 120 {
		snapshots = append(snapshots, resourceSnapshot(fmt.Sprint("shop-", i), ""))
	}
	r.hub.PutAtOnce(t, snapshots...)
	var beginnings, laterPages atomic.Int32
	r.proxy().intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		switch {
		case resourceOf(request) != "clusterresourcesnapshots" || !isListing(request):
		case !request.URL.Query().Has("continue"):
			beginnings.Add(1)
		case laterPages.Add(1) == 2:
			hub = refuse(http.StatusServiceUnavailable, 0)
		}
		hub.ServeHTTP(w, request)
	})
	r.up()
	want(t, "the listings begun, when the last page fails once", beginnings.Load(), 1)
	want(t, "the snapshots recorded", len(r.changes(events.KindClusterResourceSnapshot, 0)), len(snapshots))
}

func TestSecretsReachNoStreamAndNoFile(t *testing.T) {
	const canary = "canary-7f3a9c41d2e8b605"
	encode := base64.StdEncoding.EncodeToString
	secret := func(name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: default}, data: {a: %s}, stringData: {b: %s}}",
			name, encode([]byte(canary)), canary)
	}
	template := "{objectDefinition: {apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy, metadata: {name: inner}, " +
		"spec: {object-templates: [{complianceType: musthave, objectDefinition: " + secret("in-a-template") + "}]}}}"
	manifests := func(name string) string {
		return strings.Join([]string{resourceSnapshot(name, secret("in-a-snapshot")), policy(name, template), secret(name)}, "\n---\n")
	}
	r := newRig(t, "record-resources")
	t.Cleanup(func() { r.hub.Remove(t, secret("listed"), secret("watched")) })
	// kubectl apply copies each object into an annotation as well.
	r.hub.Kubectl(t, manifests("listed"), "apply", "-f", "-")
	up := r.up("--record-resources")
	r.hub.Kubectl(t, manifests("watched"), "apply", "-f", "-")
	r.awaitState(policyKey("watched"), "Unknown")
	r.await("both of each are recorded", func() bool {
		return len(r.changes("Secret", 0)) == 2 && len(r.changes(events.KindClusterResourceSnapshot, 0)) == 2
	})
	// A clean stop also stores a snapshot of the folds.
	up.Interrupt(t)
	r.worker()

	streams := r.dumpStreams()
	for _, name := range []string{"in-a-snapshot", "in-a-template"} {
		if !strings.Contains(streams, name) {
			t.Errorf("the streams do not even name the Secret %s, so searching them proves nothing", name)
		}
	}
	places := map[string]string{"the streams": streams, "the log output": up.Stderr.String(), "get": r.output("get", "-o", "json")}
	folder := os.DirFS(r.data)
	logtest.Check(t, fs.WalkDir(folder, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(folder, path) // Folders have none, and the server's own files come and go.
		places[path] = string(content)
		return nil
	}))
	for place, content := range places {
		// Inside a longer text, base64 writes the canary in one of three ways.
		for _, form := range []string{canary, encode([]byte(canary[:18])), encode([]byte(canary[1:19])), encode([]byte(canary[2:20]))} {
			if strings.Contains(content, form) {
				t.Errorf("%s holds %s", place, form)
			}
		}
	}
}

// dumpStreams returns every message of every stream and bucket, as the server delivers it.
func (r *rig) dumpStreams() string {
	var dump strings.Builder
	js := logtest.Must(jetstream.New(r.conn))(r.t)
	// The listing has a short time limit of its own, so it is finished first.
	var infos []*jetstream.StreamInfo
	streams := js.ListStreams(r.t.Context())
	for info := range streams.Info() {
		infos = append(infos, info)
	}
	logtest.Check(r.t, streams.Err())
	for _, info := range infos {
		stream := logtest.Must(js.Stream(r.t.Context(), info.Config.Name))(r.t)
		for sequence := max(info.State.FirstSeq, 1); sequence <= info.State.LastSeq; sequence++ {
			// Buckets have holes.
			if message, err := stream.GetMsg(r.t.Context(), sequence); !errors.Is(err, jetstream.ErrMsgNotFound) {
				logtest.Check(r.t, err)
				fmt.Fprintln(&dump, message.Subject, message.Header, string(message.Data))
			}
		}
	}
	return dump.String()
}

func TestAMalformedObjectStopsNothingElse(t *testing.T) {
	r := newRig(t)
	r.up()
	// The real schemas refuse a field of the wrong type, but not a message of any size.
	noise := make([]byte, 960<<10)
	logtest.Must(rand.Read(noise))(t)
	r.hub.Put(t, policy("broken", "")+"\nstatus: {details: [{history: [{message: x"+base64.StdEncoding.EncodeToString(noise)+"}]}]}", policy("sound", ""))
	key := events.Key{Entity: events.EntityMalformed, Namespace: "default", Name: "broken", Item: string(events.KindPolicy)}
	r.awaitState(key, "Malformed")
	want(t, "the error", r.value(key).Detail(), "the trimmed object is over 920 KiB even when compressed")
	r.awaitState(policyKey("sound"), "Unknown")

	r.hub.Put(t, policy("broken", "")+"\nstatus: {details: []}")
	r.awaitState(key, "")
	r.awaitState(policyKey("broken"), "Unknown")
}

func TestRecordResources(t *testing.T) {
	const gadget events.Kind = "Gadget.example.com"
	selected := func(item string) events.Key {
		return events.Key{Entity: events.EntitySelectedResource, Name: "store", Item: item}
	}
	r := newRig(t, "record-resources")
	r.hub.Put(t, placement("store", 1), "{apiVersion: v1, kind: Namespace, metadata: {name: store}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: store}, data: {tea: dear}}")
	up := r.up("--record-resources")
	r.awaitState(selected("/v1/ConfigMap/store/prices"), "Selected")
	for _, kind := range []events.Kind{"Pod", "Node", "Event", "Event.events.k8s.io", "Lease.coordination.k8s.io"} {
		want(t, "the coverage of "+string(kind), r.coverage(kind, 0), nil)
	}

	known := r.head()
	r.hub.Put(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: store}, data: {tea: cheap}}",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: hours, namespace: store}}")
	r.awaitState(selected("/v1/ConfigMap/store/hours"), "Selected")
	want(t, "the facts of a changed payload and a new object", r.changes("ConfigMap", known), []string{"added hours"})

	remove := r.hub.Define(t, testhub.Definition{Kind: gadget, Versions: "v1", Namespaced: true})
	r.hub.Put(t, "{apiVersion: example.com/v1, kind: Gadget, metadata: {name: till, namespace: store}}")
	r.awaitState(selected("example.com/v1/Gadget/store/till"), "Selected")
	remove()
	r.awaitCoverage(gadget, events.Absent, known)
	r.awaitState(selected("example.com/v1/Gadget/store/till"), "")

	up.Interrupt(t)
	r.up()
	r.awaitCoverage("ConfigMap", events.Absent, known)
	r.awaitState(selected("/v1/ConfigMap/store/prices"), "")
	r.checkMatchesHub()
}
