package kubefleet

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

var (
	placementEdits = product.Edits{Of: events.EntityPlacement, Related: budgetOf}
	budgetEdits    = product.Edits{Word: "budgets", Of: events.EntityPlacement}
	evictionEdits  = product.Edits{Of: events.EntityEviction}
	bindingEdits   = product.Edits{Word: "bindings", Generated: true, Related: snapshotOf}
	runEdits       = product.Edits{Of: events.EntityRun}
	approvalEdits  = product.Edits{Of: events.EntityApproval, Status: true, Did: approving}

	overrideEdits = product.Edits{
		Word: "overrides", Of: events.EntityPlacement, KeyField: []string{"spec", "placement", "name"},
		Wraps: &product.Wraps{Noun: "value", Parts: patchValues},
	}
	resourceSnapshotEdits = product.Edits{Word: "snapshots", Of: events.EntityPlacement, Wraps: &product.Wraps{
		Noun: "resource", Parts: selectedResources, Leads: leadsToHarmless, Harmless: isHarmless,
		OwnerLabel: kube.LabelParent, RevisionLabel: kube.LabelResourceIndex, Pieces: snapshotPieces,
	}}
)

func budgetOf(placement events.Ref, _ map[string]any) []events.Ref {
	if placement.Kind != events.KindClusterResourcePlacement {
		return nil
	}
	return []events.Ref{{Kind: events.KindBudget, Name: placement.Name}}
}

func snapshotOf(ref events.Ref, binding map[string]any) []events.Ref {
	name := product.At[string](binding, "spec", "resourceSnapshotName")
	if name == "" {
		return nil
	}
	return []events.Ref{{Kind: ScopeOf(ref.Namespace).ResourceSnapshots, Namespace: ref.Namespace, Name: name}}
}

func approving(before, after map[string]any) string {
	approved := func(request map[string]any) bool {
		return slices.ContainsFunc(product.At[[]any](request, "status", "conditions"), func(condition any) bool {
			return product.At[string](condition, "type") == "Approved" && product.At[string](condition, "status") == string(events.True)
		})
	}
	if !approved(before) && approved(after) {
		return "approved"
	}
	return ""
}

// patchValues names each of an override's by the path that it is written to.
func patchValues(override map[string]any) (parts []product.Part) {
	for _, rule := range product.At[[]any](override, "spec", "policy", "overrideRules") {
		for _, patch := range product.At[[]any](rule, "jsonPatchOverrides") {
			ref := events.Ref{Kind: "Patch", Name: product.At[string](patch, "path")}
			parts = append(parts, product.Part{Ref: ref, Content: map[string]any{"value": product.At[any](patch, "value")}})
		}
	}
	return parts
}

func selectedResources(snapshot map[string]any) (parts []product.Part) {
	for _, resource := range product.At[[]any](snapshot, "spec", "selectedResources") {
		parts = append(parts, product.PartOf(product.At[map[string]any](resource)))
	}
	return parts
}

func snapshotPieces(snapshot map[string]any) int {
	annotations := product.At[map[string]any](snapshot, "metadata", "annotations")
	if annotations[kube.AnnotationSubindex] != nil {
		return 0
	}
	pieces, _ := strconv.Atoi(product.At[string](annotations, "kubernetes-fleet.io/number-of-resource-snapshots"))
	return max(pieces, 1)
}

// harmlessNames are the words of [harmlessPaths]. They spare most of a resource the whole pattern.
var harmlessNames = func() map[string]bool {
	names := map[string]bool{}
	for _, name := range regexp.MustCompile(`[\w-]+`).FindAllString(harmlessPath.String(), -1) {
		names[name] = true
	}
	return names
}()

func leadsToHarmless(pointer, name string) bool {
	return harmlessNames[name] || strings.HasSuffix(pointer, "/labels")
}

func isHarmless(pointer, value string) bool {
	return oneWord.MatchString(value) && harmlessPath.MatchString(pointer)
}
