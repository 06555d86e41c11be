package clusters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A cluster is all that a policy can read of a member cluster. Its fields are exported for [fold.Equal].
type cluster struct {
	// Ineligible is set if no placement can pick the cluster.
	Ineligible *events.Candidate
	Labels     kube.Labels
	Taints     []kube.Taint
	// Properties include the resource usage, under the names by which selectors ask for it.
	Properties map[string]string
	// Namespaces count only if the cluster ReportsNamespaces.
	ReportsNamespaces bool
	Namespaces        map[string]string
	// HidesNamespaces is set for a cluster that was read in an API version without them.
	HidesNamespaces bool
}

// A policy is a scheduling policy of either API, ready to be tried on clusters.
type policy struct {
	policyType string
	// refused fails the selection whatever the clusters are.
	refused *fault
	// named counts how often each cluster is named. Unless it is nil, no filter below applies.
	named map[string]int

	// terms are alternatives. They are read only if hasAffinity is set.
	hasAffinity bool
	terms       []term
	tolerations []kube.Toleration
	// namespace is that of a ResourcePlacement.
	namespace string
	// ranking is what a cluster runs into after it has passed every filter.
	ranking *fault

	// exclusions are by message, so that the clusters excluded for one cause share one value.
	exclusions map[string]*events.Candidate
	// lastUnmatched is the exclusion for lastNeeds, which the next cluster is likely to lack too.
	lastNeeds     []string
	lastUnmatched *events.Candidate
}

// A fault is a part of a policy on which the scheduler gives up for every cluster, once one reaches it.
type fault struct {
	code    events.SelectionError
	message string
}

func newFault(code events.SelectionError, format string, args ...any) *fault {
	return &fault{code, fold.Excerpt(fmt.Sprintf(format, args...))}
}

// compare puts invalid label selectors first.
func (f *fault) compare(other *fault) int {
	return cmp.Or(cmp.Compare(f.code, other.code), cmp.Compare(f.message, other.message))
}

// A verdict is what a policy makes of one cluster. It has both parts if the cluster is to blame for the fault.
type verdict struct {
	candidate *events.Candidate
	fault     *fault
}

var (
	pickable = &events.Candidate{}
	notFound = &events.Candidate{Reason: events.ExcludedNotFound, Message: "The hub has no readable member cluster of this name."}
)

func countNames(names []string) map[string]int {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	return counts
}

// judge is given a nil cluster only for a name in named.
func (p *policy) judge(name string, c *cluster) verdict {
	if p.named != nil {
		return verdict{candidate: judgeNamed(c, p.named[name])}
	}
	// The scheduler tries affinity first, so even a cluster that is ruled out otherwise can reach a fault.
	affinity := p.judgeAffinity(c)
	if affinity.fault != nil {
		return affinity
	}
	if excluded := cmp.Or(c.Ineligible, p.judgeTaints(c), affinity.candidate, p.judgeNamespace(c)); excluded != nil {
		return verdict{candidate: excluded}
	}
	if p.ranking != nil {
		return verdict{fault: p.ranking}
	}
	return verdict{candidate: pickable}
}

func judgeNamed(c *cluster, times int) *events.Candidate {
	switch {
	case c == nil:
		return notFound
	case c.Ineligible != nil:
		return c.Ineligible
	case times > 1:
		return &events.Candidate{Repeats: times - 1}
	}
	return pickable
}

// judgeAffinity returns the zero verdict for a cluster that passes.
func (p *policy) judgeAffinity(c *cluster) verdict {
	if !p.hasAffinity {
		return verdict{}
	}
	if len(p.terms) == 0 {
		return verdict{candidate: p.exclude(events.ExcludedAffinity, "The cluster affinity has no terms, so it matches no cluster.")}
	}
	needs := make([]string, 0, 4)
	for i := range p.terms {
		need, broken := p.terms[i].try(c)
		if need == "" {
			return broken
		}
		needs = append(needs, need)
	}
	if !slices.Equal(needs, p.lastNeeds) {
		p.lastNeeds = slices.Clone(needs)
		p.lastUnmatched = p.exclude(events.ExcludedAffinity, "No affinity term matches: "+strings.Join(needs, "; ")+".")
	}
	return verdict{candidate: p.lastUnmatched}
}

func (p *policy) judgeTaints(c *cluster) *events.Candidate {
	for _, taint := range c.Taints {
		if !slices.ContainsFunc(p.tolerations, func(t kube.Toleration) bool { return tolerates(t, taint) }) {
			return p.exclude(events.ExcludedTaint, "The placement does not tolerate the taint "+describeTaint(taint)+".")
		}
	}
	return nil
}

func tolerates(toleration kube.Toleration, taint kube.Taint) bool {
	if toleration.Effect != "" && toleration.Effect != taint.Effect {
		return false
	}
	switch toleration.Operator {
	case "Exists":
		return toleration.Key == "" || toleration.Key == taint.Key
	case "Equal", "":
		return toleration.Key == taint.Key && toleration.Value == taint.Value
	}
	return false
}

// describeTaint writes a taint as kubectl does.
func describeTaint(taint kube.Taint) string {
	text := taint.Key
	if taint.Value != "" {
		text += "=" + taint.Value
	}
	if taint.Effect != "" {
		text += ":" + taint.Effect
	}
	return text
}

func (p *policy) judgeNamespace(c *cluster) *events.Candidate {
	if _, has := c.Namespaces[p.namespace]; has || p.namespace == "" || !c.ReportsNamespaces {
		return nil
	}
	if c.HidesNamespaces {
		return p.exclude(events.ExcludedNamespacesUnknown,
			"The cluster can be picked if it has the namespace "+p.namespace+". It was read as v1, which lacks status.namespaces: read it as v1beta1.")
	}
	return p.exclude(events.ExcludedNamespaceMissing, "The cluster does not have the namespace "+p.namespace+".")
}

// maxShared bounds a policy's exclusions, which would otherwise grow with every taint ever seen.
const maxShared = 256

func (p *policy) exclude(reason events.ExclusionReason, message string) *events.Candidate {
	if shared := p.exclusions[message]; shared != nil {
		return shared
	}
	if p.exclusions == nil || len(p.exclusions) == maxShared {
		p.exclusions = map[string]*events.Candidate{}
	}
	p.exclusions[message] = &events.Candidate{Reason: reason, Message: fold.Excerpt(message)}
	return p.exclusions[message]
}
