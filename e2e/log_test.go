//go:build e2e

package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// facts returns the whole log, having checked its chain.
func (r *rig) facts() []events.Fact {
	r.t.Helper()
	log := logtest.Must(r.log.Log(r.t.Context()))(r.t)
	head := logtest.Must(log.Head(r.t.Context()))(r.t)
	return logtest.Collect(r.t, log.Facts(r.t.Context(), events.Position{}, head.Sequence))
}

func (r *rig) head() uint64 { return uint64(len(r.facts())) }

// bodies returns those of one type among the facts after a sequence.
func bodies[B events.Body](r *rig, after uint64) (found []B) {
	r.t.Helper()
	for _, fact := range r.facts()[after:] {
		if body, ok := logtest.Must(fact.Body())(r.t).(B); ok {
			found = append(found, body)
		}
	}
	return found
}

// changes describes what the facts after a sequence say of a kind's objects.
func (r *rig) changes(kind events.Kind, after uint64) (found []string) {
	r.t.Helper()
	for _, change := range bodies[events.ObjectChange](r, after) {
		if text := string(change.Change) + " " + change.Name; change.Kind == kind && change.Inferred {
			found = append(found, text+" (inferred)")
		} else if change.Kind == kind {
			found = append(found, text)
		}
	}
	return found
}

// coverage returns what the facts after a sequence say of a kind's coverage.
func (r *rig) coverage(kind events.Kind, after uint64) (found []events.KindCoverage) {
	r.t.Helper()
	for _, coverage := range bodies[events.Coverage](r, after) {
		if i := slices.IndexFunc(coverage.Kinds, func(c events.KindCoverage) bool { return c.Kind == kind }); i >= 0 {
			found = append(found, coverage.Kinds[i])
		}
	}
	return found
}

// awaitCoverage waits until a fact after a sequence has left a kind in a state, and returns all that came of it.
func (r *rig) awaitCoverage(kind events.Kind, state events.CoverageState, after uint64) (found []events.KindCoverage) {
	r.t.Helper()
	r.await(fmt.Sprintf("%s is %s", kind, state), func() bool {
		found = r.coverage(kind, after)
		return len(found) > 0 && found[len(found)-1].State == state
	})
	return found
}

func confirmsAll(tick events.Tick, since time.Time) bool {
	return !slices.ContainsFunc(testhub.Kinds(), func(kind events.Kind) bool { return !tick.Confirmed[kind].After(since) })
}

// checkUnconfirmed checks that there are ticks after a sequence, and that none confirms some kinds since a failure.
func (r *rig) checkUnconfirmed(failed time.Time, after uint64, kinds ...events.Kind) {
	r.t.Helper()
	r.await("there is a tick", func() bool { return len(bodies[events.Tick](r, after)) > 0 })
	for _, tick := range bodies[events.Tick](r, after) {
		for _, kind := range kinds {
			// An answer may have been on its way.
			if late := tick.Confirmed[kind].Sub(failed); late > time.Second {
				r.t.Errorf("%s is confirmed until %s after its failure", kind, late)
			}
		}
	}
}

// checkMatchesHub waits until the log holds exactly the hub's objects, and the subscriber what a replay gives.
func (r *rig) checkMatchesHub() {
	r.t.Helper()
	var onHub []string
	for _, kind := range testhub.Kinds() {
		for _, object := range r.hub.List(r.t, kind) {
			onHub = append(onHub, string(object.GetUID()))
		}
	}
	slices.Sort(onHub)
	r.await("the log holds the hub's objects", func() bool {
		var inLog []string
		for _, change := range bodies[events.ObjectChange](r, 0) {
			switch change.Change {
			case events.ObjectAdded:
				inLog = append(inLog, change.UID)
			case events.ObjectDeleted:
				inLog = slices.DeleteFunc(inLog, func(uid string) bool { return uid == change.UID })
			}
		}
		slices.Sort(inLog)
		return slices.Equal(inLog, onHub)
	})
	r.await("the subscriber's state is that of a replay", func() bool {
		replayed := jsontext.Value(r.output("replay", "-o", "json"))
		r.mu.Lock()
		defer r.mu.Unlock()
		live := jsontext.Value(logtest.Must(events.Marshal(r.state.Result()))(r.t))
		logtest.Check(r.t, errors.Join(replayed.Canonicalize(), live.Canonicalize()))
		return bytes.Equal(replayed, live)
	})
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", wanted) {
		t.Errorf("%s: got %+v, want %+v", what, got, wanted)
	}
}
