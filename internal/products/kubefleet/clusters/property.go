package clusters

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// usagePrefix starts the names of the properties that are read from a cluster's resource usage.
const usagePrefix = "resources.kubernetes-fleet.io/"

// properties puts a cluster's properties and its resource usage under one set of names.
func properties(member *kube.MemberCluster) map[string]string {
	all := map[string]string{}
	for name, property := range member.Status.Properties {
		if !strings.HasPrefix(name, usagePrefix) {
			all[name] = property.Value
		}
	}
	add := func(measure string, amounts map[string]kube.Scalar) {
		for name, amount := range amounts {
			all[usagePrefix+measure+"-"+name] = amount.Text
		}
	}
	add("total", member.Status.ResourceUsage.Capacity)
	add("allocatable", member.Status.ResourceUsage.Allocatable)
	add("available", member.Status.ResourceUsage.Available)
	return all
}

func validPropertyName(name string) bool {
	usage, isUsage := strings.CutPrefix(name, usagePrefix)
	if !isUsage {
		return true
	}
	measure, what, _ := strings.Cut(usage, "-")
	return slices.Contains([]string{"total", "allocatable", "available"}, measure) && what != "" && !strings.Contains(what, "-")
}

// An operator says for which results of comparing a property with a value it holds.
type operator struct {
	phrase              string
	below, equal, above bool
}

var propertyOperators = map[string]operator{
	"Eq": {phrase: "exactly", equal: true},
	"Ne": {phrase: "other than", below: true, above: true},
	"Gt": {phrase: "above", above: true},
	"Ge": {phrase: "at least", equal: true, above: true},
	"Lt": {phrase: "below", below: true},
	"Le": {phrase: "at most", below: true, equal: true},
}

func (o operator) holds(order int) bool {
	return order < 0 && o.below || order == 0 && o.equal || order > 0 && o.above
}

// A comparison is one expression of a property selector, with every outcome but a match made in advance.
type comparison struct {
	property string
	operator operator
	value    resource.Quantity

	missing, unmet string
	// badName is reached by any cluster, and badExpression by one that has the property.
	badName, badExpression *fault
	// badProperty is the verdict on a cluster whose own value is no quantity.
	badProperty verdict
}

func newComparison(term int, requirement kube.PropertyRequirement) comparison {
	invalid := func(problem string) *fault {
		return newFault(events.InvalidPropertySelector, "In affinity term %d, property %q %s.", term, requirement.Name, problem)
	}
	c := comparison{
		property: requirement.Name,
		missing:  fmt.Sprintf("term %d needs property %s, which the cluster does not report", term, requirement.Name),
		badProperty: verdict{
			fault: invalid("is not a quantity on some clusters"),
			candidate: &events.Candidate{
				Reason:  events.ExcludedInvalidProperty,
				Message: fold.Excerpt(fmt.Sprintf("The cluster's property %s is not a quantity.", requirement.Name)),
			},
		},
	}
	var known, readable bool
	c.operator, known = propertyOperators[requirement.Operator]
	if len(requirement.Values) == 1 {
		c.value, readable = parseQuantity(requirement.Values[0])
	}
	switch {
	case !validPropertyName(requirement.Name):
		c.badName = invalid("must end in total-X, allocatable-X or available-X, with no hyphen in X")
	case len(requirement.Values) != 1:
		c.badExpression = invalid("has " + fold.Count(len(requirement.Values), "value") + " and needs exactly one")
	case !readable:
		c.badExpression = invalid(fmt.Sprintf("is compared with %q, which is not a quantity", requirement.Values[0]))
	case !known:
		c.badExpression = invalid(fmt.Sprintf("has the unknown operator %q", requirement.Operator))
	default:
		c.unmet = fmt.Sprintf("term %d needs property %s to be %s %s", term, requirement.Name, c.operator.phrase, requirement.Values[0])
	}
	return c
}

// try answers as [term.try] does.
func (c *comparison) try(on *cluster) (need string, broken verdict) {
	if c.badName != nil {
		return "", verdict{fault: c.badName}
	}
	text, reported := on.Properties[c.property]
	if !reported {
		return c.missing, verdict{}
	}
	amount, readable := parseQuantity(text)
	switch {
	case !readable:
		return "", c.badProperty
	case c.badExpression != nil:
		return "", verdict{fault: c.badExpression}
	case !c.operator.holds(amount.Cmp(c.value)):
		return c.unmet, verdict{}
	}
	return "", verdict{}
}

// Parsing and comparing quantities takes time and memory in proportion to their digits when
// written out, which "1e999999999" turns into a hang. No real amount is near these bounds.
const (
	maxQuantityLength = 1000
	maxExponent       = 1000
)

func parseQuantity(text string) (resource.Quantity, bool) {
	if len(text) > maxQuantityLength {
		return resource.Quantity{}, false
	}
	if i := strings.LastIndexAny(text, "eE"); i >= 0 {
		// Atoi gives 0 for the suffixes E and Ei, and the nearest int for a number out of range.
		if exponent, _ := strconv.Atoi(text[i+1:]); exponent > maxExponent || exponent < -maxExponent {
			return resource.Quantity{}, false
		}
	}
	quantity, err := resource.ParseQuantity(text)
	return quantity, err == nil
}
