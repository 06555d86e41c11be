package foldtest

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

var update = flag.Bool("update", false, "rewrite the expected decisions of the scenarios")

// Scenarios runs each testdata/*.txt, and fails unless it holds the decisions that its commands cause.
// With -update it writes them. A scenario has one command a line:
//
//	put KIND [NAMESPACE/]NAME [alive|lapsed] YAML   add or change an object
//	break KIND [NAMESPACE/]NAME                     make it malformed
//	delete KIND [NAMESPACE/]NAME
//	listing|watching|forbidden|absent [KIND...]     all the projection's kinds, if none is named
//	wait DURATION                                   time passes, with a tick every 30 s
//	gap DURATION                                    time passes without a fact
//	settings|catalog|enforcement YAML
//	quiet, loud                                     hide decisions from here on, or show them again
//
// KIND is a full [events.Kind], or the bare name of one in the spec. A line of testdata/macros, "NAME
// TEXT", makes $NAME(a,b) stand for TEXT with $1 and $2 replaced. Lines that start with "#" are
// comments, and those with ">" the decisions. The last line pins their exact bytes to the rules
// version, so that they cannot change without it.
func Scenarios(t *testing.T, spec fold.Spec) {
	t.Helper()
	files := must(filepath.Glob("testdata/*.txt"))(t)
	if len(files) == 0 {
		t.Fatal("there are no scenarios")
	}
	macros := readMacros(t)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			want := strings.ReplaceAll(string(must(os.ReadFile(file))(t)), "\r\n", "\n")
			s := &scenario{t: t, spec: spec, engine: fold.NewEngine(spec), input: sha256.New(), output: sha256.New()}
			s.hub = newHub(t, s.print)
			s.compare(file, want, s.play(want, macros))
		})
	}
}

type scenario struct {
	t             *testing.T
	spec          fold.Spec
	hub           *Hub
	engine        *fold.Engine
	text          strings.Builder
	quiet         bool
	input, output hash.Hash
}

// play returns the scenario with the decisions that it causes now.
func (s *scenario) play(script string, macros macros) string {
	for line := range strings.Lines(script) {
		if strings.HasPrefix(line, ">") || strings.HasPrefix(line, "=") {
			continue
		}
		s.text.WriteString(line)
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			s.run(macros.expand(s.t, line))
		}
	}
	return s.text.String() + fmt.Sprintf("%s%x\n", s.pinPrefix(), s.output.Sum(nil)[:8])
}

func (s *scenario) pinPrefix() string {
	return fmt.Sprintf("= rules version %d, facts %x, decisions ", s.spec.Version, s.input.Sum(nil)[:8])
}

func (s *scenario) compare(file, want, got string) {
	switch {
	case got == want:
	case strings.Contains(want, s.pinPrefix()) && !strings.HasSuffix(want, got[strings.LastIndex(got, "= rules"):]):
		s.t.Fatalf("the same facts give other decisions: raise the projection's rules version, then run with -update\n%s", got)
	case *update:
		must(0, os.WriteFile(file, []byte(got), 0o600))(s.t)
	default:
		s.t.Fatalf("%s is out of date: check this, then run with -update\n%s", file, got)
	}
}

func (s *scenario) print(fact events.Fact) {
	s.input.Write(fact.Hash[:])
	for _, decision := range decide(s.t, s.engine, s.spec, fact) {
		s.output.Write(must(decision.Structured())(s.t))
		if change := must(decision.Change())(s.t); !s.quiet {
			line := fmt.Sprintf("> +%s %s %s", fact.Time.Sub(Start), change.Event, change.Key)
			if change.Value != nil {
				line += ": " + change.State + ". " + change.Value.Detail()
			}
			s.text.WriteString(strings.TrimSpace(line) + "\n")
		}
	}
}

func (s *scenario) run(line string) {
	command, rest, _ := strings.Cut(line, " ")
	switch command {
	case "put":
		ref, rest := s.ref(rest)
		change := events.ObjectChange{Ref: ref}
		if word, after, _ := strings.Cut(rest, " "); word == "alive" || word == "lapsed" {
			change.Heartbeat, rest = events.Heartbeat(word), after
		}
		change.Object = must(yaml.YAMLToJSON([]byte(rest)))(s.t)
		s.hub.put(change)
	case "break":
		ref, _ := s.ref(rest)
		s.hub.put(events.ObjectChange{Ref: ref, Error: "spec must be a mapping"})
	case "delete":
		ref, _ := s.ref(rest)
		s.hub.remove(ref)
	case "listing", "watching", "forbidden", "absent":
		s.hub.cover(events.CoverageState(command), s.kinds(strings.Fields(rest))...)
	case "wait":
		for left := must(time.ParseDuration(rest))(s.t); left > 0; left -= events.TickInterval {
			s.hub.tick(min(left, events.TickInterval))
		}
	case "gap":
		s.hub.now = s.hub.now.Add(must(time.ParseDuration(rest))(s.t))
	case "settings":
		s.hub.append(parseBody(s.t, rest, events.DefaultSettings()))
	case "catalog":
		s.hub.append(parseBody(s.t, rest, events.Catalog{}))
	case "enforcement":
		s.hub.append(parseBody(s.t, rest, events.Enforcement{}))
	case "quiet", "loud":
		s.quiet = command == "quiet"
	default:
		s.t.Fatalf("unknown command %q", line)
	}
}

func parseBody[B events.Body](t *testing.T, text string, body B) B {
	must(0, yaml.UnmarshalStrict([]byte(text), &body))(t)
	return body
}

func (s *scenario) ref(text string) (ref events.Ref, rest string) {
	kind, rest, _ := strings.Cut(text, " ")
	name, rest, _ := strings.Cut(rest, " ")
	ref = events.Ref{Kind: s.kinds([]string{kind})[0], Name: name}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		ref.Namespace, ref.Name = namespace, name
	}
	return ref, rest
}

func (s *scenario) kinds(names []string) []events.Kind {
	if len(names) == 0 {
		return s.spec.Kinds
	}
	kinds := make([]events.Kind, len(names))
	for i, name := range names {
		kinds[i] = events.Kind(name)
		for _, kind := range s.spec.Kinds {
			if kind.Name() == name {
				kinds[i] = kind
				break
			}
		}
	}
	return kinds
}

type macros map[string]string

func readMacros(t *testing.T) macros {
	content, err := os.ReadFile("testdata/macros")
	if err != nil && !os.IsNotExist(err) {
		t.Fatal(err)
	}
	all := macros{}
	for line := range strings.Lines(string(content)) {
		if name, text, ok := strings.Cut(strings.TrimSpace(line), " "); ok && name != "#" {
			all[name] = text
		}
	}
	return all
}

// expand replaces the last call first, so that calls can be each other's arguments unless they yield commas.
func (m macros) expand(t *testing.T, line string) string {
	for start := strings.LastIndex(line, "$"); start >= 0; start = strings.LastIndex(line, "$") {
		name, rest, _ := strings.Cut(line[start+1:], "(")
		arguments, rest, closed := strings.Cut(rest, ")")
		text, defined := m[name]
		if !closed || !defined {
			t.Fatalf("bad macro call in %q", line)
		}
		for i, argument := range strings.Split(arguments, ",") {
			text = strings.ReplaceAll(text, "$"+strconv.Itoa(i+1), argument)
		}
		line = line[:start] + text + rest
	}
	return line
}
