package products_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

//go:generate go test -run Generated -update

var update = flag.Bool("update", false, "rewrite what is generated from the descriptors")

// groups returns the kinds of each API group, and the groups in the order of their first mention.
func groups() (names []string, kinds map[string][]*product.Descriptor) {
	kinds = map[string][]*product.Descriptor{}
	for _, known := range products.Kinds {
		group := known.Kind.Group()
		if kinds[group] == nil {
			names = append(names, group)
		}
		kinds[group] = append(kinds[group], known)
	}
	return names, kinds
}

func rule(group, verbs string, resources ...string) string {
	slices.Sort(resources)
	return fmt.Sprintf("  - apiGroups: [%s]\n    resources:\n      - %s\n    verbs: [%s]\n", group, strings.Join(resources, "\n      - "), verbs)
}

func readOnlyRules() (rules string) {
	names, kinds := groups()
	for _, group := range names {
		var plurals []string
		for _, known := range kinds[group] {
			plurals = append(plurals, known.Plural)
		}
		rules += rule(group, "list, watch", plurals...)
	}
	return rules
}

func enforceRules() string {
	binding, request := products.Find(products.Evictions.Binding), products.Find(products.Evictions.Request)
	return rule(binding.Kind.Group(), "delete", binding.Plural) + rule(request.Kind.Group(), "patch", request.Plural+"/status")
}

func kindTable() string {
	table := "| API group | Kind | Scope | Version read |\n|---|---|---|---|\n"
	names, kinds := groups()
	for _, group := range names {
		for _, known := range kinds[group] {
			scope, version := "Cluster", "The hub's choice"
			if known.Namespaced {
				scope = "Namespace"
			}
			if known.Preferred != "" {
				version = "`" + known.Preferred + "`"
			}
			table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", group, known.Kind.Name(), scope, version)
		}
	}
	return table
}

// generated matches the lines between a comment that begins such a part of a file and one that ends it.
var generated = regexp.MustCompile(`(?m)(^.*make generate writes .*\n)(?s:.*?)(^.*End of what is generated)`)

func TestGeneratedFilesAreUpToDate(t *testing.T) {
	for file, parts := range map[string][]string{
		"deploy/rbac/read-only.yaml":       {readOnlyRules()},
		"deploy/rbac/enforce.yaml":         {enforceRules()},
		"deploy/helm/fleetfold/roles.yaml": {readOnlyRules(), enforceRules()},
		"docs/recorded.md":                 {kindTable() + "\n"},
	} {
		path := filepath.Join("../..", file)
		have := strings.ReplaceAll(string(logtest.Must(os.ReadFile(path))(t)), "\r\n", "\n")
		if found := len(generated.FindAllString(have, -1)); found != len(parts) {
			t.Fatalf("%s has %d generated parts, want %d", file, found, len(parts))
		}
		next := 0
		want := generated.ReplaceAllStringFunc(have, func(part string) string {
			next++
			return generated.ReplaceAllString(part, "${1}"+parts[next-1]+"${2}")
		})
		switch {
		case have == want:
		case *update:
			logtest.Check(t, os.WriteFile(path, []byte(want), 0o600))
		default:
			t.Errorf("%s is out of date: run make generate", file)
		}
	}
}
