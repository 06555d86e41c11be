// Package load makes the fleets that the benchmarks run on. Its objects have the fields and sizes
// of a real hub's, with random UIDs, names and times, so that they compress no better than those.
package load

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// A Shape is the size of a fleet.
type Shape struct {
	// Members are KubeFleet's clusters. Each of the Placements selects Spread of them by a label,
	// so Spread must divide Members.
	Members, Placements, Spread int
	// Managed are OCM's clusters. Each of the Policies is replicated to all of them.
	Managed, Policies int
}

// Large joins the largest fleets that KubeFleet and OCM have published figures for.
var Large = Shape{Members: 1000, Placements: 1000, Spread: 100, Managed: 3000, Policies: 45}

// Bindings returns how many bindings the fleet has.
func (s Shape) Bindings() int { return s.Placements * s.Spread }

// Replicas returns how many replicated policies the fleet has.
func (s Shape) Replicas() int { return s.Policies * s.Managed }

// An Object is one version of an object.
type Object struct {
	events.Ref
	UID string
	// Cluster is that of a binding or a replica, and Owner names its placement or root policy.
	Cluster, Owner string
	// Healthy says whether a binding is available, or a replica compliant.
	Healthy bool
	// JSON has its members in order, as the log has.
	JSON []byte
}

// A Fleet is a healthy hub on which a few bindings at a time roll out, and a few replicas fail and
// recover. The same calls give the same objects.
type Fleet struct {
	Shape
	// Now dates the next change.
	Now time.Time
	// Trimmed leaves out what a bridge would: managed fields, tools' annotations and the content of templates.
	Trimmed bool
	// StatusOnly has a binding's pods crash and recover in place of a rollout, which also changes its spec.
	StatusOnly bool

	born               time.Time
	random             *rand.Rand
	revision           int
	bindings, replicas outages
}

// New returns a fleet that was set up in the hour before now.
func New(shape Shape, now time.Time) *Fleet {
	return &Fleet{
		Shape: shape, Now: now.UTC(), born: now.UTC().Add(-time.Hour),
		random:   rand.New(rand.NewPCG(1, 2)), //nolint:gosec // It must repeat.
		revision: 1_000_000,
		bindings: outages{states: make([]state, shape.Bindings())},
		replicas: outages{states: make([]state, shape.Replicas())},
	}
}

// Objects yields the whole fleet as it is now, each object after those that it refers to.
func (f *Fleet) Objects() iter.Seq[Object] {
	return func(yield func(Object) bool) {
		for _, sort := range []struct {
			count  int
			object func(int) Object
		}{
			{f.Members, f.Member},
			{f.Placements, f.placement},
			{f.Placements, f.policySnapshot},
			{f.Placements, f.resourceSnapshot},
			{f.Bindings(), f.binding},
			{f.Managed, f.managedCluster},
			{f.Policies, f.rootPolicy},
			{min(f.Policies, 1), f.policyPlacement},
			{min(f.Policies, 1) * (f.Managed + decisionSize - 1) / decisionSize, f.placementDecision},
			{f.Policies, f.placementBinding},
			{f.Replicas(), f.replica},
		} {
			for i := range sort.count {
				if !yield(sort.object(i)) {
					return
				}
			}
		}
	}
}

// Change takes a binding or a replica one step on, either as often as its share of the fleet.
func (f *Fleet) Change() Object {
	object, i := f.flip()
	return object(i)
}

// FlipReplica has one replica fail or mend. It is for a fleet on which [Fleet.Change] is not called.
func (f *Fleet) FlipReplica(i int) Object {
	f.replicas.states[i].flip(f.Now, 2)
	return f.replica(i)
}

// Skip is [Fleet.Change] without the work of writing the object.
func (f *Fleet) Skip() { f.flip() }

func (f *Fleet) flip() (object func(int) Object, i int) {
	if f.random.IntN(f.Bindings()+f.Replicas()) < f.Bindings() {
		return f.binding, f.bindings.flip(f.random, f.Now, len(f.bindingSteps()))
	}
	return f.replica, f.replicas.flip(f.random, f.Now, 2)
}

// Event returns a line of a watch recording, dated now.
func (f *Fleet) Event(eventType string, object Object) []byte {
	return fmt.Appendf(nil, `{"time":%q,"type":%q,"object":%s}`+"\n", f.Now.Format(time.RFC3339Nano), eventType, object.JSON)
}

// A state is the recent past of a binding or a replica.
type state struct {
	flips int
	// step counts the flips since it was last healthy.
	step int
	// flipped has the times of the last flips, the newest first.
	flipped [keptReports]time.Time
}

func (s state) healthy() bool { return s.step == 0 }

func (s *state) flip(now time.Time, steps int) {
	s.flips, s.step = s.flips+1, (s.step+1)%steps
	copy(s.flipped[1:], s.flipped[:])
	s.flipped[0] = now
}

// outages picks what stops being healthy, evenly from the whole fleet, and takes those on in turn.
type outages struct {
	states  []state
	failing []int
}

// maxFailing is how many are not healthy at a time.
const maxFailing = 50

// flip returns what took a step. That is healthy again after so many steps.
func (o *outages) flip(random *rand.Rand, now time.Time, steps int) int {
	i := random.IntN(len(o.states))
	if len(o.failing) >= maxFailing || !o.states[i].healthy() {
		i, o.failing = o.failing[0], o.failing[1:]
	}
	o.states[i].flip(now, steps)
	if !o.states[i].healthy() {
		o.failing = append(o.failing, i)
	}
	return i
}
