package compliance

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// A root is what a root policy's roll-up needs, so that one replica's change visits no other.
type root struct {
	name      events.NamespacedName
	disabled  bool
	placement []events.PolicyPlacement
	// clusters counts the published entries, and states counts them by their word.
	clusters int
	states   map[events.Compliance]int
	// policy and published are what the roll-up was last made from.
	policy    *kube.Policy
	published events.Compliance
}

func key(entity events.Entity, name events.NamespacedName, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: name.Namespace, Name: name.Name, Cluster: cluster}
}

func (p *projection) decide(ledger *fold.Ledger, name events.NamespacedName, work *work) {
	policy := fold.View[kube.Policy](p.world.Object(events.KindPolicy, name.Namespace, name.Name))
	if !unlabelled(policy) || p.world.Object(events.KindManagedCluster, "", name.Namespace) != nil {
		delete(p.roots, name)
		removeEntriesBut(ledger, name, nil)
		ledger.Remove(key(events.EntityPolicy, name, ""))
		ledger.Clear(events.WarningHubDisagrees.Key(events.EntityPolicy, name.Namespace, name.Name))
		return
	}
	r := p.roots[name]
	if r == nil || work.selection || r.disabled != policy.Spec.Disabled {
		r = p.decideSelection(ledger, name, policy.Spec.Disabled)
	} else {
		for _, cluster := range work.clusters.Take() {
			if entry := fold.Published[events.PolicyCluster](ledger, key(events.EntityPolicyCluster, name, cluster)); entry != nil {
				r.states[entry.Compliant]--
				p.decideCluster(ledger, r, cluster)
			}
		}
	}
	verdict := r.verdict()
	if policy != r.policy || verdict != r.published {
		r.policy, r.published = policy, verdict
		ledger.Set(key(events.EntityPolicy, name, ""), r.rollUp())
	}
	// A root without any status has no answer to disagree with.
	hub := verdict
	if policy.Status != nil {
		hub = policy.Status.Compliant
	}
	ledger.CompareWithHub(events.EntityPolicy, name, hub.State(), verdict.State())
}

func (p *projection) decideSelection(ledger *fold.Ledger, name events.NamespacedName, disabled bool) *root {
	placement, selected := p.selectClusters(name, disabled)
	r := &root{name: name, disabled: disabled, placement: placement, clusters: len(selected), states: map[events.Compliance]int{}}
	p.roots[name] = r
	removeEntriesBut(ledger, name, selected)
	for cluster := range selected {
		p.decideCluster(ledger, r, cluster)
	}
	return r
}

func removeEntriesBut(ledger *fold.Ledger, name events.NamespacedName, selected fold.Set[string]) {
	for entry := range ledger.Keys(events.EntityPolicyCluster, name.Namespace, name.Name) {
		if !selected.Has(entry.Cluster) {
			ledger.Remove(entry)
		}
	}
}

func (p *projection) decideCluster(ledger *fold.Ledger, r *root, cluster string) {
	entry := new(events.PolicyCluster)
	replica := fold.View[kube.Policy](p.world.Object(events.KindPolicy, cluster, r.name.Namespace+"."+r.name.Name))
	if replica != nil && replica.Status != nil {
		entry.Compliant, entry.Message = replica.Status.Compliant, complaints(replica.Status)
	}
	r.states[entry.Compliant]++
	ledger.Set(key(events.EntityPolicyCluster, r.name, cluster), entry)
}

// complaints joins the newest message of each template that is not compliant.
func complaints(status *kube.PolicyStatus) string {
	if status.Compliant == events.Compliant {
		return ""
	}
	var messages []string
	for _, template := range status.Details {
		if template.Compliant != events.Compliant && len(template.History) > 0 {
			messages = append(messages, template.History[0].Message)
		}
	}
	return fold.Excerpt(strings.Join(messages, " | "))
}

func (r *root) rollUp() *events.Policy {
	annotations := r.policy.Metadata.Annotations
	return &events.Policy{
		UID:        r.policy.Metadata.UID,
		Compliant:  r.published,
		Disabled:   r.disabled,
		Placement:  r.placement,
		Standards:  splitList(annotations.Get(kube.AnnotationStandards)),
		Categories: splitList(annotations.Get(kube.AnnotationCategories)),
		Controls:   splitList(annotations.Get(kube.AnnotationControls)),
	}
}

func (r *root) verdict() events.Compliance {
	switch {
	case r.states[events.NonCompliant] > 0:
		return events.NonCompliant
	case r.states[events.Pending] > 0:
		return events.Pending
	case r.clusters > 0 && r.states[events.Compliant] == r.clusters:
		return events.Compliant
	}
	return ""
}

func splitList(annotation string) []string {
	var items []string
	for item := range strings.SplitSeq(annotation, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
