package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/enforce"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

func (s *session) loadEnforcer(ctx context.Context) error {
	var taken []events.Enforcement
	if s.appender.Head().Sequence > 0 {
		log, err := s.hub.Log(ctx)
		if err != nil {
			return err
		}
		for body, err := range flow.Map(log.LastFacts(ctx, "enforcement.>"), events.Fact.Body) {
			if err != nil {
				return err
			}
			if step, ok := body.(events.Enforcement); ok {
				taken = append(taken, step)
			}
		}
	}
	s.enforcer = enforce.New(enforce.Config{
		Evictions: products.Evictions, Recorder: s.recorder, Interrupted: s.interrupted, Pace: s.Pace, Log: s.log, Yielded: s.yielded,
	}, taken)
	return nil
}

// step gives an event to the enforcer, if there is one. It must run in a task.
func (s *session) step(at time.Time, event any) (actions enforce.Actions) {
	if s.enforcer != nil {
		actions = s.enforcer.Step(at, event)
	}
	if actions.Wake {
		s.wake.raise()
	}
	if actions.Rediscover {
		s.rediscover.raise()
	}
	return actions
}

// runEnforcer does one job at a time until ctx ends.
func (s *session) runEnforcer(ctx context.Context) {
	for ctx.Err() == nil {
		var deadline <-chan time.Time
		s.runJob(ctx, enforce.Idle{}, func(last enforce.Actions) {
			if !last.Deadline.IsZero() {
				deadline = time.After(last.Deadline.Sub(s.lastRun))
			}
		})
		// If ctx has ended, the job's last task may still be running.
		if ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case <-s.wake:
			case <-deadline:
			}
		}
	}
}

// runJob makes each of a job's calls once the facts before it are stored. ended runs in the task of its last step.
func (s *session) runJob(ctx context.Context, event any, ended func(last enforce.Actions)) {
	var served endpoints
	for {
		var call *enforce.Call
		err := s.call(ctx, func(at time.Time) {
			actions := s.step(at, event)
			call = actions.Call
			if call == nil {
				ended(actions)
			} else if served == nil {
				served = s.enforcedEndpoints()
			}
		})
		if err != nil || call == nil {
			return
		}
		result := enforce.Result{Call: call}
		switch {
		case call.Read != nil:
			result.Readings, result.Err = s.read(ctx, served, call.Read)
		case call.Delete != nil:
			result.Err = s.API.Delete(ctx, served[s.enforcer.Binding], *call.Delete, call.DryRun)
		default:
			result.Err = s.API.Answer(ctx, served[s.enforcer.Request], call.Answer.Name, call.Answer.ResourceVersion, call.Answer.Conditions, call.DryRun)
		}
		event = result
	}
}

type endpoints map[events.Kind]apiserver.Endpoint

// enforcedEndpoints has one for each of the enforcer's kinds. An absent kind's is where it would appear.
func (s *session) enforcedEndpoints() endpoints {
	served := endpoints{}
	for _, kind := range s.enforcer.Kinds() {
		at := s.watchers[s.enforcer.Request].endpoint
		at.Kind, at.Resource = kind, products.Find(kind).Plural
		served[kind] = cmp.Or(s.watchers[kind].endpoint, at)
	}
	return served
}

func (s *session) read(ctx context.Context, served endpoints, read *enforce.Read) (readings []enforce.Reading, err error) {
	if read.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, read.Timeout)
		defer cancel()
	}
	if read.Selector != "" {
		readings, _, err = s.readAll(ctx, served[s.enforcer.Binding], metav1.ListOptions{LabelSelector: read.Selector})
	}
	for _, ref := range read.Objects {
		if err != nil || slices.ContainsFunc(readings, func(found enforce.Reading) bool { return found.Ref == ref }) {
			continue
		}
		// Unlike a get, a listing gives a revision for an object's absence too.
		byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", ref.Name).String()}
		found, revision, err := s.readAll(ctx, served[ref.Kind], byName)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			found = []enforce.Reading{{Ref: ref, Revision: revision}}
		}
		readings = append(readings, found[0])
	}
	return readings, err
}

// readAll finds nothing, at revision 0, of a kind that is not served.
func (s *session) readAll(ctx context.Context, e apiserver.Endpoint, options metav1.ListOptions) (found []enforce.Reading, _ uint64, _ error) {
	for {
		page, err := s.API.List(ctx, e, options)
		if apierrors.IsNotFound(err) {
			return nil, 0, nil
		}
		// All pages of a listing have the same revision.
		revision := trim.Revision(page.ResourceVersion)
		for _, seen := range page.Objects {
			found = append(found, enforce.Reading{Ref: seen.Ref, Object: seen, Revision: revision})
		}
		if err != nil || page.Continue == "" {
			return found, revision, err
		}
		options.Continue = page.Continue
	}
}

// followVerdicts hands the eviction projection's verdicts to the enforcer until ctx ends.
func (s *session) followVerdicts(ctx context.Context) {
	for {
		err := s.readVerdicts(ctx)
		if ctx.Err() == nil && !errors.Is(err, eventlog.ErrNoDecisions) {
			s.log.Warn("cannot read the eviction verdicts; trying again", "error", err)
		}
		if wait.For(ctx, s.Pace.Retry) != nil {
			return
		}
	}
}

func (s *session) readVerdicts(ctx context.Context) error {
	decisions, err := s.hub.Decisions(ctx, events.ProjectionEviction)
	if err != nil {
		return err
	}
	filter := fmt.Sprintf("%s.%s.>", events.ProjectionEviction, events.EntityEviction)
	var last uint64
	take := func(stored iter.Seq2[eventlog.StoredDecision, error]) error {
		for decision, err := range stored {
			if err != nil {
				return err
			}
			last = decision.Sequence
			change, err := decision.Change()
			if err != nil {
				return err
			}
			if verdict, ok := change.Value.(*events.Eviction); ok {
				s.post(ctx, func(at time.Time) { s.step(at, enforce.Decided{Eviction: change.Name, Verdict: verdict}) })
			}
		}
		return nil
	}
	if err := take(decisions.Last(ctx, filter)); err != nil {
		return err
	}
	return take(decisions.Read(ctx, last, eventlog.Follow, filter))
}
