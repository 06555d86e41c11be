//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/subscribe"
)

// A moment is a point between a verdict and its outcome.
type moment string

const (
	beforeIntent moment = "before the intent"
	beforeDelete moment = "before the delete"
	afterDelete  moment = "after the delete"
)

// holdAt stops the next eviction that is carried out at a moment. A held delete still reaches the
// hub when the gate is opened, even if its sender is dead by then.
func holdAt(t *testing.T, proxy *hubProxy, when moment) (held *gate, passed <-chan struct{}) {
	held, done := newGate(t), make(chan struct{})
	proxy.intercept(func(w http.ResponseWriter, request *http.Request, hub http.Handler) {
		options, _ := io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(options))
		// The bridge's last requests before an intent are dry runs: first the delete, then the answer.
		chosen := request.Method == http.MethodDelete && !bytes.Contains(options, []byte("dryRun"))
		if when == beforeIntent {
			chosen = request.Method == http.MethodPatch && request.URL.Query().Has("dryRun")
		}
		if !chosen || held.reached.Load() {
			hub.ServeHTTP(w, request)
			return
		}
		defer close(done)
		answer := httptest.NewRecorder()
		if when == beforeDelete {
			held.holdFirst()
		}
		hub.ServeHTTP(answer, request.WithContext(context.WithoutCancel(request.Context())))
		held.holdFirst()
		w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	})
	return held, done
}

func TestASuccessorFinishesWhatAKilledBridgeBegan(t *testing.T) {
	r := newRig(t, "enforce")
	proxy := r.proxy()
	up := r.up("--enforce")
	for i, test := range []struct {
		when  moment
		steps []events.EnforcementStep
	}{
		{beforeIntent, []events.EnforcementStep{events.StepRequeued, events.StepIntent, events.StepDeleted}},
		{beforeDelete, []events.EnforcementStep{events.StepIntent, events.StepDeleted}},
		{afterDelete, []events.EnforcementStep{events.StepIntent, events.StepDeleted}},
	} {
		name := fmt.Sprint("shop-", i)
		r.hub.Put(t, append(rollout(name, 3), budget(name, 2))...)
		held, _ := holdAt(t, proxy, test.when)
		r.hub.Put(t, eviction(name, 0))
		r.await("the bridge is "+string(test.when), held.reached.Load)
		known := len(r.steps(bindingName(name, 0)))
		up.Kill()
		r.hub.Put(t, eviction(name, 1))
		up = r.up("--enforce")

		want(t, "killed "+string(test.when)+", the first answer", r.awaitAnswer(bindingName(name, 0)), executed)
		want(t, "the second answer", r.awaitAnswer(bindingName(name, 1)), notExecuted)
		want(t, "the evicted bindings", r.evicted(name, 3), []string{bindingName(name, 0)})
		// A loaded machine may add requeues at the start.
		steps := r.steps(bindingName(name, 0))
		want(t, "the last steps", steps[max(len(steps)-len(test.steps), 0):], test.steps)
		if test.when != beforeIntent {
			want(t, "the successor's steps", steps[known:], []events.EnforcementStep{events.StepDeleted})
		}
		held.open()
	}
}

func TestABindingThatChangesAfterTheVerdict(t *testing.T) {
	r := newRig(t, "enforce")
	proxy := r.proxy()
	up := r.up("--enforce")
	// meddle starts an eviction, and changes the hub at a moment after its verdict.
	meddle := func(name string, when moment, change func()) {
		r.hub.Put(t, append(rollout(name, 3), budget(name, 2))...)
		held, _ := holdAt(t, proxy, when)
		r.hub.Put(t, eviction(name, 0))
		r.await("the bridge is "+string(when), held.reached.Load)
		change()
		held.open()
	}
	recreate := func(name string) {
		r.hub.Remove(t, binding(name, 0))
		r.hub.Put(t, binding(name, 0))
	}
	checkSpared := func(name string) {
		want(t, name+": the answer", r.awaitAnswer(bindingName(name, 0)), notExecuted)
		want(t, name+": the evicted bindings", r.evicted(name, 3), nil)
		r.awaitState(evictionKey(bindingName(name, 0)), "Blocked")
	}

	meddle("recreated", beforeDelete, func() { recreate("recreated") })
	checkSpared("recreated")
	want(t, "the reason", r.awaitVerdict("recreated-member-0").Reason, events.ReasonBindingReplaced)

	meddle("restarted", beforeIntent, func() {
		up.Kill()
		recreate("restarted")
		r.up("--enforce")
	})
	checkSpared("restarted")

	meddle("tightened", beforeIntent, func() {
		known := r.head()
		r.hub.Put(t, budget("tightened", 3))
		r.await("the new budget is recorded", func() bool { return len(r.changes(events.KindBudget, known)) > 0 })
	})
	checkSpared("tightened")

	meddle("updated", beforeDelete, func() { r.hub.Put(t, binding("updated", 0, workFinalizer)) })
	want(t, "the answer after a failed precondition", r.awaitAnswer("updated-member-0"), executed)
	steps := r.steps("updated-member-0")
	want(t, "the steps", slices.Compact(steps[slices.Index(steps, events.StepIntent):]), []events.EnforcementStep{
		events.StepIntent, events.StepConflict, events.StepRequeued, events.StepIntent, events.StepDeleted,
	})
}

func TestAStaleVerdictIsDecidedAgain(t *testing.T) {
	t.Parallel()
	r := newRig(t, "enforce")
	r.hub.Put(t, append(rollout("shop", 3), budget("shop", 2))...)
	bridge := r.record("bridge", "--enforce")
	r.hub.Put(t, eviction("shop", 0))
	r.await("the request is recorded", func() bool { return len(r.changes(events.KindEviction, 0)) > 0 })
	r.hub.Remove(t, binding("shop", 1))
	r.awaitLog(bridge, "is a worker running for this hub?")

	r.start("worker")
	want(t, "the answer", r.awaitAnswer("shop-member-0"), notExecuted)
	r.awaitState(evictionKey("shop-member-0"), "Blocked")
	first := slices.IndexFunc(r.deliveries(), func(d subscribe.Delivery) bool { return d.Change.Entity == events.EntityEviction })
	want(t, "the verdict that went stale", r.deliveries()[first].Change.State, "Allowed")
}

// burst asks for all of ten available clusters at once, of which the budget lets two go.
func (r *rig) burst(name string, finalizers ...string) {
	r.hub.Put(r.t, append(rollout(name, 10, finalizers...), budget(name, 8))...)
	var requests []string
	for i := range 10 {
		requests = append(requests, eviction(name, i))
	}
	r.hub.PutAtOnce(r.t, requests...)
}

func (r *rig) checkBurst(name string) {
	r.t.Helper()
	var answeredExecuted []string
	for i := range 10 {
		if answer := r.awaitAnswer(bindingName(name, i)); answer == executed {
			answeredExecuted = append(answeredExecuted, bindingName(name, i))
		} else {
			want(r.t, "the answer to "+bindingName(name, i), answer, notExecuted)
		}
	}
	want(r.t, name+": the number of evictions executed", len(answeredExecuted), 2)
	want(r.t, name+": the evicted bindings", r.evicted(name, 10), answeredExecuted)
}

func TestBurstsKeepTheBudgetThroughKills(t *testing.T) {
	rounds := 3
	if soaking() {
		rounds = 20
	}
	r := newRig(t, "enforce")
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // The moments need only be spread out.
	up := r.up("--enforce")
	// Counting steps spreads the kills over the bridge's work, however fast or slow the machine is.
	steps := make(chan *nats.Msg, 1000)
	logtest.Must(r.conn.ChanSubscribe(events.FactPrefix(events.DefaultHub)+"enforcement.>", steps))(t)
	awaitRandomMoment := func() {
		for range random.IntN(4) {
			select {
			case <-steps:
			case <-time.After(time.Second):
			}
		}
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
	}
	kills, unanswered := 0, 0
	for round := range rounds {
		name := fmt.Sprint("round-", round)
		r.burst(name, []string{workFinalizer}[:round%2]...)
		for range 2 {
			awaitRandomMoment()
			up.Kill()
			kills++
			if slices.Contains(slices.Collect(maps.Values(r.answers())), "") {
				unanswered++
			}
			drain(steps)
			up = r.up("--enforce")
		}
		r.checkBurst(name)
		drain(steps)
	}
	for round := range rounds {
		r.checkBurst(fmt.Sprint("round-", round))
	}
	r.checkMatchesHub()
	t.Logf("%d rounds, %d kills: %d with requests unanswered, %d with an intent open", rounds, kills, unanswered, r.interruptedIntents())
}

func drain(messages chan *nats.Msg) {
	for len(messages) > 0 {
		<-messages
	}
}

// interruptedIntents counts the times that a bridge started with an intent open.
func (r *rig) interruptedIntents() (count int) {
	open := false
	for _, fact := range r.facts() {
		switch body, _ := fact.Body(); body := body.(type) {
		case events.Enforcement:
			open = body.Step == events.StepIntent
		case events.Coverage:
			if open && len(body.Kinds) == len(testhub.Kinds()) {
				count++
			}
		}
	}
	return count
}

// pause outlasts a reservation in the soak run, and takes no time otherwise.
func pause() {
	if soaking() {
		time.Sleep(150 * time.Second)
	}
}

func TestAStandbyTakesOverFromAPausedBridge(t *testing.T) {
	t.Parallel()
	moments := []moment{beforeIntent}
	if soaking() {
		moments = append(moments, beforeDelete)
	}
	for _, when := range moments {
		t.Run(string(when), func(t *testing.T) {
			r := newRig(t, "enforce")
			r.worker()
			standby := []string{"bridge", "--enforce", "--kubeconfig", r.kubeconfig}
			proxy := r.proxy()
			paused := r.record("bridge", "--enforce")
			r.awaitLog(r.start(standby...), "standing by")

			held, passed := holdAt(t, proxy, when)
			r.burst("shop")
			r.await("the bridge is "+string(when), held.reached.Load)
			paused.Pause(t)
			r.checkBurst("shop")
			pause()

			known := r.head()
			held.open()
			<-passed
			paused.Resume(t)
			r.awaitLog(paused, "standing by")
			r.checkBurst("shop")
			want(t, "the steps that the old bridge added", bodies[events.Enforcement](r, known), nil)
			r.checkMatchesHub()
		})
	}
}

func TestALoneProcessThatIsPausedForMinutes(t *testing.T) {
	if !soaking() {
		t.Skip("set FLEETFOLD_E2E_SOAK to wait the pauses out")
	}
	for _, when := range []moment{beforeIntent, beforeDelete} {
		t.Run(string(when), func(t *testing.T) {
			r := newRig(t, "enforce")
			held, _ := holdAt(t, r.proxy(), when)
			up := r.up("--enforce")
			r.burst("shop")
			r.await("the bridge is "+string(when), held.reached.Load)
			up.Pause(t)
			pause()
			held.open()
			up.Resume(t)
			r.awaitLog(up, "recording stopped")
			r.checkBurst("shop")
			r.checkMatchesHub()
		})
	}
}
