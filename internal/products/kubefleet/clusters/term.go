package clusters

import (
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	operators "k8s.io/apimachinery/pkg/selection"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A term is one alternative of a cluster affinity. Its texts quote the policy and never a cluster,
// so a verdict does not change with a value that moves without crossing a threshold.
type term struct {
	// invalid is set if the label selector is.
	invalid *fault
	labels  fold.Selector
	// labelNeeds has a phrase for each of labels.
	labelNeeds []string
	properties []comparison
}

// newTerm compiles the term at an index. Messages count terms from 1.
func newTerm(index int, selector *kube.LabelSelector, properties []kube.PropertyRequirement) term {
	compiled, err := fold.CompileSelector(selector)
	if err != nil {
		return term{invalid: newFault(events.InvalidLabelSelector, "In affinity term %d, %v.", index+1, err)}
	}
	t := term{labels: compiled}
	for i := range compiled {
		t.labelNeeds = append(t.labelNeeds, fmt.Sprintf("term %d needs %s", index+1, describeLabel(&compiled[i])))
	}
	for _, requirement := range properties {
		t.properties = append(t.properties, newComparison(index+1, requirement))
	}
	return t
}

// try returns a phrase for the first requirement that a cluster does not meet, or else the verdict
// on a cluster that reached a fault. Both are zero if the term matches.
func (t *term) try(c *cluster) (need string, broken verdict) {
	if t.invalid != nil {
		return "", verdict{fault: t.invalid}
	}
	for i := range t.labels {
		if !t.labels[i].Matches(c.Labels) {
			return t.labelNeeds[i], verdict{}
		}
	}
	for i := range t.properties {
		need, broken = t.properties[i].try(c)
		if need != "" || broken.fault != nil {
			break
		}
	}
	return need, broken
}

func describeLabel(requirement *labels.Requirement) string {
	values := requirement.ValuesUnsorted()
	subject := "label " + requirement.Key()
	switch requirement.Operator() {
	case operators.Exists:
		return subject
	case operators.DoesNotExist:
		return "no " + subject
	case operators.NotIn:
		return subject + " not to be " + alternatives(values)
	default:
		return subject + " to be " + alternatives(values)
	}
}

func alternatives(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = strconv.Quote(value)
	}
	return strings.Join(quoted, " or ")
}
