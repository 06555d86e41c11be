//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

const (
	bindings         = events.KindClusterResourceBinding
	bindingsResource = "clusterresourcebindings"
)

func watchesBindings(r *http.Request) bool {
	return resourceOf(r) == bindingsResource && isWatch(r)
}

// watching starts a rig whose one placement is available, and returns the log's head.
func (r *rig) watching() (*testhub.Process, uint64) {
	r.t.Helper()
	r.hub.Put(r.t, rollout("shop", 2)...)
	up := r.up()
	r.awaitState(placementKey("shop"), "Available")
	return up, r.head()
}

// checkRecovers checks that the first binding's deletion, which no watch showed, is inferred for a given reason.
func (r *rig) checkRecovers(up *testhub.Process, known uint64, reason string) {
	r.t.Helper()
	r.awaitState(placementKey("shop"), "Progressing")
	want(r.t, "the bindings' facts", r.changes(bindings, known), []string{"deleted shop-member-0 (inferred)"})
	want(r.t, "the reason for listing", r.coverage(bindings, known)[0].Reason, reason)
	r.awaitLog(up, reason)
	r.checkMatchesHub()
}

func TestAnExpiredWatch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.proxy()
	up, known := r.watching()

	gate := newGate(t)
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if watchesBindings(request) && gate.holdFirst() {
			// The real server answers that it no longer has this part of history.
			query := request.URL.Query()
			query.Set("resourceVersion", "1")
			request.URL.RawQuery = query.Encode()
		}
		hub.ServeHTTP(w, request)
	})
	proxy.breakWatches(bindingsResource)
	r.await("a watch is held", gate.reached.Load)
	r.hub.Remove(t, binding("shop", 0))
	gate.open()
	r.checkRecovers(up, known, "the watch expired")
}

func TestAWatchThatTheServerClosesIsResumed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.proxy()
	_, known := r.watching()

	gate := newGate(t)
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if watchesBindings(request) && gate.holdFirst() {
			endAtOnce(w, request)
			return
		}
		hub.ServeHTTP(w, request)
	})
	proxy.breakWatches(bindingsResource)
	r.await("a watch is held", gate.reached.Load)
	r.hub.Remove(t, binding("shop", 0))
	gate.open()
	r.awaitState(placementKey("shop"), "Progressing")
	want(t, "the bindings' facts", r.changes(bindings, known), []string{"deleted shop-member-0"})
	want(t, "the bindings' coverage", r.coverage(bindings, known), nil)
}

func TestAnAPIServerThatDiesBehindATCPProxy(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	// While the API server is dead, the relay still accepts connections, and then closes them.
	r.kubeconfig = r.hub.Kubeconfig(t, serviceAccount, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server = "https://" + startRelay(t, strings.TrimPrefix(cluster.Server, "https://")).listener.Addr().String()
	})
	up, known := r.watching()

	r.hub.KillAPIServer()
	killed := time.Now()
	func() {
		defer r.hub.StartAPIServer(t)
		r.awaitState(freshnessKey(events.ProjectionPlacement), "Stale")
		r.awaitLog(up, "cannot ask the hub what it serves")
		r.checkUnconfirmed(killed, known, testhub.Kinds()...)
	}()
	r.awaitState(freshnessKey(events.ProjectionPlacement), "Fresh")
	want(t, "the object facts that the restart added", bodies[events.ObjectChange](r, known), nil)

	r.hub.Remove(t, binding("shop", 0))
	r.awaitState(placementKey("shop"), "Progressing")
	r.checkMatchesHub()
}

func TestAHubRestoredFromBackup(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.proxy()
	r.hub.Put(t, append(rollout("shop", 2), policy("old", ""))...)
	r.hub.Remove(t, binding("shop", 0))
	restored := r.hub.Backup(t)()
	for _, kind := range testhub.Kinds() {
		// A server sets a kind up at its first request, which can take long enough to pass for silence.
		restored.List(t, kind)
	}

	// The restored server writes a little by itself, so the original has to get well ahead.
	for range 30 {
		r.hub.Remove(t, policy("old", ""))
		r.hub.Put(t, policy("old", ""))
	}
	up, known := r.watching()
	proxy.pointAt(t, restored)
	r.hub = restored
	r.checkRecovers(up, known, "the hub's resourceVersions ran backwards, as after a restore from backup")

	want(t, "the kinds that are listed again together", len(bodies[events.Coverage](r, known)[0].Kinds), len(testhub.Kinds()))

	r.hub.Put(t, binding("shop", 0))
	r.awaitState(placementKey("shop"), "Available")
}

func TestAMissingPermissionIsNamedAndNeverReadAsEmpty(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.Put(t, append(rollout("shop", 2), budget("shop", 2))...)
	role := roleManifest(t, "read-only")
	const budgets = "clusterresourceplacementdisruptionbudgets"
	withoutBudgets := strings.Replace(role, "      - "+budgets+"\n", "", 1)
	listOnly := strings.Replace(withoutBudgets, "rules:\n",
		"rules:\n  - {apiGroups: [placement.kubernetes-fleet.io], resources: ["+budgets+"], verbs: [list]}\n", 1)
	missing := func(verb string) string {
		return `missing permission: verb "` + verb + `" on resource "` + budgets + `" in API group "placement.kubernetes-fleet.io"`
	}
	awaitMissing := func(verb string) {
		r.await("the subscriber learns that "+verb+" is missing", func() bool {
			freshness := r.value(freshnessKey(events.ProjectionEviction))
			return freshness != nil && strings.Contains(freshness.Detail(), missing(verb))
		})
	}

	r.hub.Put(t, withoutBudgets, eviction("shop", 0))
	up := r.up()
	awaitMissing("list")
	r.awaitLog(up, budgets)
	r.awaitState(placementKey("shop"), "Available")
	r.hub.Put(t, listOnly)
	awaitMissing("watch")
	want(t, "the verdict while the budgets cannot be read", r.value(evictionKey("shop-member-0")), nil)

	r.hub.Put(t, role)
	want(t, "the verdict's reason", r.awaitVerdict("shop-member-0").Reason, events.ReasonBudgetExhausted)

	known := r.head()
	r.hub.Put(t, withoutBudgets)
	awaitMissing("list")
	want(t, "the budgets' facts once the permission is removed", r.changes(events.KindBudget, known), nil)
}

func TestCRDsThatGoAndCome(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.hub.Put(t, budget("shop", 2))
	up, known := r.watching()
	kinds := []events.Kind{events.KindEviction, events.KindBudget}
	t.Cleanup(func() { r.hub.InstallCRDs(t, kinds...) })

	r.hub.RemoveCRDs(t, kinds...)
	r.awaitCoverage(events.KindEviction, events.Absent, known)
	r.awaitCoverage(events.KindBudget, events.Absent, known)
	r.awaitLog(up, "the hub no longer serves a kind")
	if changes := r.changes(events.KindBudget, known); len(changes) != 1 || !strings.HasPrefix(changes[0], "deleted shop") {
		t.Errorf("the budgets' facts are %q, want one deletion", changes)
	}

	up.Kill()
	r.up()
	known = r.head()
	r.hub.InstallCRDs(t, kinds...)
	r.hub.Put(t, budget("shop", 2))
	r.awaitCoverage(events.KindBudget, events.Watching, known)
	r.hub.Put(t, eviction("shop", 0))
	want(t, "the verdict's reason", r.awaitVerdict("shop-member-0").Reason, events.ReasonBudgetExhausted)
	r.checkMatchesHub()
}

func TestAFailedDiscoveryIsNotAbsence(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.proxy()
	up, known := r.watching()
	up.Kill()

	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if request.URL.Path == "/apis/placement.kubernetes-fleet.io/v1beta1" {
			http.Error(w, "unavailable", http.StatusServiceUnavailable)
			return
		}
		if request.URL.Path == "/apis" {
			// Without aggregated discovery, each group is asked for by itself.
			request.Header.Set("Accept", "application/json")
		}
		hub.ServeHTTP(w, request)
	})
	up = r.start("up", "--kubeconfig", r.kubeconfig)
	r.awaitLog(up, "it is unknown whether it serves them")
	r.awaitCoverage(events.KindPolicy, events.Watching, known)

	proxy.intercept(nil)
	coverage := r.awaitCoverage(bindings, events.Watching, known)
	if slices.ContainsFunc(coverage, func(c events.KindCoverage) bool { return c.State == events.Absent }) {
		t.Errorf("the bindings' coverage is %v", coverage)
	}
	want(t, "the object facts", bodies[events.ObjectChange](r, known), nil)
}

func TestHalfOfTheCRDsAreNotAdopted(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	proxy := r.proxy()
	kinds := []events.Kind{events.KindEviction, events.KindBudget}
	t.Cleanup(func() { r.hub.InstallCRDs(t, kinds...) })
	r.hub.RemoveCRDs(t, kinds...)
	_, known := r.watching()

	// One poll is let through between the two installations.
	first, second := newGate(t), newGate(t)
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if request.URL.Path == "/apis" && !first.holdFirst() {
			second.holdFirst()
		}
		hub.ServeHTTP(w, request)
	})
	install := func(kind events.Kind) {
		r.hub.InstallCRDs(t, kind)
		r.await("discovery shows "+kind.Name(), func() bool {
			return strings.Contains(r.hub.Kubectl(t, "", "api-resources", "--api-group", kind.Group()), kind.Name())
		})
	}
	r.await("a poll is held", first.reached.Load)
	install(events.KindEviction)
	r.hub.Put(t, eviction("shop", 0))
	first.open()
	r.await("the next poll is held", second.reached.Load)
	install(events.KindBudget)
	r.hub.Put(t, budget("shop", 2))
	second.open()

	want(t, "the verdict's reason", r.awaitVerdict("shop-member-0").Reason, events.ReasonBudgetExhausted)
	want(t, "the kinds that begin to be listed together", len(bodies[events.Coverage](r, known)[0].Kinds), 2)
}
