package report

import (
	"context"
	"maps"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// A gap gathers the net change that a projection publishes between being Stale and being Fresh.
type gap struct {
	from time.Time
	// first is set for the first listing, which has nothing to compare with.
	first      bool
	findings   []*finding
	byFollower map[*follower]*finding
}

// A finding is a placement that the end of a gap has changed.
type finding struct {
	*follower
	before *events.Placement
	// joined are the clusters that were not its own before.
	joined map[string]bool
}

// note is called before the follower takes a change.
func (g *gap) note(f *follower, change events.Change) {
	if g.first {
		return
	}
	found := g.byFollower[f]
	if found == nil {
		found = &finding{follower: f, before: f.last, joined: map[string]bool{}}
		g.byFollower[f], g.findings = found, append(g.findings, found)
	}
	if change.Entity == f.all.part && change.Event == events.KeyAdded {
		found.joined[change.Cluster] = true
	}
}

func (r *rollouts) takeFreshness(ctx context.Context, log *eventlog.Log, entry replay.Entry) error {
	if freshness, _ := entry.Change.Value.(*events.Freshness); freshness != nil && freshness.Stale {
		if r.gap == nil {
			r.gap = &gap{from: freshness.Since, first: entry.Change.Event == events.KeyAdded, byFollower: map[*follower]*finding{}}
		}
		return nil
	}
	ended := r.gap
	r.gap = nil
	if ended == nil || !r.window.Includes(entry.Decision) {
		return nil
	}
	return ended.addRuns(ctx, log, entry.Origin)
}

// addRuns gives a run to each placement that has been rolled out in the gap.
func (g *gap) addRuns(ctx context.Context, log *eventlog.Log, end events.Origin) error {
	for _, found := range g.findings {
		trigger, reached := found.rollout()
		if len(reached) == 0 {
			continue
		}
		span := replay.Span{From: g.from, To: end.Time}
		if trigger == TriggerFirstSeen {
			created, err := createdAt(ctx, log, end.Projection, events.Key{Namespace: found.name.Namespace, Name: found.name.Name}, end.Fact)
			if err != nil {
				return err
			}
			// One that is older than the gap was only out of sight, as in a file that is imported later.
			if !created.After(g.from) || created.After(end.Time) {
				continue
			}
			span.From = created
		}
		r := found.newRun(trigger, span.From)
		r.Outcome, r.To, r.reached = CompletedInGap, span.To, maps.Clone(reached)
	}
	return nil
}

// rollout returns the cause of a rollout that lies wholly in the gap, and its clusters, or none.
func (f *finding) rollout() (Trigger, map[string]bool) {
	now := f.last
	if now == nil || !isDone(now.Phase) {
		return "", nil
	}
	before := unlessReplaced(f.before, now)
	switch trigger := triggerOf(before, now); {
	case before != nil && underWay(before.Phase) && !isNewer(now.ObservedResourceIndex, before.ObservedResourceIndex):
		// The gap holds only the end of a rollout, which has its row.
		return "", nil
	case trigger == TriggerClusters:
		return trigger, f.joined
	default:
		return trigger, f.clusters
	}
}
