package trim

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// A fieldPath leads to a value. A step is a field's name, anyName or eachElement.
type fieldPath []string

const (
	anyName     = "*"
	eachElement = "[]"
	marker      = "MARKER"
)

func (p fieldPath) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), "."+eachElement, eachElement)
}

func (p fieldPath) and(steps ...string) fieldPath { return slices.Concat(p, steps) }

// andField adds a field as testdata/kept.txt writes it.
func (p fieldPath) andField(field string) fieldPath {
	name, isList := strings.CutSuffix(field, eachElement)
	if isList {
		return p.and(name, eachElement)
	}
	return p.and(name)
}

// holding returns the least value that has another at the path.
func (p fieldPath) holding(value any) any {
	for _, step := range slices.Backward(p) {
		if step == eachElement {
			value = []any{value}
		} else {
			value = untyped.Object{step: value}
		}
	}
	return value
}

// reviewedPaths reads testdata/kept.txt.
func reviewedPaths(t *testing.T) map[events.Kind][]fieldPath {
	t.Helper()
	sections := map[string][]string{}
	var names []string
	for line := range strings.Lines(string(logtest.Must(os.ReadFile("testdata/kept.txt"))(t))) {
		switch line[0] {
		case '#', '\n':
		case '[':
			names = strings.Fields(strings.Trim(line, "[]\n"))
		default:
			for _, name := range names {
				sections[name] = append(sections[name], line)
			}
		}
	}
	reviewed := map[events.Kind][]fieldPath{}
	for name := range sections {
		if name != "hub" && name[0] != '=' {
			reviewed[events.Kind(name)] = expandSection(sections, name, nil)
		}
	}
	for _, known := range products.Kinds {
		reviewed[known.Kind] = append(reviewed[known.Kind], expandSection(sections, "hub", nil)...)
	}
	return reviewed
}

func expandSection(sections map[string][]string, name string, root fieldPath) (paths []fieldPath) {
	for _, line := range sections[name] {
		mapping, fields, _ := strings.Cut(line, ":")
		parent := root
		for _, field := range strings.FieldsFunc(mapping, func(r rune) bool { return r == '.' }) {
			parent = parent.andField(field)
		}
		for field := range strings.FieldsSeq(fields) {
			if field[0] == '=' {
				paths = append(paths, expandSection(sections, field, parent)...)
			} else {
				paths = append(paths, parent.andField(field))
			}
		}
	}
	return paths
}

// survives looks at trimming alone, since most markers would also make their object malformed.
func survives(t *testing.T, kind events.Kind, path fieldPath) bool {
	t.Helper()
	return bytes.Contains(logtest.Must(keep.Apply(keptOf(kind, false), path.holding(marker)))(t).JSON, []byte(marker))
}

func isReviewed(reviewed []fieldPath, path fieldPath) bool {
	return slices.ContainsFunc(reviewed, func(other fieldPath) bool {
		return slices.EqualFunc(other, path, func(a, b string) bool { return a == b || a == anyName && b != eachElement })
	})
}

// strayPaths are where payloads turn up: beneath any field, they stand for a misspelt or misindented one.
var strayPaths = []fieldPath{
	{},
	{eachElement},
	{"unknown"},
	{"data", "password"},
	{"stringData", "password"},
	{"managedFields", eachElement, "manager"},
	{"annotations", "kapp.k14s.io/original-diff"},
	{"annotations", "kubernetes-fleet.io/resource-hash"},
	{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"},
	{"policyTemplates", eachElement, "objectDefinition", "data", "password"},
	{"policy-templates", eachElement, "objectDefinition", "data", "password"},
	{"object-templates-raw"},
	{"value"},
	{"value", "data", "password"},
	{"overrideHash"},
	{"statusFeedback", "values", eachElement, "fieldValue", "jsonRaw"},
	{"annotations", "open-cluster-management.io/config-spec-hash"},
	{"valueInHub"},
	{"valueInMember"},
}

// straysAlong returns each stray beneath each step of some paths.
func straysAlong(paths []fieldPath) (strays []fieldPath) {
	parents := map[string]fieldPath{}
	for _, path := range paths {
		for end := range len(path) + 1 {
			parents[path[:end].String()] = path[:end]
		}
	}
	for _, parent := range parents {
		for _, stray := range strayPaths {
			strays = append(strays, parent.and(stray...))
		}
	}
	return strays
}

func TestAMarkerSurvivesOnlyWhereItIsListed(t *testing.T) {
	t.Parallel()
	reviewed := reviewedPaths(t)
	ofAnyKind := slices.Concat(slices.Collect(maps.Values(reviewed))...)
	for kind, listed := range reviewed {
		for _, path := range slices.Concat(ofAnyKind, straysAlong(listed)) {
			if survives(t, kind, path) && !isReviewed(listed, path) {
				t.Errorf("%s keeps %s, which is not listed", kind, path)
			}
		}
		for _, path := range listed {
			if !survives(t, kind, path) {
				t.Errorf("%s does not keep %s, which is listed", kind, path)
			}
		}
	}
}

// wrongValues calls visit with a value of the wrong type for each part of a view.
func wrongValues(t reflect.Type, path fieldPath, visit func(fieldPath, any)) {
	switch {
	case t.Kind() == reflect.Pointer:
		wrongValues(t.Elem(), path, visit)
	case t == reflect.TypeFor[kube.Labels]():
		wrongValues(reflect.TypeFor[map[string]string](), path, visit)
	case t.Kind() == reflect.Slice:
		visit(path, marker)
		wrongValues(t.Elem(), path.and(eachElement), visit)
	case t.Kind() == reflect.Map:
		visit(path, marker)
		wrongValues(t.Elem(), path.and(anyName), visit)
	case t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() && t != reflect.TypeFor[kube.Scalar]():
		visit(path, marker)
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.Anonymous && name != "-" {
				wrongValues(field.Type, path.and(name), visit)
			}
		}
	default:
		visit(path, untyped.Object{marker: marker})
	}
}

// A field that trimming lost could not be found wrong, so this also shows that the rules get all that they read.
func TestAFieldOfTheWrongTypeInAViewIsMalformed(t *testing.T) {
	for _, known := range products.Kinds {
		wrongValues(reflect.TypeOf(products.NewView(known.Kind)), nil, func(path fieldPath, wrong any) {
			// A resource's message is kept only beside its kind.
			if len(path) == 0 || path.String() == "metadata.annotations.*" || path.String() == "status.resourceStatus.manifests[].conditions[].message" {
				return
			}
			seen := Observe(known.Kind, path.holding(wrong).(untyped.Object), false)
			if seen.Problem == "" || seen.Trimmed != nil || strings.Contains(seen.Problem, marker) {
				t.Errorf("%s with a wrong %s gives %s and the problem %q", known.Kind, path, seen.Trimmed, seen.Problem)
			}
		})
	}
}

type openAPISchema struct {
	Type                 string                   `json:"type"`
	Properties           map[string]openAPISchema `json:"properties"`
	AdditionalProperties *openAPISchema           `json:"additionalProperties"`
	Items                *openAPISchema           `json:"items"`
}

// leaves calls visit with the path of each value, and with strays inside each mapping that the schema leaves open.
func (s openAPISchema) leaves(path fieldPath, visit func(path fieldPath, stray bool)) {
	switch {
	case s.Items != nil:
		s.Items.leaves(path.and(eachElement), visit)
	case s.AdditionalProperties != nil:
		s.AdditionalProperties.leaves(path.and(anyName), visit)
	case s.Type != "object":
		visit(path, false)
	case len(s.Properties) == 0:
		for _, stray := range strayPaths {
			visit(path.and(stray...), true)
		}
	}
	for name, property := range s.Properties {
		property.leaves(path.and(name), visit)
	}
}

// realSchemas returns the schema of each version of each kind that is defined in a folder tree.
func realSchemas(t *testing.T, tree fs.FS) map[events.Kind][]openAPISchema {
	t.Helper()
	schemas := map[events.Kind][]openAPISchema{}
	logtest.Check(t, fs.WalkDir(tree, ".", func(path string, _ fs.DirEntry, err error) error {
		if extension := filepath.Ext(path); err != nil || extension != ".yaml" && extension != ".yml" {
			return err
		}
		var crd struct {
			Spec struct {
				Group    string
				Names    struct{ Kind string }
				Versions []struct {
					Schema struct{ OpenAPIV3Schema openAPISchema }
				}
			}
		}
		err = yaml.Unmarshal(logtest.Must(fs.ReadFile(tree, path))(t), &crd)
		kind := events.KindOf(crd.Spec.Group, crd.Spec.Names.Kind)
		for _, version := range crd.Spec.Versions {
			schemas[kind] = append(schemas[kind], version.Schema.OpenAPIV3Schema)
		}
		return err
	}))
	return schemas
}

// leftOut matches the kinds and fields of the real definitions that are dropped on purpose.
var leftOut = regexp.MustCompile(`^(` + strings.Join([]string{
	`(Cluster)?ResourcePlacement status\.(placementStatuses|targetClusters|failedPlacements)\[\].*`,
	`(Cluster)?ResourceBinding .*\.valueIn(Hub|Member)`,
	`(Cluster)?StagedUpdateRun status\.(stagesStatus\[\]|deletionStageStatus)\.clusters\[\].*`,
	`(Cluster)?ResourceOverride(Snapshot)? (.*\.jsonPatchOverrides\[\]\.value|spec\.overrideHash)`,
	`ManifestWork(ReplicaSet)? .*\.(conditionRules\[\]\.(celExpressions\[\]|message|messageExpression)|jqPathExpressions\[\]|jsonPaths\[\](\.path)?)`,
	`ManifestWork status\.resourceStatus\.manifests\[\]\.(statusFeedback\..*|conditions\[\]\.message)`,
	`Policy status\.status\[\].*`,
	`ManagedCluster spec\.managedClusterClientConfigs\[\]\.caBundle`,
}, "|") + `)$`)

func TestRealDefinitionsKeepAMarkerOnlyWhereItIsListed(t *testing.T) {
	root := os.Getenv("FLEETFOLD_E2E_CRDS")
	if root == "" {
		t.Skip("trimming was not held against the real CRDs: set FLEETFOLD_E2E_CRDS to their folder")
	}
	reviewed, schemas := reviewedPaths(t), realSchemas(t, os.DirFS(root))
	for _, known := range products.Kinds {
		if len(schemas[known.Kind]) == 0 {
			t.Errorf("FLEETFOLD_E2E_CRDS has no CRD of %s", known.Kind)
		}
		for _, schema := range schemas[known.Kind] {
			schema.leaves(nil, func(path fieldPath, stray bool) {
				kept := survives(t, known.Kind, path)
				if kept && !isReviewed(reviewed[known.Kind], path) {
					t.Errorf("%s keeps %s, which is not listed", known.Kind, path)
				}
				if !kept && !stray && !leftOut.MatchString(known.Kind.Name()+" "+path.String()) {
					t.Errorf("%s loses %s: keep it, or say that it is left out", known.Kind, path)
				}
			})
		}
	}
}

func TestTheFingerprintFollowsWhatIsKept(t *testing.T) {
	known := products.Kinds[0]
	original := known.Kept
	defer func() { known.Kept = original }()
	always := func(map[string]any) bool { return true }
	seen := map[string]bool{Fingerprint(): true}
	for i, field := range []keep.Shape{
		keep.Value, keep.NoiseValue, keep.Sampled(keep.Value), keep.ValueList, keep.Set(keep.Value), keep.ValueMap, keep.OmitEmpty(keep.ValueMap),
		keep.List(keep.If("a", always, keep.Value, keep.Value)), keep.List(keep.If("b", always, keep.Value, keep.Value)),
		keep.List(keep.If("b", always, keep.Value, keep.NoiseValue)), keep.Values("a"), keep.Values("b"),
	} {
		known.Kept = keep.Fields{"spec": field}
		if seen[Fingerprint()] {
			t.Errorf("shape %d has the fingerprint of an earlier one", i)
		}
		seen[Fingerprint()] = true
		// An address would differ from one build to the next.
		if text := fmt.Sprintf("%#v", known.Kept); strings.Contains(text, "0x") {
			t.Errorf("shape %d is printed as %s", i, text)
		}
	}
}

func TestAViewThatPackageKubeLacksIsChecked(t *testing.T) {
	type view struct {
		kube.Common
		Extra struct {
			Count int `json:"count"`
		} `json:"extra"`
	}
	known := products.Kinds[0]
	original := known.View
	defer func() { known.View = original }()
	known.View = product.View[view]
	if _, err := products.Rules.Decode(known.Kind, []byte(`{"extra":{"count":"`+marker+`"}}`)); err == nil || err.Error() != "extra.count must be a whole number, not a string" {
		t.Errorf("got %v", err)
	}
}
