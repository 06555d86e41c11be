package fold

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/fleetfold/fleetfold/events/kube"
)

// A Selector is a valid label selector. An empty one matches everything.
type Selector []labels.Requirement

var selectorOperators = map[string]selection.Operator{
	"In": selection.In, "NotIn": selection.NotIn, "Exists": selection.Exists, "DoesNotExist": selection.DoesNotExist,
}

// CompileSelector checks a selector, which may be nil. Its error is in our own words, so that a
// decision which quotes it does not change with a library's release.
func CompileSelector(selector *kube.LabelSelector) (Selector, error) {
	if selector == nil {
		return nil, nil
	}
	var expressions []kube.LabelRequirement
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		expressions = append(expressions, kube.LabelRequirement{Key: key, Operator: "In", Values: []string{selector.MatchLabels[key]}})
	}
	var compiled Selector
	for _, expression := range append(expressions, selector.MatchExpressions...) {
		operator, ok := selectorOperators[expression.Operator]
		if !ok {
			return nil, fmt.Errorf("label %q has the unknown operator %q", expression.Key, expression.Operator)
		}
		if takesValues := operator == selection.In || operator == selection.NotIn; takesValues != (len(expression.Values) > 0) {
			return nil, fmt.Errorf("label %q has %s for operator %s", expression.Key, Count(len(expression.Values), "value"), expression.Operator)
		}
		requirement, err := labels.NewRequirement(expression.Key, operator, expression.Values)
		if err != nil {
			return nil, fmt.Errorf("label %q, or one of its values, is not well formed", expression.Key)
		}
		compiled = append(compiled, *requirement)
	}
	return compiled, nil
}

// Unmet returns the first requirement that some labels do not meet, or nil if they match.
func (s Selector) Unmet(have kube.Labels) *labels.Requirement {
	for i := range s {
		if !s[i].Matches(have) {
			return &s[i]
		}
	}
	return nil
}
