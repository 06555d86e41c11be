//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

const (
	executed    = "Valid=True/ClusterResourcePlacementEvictionValid Executed=True/ClusterResourcePlacementEvictionExecuted"
	notExecuted = "Valid=True/ClusterResourcePlacementEvictionValid Executed=False/ClusterResourcePlacementEvictionNotExecuted"
	invalid     = "Valid=False/ClusterResourcePlacementEvictionInvalid"

	workFinalizer = "kubernetes-fleet.io/work-cleanup"
)

// answers returns the current conditions of each eviction on the hub.
func (r *rig) answers() map[string]string {
	answers := map[string]string{}
	for name, object := range r.hub.List(r.t, events.KindEviction) {
		request := logtest.Must(kube.Decode(events.KindEviction, logtest.Must(object.MarshalJSON())(r.t)))(r.t).(*kube.Eviction)
		var conditions []string
		for _, c := range request.Status.Conditions {
			if c.ObservedGeneration == request.Metadata.Generation {
				conditions = append(conditions, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
			}
		}
		answers[name] = strings.Join(conditions, " ")
	}
	return answers
}

func (r *rig) awaitAnswer(eviction string) (answer string) {
	r.t.Helper()
	r.await("eviction "+eviction+" is answered", func() bool {
		answer = r.answers()[eviction]
		return answer != ""
	})
	return answer
}

// evicted names those of a placement's bindings that are deleting or gone.
func (r *rig) evicted(placement string, clusters int) (names []string) {
	onHub := r.hub.List(r.t, bindings)
	for i := range clusters {
		if name := bindingName(placement, i); onHub[name] == nil || onHub[name].GetDeletionTimestamp() != nil {
			names = append(names, name)
		}
	}
	return names
}

func (r *rig) steps(eviction string) (steps []events.EnforcementStep) {
	for _, step := range bodies[events.Enforcement](r, 0) {
		if step.Eviction == eviction {
			steps = append(steps, step.Step)
		}
	}
	return steps
}

func TestEnforcementAnswersEverySortOfRequest(t *testing.T) {
	r := newRig(t, "enforce")
	r.hub.Put(t, append(rollout("shop", 3, workFinalizer), budget("shop", 2))...)
	r.up("--enforce")

	r.hub.Put(t, eviction("shop", 0), namedEviction("again", "shop", 0), eviction("shop", 1), eviction("shop", 7),
		namedEviction("nonsense", "no such, placement=/", 0))
	for name, answer := range map[string]string{
		"shop-member-0": executed, "again": executed, "shop-member-1": notExecuted, "shop-member-7": invalid, "nonsense": invalid,
	} {
		want(t, "the answer to "+name, r.awaitAnswer(name), answer)
		r.await("the answer to "+name+" is published beside the verdict", func() bool { return r.awaitVerdict(name).Hub != nil })
		want(t, "whether they agree", *r.awaitVerdict(name).Hub.Agrees, true)
	}
	want(t, "the evicted bindings", r.evicted("shop", 3), []string{"shop-member-0"})

	var order []string
	for _, fact := range r.facts() {
		switch body := logtest.Must(fact.Body())(t).(type) {
		case events.Enforcement:
			if body.Eviction == "shop-member-0" && body.Step != events.StepRequeued {
				order = append(order, string(body.Step))
			}
		case events.ObjectChange:
			if body.Kind == bindings && strings.Contains(string(body.Object), "deletionTimestamp") {
				order = append(order, "the binding is deleting")
			}
		}
	}
	want(t, "the order in the log", order, []string{"intent", "the binding is deleting", "deleted"})
	r.awaitState(events.Key{Entity: events.EntityReservation, Name: "shop", Cluster: "member-0", Item: "shop-member-0"}, "")
	r.checkMatchesHub()
}

func TestABudgetCreatedJustBeforeIsHonoured(t *testing.T) {
	r := newRig(t, "enforce")
	r.up("--enforce")
	for i := range 10 {
		name := fmt.Sprint("shop-", i)
		r.hub.Put(t, placement(name, 1), binding(name, 0), budget(name, 1), eviction(name, 0))
	}
	for i := range 10 {
		want(t, "the answer", r.awaitAnswer(bindingName(fmt.Sprint("shop-", i), 0)), notExecuted)
	}
}

func TestAFreshReadOvertakesTheWatches(t *testing.T) {
	t.Parallel()
	r := newRig(t, "enforce")
	proxy := r.proxy()
	r.hub.Put(t, rollout("shop", 3)...)
	r.up("--enforce")
	known := r.head()

	budgetWatch, bindingWatch := newGate(t), newGate(t)
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		if watchesBindings(request) {
			bindingWatch.holdFirst()
		} else if strings.HasSuffix(request.URL.Path, "disruptionbudgets") && request.URL.Query().Has("watch") {
			budgetWatch.holdFirst()
		}
		hub.ServeHTTP(w, request)
	})
	r.await("both watches are held", func() bool { return budgetWatch.reached.Load() && bindingWatch.reached.Load() })
	r.hub.Put(t, budget("shop", 1), budget("shop", 2))
	r.hub.Remove(t, binding("shop", 2))
	r.hub.Put(t, eviction("shop", 0))
	want(t, "the answer", r.awaitAnswer("shop-member-0"), notExecuted)

	// The watches now deliver older states, which must not replace what was read.
	budgetWatch.open()
	bindingWatch.open()
	r.hub.Put(t, budget("later", 1))
	r.await("the watch has caught up", func() bool { return len(r.changes(events.KindBudget, known)) >= 2 })
	budgets := r.changes(events.KindBudget, known)
	if budgets[0] != "added shop (inferred)" || !strings.HasPrefix(budgets[1], "added later") {
		t.Errorf("the budgets' facts are %q", budgets)
	}
	want(t, "the bindings' facts", r.changes(bindings, known), []string{"deleted shop-member-2 (inferred)"})
}

func TestEnforcementStopsWhenAnotherControllerAnswers(t *testing.T) {
	r := newRig(t, "enforce")
	r.hub.Put(t, rollout("shop", 3)...)
	// No worker runs yet, so the other controller is sure to be first.
	bridge := r.record("bridge", "--enforce")
	r.hub.Put(t, eviction("shop", 0))
	r.hub.Put(t, fmt.Sprintf("{%s, kind: ClusterResourcePlacementEviction, metadata: {name: shop-member-0}, "+
		"spec: {placementName: shop, clusterName: member-0}, status: {conditions: %s}}", placementAPI, conditions("Valid", "Executed")))
	r.awaitLog(bridge, "another controller settles evictions on this hub")

	r.start("worker")
	r.hub.Put(t, eviction("shop", 1))
	want(t, "the verdict", r.awaitVerdict("shop-member-1").Verdict, events.Allowed)
	r.awaitTick()
	want(t, "the steps taken", bodies[events.Enforcement](r, 0), nil)
	want(t, "the evicted bindings", r.evicted("shop", 3), nil)
}

// awaitTick gives a bridge that should do nothing a whole interval between two ticks in which to do it.
func (r *rig) awaitTick() {
	known := r.head()
	r.await("two ticks have passed", func() bool { return len(bodies[events.Tick](r, known)) >= 2 })
}

func TestEnforcementWithoutItsRoleAnnouncesNothing(t *testing.T) {
	r := newRig(t)
	r.hub.Put(t, rollout("shop", 2)...)
	up := r.up("--enforce")
	r.hub.Put(t, eviction("shop", 0))
	r.awaitLog(up, "cannot delete resource")
	if steps := r.steps("shop-member-0"); slices.Contains(steps, events.StepIntent) {
		t.Errorf("the steps are %v", steps)
	}
	r.grant("enforce")
	want(t, "the answer once the role is granted", r.awaitAnswer("shop-member-0"), executed)
}

func TestAnImportedRequestIsCarriedOutOnlyIfTheHubHasIt(t *testing.T) {
	r := newRig(t, "enforce")
	r.hub.Put(t, append(rollout("shop", 3), eviction("shop", 1))...)
	dump := filepath.Join(t.TempDir(), "dump.yaml")
	onHub := r.hub.Kubectl(t, "", "get", "-o", "yaml", "clusterresourcebindings,clusterresourceplacements.placement.kubernetes-fleet.io")
	logtest.Check(t, os.WriteFile(dump, []byte(strings.Join([]string{onHub, eviction("shop", 0), eviction("shop", 1)}, "\n---\n")), 0o600))
	r.worker()
	r.output("import", dump)
	want(t, "the imported request's verdict", r.awaitVerdict("shop-member-0").Verdict, events.Allowed)

	r.record("bridge", "--enforce")
	want(t, "the answer to the request that exists", r.awaitAnswer("shop-member-1"), executed)
	r.awaitState(evictionKey("shop-member-0"), "")
	want(t, "the evicted bindings", r.evicted("shop", 3), []string{"shop-member-1"})
}
