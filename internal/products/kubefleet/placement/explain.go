package placement

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/findings"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

const (
	scheduleRule = "A placement has an entry for each cluster that the scheduler selected in its answer to the latest policy snapshot, " +
		"and keeps those of the answer before while that one is awaited."
	entryRule = "A cluster's entry follows its binding through the stages of the rollout, and stops at the first that is not True at the " +
		"binding's generation. It is Failing if the binding reports an error there. Anything else short of the last stage is Progressing."
)

// An explainer has a placement as the projection indexed it, with the plan that it decided by.
type explainer struct {
	*fold.Account
	owner *placement
}

func explain(a *fold.Account) {
	p, scope := newProjection(a.World()), kubefleet.ScopeOf(a.Namespace)
	if object := a.Then.Object(scope.Placement(a.Name)); object != nil {
		p.Observe(nil, object)
	}
	for _, kind := range []events.Kind{scope.PolicySnapshots, scope.ResourceSnapshots} {
		for _, object := range a.Then.Owned(kind, a.Namespace, a.Name) {
			p.Observe(nil, object)
		}
	}
	e := explainer{a, p.mark(a.Namespace, a.Name)}
	if e.owner.object != nil {
		e.owner.plan = e.owner.makePlan(p.world)
	}
	if warning, ok := a.Last.(*events.Warning); ok {
		e.warning(warning)
	} else {
		e.status()
	}
}

func (e explainer) status() {
	e.Rule = scheduleRule
	exists := e.Exists(e.ref())
	switch value := e.Value.(type) {
	case *events.Placement:
		e.Rule = phaseRules[value.Phase]
		e.rollUp(value)
	case *events.PlacementCluster:
		e.Rule = entryRule
		e.entry(value)
	case *events.Schedule:
		e.Say("%s The scheduler chose: %s.", value.Detail(), fold.List(value.Clusters))
	default:
		if e.Entity == events.EntityPlacement {
			e.Rule = "A placement has a state for as long as its object exists."
		} else if exists && e.owner.plan.scheduled == nil {
			e.Say("At that fact the placement had no answer from the scheduler to its current policy.")
		} else if exists {
			e.Say("At that fact the scheduler's answer did not include %s.", e.Cluster)
		}
	}
	e.citePlan()
	if e.Entity != events.EntitySchedule {
		kubefleet.FindRemovals(e.Account)
	}
}

func (e explainer) ref() events.Ref { return e.owner.scope().Placement(e.Name) }

func (e explainer) rollUp(status *events.Placement) {
	e.Say("%s", status.Fault)
	if status.Unseen != "" {
		e.Say("%s", status.Detail())
		return
	}
	byPhase := e.Tally(events.EntityPlacementCluster, "")
	e.citeSilentMembers()
	if n := len(status.Conditions); n > 0 {
		last := status.Conditions[n-1]
		if status.Phase == events.PhaseInvalid {
			last = status.Conditions[0]
		}
		e.Say("The status has %s=%s (%s). %s", last.Type, last.Status, last.Reason, last.Message)
	}
	for _, warning := range []events.WarningType{events.WarningTooFewClusters, events.WarningNoResources} {
		if raised := e.Then.Get(warning.Key(events.EntityPlacement, e.Namespace, e.Name)); raised != nil {
			e.Say("%s", raised.Detail())
		}
	}
	entries := map[string]*events.PlacementCluster{}
	var findings []string
	for key, value := range e.Siblings(events.EntityPlacementCluster) {
		entries[key.Cluster] = value.(*events.PlacementCluster)
		for _, finding := range furtherFindings(entries[key.Cluster]) {
			findings = append(findings, fmt.Sprintf("On %s, %s", key.Cluster, finding))
		}
	}
	behind := fold.First(slices.Concat(byPhase[string(events.PhaseFailing)], byPhase[string(events.PhaseProgressing)]))
	for _, cluster := range behind {
		e.Say("On %s: %s", cluster, entries[cluster].Detail())
	}
	e.Reasoning = append(e.Reasoning, fold.First(findings)...)
	if more := len(findings) - fold.MaxCited; more > 0 {
		e.Say("The clusters report %d more on their resources.", more)
	}
	if len(behind) == 0 {
		// The last to finish are those that settled the state.
		behind = byPhase[string(status.Phase)]
		slices.SortStableFunc(behind, func(x, y string) int {
			return lastCondition(entries[y]).LastTransitionTime.Compare(lastCondition(entries[x]).LastTransitionTime)
		})
	}
	e.overridesAcross(entries)
	e.nameRun()
	kubefleet.CiteBindings(e.Account, e.Name, behind...)
}

// nameRun says which staged update run last acted on a placement that leaves its rollout to one.
func (e explainer) nameRun() {
	if e.owner.object == nil || e.owner.object.Spec.Strategy.Type != "External" {
		return
	}
	var superseded fold.Set[string]
	for decision := range e.Past.Decisions(events.Filter{Entities: []events.Entity{events.EntityRun}, Namespace: e.Namespace}) {
		if run, ok := decision.Value.(*events.Run); ok && run.Placement == e.Name && !superseded.Has(decision.Name) {
			e.Say("The last of its staged update runs to change is %s, which is %s. %s", decision.Name, run.Phase, run.Detail())
			return
		}
		superseded.Add(decision.Name)
	}
}

// furtherFindings leaves out the one that the entry's own message quotes.
func furtherFindings(entry *events.PlacementCluster) []findings.Finding {
	return slices.DeleteFunc(findings.Of(entry), func(f findings.Finding) bool {
		return strings.Contains(entry.Detail(), f.Kind+" "+events.QualifiedName(f.Namespace, f.Name)) && strings.HasSuffix(entry.Detail(), f.Detail)
	})
}

func (e explainer) entry(entry *events.PlacementCluster) {
	if entry.Unreachable {
		e.citeSilentMember(e.Cluster)
	}
	var passed []string
	for _, condition := range entry.Conditions {
		if condition.Status == events.True {
			passed = append(passed, condition.Type)
		}
	}
	e.Say("It has passed %s.", fold.List(passed))
	if last := lastCondition(entry); last.Status != events.True {
		e.Say("It stops at %s, which is %s (%s). %s", last.Type, last.Status, last.Reason, last.Message)
	}
	for _, finding := range fold.First(furtherFindings(entry)) {
		e.Say("%s", finding)
	}
	e.overridesOn(entry)
	e.nameRun()
	kubefleet.CiteBindings(e.Account, e.Name, e.Cluster)
}

func (e explainer) warning(warning *events.Warning) {
	switch warning.Type {
	case events.WarningStuck:
		e.Rule = fmt.Sprintf(stuckRule, e.World().Settings.StuckAfter())
		e.Say("The last progress, or the start of the rollout, was at %s.", fold.Stamp(warning.Since))
		e.citeSilentMembers()
		kubefleet.CiteBindings(e.Account, e.Name, warning.Clusters...)
		e.citeSnapshots()
	case events.WarningHeartbeatLapsed:
		e.Rule = heartbeatRule
		e.citeHeartbeat(e.Name)
	case events.WarningInvalidResourceSelectors:
		e.Rule = phaseRules[events.PhaseInvalid]
		e.citeHubStatus()
	case events.WarningTooFewClusters, events.WarningNoResources:
		e.Rule = selectionRule
		e.citePlan()
	case events.WarningOrphanedBindings:
		e.Rule = orphanRule
		kubefleet.CitePolicyType(e.Account, e.Name)
		kubefleet.CiteBindings(e.Account, e.Name, warning.Clusters...)
		for _, cluster := range fold.First(warning.Clusters) {
			e.citeHeartbeat(cluster)
		}
	default:
		e.ExplainDisagreement(warning)
		if derived, ok := e.Sibling(events.EntityPlacement, "").(*events.Placement); ok {
			e.citeHubStatus()
			e.rollUp(derived)
		}
	}
}
