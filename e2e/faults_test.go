//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/testhub"
)

const bindings = events.KindClusterResourceBinding

func watchesBindings(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/clusterresourcebindings") && r.URL.Query().Get("watch") == "true"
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
	r := newRig(t)
	proxy := r.proxy()
	up, known := r.watching()

	gate := newGate(t)
	proxy.Intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if watchesBindings(request) && gate.holdFirst() {
			// The real server answers that it no longer has this part of history.
			query := request.URL.Query()
			query.Set("resourceVersion", "1")
			request.URL.RawQuery = query.Encode()
		}
		hub.ServeHTTP(w, request)
	})
	r.await("a watch is held", gate.reached.Load)
	r.hub.Remove(t, binding("shop", 0))
	gate.open()
	r.checkRecovers(up, known, "the watch expired")
}

func TestAWatchThatGoesSilent(t *testing.T) {
	r := newRig(t)
	proxy := r.proxy()
	up, known := r.watching()

	var silenced atomic.Bool
	proxy.Intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if !watchesBindings(request) || silenced.Swap(true) {
			hub.ServeHTTP(w, request)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	})
	r.await("a watch is silent", silenced.Load)
	r.hub.Remove(t, binding("shop", 0))
	r.checkRecovers(up, known, "the watch stayed open but went silent")
}

func TestAWatchThatTheServerClosesIsResumed(t *testing.T) {
	r := newRig(t)
	proxy := r.proxy()
	_, known := r.watching()

	gate := newGate(t)
	proxy.Intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if watchesBindings(request) && gate.holdFirst() {
			w.Header().Set("Content-Type", "application/json")
			return
		}
		hub.ServeHTTP(w, request)
	})
	r.await("a watch is held", gate.reached.Load)
	r.hub.Remove(t, binding("shop", 0))
	gate.open()
	r.awaitState(placementKey("shop"), "Progressing")
	want(t, "the bindings' facts", r.changes(bindings, known), []string{"deleted shop-member-0"})
	want(t, "the bindings' coverage", r.coverage(bindings, known), nil)
}

func TestAnAPIServerRestart(t *testing.T) {
	r := newRig(t)
	up, known := r.watching()

	r.hub.KillAPIServer()
	func() {
		defer r.hub.StartAPIServer(t)
		r.awaitState(freshnessKey(events.ProjectionPlacement), "Stale")
		r.awaitLog(up, "cannot ask the hub what it serves")
	}()
	r.awaitState(freshnessKey(events.ProjectionPlacement), "Fresh")
	want(t, "the object facts that the restart added", bodies[events.ObjectChange](r, known), nil)

	r.hub.Remove(t, binding("shop", 0))
	r.awaitState(placementKey("shop"), "Progressing")
	r.checkMatchesHub()
}

func TestAHubRestoredFromBackup(t *testing.T) {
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
	proxy.PointAt(t, restored)
	r.hub = restored
	r.checkRecovers(up, known, "the hub's resourceVersions ran backwards, as after a restore from backup")

	r.hub.Put(t, binding("shop", 0))
	r.awaitState(placementKey("shop"), "Available")
}

func TestAMissingPermissionIsNamedAndNeverReadAsEmpty(t *testing.T) {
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
	r := newRig(t)
	proxy := r.proxy()
	up, known := r.watching()
	up.Kill()

	proxy.Intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if request.URL.Path == "/apis/placement.kubernetes-fleet.io/v1beta1" {
			http.Error(w, "unavailable", http.StatusServiceUnavailable)
			return
		}
		if request.URL.Path == "/apis" || request.URL.Path == "/api" {
			// Without aggregated discovery, each group is asked for by itself.
			request.Header.Set("Accept", "application/json")
		}
		hub.ServeHTTP(w, request)
	})
	up = r.start("up", "--kubeconfig", r.kubeconfig)
	r.awaitLog(up, "it is unknown whether it serves them")
	r.awaitCoverage(events.KindPolicy, events.Watching, known)

	proxy.Intercept(nil)
	coverage := r.awaitCoverage(bindings, events.Watching, known)
	if slices.ContainsFunc(coverage, func(c events.KindCoverage) bool { return c.State == events.Absent }) {
		t.Errorf("the bindings' coverage is %v", coverage)
	}
	want(t, "the object facts", bodies[events.ObjectChange](r, known), nil)
}

func TestHalfOfTheCRDsAreNotAdopted(t *testing.T) {
	r := newRig(t)
	proxy := r.proxy()
	kinds := []events.Kind{events.KindEviction, events.KindBudget}
	t.Cleanup(func() { r.hub.InstallCRDs(t, kinds...) })
	r.hub.RemoveCRDs(t, kinds...)
	_, known := r.watching()

	// Each poll begins with /readyz. One of them is let through between the two installations.
	first, second := newGate(t), newGate(t)
	proxy.Intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if request.URL.Path == "/readyz" && !first.holdFirst() {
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
