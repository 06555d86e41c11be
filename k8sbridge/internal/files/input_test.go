package files_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func readText(text string, warn func(*k8sbridge.InputError)) (*k8sbridge.Input, error) {
	return k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: strings.NewReader(text), Warn: warn})
}

const (
	clusterVersion = "cluster.open-cluster-management.io/v1"
	yamlA          = "apiVersion: " + clusterVersion + "\nkind: ManagedCluster\nmetadata:\n  name: a\n  labels: {city: Zürich}\n"
	yamlB          = "apiVersion: " + clusterVersion + "\nkind: ManagedCluster\nmetadata: {name: b, generation: 9007199254740993}\n"
	jsonA          = `{"apiVersion":"` + clusterVersion + `","kind":"ManagedCluster","metadata":{"name":"a","labels":{"city":"Zürich"}}}`
	jsonB          = `{"kind":"ManagedCluster","apiVersion":"` + clusterVersion + `","metadata":{"name":"b","generation":9007199254740993}}`
	cleanYAML      = yamlA + "---\n" + yamlB
)

func gzipped(text string) string {
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return compressed.String()
}

func list(items ...string) string {
	return `{"apiVersion":"v1","kind":"List","items":[` + strings.Join(items, ",") + `]}`
}

func TestFilesAsPeopleSaveThemGiveTheSameFacts(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		return logtest.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))(t)
	}
	crlf := strings.ReplaceAll(cleanYAML, "\n", "\r\n")
	want := simtest.Facts(t, logtest.Must(readText(cleanYAML, nil))(t))
	if changes, _ := simtest.ObjectChanges(t, want); len(changes) != 2 || !bytes.Contains(changes[1].Object, []byte("9007199254740993")) {
		t.Fatalf("the clean file gives %v", changes)
	}
	for name, text := range map[string]string{
		"CRLF":                        crlf,
		"byte-order mark":             "\ufeff" + cleanYAML,
		"UTF-16 from PowerShell":      utf16(unicode.LittleEndian, crlf),
		"big-endian UTF-16 JSON":      utf16(unicode.BigEndian, list(jsonA, jsonB)),
		"comments and empty parts":    "# dump\n%YAML 1.1\n---\n\n--- # first\n" + yamlA + "...\n---\n# nothing\n---\n" + yamlB + "---\n",
		"no final line break":         strings.TrimSpace(cleanYAML),
		"flow style":                  "{apiVersion: " + clusterVersion + ", kind: ManagedCluster, metadata: {name: a, labels: {city: Zürich}}}\n---\n" + yamlB,
		"JSON documents in YAML":      "---\n" + jsonA + "\n---\n" + jsonB,
		"JSON, then a YAML separator": jsonA + "\n---\n" + jsonB,
		"JSON after a comment":        "# saved by hand\n" + list(jsonA, jsonB),
		"JSON lines with comments":    "# one\n" + jsonA + "\n  # two\n" + jsonB,
		"concatenated JSON":           jsonA + jsonB,
		"JSON array":                  "\n [" + jsonA + ",\n" + jsonB + "]",
		"nested Lists":                list(list(jsonA), list(), list(list(jsonB))),
		"typed list from the API": `{"apiVersion":"` + clusterVersion + `","kind":"ManagedClusterList","items":[` +
			`{"metadata":{"name":"a","labels":{"city":"Zürich"}}},{"metadata":{"name":"b","generation":9007199254740993}}]}`,
		"gzip":              gzipped(cleanYAML),
		"gzip of UTF-16":    gzipped(utf16(unicode.LittleEndian, crlf)),
		"an object twice":   yamlA + "---\n" + yamlB + "---\n" + yamlA,
		"a stray namespace": strings.Replace(cleanYAML, "name: a", "name: a\n  namespace: default", 1),
		"unrelated kinds": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n---\n" + cleanYAML +
			"---\napiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
	} {
		t.Run(name, func(t *testing.T) {
			got := simtest.Facts(t, logtest.Must(readText(text, nil))(t))
			if len(got) != len(want) || got[len(got)-1].Hash != want[len(want)-1].Hash {
				changes, _ := simtest.ObjectChanges(t, got)
				t.Errorf("got other facts: %v", changes)
			}
		})
	}
}

func TestAFolderStandsForItsVisibleManifests(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"1.YAML": yamlA, "sub/2.json.gz": gzipped(jsonB), "README.md": "# not: [valid", ".git/x.yaml": "{", ".x.yaml": "{", "empty.yml": "",
	} {
		path := filepath.Join(dir, name)
		logtest.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	}
	changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(k8sbridge.ReadFiles([]string{dir}, k8sbridge.ReadOptions{}))(t)))
	if len(changes) != 2 || changes[0].Name != "a" || changes[1].Name != "b" {
		t.Errorf("got %v", changes)
	}
}

func event(at, eventType, object string) string {
	return fmt.Sprintf(`{"time":%q,"type":%q,"object":%s}`+"\n", at, eventType, object)
}

func TestBadInputNamesThePlaceAndTheCause(t *testing.T) {
	const noon = "2030-01-01T12:00:00Z"
	laughs := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		laughs += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for name, c := range map[string]struct{ text, want string }{
		"empty":                {"# nothing\n", "standard input: no Kubernetes objects"},
		"YAML syntax":          {yamlA + "---\nkind: X\nmetadata:\n\tname: c\n", "standard input:9: not valid YAML"},
		"dumps joined":         {yamlA + yamlB, `:6: not valid YAML: key "apiVersion" already set in map (documents need`},
		"indented, then not":   {"  " + strings.ReplaceAll(yamlB, "\n", "\n  ") + "\n" + yamlA, ":5: not valid YAML"},
		"flow style twice":     {"{apiVersion: v1, kind: A}\n{apiVersion: v1, kind: B}\n", ":2: not valid YAML"},
		"JSON in YAML":         {yamlA + "---\n# note\n" + jsonB + "\n{\"a\" 1}", ":9: not valid JSON"},
		"JSON syntax":          {jsonA + "\n{\n\"kind\": oops}", "standard input:3: not valid JSON"},
		"JSON key twice":       {"\n" + `{"kind":"a","kind":"b"}`, ":2: not valid JSON: duplicate"},
		"JSON cut short":       {jsonA + "\n" + jsonB[:40], ":2: the file ends in the middle of a JSON value"},
		"gzip cut short":       {gzipped(cleanYAML)[:60], "the compressed file is cut short"},
		"gzipped JSON cut":     {gzipped(jsonA + jsonB)[:len(gzipped(jsonA+jsonB))-4], "the compressed file is cut short"},
		"not UTF-8":            {strings.Replace(jsonA, "ü", "\xfc", 1), ":1: not valid JSON: invalid UTF-8"},
		"kubectl's table":      {"NAME  AGE\nweb   5d\n", ":1: expected a Kubernetes object, and found plain text"},
		"no kind":              {yamlA + "---\n\nreplicas: 3\n", ":8: the object has no valid kind"},
		"YAML cut short":       {"apiVersion: v1\nitems:\n- " + jsonA, ":1: the list has no kind: kubectl writes that after the items"},
		"Markdown fence":       {"```yaml\n" + yamlA + "```\n", "remove the Markdown fence"},
		"comment with slashes": {"// the hub\n{\n\"kind\": \"List\"}", `a comment begins with "#"`},
		"no-break space":       {strings.Replace(yamlA, ": ", ":\u00a0", 1), "no-break spaces"},
		"group in the kind":    {"kind: Deployment.apps\n", `"Deployment.apps" has a dot`},
		"no apiVersion":        {"kind: Policy\n", ":1: the Policy has no apiVersion"},
		"no name":              {list(jsonA, strings.Replace(jsonB, `"name":"b",`, "", 1)), ":1: items[1]: the ManagedCluster has no metadata.name"},
		"number for a name":    {strings.Replace(yamlA, "name: a", "name: 42", 1), "has a number for metadata.name: put it in quotes"},
		"items not a list":     {`{"apiVersion":"v1","kind":"List","items":{}}`, "items must be a list, not a mapping"},
		"event type":           {event(noon, "ADDED", jsonA) + event(noon, "CHANGED", jsonA), `:2: the event's type is "CHANGED"`},
		"event time":           {event("yesterday", "ADDED", jsonA), ":1: the event's time, yesterday, is not an RFC 3339 time"},
		"event out of range":   {event("9999-01-01T00:00:00Z", "ADDED", jsonA), "not between the years 1970 and 2200"},
		"event without object": {event(noon, "ADDED", "null"), ":1: object: expected a Kubernetes object, and found nothing"},
		"failed watch":         {event(noon, "ERROR", `{"kind":"Status","message":"too old"}`), ":1: the watch failed here (too old)"},
		"alias bomb":           {laughs, "excessive aliasing"},
		"alias of a long text": {"a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 2000) + "]\n", "aliases"},
		"deep JSON":            {`{"a":` + strings.Repeat("[", 20000), "exceeded max depth"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := readText(c.text, nil)
			if _, ok := errors.AsType[*k8sbridge.InputError](err); !ok || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an InputError with %q", err, c.want)
			}
		})
	}
}

func TestAMalformedObjectIsRecordedAsSuchAndStopsNothing(t *testing.T) {
	policy := `{"apiVersion":"policy.open-cluster-management.io/v1","kind":"Policy","metadata":{"name":%q,"namespace":"ns"},"spec":%s}`
	deep := strings.Repeat(`{"disabled":`, 300) + "1" + strings.Repeat("}", 300)
	var warnings []string
	input := logtest.Must(readText(list(fmt.Sprintf(policy, "p", `{"disabled":"hunter2"}`), fmt.Sprintf(policy, "q", deep), jsonA),
		func(err *k8sbridge.InputError) { warnings = append(warnings, err.Error()) }))(t)

	changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, input))
	if len(changes) != 3 || changes[0].Error != "spec.disabled must be true or false, not a string" || changes[0].Object != nil ||
		!strings.Contains(changes[1].Error, "not a mapping") || changes[2].Error != "" {
		t.Errorf("got %+v", changes)
	}
	if len(warnings) != 2 || !strings.HasPrefix(warnings[0], "standard input:1: items[0]: Policy ns/p is malformed") {
		t.Errorf("got the warnings %q", warnings)
	}
}

func TestANameThatNoHubAcceptsGivesAWarning(t *testing.T) {
	for namespace, odd := range map[string]bool{"ops": false, "OPS": true, " ops ": true, "ops.": true} {
		_, warnings := readFolder(t, strings.Replace(manifest(events.KindPolicy, "ops.tls", 1), `"ops"`, `"`+namespace+`"`, 1))
		if strings.Contains(warnings.String(), `no hub accepts a Policy named "`+namespace+`/ops.tls"`) != odd {
			t.Errorf("%q gives the warnings %q", namespace, warnings)
		}
	}
}

func TestEventTimesAsScriptsWriteThem(t *testing.T) {
	for _, text := range []string{"2030-01-01T01:00:00.5+01:00", "2030-01-01 00:00:00.500000000+00:00", "2029-12-31T23:00:00.5-0100"} {
		_, times := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(readText(event(text, "ADDED", jsonA), nil))(t)))
		if got := times[0].Format(time.RFC3339Nano); got != "2030-01-01T00:00:00.5Z" {
			t.Errorf("%s is read as %s", text, got)
		}
	}
}

func TestRecordedTimeNeverRunsBackwardsNorSticksInTheFuture(t *testing.T) {
	const far = 600_000
	for name, c := range map[string]struct{ minutes, want []int }{
		"in order":                {[]int{0, 5, 9}, []int{0, 5, 9}},
		"one far ahead":           {[]int{0, far, 5, 9}, []int{0, 0, 5, 9}},
		"first far ahead":         {[]int{far, 5, 9}, []int{5, 5, 9}},
		"one far behind":          {[]int{10, 20, -far, 30}, []int{10, 20, 20, 30}},
		"one a bit early":         {[]int{0, 10, 5, 11}, []int{0, 10, 10, 11}},
		"last far ahead":          {[]int{0, 5, far}, []int{0, 5, 5}},
		"second of two far ahead": {[]int{5, far}, []int{5, 5}},
		"first far behind":        {[]int{-far, 5, 9}, []int{5, 5, 9}},
		"last far behind":         {[]int{0, 5, -far}, []int{0, 5, 5}},
		"a day ahead":             {[]int{0, 1440, 5, 9}, []int{0, 0, 5, 9}},
		"a quiet last day":        {[]int{0, 5, 1440}, []int{0, 5, 1440}},
		"a long silence":          {[]int{0, 1, far, far + 1}, []int{0, 1, far, far + 1}},
	} {
		t.Run(name, func(t *testing.T) {
			start, text := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC), ""
			for i, minute := range c.minutes {
				text += event(start.Add(time.Duration(minute)*time.Minute).Format(time.RFC3339), "ADDED", strings.Replace(jsonA, `"a"`, fmt.Sprintf(`"c%d"`, i), 1))
			}
			warned := false
			facts := simtest.Facts(t, logtest.Must(readText(text, func(*k8sbridge.InputError) { warned = true }))(t))
			var got []int
			_, times := simtest.ObjectChanges(t, facts)
			for _, at := range times {
				got = append(got, int(at.Sub(start).Minutes()))
			}
			if !slices.Equal(got, c.want) || warned == slices.Equal(c.minutes, c.want) || len(facts) > 100 {
				t.Errorf("got the minutes %v in %d facts (warned: %t), want %v", got, len(facts), warned, c.want)
			}
		})
	}
}

// Whatever the bytes, reading gives a placed error or facts that every reader can parse.
func FuzzReadFiles(f *testing.F) {
	for _, seed := range []string{cleanYAML, list(jsonA, list(jsonB)), gzipped(jsonA), event("2030-01-01T00:00:00Z", "DELETED", jsonA), "\xff\xfe{\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		input, err := readText(text, nil)
		if _, placed := errors.AsType[*k8sbridge.InputError](err); placed {
			return
		}
		logtest.Check(t, err)
		var position events.Position
		for _, fact := range simtest.Facts(t, input) {
			logtest.Check(t, position.Check(logtest.Must(events.ParseFact(fact.Header(), fact.Data))(t)))
			logtest.Must(fact.Body())(t)
			position = fact.Position
		}
	})
}
