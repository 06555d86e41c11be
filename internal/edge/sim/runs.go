package sim

import (
	"maps"
	"slices"
	"strconv"

	"github.com/fleetfold/fleetfold/events"
)

// Stage hands the placement's rollouts to staged update runs.
func (p *Placement) Stage() {
	spec := maps.Clone(p.hub.Get(p.Ref())["spec"].(Object))
	spec["strategy"] = Object{"type": "External"}
	p.hub.Put(p.Ref(), Object{"spec": spec})
	p.Schedule(p.clusters...)
}

// stagedRef names an object of a kind that has "Cluster" before its name in the cluster's scope.
func (p *Placement) stagedRef(kind, name string) events.Ref {
	group := events.KindClusterResourcePlacement.Group()
	return p.ref(events.KindOf(group, "Cluster"+kind), events.KindOf(group, kind), name)
}

// Override has some clusters get a password of their own, from their next rollout on.
func (p *Placement) Override(name string, clusters ...string) {
	selectors := "resourceSelectors"
	if p.Namespace == "" {
		selectors = "clusterResourceSelectors"
	}
	spec := Object{
		"placement": Object{"name": p.Name},
		selectors:   []Object{{"group": "", "version": "v1", "kind": "Secret", "name": p.Name}},
		"policy": Object{"overrideRules": []Object{{
			"clusterSelector":    Object{"clusterSelectorTerms": []Object{}},
			"jsonPatchOverrides": []Object{{"op": "replace", "path": "/stringData/password", "value": SecretValue}},
		}}},
	}
	p.hub.Put(p.stagedRef("ResourceOverride", name), Object{"spec": spec})
	p.override, p.overridden = name+"-0", clusters
	p.hub.Put(p.stagedRef("ResourceOverrideSnapshot", p.override), Object{
		"labels": Object{"kubernetes-fleet.io/parent-resource-override": name},
		"spec":   Object{"overrideSpec": spec, "overrideHash": []byte(SecretValue)},
	})
}

// addOverride adds the snapshot, if any, that the hub chooses for a cluster to its binding's spec.
func (p *Placement) addOverride(cluster string, spec Object) {
	switch {
	case !slices.Contains(p.overridden, cluster):
	case p.Namespace == "":
		spec["clusterResourceOverrideSnapshots"] = []string{p.override}
	default:
		spec["resourceOverrideSnapshots"] = []Object{{"namespace": p.Namespace, "name": p.override}}
	}
}

// A Stage is some clusters of a run. All stages but the last end at an approval.
type Stage struct {
	Name     string
	Clusters []string
}

// A Run is a staged update run. Like the hub, it writes every cluster's status at each step.
type Run struct {
	*Placement
	name   string
	stages []Stage
	// current is the index of the stage that the run is in.
	current int
	// own has the run's conditions, and of those of each stage, gate and cluster.
	own []Object
	of  map[string][]Object
	// times has each stage's startTime and endTime.
	times map[int]Object
}

// StartRun makes a new release, and a run of it that has yet to update a cluster.
func (p *Placement) StartRun(name string, stages ...Stage) *Run {
	p.newSnapshot()
	r := &Run{Placement: p, name: name, stages: stages, of: map[string][]Object{}, times: map[int]Object{}}
	p.hub.Put(p.stagedRef("StagedUpdateStrategy", p.Name), Object{"spec": r.strategy()})
	p.hub.Put(r.Ref(), Object{"spec": Object{
		"placementName": p.Name, "resourceSnapshotIndex": strconv.Itoa(p.index), "stagedRolloutStrategyName": p.Name, "state": "Run",
	}})
	r.own = r.with(nil, "Initialized", events.True, "UpdateRunInitializedSuccessfully")
	r.write()
	return r
}

// Ref returns the reference of the run itself.
func (r *Run) Ref() events.Ref { return r.stagedRef("StagedUpdateRun", r.name) }

// Request returns the reference of the approval request after the stage that the run is in.
func (r *Run) Request() events.Ref { return r.request(r.stages[r.current]) }

func (r *Run) request(stage Stage) events.Ref {
	return r.stagedRef("ApprovalRequest", r.name+"-after-"+stage.Name)
}

// Begin starts the update of a cluster in the present stage.
func (r *Run) Begin(cluster string) {
	r.Placement.Begin(cluster)
	r.own = r.with(r.own, "Progressing", events.True, "UpdateRunProgressing")
	r.set("stage", "Progressing", events.True, "StageUpdatingStarted")
	if r.times[r.current] == nil {
		r.times[r.current] = Object{"startTime": r.hub.timestamp()}
	}
	r.of[cluster] = r.with(nil, "Started", events.True, "ClusterUpdatingStarted")
	r.write()
}

// Finish ends a cluster's update. After the stage's last, the run asks for approval, or succeeds.
func (r *Run) Finish(cluster string) {
	r.Succeed(cluster)
	r.of[cluster] = r.with(r.of[cluster], "Succeeded", events.True, "ClusterUpdatingSucceeded")
	switch stage := r.stages[r.current]; {
	case slices.ContainsFunc(stage.Clusters, func(other string) bool { return len(r.of[other]) < 2 }):
	case r.current == len(r.stages)-1:
		r.endStage()
		r.own = r.with(r.with(r.own, "Progressing", events.False, "UpdateRunSucceeded"), "Succeeded", events.True, "UpdateRunSucceeded")
	default:
		r.hub.Put(r.Request(), Object{
			"labels": Object{"kubernetes-fleet.io/targetUpdateRun": r.name, "kubernetes-fleet.io/taskType": "afterStage"},
			"spec":   Object{"parentStageRollout": r.name, "targetStage": stage.Name},
		})
		r.own = r.with(r.own, "Progressing", events.False, "UpdateRunWaiting")
		r.set("stage", "Progressing", events.False, "StageUpdatingWaiting")
		r.set("gate", "ApprovalRequestCreated", events.True, "StageTaskApprovalRequestCreated")
	}
	r.write()
}

// Approve answers the request, and has the hub accept that and end the stage.
func (r *Run) Approve(message string) {
	approved := []Object{r.hub.condition("Approved", events.True, "Approved", message, 1)}
	r.hub.Put(r.Request(), Object{"status": Object{"conditions": approved}})
	r.hub.Put(r.Request(), Object{"status": Object{"conditions": r.with(approved, "ApprovalAccepted", events.True, "ApprovalRequestApprovalAccepted")}})
	r.set("gate", "ApprovalRequestApproved", events.True, "StageTaskApprovalRequestApproved")
	r.own = r.with(r.own, "Progressing", events.True, "UpdateRunProgressing")
	r.endStage()
	r.current++
	r.write()
}

// Delete removes the run and its requests.
func (r *Run) Delete() {
	for _, stage := range r.stages {
		if request := r.request(stage); r.hub.Get(request) != nil {
			r.hub.Delete(request)
		}
	}
	r.hub.Delete(r.Ref())
}

func (r *Run) endStage() {
	r.times[r.current]["endTime"] = r.hub.timestamp()
	r.set("stage", "Progressing", events.False, "StageUpdatingSucceeded")
	r.set("stage", "Succeeded", events.True, "StageUpdatingSucceeded")
}

// set writes a condition of the present stage, or of its gate.
func (r *Run) set(part, conditionType string, status events.ConditionStatus, reason string) {
	key := part + " " + r.stages[r.current].Name
	r.of[key] = r.with(r.of[key], conditionType, status, reason)
}

// with returns conditions in which one is new, and keeps its time unless its status is new too.
func (r *Run) with(conditions []Object, conditionType string, status events.ConditionStatus, reason string) []Object {
	condition := r.hub.condition(conditionType, status, reason, "", 1)
	i := slices.IndexFunc(conditions, func(other Object) bool { return other["type"] == conditionType })
	if i < 0 {
		return append(slices.Clip(conditions), condition)
	}
	if conditions[i]["status"] == status {
		condition["lastTransitionTime"] = conditions[i]["lastTransitionTime"]
	}
	return slices.Replace(slices.Clone(conditions), i, i+1, condition)
}

func (r *Run) strategy() Object {
	stages := make([]Object, len(r.stages))
	for i, stage := range r.stages {
		stages[i] = Object{"name": stage.Name, "labelSelector": Object{"matchLabels": Object{"stage": stage.Name}}}
		if i < len(r.stages)-1 {
			stages[i]["afterStageTasks"] = []Object{{"type": "Approval"}}
		}
	}
	return Object{"stages": stages}
}

func (r *Run) write() {
	stages := make([]Object, len(r.stages))
	for i, stage := range r.stages {
		var clusters []Object
		for _, cluster := range stage.Clusters {
			clusters = append(clusters, Object{"clusterName": cluster, "conditions": r.of[cluster]})
		}
		stages[i] = Object{"stageName": stage.Name, "clusters": clusters, "conditions": r.of["stage "+stage.Name]}
		maps.Copy(stages[i], r.times[i])
		if i < len(r.stages)-1 {
			stages[i]["afterStageTaskStatus"] = []Object{{"type": "Approval", "approvalRequestName": r.request(stage).Name, "conditions": r.of["gate "+stage.Name]}}
		}
	}
	r.hub.Put(r.Ref(), Object{"status": Object{
		"conditions": r.own, "resourceSnapshotIndexUsed": strconv.Itoa(r.index), "stagedUpdateStrategySnapshot": r.strategy(), "stagesStatus": stages,
	}})
}
