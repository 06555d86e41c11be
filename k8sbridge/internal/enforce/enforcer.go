// Package enforce decides how evictions are carried out, by the protocol of docs/evictions.md. It does no
// I/O and reads no clock. It never judges either: it records a fresh read of the objects concerned,
// and acts on the verdict that a worker makes of that.
package enforce

import (
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// The events. Idle and Added begin a job, which lasts as long as its steps return calls.
type (
	// Idle asks for the next job. The last one that it began must have ended.
	Idle struct{}
	// Added is a request that a watch showed as new. That watch waits for the job, which records it.
	Added struct{ Request *trim.Observation }
	// Result is the hub's answer to a call.
	Result struct {
		Call     *Call
		Readings []Reading
		Err      error
	}
	// Watched is any other change that a watch showed. The step records it, unless a read has overtaken it.
	Watched apiserver.Event
	// Listed is a page that has been recorded.
	Listed struct {
		Kind events.Kind
		apiserver.Page
	}
	// Decided is a worker's verdict.
	Decided struct {
		Eviction string
		Verdict  *events.Eviction
	}
)

// Actions are what a step asks for, besides the facts that it gave the recorder.
type Actions struct {
	// Call must not be made until those facts are stored.
	Call *Call
	// Wake asks for an Idle now. Deadline, unless zero, asks for one then.
	Wake     bool
	Deadline time.Time
	// Rediscover says that the hub seems to serve other kinds than the log says.
	Rediscover bool
}

// A Call is one of a read, a delete and an answer.
type Call struct {
	Read   *Read
	Delete *events.BindingRef
	Answer *Answer
	DryRun bool
	// then is the rest of the job.
	then func(Result)
}

// A Read asks for the bindings that match a label selector, if there is one, and then in order for
// each of some objects that was not among them. A Timeout of 0 is none.
type Read struct {
	Selector string
	Objects  []events.Ref
	Timeout  time.Duration
}

// A Reading is one object's state at a revision of the hub.
type Reading struct {
	events.Ref
	// Object is nil if there is none, and Revision is 0 if its kind is not served.
	Object   *trim.Observation
	Revision uint64
}

// An Answer is the conditions for one exact version of a request.
type Answer struct {
	Name, ResourceVersion string
	Conditions            []metav1.Condition
}

// Config is what an enforcer works with.
type Config struct {
	*product.Evictions
	Recorder *record.Recorder
	// Interrupted reports whether a kind's watch has failed and not caught up. Once it has, an Idle is due.
	Interrupted func(events.Kind) bool
	Pace        pace.Intervals
	Log         *slog.Logger
	// Yielded is set once another controller has settled an eviction. A process passes it on to its next enforcer.
	Yielded bool
}

// An Enforcer holds the evictions that are not finished, by name. It is not safe for concurrent use.
type Enforcer struct {
	Config
	// requests come only from the hub itself, so one that was merely imported is never among them.
	requests map[string]*request
	// steps holds the open intents, and the deletes whose requests may lack their answer.
	steps  map[string]step
	delays map[string]delay
	// watched is the revision up to which each kind's watch has been taken in, and read has the objects that a
	// reading has taken further. So neither can put an older state over a newer one.
	watched map[events.Kind]uint64
	read    map[events.Ref]uint64
	// parents gives each binding's placement.
	parents map[string]string
	// now and actions are those of the step that is running.
	now     time.Time
	actions Actions
}

// New returns an enforcer that goes on from the log's last step of each eviction.
func New(config Config, taken []events.Enforcement) *Enforcer {
	e := &Enforcer{
		Config: config, requests: map[string]*request{}, steps: map[string]step{}, delays: map[string]delay{},
		watched: map[events.Kind]uint64{}, read: map[events.Ref]uint64{}, parents: map[string]string{},
	}
	for _, last := range taken {
		e.note(last, true)
	}
	return e
}

// Kinds returns those that a verdict rests on.
func (c *Config) Kinds() []events.Kind {
	return []events.Kind{c.Placement, c.Binding, c.Budget, c.Request}
}

// Step takes in one event at a fact time. If the recorder fails, the facts are never stored, so no call may be made.
func (e *Enforcer) Step(now time.Time, event any) Actions {
	e.now, e.actions = now, Actions{}
	switch event := event.(type) {
	case Idle:
		e.startJob()
	case Added:
		e.admit(event.Request)
	case Result:
		event.Call.then(event)
		// The end of one job may make another possible.
		e.actions.Wake = e.actions.Call == nil
	case Watched:
		e.takeWatched(event)
	case Listed:
		e.takeListed(event)
	case Decided:
		e.takeVerdict(event)
	}
	return e.actions
}

// call ends a step with a call, and gives the rest of its job.
func (e *Enforcer) call(call Call, then func(Result)) {
	call.then, e.actions.Call = then, &call
}
