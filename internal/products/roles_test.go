package products_test

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

type policyRule struct {
	APIGroups []string `json:"apiGroups"`
	Resources []string `json:"resources"`
	Verbs     []string `json:"verbs"`
}

func chartRoles(t *testing.T) (roles map[string][]policyRule) {
	logtest.Check(t, yaml.UnmarshalStrict(logtest.Must(os.ReadFile("../../deploy/helm/fleetfold/roles.yaml"))(t), &roles))
	return roles
}

func TestTheChartHasThePlainRoles(t *testing.T) {
	plain := map[string][]policyRule{}
	for _, file := range logtest.Must(os.ReadDir("../../deploy/rbac"))(t) {
		name := strings.TrimSuffix(file.Name(), ".yaml")
		for document := range strings.SplitSeq(string(logtest.Must(os.ReadFile("../../deploy/rbac/"+file.Name()))(t)), "\n---\n") {
			var role struct{ Rules []policyRule }
			logtest.Check(t, yaml.Unmarshal([]byte(document), &role))
			plain[name] = append(plain[name], role.Rules...)
		}
	}
	if chart := chartRoles(t); !reflect.DeepEqual(chart, plain) {
		t.Errorf("the chart has\n%v\nand deploy/rbac has\n%v", chart, plain)
	}
}

func TestTheReadOnlyRoleCoversExactlyTheHubsKinds(t *testing.T) {
	var granted, needed []string
	for _, rule := range chartRoles(t)["read-only"] {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				granted = append(granted, strings.Join(rule.Verbs, ",")+" "+resource+"."+group)
			}
		}
	}
	for _, known := range products.Kinds {
		needed = append(needed, "list,watch "+known.Plural+"."+known.Kind.Group())
	}
	slices.Sort(granted)
	slices.Sort(needed)
	if !slices.Equal(granted, needed) {
		t.Errorf("the role grants\n%q\nand the bridge needs\n%q", granted, needed)
	}
}
