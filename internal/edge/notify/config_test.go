package notify

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// write returns the path of notify.yaml in a new folder, which has the files that are given as names and contents in turn.
func write(t *testing.T, config string, more ...string) string {
	dir := t.TempDir()
	for file := range slices.Chunk(append(more, "notify.yaml", config), 2) {
		logtest.Check(t, os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600))
	}
	return filepath.Join(dir, "notify.yaml")
}

func TestABadConfigurationNamesItsCauseAndNoSecret(t *testing.T) {
	const hook, anyRule = "webhook: {url: 'http://127.0.0.1:1', secret: {file: key}}", "{name: R, kind: warnings}"
	receiver := func(target, rules string) string {
		return "receivers: [{name: a, " + target + ", rules: [" + rules + "]}]"
	}
	rule := func(fields string) string { return receiver(hook, "{name: R, "+fields+"}") }
	templated := func(file string) string {
		return receiver("webhook: {url: 'http://127.0.0.1:1', template: "+file+"}", anyRule)
	}
	for _, c := range [][2]string{
		{"", "list one or more receivers"},
		{"receivers:\n-\n", "none of them empty"},
		{"receivers:\n\t- name: a", "line 2: a tab is used to indent"},
		{"targets: []", "line 1: field targets not found"},
		{strings.Repeat("#", maxFileSize+1), "larger than 1 MiB"},
		{receiver(hook, anyRule) + "\n---\n" + receiver(hook, anyRule), "line 2: a second document"},
		{"page: 'http://h/?token=hush'\n" + receiver(hook, anyRule), "page must be an address"},
		{"receivers: [{name: On Call}]", `not "On Call"`},
		{strings.Replace(receiver(hook, anyRule), "}]}]", "}]}, {name: a}]", 1), `two receivers are named "a"`},
		{receiver("imported: true", anyRule), "either webhook or alertmanager"},
		{receiver(hook, ""), "one or more rules"},
		{receiver(hook, anyRule+","+anyRule), `two rules are named "R"`},
		{receiver("webhook: {url: 'http://h'}", anyRule), "needs a secret"},
		{receiver("webhook: {url: 'http://h', secret: hush}", anyRule), "the secret does not belong in this file"},
		{receiver("webhook: {url: 'http://h', secret: {env: whsec_hush}}", anyRule), "line 1: give {env: NAME}"},
		{receiver("webhook: {url: 'http://h', secret: {hush: x}}", anyRule), "line 1: give {env: NAME}"},
		{receiver("webhook: {url: 'http://h', secret: {file: short}}", anyRule), "24 or more bytes in base64"},
		{receiver("alertmanager: {url: 'http://h', token: {file: lines}}", anyRule), "more than one line"},
		{receiver("alertmanager: {url: 'http://h', token:hush}", anyRule), "field token (put a space after its colon) not found"},
		{receiver("alertmanager: {url: {file: 'http://h/hush'}}", anyRule), "line 1: give {env: NAME}"},
		{rule("kind: policies, states: []"), "an empty list would match nothing"},
		{rule("kind: [runs, works]"), "line 1: a list does not fit"},
		{rule("kind: runs, hubs: Prod"), `"Prod" is not one name in lower case`},
		{rule("kind: runs, hubs: a/b"), `"a/b" is not one name`},
		{rule("kind: runs, names: a/b/c"), `"a/b/c" is not one name`},
		{receiver("webhook: {url: 'http://h', secret: {env: NOT_SET_ANYWHERE}}", anyRule), "NOT_SET_ANYWHERE is empty or not set"},
		{receiver("alertmanager: {url: 'h:9093/hush'}", anyRule), "begins with https://"},
		{receiver("alertmanager: {url: {file: short}}", anyRule), "begins with https://"},
		{receiver("alertmanager: {url: 'http://u:hush@h'}", anyRule), "a url with a password"},
		{receiver("alertmanager: {url: 'http://h'}", "{name: R, kind: policies}"), "an alert needs states"},
		{rule("kind: pods"), "kind is one of placements,"},
		{rule("kind: policies, states: Failing"), `"Failing" is no state of policies: use Compliant,`},
		{rule("kind: policies, state: Failing"), "field state not found in a Rule"},
		{rule("kind: policies, for: 10m"), "for needs states"},
		{rule("kind: warnings, for: 10"), `such as 90s, 10m or 2d, not "10"`},
		{rule("kind: warnings, for: 9999w"), "up to a year"},
		{rule("kind: warnings, names: 'a, b'"), `"a, b" is not one name`},
		{rule("kind: warnings, labels: 'a in b'"), "labels: "},
		{rule("kind: runs, perCluster: true"), "perCluster, clusters and clusterLabels do not apply"},
		{rule("kind: policies, clusters: east"), "need perCluster: true"},
		{templated("absent"), "absent: no such file"},
		{templated("bare"), "only inside its strings"},
		{templated("mistyped"), "can't evaluate field Title"},
	} {
		config, err := Load(write(t, c[0], "key", testSecret, "short", "hush", "lines", "hush\nhush", "bare", `{"text": {{.Summary}}}`, "mistyped", `["{{if .Cluster}}{{.Title}}{{end}}"]`))
		if err == nil {
			_, err = New(config)
		}
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.200s\n gives %v\n want %s", c[0], err, c[1])
		}
	}
}

func TestFilesAreReadAsPeopleSaveThem(t *testing.T) {
	const plain = "---\nreceivers:\n- name: a\n  webhook: {url: {file: url}, secret: {file: key}, template: body}\n  rules:\n  - {name: R, kind: Warnings, names: no, for: 1d, labels: {tier: 1, a: b}}\n---\n"
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, save := range map[string]func(string) string{
		"CRLF and a mark": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		"UTF-16":          func(text string) string { return logtest.Must(utf16.String(text))(t) },
	} {
		config := logtest.Must(Load(write(t, save(plain), "url", save("http://127.0.0.1:1/x\n"), "key", save(testSecret[:30]+"\n"+testSecret[30:]+"\n"), "body", save("[\"{{.Hub}}\"]\n"))))(t)
		rule, carrier := config.Receivers[0].Rules[0], logtest.Must(New(config))(t).couriers[0]
		body, _, err := carrier.request([]Notification{{Hub: "prod"}}, midnight)
		if err != nil || rule.duration != 24*time.Hour || rule.Names[0] != "no" || rule.Labels != "a=b,tier=1" || carrier.address.Path != "/x" || string(body) != "[\"prod\"]\n" {
			t.Errorf("%s: the rule is %+v, the path %q and the body %q (%v)", name, rule, carrier.address.Path, body, err)
		}
	}
}

func TestTheShippedTemplatesKeepAHubsTextAsText(t *testing.T) {
	logtest.Must(Load("../../../deploy/compose/notify.yaml"))(t)
	config := logtest.Must(Load("../../../deploy/notify/notify.yaml"))(t)
	const hostile = "\"}, <!channel> *x* [y](z) {{.Hub}}\n\\"
	n := Notification{Status: Firing, Rule: "R", Hub: "prod", Subject: Subject{Kind: "policy", Name: "a|b>(c)"}, State: "NonCompliant", Detail: hostile}
	for name, plainType := range map[string]string{"slack": "plain_text", "teams": "TextRun"} {
		var body any
		logtest.Check(t, json.Unmarshal(logtest.Must(logtest.Must(config.Receiver(name))(t).Webhook.body.render(n.completed(config.Page)))(t), &body))
		var plain, marked string
		eachText(body, func(kind, text string) {
			if kind == plainType {
				plain += text
			} else {
				marked += text
			}
		})
		if !strings.Contains(plain, hostile) || !strings.Contains(plain, n.Name) || strings.Contains(marked, "channel") || !strings.Contains(marked, "name=a%7Cb%3E%28c%29") {
			t.Errorf("%s has the plain text %q, and the markup %q", name, plain, marked)
		}
	}
}

// eachText visits each member "text" that is a string, with the "type" beside it.
func eachText(value any, visit func(kind, text string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			eachText(item, visit)
		}
	case map[string]any:
		if text, is := value["text"].(string); is {
			kind, _ := value["type"].(string)
			visit(kind, text)
		}
		for _, member := range value {
			eachText(member, visit)
		}
	}
}
