// Package runs reports KubeFleet's staged update runs and their approval requests. It puts the hub's own
// status in order, and derives none: the hub alone decides when a run moves on.
package runs

import (
	"cmp"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// Spec describes the projection.
func Spec() fold.Spec {
	return fold.Spec{
		Name:    events.ProjectionRuns,
		Version: 1,
		Kinds:   kubefleet.Product.ReadBy(events.ProjectionRuns),
		Wakes: func(object *fold.Object) bool {
			return object.View == nil || runIn(object) != nil || requestIn(object) != nil
		},
		New:     func(world *fold.World) fold.Projection { return &projection{world: world} },
		Explain: explain,
	}
}

// runIn returns nil for a run without a spec too, which an earlier release has recorded as a mere resource.
func runIn(object *fold.Object) *kubefleet.Run {
	if run := fold.View[kubefleet.Run](object); run != nil && run.Spec.Placement != "" {
		return run
	}
	return nil
}

// requestIn is as [runIn].
func requestIn(object *fold.Object) *kubefleet.ApprovalRequest {
	if request := fold.View[kubefleet.ApprovalRequest](object); request != nil && request.Spec.Run != "" {
		return request
	}
	return nil
}

type projection struct {
	world *fold.World
	// requests are the keys of each run's.
	requests fold.Index[events.Key, events.Key, struct{}]
	dirty    fold.Queue[events.Key]
}

func runKey(namespace, name string) events.Key {
	return events.Key{Entity: events.EntityRun, Namespace: namespace, Name: name}
}

func (p *projection) Observe(before, after *fold.Object) {
	ref := cmp.Or(after, before).Ref
	if ref == kubefleet.ScopeOf(ref.Namespace).Run(ref.Name) {
		key := runKey(ref.Namespace, ref.Name)
		p.dirty.Add(key)
		if hasEnded(runIn(before)) != hasEnded(runIn(after)) || runIn(before) == nil {
			for request := range p.requests[key] {
				p.dirty.Add(request)
			}
		}
		return
	}
	key := events.Key{Entity: events.EntityApproval, Namespace: ref.Namespace, Name: ref.Name}
	p.dirty.Add(key)
	if request := requestIn(before); request != nil {
		p.requests.Remove(runKey(ref.Namespace, request.Spec.Run), key)
	}
	if request := requestIn(after); request != nil {
		p.requests.Put(runKey(ref.Namespace, request.Spec.Run), key, struct{}{})
	}
}

func (p *projection) Touch(key events.Key) { p.dirty.Add(key) }

func (p *projection) Decide(ledger *fold.Ledger) {
	for _, key := range p.dirty.Take() {
		if value := valueOf(p.world, key, ledger.Get(key)); value != nil {
			ledger.Set(key, value)
		} else {
			ledger.Remove(key)
		}
	}
}

func valueOf(world *fold.World, key events.Key, before events.Value) events.Value {
	scope := kubefleet.ScopeOf(key.Namespace)
	object := func(ref events.Ref) *fold.Object { return world.Object(ref.Kind, ref.Namespace, ref.Name) }
	if key.Entity == events.EntityRun {
		if run := runIn(object(scope.Run(key.Name))); run != nil {
			return report(run)
		}
	} else if request := requestIn(object(scope.Approval(key.Name))); request != nil {
		run := runIn(object(scope.Run(request.Spec.Run)))
		// A run's deletion may be seen before its requests', which must not be Pending again meanwhile.
		last, _ := before.(*events.Approval)
		outlived := run == nil && last != nil && last.Phase == events.ApprovalObsolete && last.UID == request.Metadata.UID
		return answer(request, hasEnded(run) || outlived)
	}
	return nil
}
