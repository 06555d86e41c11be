package compliance

import (
	"strings"
	"sync"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A root is what a root policy's roll-up needs, so that one replica's change visits no other.
type root struct {
	name     events.NamespacedName
	disabled bool
	selection
	// held are the clusters that are no longer selected, and whose entries stand as they were.
	held fold.Set[string]
	// states counts the published entries by their word.
	states map[events.Compliance]int
	tally
	// policy and published are what the roll-up was last made from.
	policy    *kube.Policy
	published summary
}

// A tally counts a root's published entries. silentExcluded are the excluded clusters without a report.
type tally struct{ clusters, unreachable, silentExcluded int }

type summary struct {
	verdict events.Compliance
	tally
}

// count takes an entry in, or with a weight of -1 out.
func (r *root) count(entry *events.PolicyCluster, weight int) {
	r.clusters += weight
	r.states[entry.Compliant] += weight
	if entry.Unreachable {
		r.unreachable += weight
	}
	if entry.ExcludedBy != "" && entry.Compliant == "" {
		r.silentExcluded += weight
	}
}

func key(entity events.Entity, name events.NamespacedName, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: name.Namespace, Name: name.Name, Cluster: cluster}
}

func (p *projection) decide(ledger *fold.Ledger, name events.NamespacedName, work *work) {
	policy := fold.View[kube.Policy](p.world.Object(events.KindPolicy, name.Namespace, name.Name))
	if !unlabelled(policy) || p.world.Object(events.KindManagedCluster, "", name.Namespace) != nil {
		delete(p.roots, name)
		delete(p.holding, name)
		for entry := range ledger.Keys(events.EntityPolicyCluster, name.Namespace, name.Name) {
			ledger.Clear(entry)
		}
		ledger.Remove(key(events.EntityPolicy, name, ""))
		ledger.Clear(events.WarningHubDisagrees.Key(events.EntityPolicy, name.Namespace, name.Name))
		return
	}
	r := p.roots[name]
	if r == nil || work.selection || r.disabled != policy.Spec.Disabled {
		r = p.decideSelection(ledger, name, policy.Spec.Disabled)
	} else {
		for _, cluster := range work.clusters.Take() {
			entry := fold.Published[events.PolicyCluster](ledger, key(events.EntityPolicyCluster, name, cluster))
			if entry != nil && !r.held.Has(cluster) {
				r.count(entry, -1)
				p.decideCluster(ledger, r, cluster)
			}
		}
	}
	if now := (summary{r.verdict(), r.tally}); policy != r.policy || now != r.published {
		r.policy, r.published = policy, now
		ledger.Set(key(events.EntityPolicy, name, ""), r.rollUp())
	}
	r.compareWithHub(ledger)
}

func (r *root) compareWithHub(ledger *fold.Ledger) {
	derived := r.published.verdict
	hub := derived
	// A root without any status has no answer to disagree with.
	if r.policy.Status != nil && r.unseen == "" {
		hub = r.policy.Status.Compliant
	}
	ledger.CompareWithHub(events.EntityPolicy, r.name, hub.State(), derived.State())
}

func (p *projection) decideSelection(ledger *fold.Ledger, name events.NamespacedName, disabled bool) *root {
	r := &root{name: name, disabled: disabled, states: map[events.Compliance]int{}}
	var selected fold.Set[string]
	r.selection, selected = p.selectClusters(name, disabled)
	p.roots[name] = r
	delete(p.holding, name)
	rewriting := sync.OnceValue(func() bool { return p.rewriting(r) })
	for entry := range ledger.Keys(events.EntityPolicyCluster, name.Namespace, name.Name) {
		switch {
		case selected.Has(entry.Cluster):
			ledger.Forget(entry)
		case holds(ledger, entry, rewriting()):
			r.held.Add(entry.Cluster)
			r.count(fold.Published[events.PolicyCluster](ledger, entry), 1)
			p.holding.Add(name)
		default:
			ledger.Clear(entry)
		}
	}
	for cluster := range selected {
		p.decideCluster(ledger, r, cluster)
	}
	return r
}

const replicaRule = "A policy that is not disabled has an entry for each cluster that its bindings select. " +
	"The entry is what the replica there reports, or Unknown without a report."

func rootRef(key events.Key) events.Ref {
	return events.Ref{Kind: events.KindPolicy, Namespace: key.Namespace, Name: key.Name}
}

func replicaRef(namespace, name, cluster string) events.Ref {
	return events.Ref{Kind: events.KindPolicy, Namespace: cluster, Name: namespace + "." + name}
}

func (p *projection) decideCluster(ledger *fold.Ledger, r *root, cluster string) {
	entry := events.PolicyCluster{
		Unreachable: unavailable(p.world.Object(events.KindManagedCluster, "", cluster)) != nil,
		ExcludedBy:  r.excluded[cluster],
	}
	ref := replicaRef(r.name.Namespace, r.name.Name, cluster)
	replica := fold.View[kube.Policy](p.world.Object(ref.Kind, ref.Namespace, ref.Name))
	if replica != nil && replica.Status != nil {
		entry.Compliant, entry.Message = replica.Status.Compliant, complaints(replica.Status)
	}
	r.count(&entry, 1)
	ledger.Set(key(events.EntityPolicyCluster, r.name, cluster), shared(entry))
}

// compliant is the entry of nearly every cluster.
var compliant = &events.PolicyCluster{Compliant: events.Compliant}

func shared(entry events.PolicyCluster) *events.PolicyCluster {
	if entry == *compliant {
		return compliant
	}
	return new(entry)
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
		Compliant:  r.published.verdict,
		Disabled:   r.disabled,
		Placement:  r.placement,
		Standards:  splitList(annotations.Get(kube.AnnotationStandards)),
		Categories: splitList(annotations.Get(kube.AnnotationCategories)),
		Controls:   splitList(annotations.Get(kube.AnnotationControls)),

		ExcludedClusters:    r.silentExcluded,
		UnreachableClusters: r.unreachable,
		Unseen:              r.unseen,
	}
}

const policyRule = "A root policy is NonCompliant if any selected cluster is, or else Pending if any is. It is Compliant only if " +
	"it has clusters and all of them are. Otherwise it is Unknown."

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
		if item := strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
