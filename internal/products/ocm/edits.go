package ocm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

var (
	policyEdits = product.Edits{
		Of: events.EntityPolicy, CopyLabel: kube.LabelRootPolicy, Weakened: policyWeakened,
		Wraps: &product.Wraps{Noun: "template", Parts: templateContents},
	}
	bindingEdits = product.Edits{Weakened: bindingWeakened}
)

const enforce = "enforce"

// severities are in rising order.
var severities = []string{"low", "medium", "high", "critical"}

func templates(policy map[string]any) (parts []product.Part) {
	for _, template := range product.At[[]any](policy, "spec", "policy-templates") {
		parts = append(parts, product.PartOf(product.At[map[string]any](template, "objectDefinition")))
	}
	return parts
}

func templateContents(policy map[string]any) []product.Part {
	parts := templates(policy)
	for i, part := range parts {
		if spec := maps.Clone(product.At[map[string]any](part.Content, "spec")); spec != nil {
			delete(spec, "severity")
			delete(spec, "remediationAction")
			parts[i].Content = maps.Clone(part.Content)
			parts[i].Content["spec"] = spec
		}
	}
	return parts
}

// setting reads a word of a spec, which OCM takes in any letter case.
func setting(object map[string]any, field string) string {
	return strings.ToLower(product.At[string](object, "spec", field))
}

// actionOf returns what a template does. Its policy's action overrides its own, unless that is informonly.
func actionOf(policy, template map[string]any) string {
	own := setting(template, "remediationAction")
	if own == "informonly" {
		return own
	}
	return cmp.Or(setting(policy, "remediationAction"), own, "inform")
}

func policyWeakened(before, after map[string]any) (ways []string) {
	if !product.At[bool](before, "spec", "disabled") && product.At[bool](after, "spec", "disabled") {
		ways = append(ways, "disabled")
	}
	action := setting(after, "remediationAction")
	whole := setting(before, "remediationAction") == enforce && action != enforce && action != ""
	if whole {
		ways = append(ways, "enforce to "+action)
	}
	remaining := map[events.Ref]map[string]any{}
	for _, template := range templates(after) {
		remaining[template.Ref] = template.Content
	}
	for _, was := range templates(before) {
		is, remains := remaining[was.Ref]
		if !remains {
			ways = append(ways, fmt.Sprintf("template %s removed", was.Name))
			continue
		}
		if now := actionOf(after, is); !whole && actionOf(before, was.Content) == enforce && now != enforce {
			ways = append(ways, fmt.Sprintf("template %s from enforce to %s", was.Name, now))
		}
		if from, to := setting(was.Content, "severity"), setting(is, "severity"); slices.Index(severities, to) < slices.Index(severities, from) {
			ways = append(ways, fmt.Sprintf("template %s from severity %s to %s", was.Name, from, cmp.Or(to, "none")))
		}
	}
	return ways
}

func bindingWeakened(before, after map[string]any) []string {
	enforces := func(binding map[string]any) bool {
		return strings.EqualFold(product.At[string](binding, "bindingOverrides", "remediationAction"), enforce)
	}
	if enforces(before) && !enforces(after) {
		return []string{"no longer enforces"}
	}
	return nil
}
