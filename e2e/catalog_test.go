//go:build e2e

package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
)

// Files come without discovery, so a table stands in for it. This fails when a release of Kubernetes brings a kind that it lacks.
func TestTheCatalogForFilesHasEveryKindOfARealServer(t *testing.T) {
	t.Parallel()
	settings := events.DefaultSettings()
	settings.RecordResources = true
	listed := map[events.Kind]events.ServedKind{}
	input := simtest.Read(t, []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}`))
	logtest.Must(input.Evaluate(settings, time.Now(), func(fact events.Fact) error {
		body, err := fact.Body()
		catalog, _ := body.(events.Catalog)
		for _, served := range catalog.Kinds {
			listed[served.Kind] = served
		}
		return err
	}))(t)

	checked := 0
	for line := range strings.Lines(borrowHub(t).Kubectl(t, "", "api-resources", "--verbs=list", "--no-headers")) {
		// Each ends in APIVERSION NAMESPACED KIND.
		columns := strings.Fields(line)
		columns = columns[len(columns)-3:]
		version := logtest.Must(schema.ParseGroupVersion(columns[0]))(t)
		if strings.Contains(version.Group, ".") && !strings.HasSuffix(version.Group, ".k8s.io") {
			continue
		}
		served := listed[events.KindOf(version.Group, columns[2])]
		if !slices.Contains(served.Versions, version.Version) || strconv.FormatBool(served.Namespaced) != columns[1] {
			t.Errorf("the server has %q, and the catalog %+v", columns, served)
		}
		checked++
	}
	if checked < 40 {
		t.Errorf("the server listed only %d kinds", checked)
	}
}
