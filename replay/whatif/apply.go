package whatif

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// Manifests gives trimmed objects, with the heartbeats of member clusters judged at a time. A
// k8sbridge.Input does that.
type Manifests interface {
	Objects(now time.Time) ([]events.ObjectChange, error)
}

// An Action is what applying a manifest would do to its object.
type Action string

// The actions.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	// Ignored is a manifest of a kind that no projection reads under the log's settings.
	Ignored Action = "ignored"
)

// An ApplyPreview says what would follow from some manifests at once, before any controller reacts.
type ApplyPreview struct {
	// At is the last fact that the preview rests on.
	At      events.Position `json:"at"`
	Objects []Applied       `json:"objects"`
	// Changes are the net result of all the manifests, applied in their order.
	Changes []replay.Difference `json:"changes"`
}

// Applied is one manifest's object.
type Applied struct {
	events.Ref
	Action Action `json:"action"`
}

// Apply treats manifests as "kubectl apply" would, and returns the decisions that would follow.
func Apply(ctx context.Context, log *eventlog.Log, manifests Manifests, options Options) (ApplyPreview, error) {
	s, err := openSandbox(ctx, log, options)
	if err != nil {
		return ApplyPreview{}, err
	}
	preview, before := ApplyPreview{At: s.Position()}, replay.StatesOf(s.Fold)
	objects, err := manifests.Objects(preview.At.Time)
	if err != nil {
		return ApplyPreview{}, err
	}
	for _, manifest := range objects {
		stored, err := s.stored(ctx, log, manifest.Ref, preview.At.Sequence)
		if err != nil {
			return ApplyPreview{}, err
		}
		action, err := s.apply(manifest, stored)
		if err != nil {
			return ApplyPreview{}, err
		}
		preview.Objects = append(preview.Objects, Applied{manifest.Ref, action})
	}
	if s.err != nil {
		return ApplyPreview{}, s.err
	}
	preview.Changes, err = before.Diff(replay.StatesOf(s.Fold))
	return preview, err
}

// lastFact returns the last about an object, up to one.
func lastFact(ctx context.Context, log *eventlog.Log, object *projector.Object, through uint64) (last events.Fact, _ error) {
	subject := events.FactSubject(events.ObjectChange{Ref: object.Ref})
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return last, err
	}
	if through < pruning.Through.Sequence {
		ctx, past, err := query.Of(ctx, log)
		if err != nil {
			return last, err
		}
		return query.First(past.Facts(ctx, query.FactSelection{Subject: subject, Through: through}))
	}
	// Only a read to the end notices a damaged fact.
	for fact, err := range log.FactsOn(ctx, object.Added-1, eventlog.Follow-1, subject) {
		if err != nil {
			return last, err
		}
		if fact.Sequence <= through {
			last = fact
		}
	}
	return last, nil
}

// stored returns the whole recorded object, of which the fold has only a view. It returns nil if
// there is no such object that can be read.
func (s *sandbox) stored(ctx context.Context, log *eventlog.Log, ref events.Ref, through uint64) ([]byte, error) {
	existing := s.Object(ref)
	if existing == nil || existing.View == nil {
		return nil, nil
	}
	last, err := lastFact(ctx, log, existing, through)
	if err != nil {
		return nil, err
	}
	body, err := last.Body()
	if change, ok := body.(events.ObjectChange); ok || err != nil {
		return change.Object, err
	}
	return nil, fmt.Errorf("the facts about %s are missing from the store", ref)
}

func (s *sandbox) apply(manifest events.ObjectChange, stored []byte) (Action, error) {
	readers := slices.DeleteFunc(events.Projections(), func(projection events.Projection) bool {
		return !projector.Reads(projection, manifest.Kind) || projection == events.ProjectionResources && !s.Settings().RecordResources
	})
	if len(readers) == 0 {
		return Ignored, nil
	}
	if manifest.Error != "" {
		return "", fmt.Errorf("the manifest of %s is malformed: %s", manifest.Ref, manifest.Error)
	}
	if err := s.RequireFresh(readers...); err != nil {
		return "", err
	}
	result, err := merge(stored, manifest.Object)
	if err != nil {
		return "", fmt.Errorf("apply %s: %w", manifest.Ref, err)
	}
	if existing := s.Object(manifest.Ref); existing != nil {
		manifest.Change = events.ObjectChanged
		// The log leaves heartbeats out, so a status that it has already says nothing new about them.
		if stored != nil && !result.newStatus {
			manifest.Heartbeat = existing.Heartbeat
		}
	}
	manifest.Object = result.object
	s.Record(manifest)
	return result.action, nil
}
