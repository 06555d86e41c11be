package foldtest

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetfold/fleetfold/events/kube"
)

// MatchLabels is the twins' label selector: Kubernetes' own conversion, where nil matches everything.
func MatchLabels(selector *kube.LabelSelector, have kube.Labels) (matches, valid bool) {
	if selector == nil {
		return true, true
	}
	standard := &metav1.LabelSelector{MatchLabels: selector.MatchLabels}
	for _, expression := range selector.MatchExpressions {
		standard.MatchExpressions = append(standard.MatchExpressions, metav1.LabelSelectorRequirement{
			Key: expression.Key, Operator: metav1.LabelSelectorOperator(expression.Operator), Values: expression.Values,
		})
	}
	converted, err := metav1.LabelSelectorAsSelector(standard)
	return err == nil && converted.Matches(labels.Set(have.Map())), err == nil
}
