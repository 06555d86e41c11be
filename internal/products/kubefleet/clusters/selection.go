package clusters

import (
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A selection keeps the keys of one placement up to date while its policy stays the same.
type selection struct {
	name   events.NamespacedName
	policy *policy
	fleet  *fleet

	// faults has the clusters that run into each. There are no more faults than the policy has requirements.
	faults fold.Index[*fault, string, struct{}]
}

// start decides every key, whatever the ledger holds from an earlier policy.
func (s *selection) start(ledger *fold.Ledger) {
	for key := range ledger.Keys(events.EntityCandidate, s.name.Namespace, s.name.Name) {
		if key.Item == s.fleet.api.item && !s.concerns(key.Cluster) {
			ledger.Remove(key)
		}
	}
	s.update(ledger, s.concerned())
	s.summarise(ledger)
}

// update decides the keys of some clusters, and those of the others only if that makes the
// selection fail or recover.
func (s *selection) update(ledger *fold.Ledger, changed []string) {
	failure := s.failure()
	for _, name := range changed {
		s.consider(ledger, name, failure != nil)
	}
	now := s.failure()
	if (now == nil) != (failure == nil) {
		for _, name := range s.concerned() {
			s.consider(ledger, name, now != nil)
		}
	}
	if now != failure {
		s.summarise(ledger)
	}
}

func (s *selection) consider(ledger *fold.Ledger, name string, failed bool) {
	var verdict verdict
	if s.concerns(name) && s.unseen() == "" {
		verdict = s.policy.judge(name, s.fleet.clusters[name])
	}
	for f := range s.faults {
		s.faults.Remove(f, name)
	}
	if verdict.fault != nil {
		s.faults.Put(verdict.fault, name, struct{}{})
	}
	// Of a failed selection there remain only the clusters that are to blame.
	if key := s.key(events.EntityCandidate, name); verdict.candidate == nil || failed && verdict.fault == nil || s.fleet.world.OmitsCandidates() {
		ledger.Remove(key)
	} else {
		ledger.Set(key, verdict.candidate)
	}
}

// unseen returns the kind of the clusters if the files had none, so that not even a missing one is known.
func (s *selection) unseen() events.Kind { return s.fleet.world.Unseen(s.fleet.api.clusterKind) }

// failure returns the fault to report, or nil.
func (s *selection) failure() *fault {
	first := s.policy.refused
	for f := range s.faults {
		if first == nil || f.compare(first) < 0 {
			first = f
		}
	}
	return first
}

func (s *selection) summarise(ledger *fold.Ledger) {
	summary := &events.ClusterSelection{PolicyType: s.policy.policyType, Unseen: s.unseen()}
	if f := s.failure(); f != nil {
		summary.Error, summary.Message = f.code, f.message
	}
	ledger.Set(s.key(events.EntityClusterSelection, ""), summary)
}

func (s *selection) withdraw(ledger *fold.Ledger) {
	for key := range ledger.Keys(events.EntityCandidate, s.name.Namespace, s.name.Name) {
		if key.Item == s.fleet.api.item {
			ledger.Remove(key)
		}
	}
	ledger.Remove(s.key(events.EntityClusterSelection, ""))
}

// concerned returns the clusters that the policy has a verdict on, in the order that is cheapest for the ledger.
func (s *selection) concerned() []string {
	if s.policy.named != nil {
		return slices.Sorted(maps.Keys(s.policy.named))
	}
	return s.fleet.clusterNames()
}

func (s *selection) concerns(name string) bool {
	if s.policy.named != nil {
		return s.policy.named[name] > 0
	}
	return s.fleet.clusters[name] != nil
}

func (s *selection) key(entity events.Entity, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: s.name.Namespace, Name: s.name.Name, Cluster: cluster, Item: s.fleet.api.item}
}
