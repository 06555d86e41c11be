package web

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

// examples has requests for each route, after its path.
var examples = map[string][]string{
	"/openapi.json":        {""},
	"/hubs":                {""},
	"/hubs/{hub}":          {""},
	"/hubs/{hub}/position": {"", "?at=0", "?at=" + point(15), "?tz=Europe/Paris&at=2024-03-01"},
	"/hubs/{hub}/overview": {"", "?at=0", "?search=edge&limit=1"},
	"/hubs/{hub}/result":   {"", "?at=" + point(5)},
	"/hubs/{hub}/state":    {"?limit=1000", "?entity=policy,policy-cluster&state=noncompliant&limit=1"},
	"/hubs/{hub}/decisions": {
		"?limit=1000", "?order=newest&cluster=west-1&event=removed", "?namespace=staging&name=storefront&from=1&to=" + point(30),
	},
	"/hubs/{hub}/stream":   nil,
	"/hubs/{hub}/timeline": {"?of=placement&name=storefront&limit=2", "?of=cluster&name=west-1", "?of=policy&name=none", "?of=cluster&name=edge-2&fine=true"},
	"/hubs/{hub}/explanation": {
		"?entity=placement&name=storefront", "?entity=eviction&name=drain-west-1", "?entity=warning&name=storefront&item=Stuck",
	},
	"/hubs/{hub}/attention":        {"?of=placement&name=storefront", "?of=cluster&name=west-2&alike=1"},
	"/hubs/{hub}/edits":            {"?of=placement&name=storefront", "?of=cluster&name=edge-2", "?of=run&name=checkout-v2"},
	"/hubs/{hub}/diff/edits":       {"?from=" + point(5)},
	"/hubs/{hub}/diff":             {"?from=" + point(5), "?of=cluster&name=west-2&from=" + point(5) + "&to=" + point(50)},
	"/hubs/{hub}/member":           {"?name=west-1"},
	"/hubs/{hub}/run":              {"?name=checkout-v2"},
	"/hubs/{hub}/compliance":       {"", "?search=edge"},
	"/hubs/{hub}/episodes":         {"", "?namespace=security&name=signed-images&cluster=edge-2"},
	"/hubs/{hub}/checkpoint":       {""},
	"/hubs/{hub}/report":           nil,
	"/hubs/{hub}/evidence":         nil,
	"/hubs/{hub}/drain":            {"?cluster=east-1"},
	"/hubs/{hub}/facts/{sequence}": {""},
	"/all-hubs/overview":           {"", "?at=2020-01-01", "?search=edge&limit=1"},
	"/all-hubs/state":              {"?entity=policy-cluster&limit=1&at=" + point(15)},
	"/all-hubs/decisions":          {"?order=newest&limit=3&from=" + point(5) + "&to=" + point(30)},
	"/all-hubs/stream":             nil,
}

// closeObjects makes a member that the document does not name an error.
func closeObjects(node any) {
	if object, ok := node.(map[string]any); ok {
		for _, member := range object {
			closeObjects(member)
		}
		if object["type"] == "object" && object["properties"] != nil {
			object["additionalProperties"] = false
		}
	}
}

func TestRealAnswersMatchTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	f := serve(t, calm, troubled, sim.FullStory(minute(61)))
	simtest.Sign(t, f.log())
	decode := func(text string) any { return logtest.Must(jsonschema.UnmarshalJSON(strings.NewReader(text)))(t) }
	document := decode(f.expect(http.StatusOK, `"openapi":"3.1.0"`, apiPrefix+"/openapi.json"))
	closeObjects(document)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	logtest.Check(t, compiler.AddResource("urn:api", document))
	validate := func(body string, pointer ...string) {
		for i, part := range pointer {
			pointer[i] = url.PathEscape(strings.ReplaceAll(part, "/", "~1"))
		}
		if err := logtest.Must(compiler.Compile("urn:api#/" + strings.Join(pointer, "/")))(t).Validate(decode(body)); err != nil {
			t.Error(err)
		}
	}

	paths := document.(map[string]any)["paths"].(map[string]any)
	if len(paths) != len(examples) {
		t.Errorf("the document has %d paths, and there are examples for %d", len(paths), len(examples))
	}
	docs := string(logtest.Must(os.ReadFile("../../../docs/web.md"))(t))
	for path, queries := range examples {
		target := apiPrefix + strings.NewReplacer("{hub}", "default", "{sequence}", "9").Replace(path)
		for _, query := range queries {
			validate(f.expect(http.StatusOK, "", target+query), "paths", path, "get", "responses", "200", "content", "application/json", "schema")
		}
		validate(f.expect(http.StatusBadRequest, "", target+"?misspelt=1"),
			"paths", path, "get", "responses", "default", "content", "application/problem+json", "schema")
		if !strings.Contains(docs, "| `"+path+"` |") {
			t.Errorf("docs/web.md lacks %s", path)
		}
	}
	validate(f.follow("?from=1").next().data, "components", "schemas", "Decision")
	schematest.Result(t, []byte(f.expect(http.StatusOK, "", hubPath+"/result")))
}
