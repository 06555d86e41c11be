package events

import "slices"

// An Entity is a sort of key, with one type of value.
type Entity string

// The entities. Namespace and name are those of the placement, policy or eviction concerned,
// unless the comment says otherwise.
const (
	// EntitySchedule holds a [Schedule].
	EntitySchedule Entity = "schedule"
	// EntityPlacementCluster holds a [PlacementCluster].
	EntityPlacementCluster Entity = "placement-cluster"
	// EntityPlacement holds a [Placement].
	EntityPlacement Entity = "placement"
	// EntityPolicyCluster holds a [PolicyCluster].
	EntityPolicyCluster Entity = "policy-cluster"
	// EntityPolicy holds a [Policy].
	EntityPolicy Entity = "policy"
	// EntityEviction holds an [Eviction].
	EntityEviction Entity = "eviction"
	// EntityReservation holds a [Reservation]. It is named for the placement, and its item is the binding's name.
	EntityReservation Entity = "reservation"
	// EntityCandidate holds a [Candidate]. Its item is [ItemLegacy] for a placement of the legacy API.
	EntityCandidate Entity = "candidate"
	// EntityClusterSelection holds a [ClusterSelection]. Its item is that of its candidates.
	EntityClusterSelection Entity = "cluster-selection"
	// EntitySelectedResource holds a [SelectedResource]. Its item is GROUP/VERSION/KIND/NAMESPACE/NAME.
	EntitySelectedResource Entity = "selected-resource"
	// EntityResourceSelection holds a [ResourceSelection].
	EntityResourceSelection Entity = "resource-selection"
	// EntityRun holds a [Run]. It is named for the staged update run.
	EntityRun Entity = "run"
	// EntityApproval holds an [Approval]. It is named for the request.
	EntityApproval Entity = "approval"
	// EntityWorkCluster holds a [PlacementCluster]: a work's status on one cluster.
	EntityWorkCluster Entity = "work-cluster"
	// EntityWork holds a [Placement]. It is named for a ManifestWorkReplicaSet or, without a namespace, for
	// all the ManifestWorks of one name that no set has made.
	EntityWork Entity = "work"
	// EntityWarning holds a [Warning]. Its item is the warning's type.
	EntityWarning Entity = "warning"
	// EntityMalformed holds a [Malformed]. It is named for the object, and its item is the object's kind.
	EntityMalformed Entity = "malformed"
	// EntityFreshness holds a [Freshness]. It is named for the projection.
	EntityFreshness Entity = "freshness"
	// EntityRules holds a [RulesChange]. It is named for the projection, and is no part of its state.
	EntityRules Entity = "rules"
)

// ItemLegacy keeps a legacy placement's keys apart from those of a current one of the same name.
const ItemLegacy = "legacy"

type entityInfo struct {
	entity     Entity
	perCluster bool
	// projections publish the entity. Nil stands for all of them.
	projections []Projection
	newValue    func() Value
}

// entities is in the order of [Key.Compare], which is part of every projection's output.
var entities = []entityInfo{
	{EntitySchedule, false, []Projection{ProjectionPlacement}, func() Value { return new(Schedule) }},
	{EntityPlacementCluster, true, []Projection{ProjectionPlacement}, func() Value { return new(PlacementCluster) }},
	{EntityPlacement, false, []Projection{ProjectionPlacement}, func() Value { return new(Placement) }},
	{EntityPolicyCluster, true, []Projection{ProjectionCompliance}, func() Value { return new(PolicyCluster) }},
	{EntityPolicy, false, []Projection{ProjectionCompliance}, func() Value { return new(Policy) }},
	{EntityEviction, false, []Projection{ProjectionEviction}, func() Value { return new(Eviction) }},
	{EntityReservation, true, []Projection{ProjectionEviction}, func() Value { return new(Reservation) }},
	{EntityCandidate, true, []Projection{ProjectionClusters}, func() Value { return new(Candidate) }},
	{EntityClusterSelection, false, []Projection{ProjectionClusters}, func() Value { return new(ClusterSelection) }},
	{EntitySelectedResource, false, []Projection{ProjectionResources}, func() Value { return new(SelectedResource) }},
	{EntityResourceSelection, false, []Projection{ProjectionResources}, func() Value { return new(ResourceSelection) }},
	{EntityRun, false, []Projection{ProjectionRuns}, func() Value { return new(Run) }},
	{EntityApproval, false, []Projection{ProjectionRuns}, func() Value { return new(Approval) }},
	{EntityWorkCluster, true, []Projection{ProjectionWorks}, func() Value { return new(PlacementCluster) }},
	{EntityWork, false, []Projection{ProjectionWorks}, func() Value { return new(Placement) }},
	{EntityWarning, false, []Projection{ProjectionPlacement, ProjectionCompliance, ProjectionEviction, ProjectionWorks}, func() Value { return new(Warning) }},
	{EntityMalformed, false, nil, func() Value { return new(Malformed) }},
	{EntityFreshness, false, nil, func() Value { return new(Freshness) }},
	{EntityRules, false, nil, func() Value { return new(RulesChange) }},
}

// Entities returns every entity of this release.
func Entities() []Entity {
	all := make([]Entity, len(entities))
	for i, info := range entities {
		all[i] = info.entity
	}
	return all
}

// Type returns the CloudEvents type of the entity's decisions.
func (e Entity) Type() string { return "fleetfold.decision." + string(e) + ".v1" }

// PerCluster reports whether the entity has one key for each cluster.
func (e Entity) PerCluster() bool {
	i := e.rank()
	return i >= 0 && entities[i].perCluster
}

// Projections returns the projections that publish the entity.
func (e Entity) Projections() []Projection {
	if i := e.rank(); i >= 0 && entities[i].projections != nil {
		return slices.Clone(entities[i].projections)
	}
	return Projections()
}

// NewValue returns an empty value of the entity's type, or nil if the entity is not known.
func (e Entity) NewValue() Value {
	if i := e.rank(); i >= 0 {
		return entities[i].newValue()
	}
	return nil
}

func (e Entity) rank() int {
	for i := range entities {
		if entities[i].entity == e {
			return i
		}
	}
	return -1
}
