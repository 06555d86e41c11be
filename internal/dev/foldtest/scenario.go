package foldtest

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/transcript"
)

var pinLine = regexp.MustCompile(`(?m)^=.*\n?`)

// Scenarios runs each testdata/*.txt, and fails unless it holds the decisions that its commands cause.
// With -update it writes them. A scenario has one command a line:
//
//	put KIND [NAMESPACE/]NAME [alive|lapsed] YAML   add or change an object
//	break KIND [NAMESPACE/]NAME                     make it malformed
//	delete KIND [NAMESPACE/]NAME
//	listing|watching|forbidden|absent [KIND...]     all the projection's kinds, if none is named
//	unseen KIND...                                  watching, after files that had none of them
//	wait DURATION                                   time passes, with a tick every 30 s
//	gap DURATION                                    time passes without a fact
//	settings|catalog|enforcement YAML
//	quiet, loud                                     hide decisions from here on, or show them again
//
// KIND is a full [events.Kind], or the bare name of one in the spec. A line of testdata/macros, "NAME
// TEXT", makes $NAME(a,b) stand for TEXT with $1 and $2 replaced. Lines that start with "#" are
// comments, and those with ">" the decisions. The last line pins their exact bytes to the rules
// version, so that they cannot change without it.
//
// The facts about coverage name the projection's kinds, those of first before the others. Their hash is in the files.
func Scenarios(t *testing.T, spec fold.Spec, first ...events.Kind) {
	if first != nil {
		spec.Kinds = append(first, slices.DeleteFunc(slices.Clone(spec.Kinds), func(kind events.Kind) bool { return slices.Contains(first, kind) })...)
	}
	transcript.Files(t, func(t *testing.T, want string) string {
		s := &scenario{t: t, spec: spec, macros: readMacros(t), input: sha256.New(), output: sha256.New()}
		s.engine, s.hub = rulesOf(spec).New(fold.Scope{}), newHub(t, s.print)
		s.text.Play(pinLine.ReplaceAllString(want, ""), s.run)
		facts := fmt.Sprintf("= rules version %d, facts %x, decisions ", spec.Version, s.input.Sum(nil)[:8])
		pin := fmt.Sprintf("%s%x\n", facts, s.output.Sum(nil)[:8])
		if strings.Contains(want, facts) && !strings.HasSuffix(want, pin) {
			t.Fatalf("the same facts give other decisions: raise the projection's rules version, then run with -update\n%s%s", &s.text, pin)
		}
		return s.text.String() + pin
	})
}

type scenario struct {
	t             *testing.T
	spec          fold.Spec
	hub           *Hub
	engine        *fold.Engine
	macros        macros
	text          transcript.Transcript
	quiet         bool
	input, output hash.Hash
}

func (s *scenario) print(fact events.Fact) {
	s.input.Write(fact.Hash[:])
	for _, decision := range decide(s.t, s.engine, s.spec, fact) {
		s.output.Write(must(decision.Structured())(s.t))
		if change := must(decision.Change())(s.t); !s.quiet {
			line := fmt.Sprintf("+%s %s %s", fact.Time.Sub(Start), change.Event, change.Key)
			if change.Value != nil {
				line += ": " + change.State + ". " + change.Value.Detail()
			}
			s.text.Printf("%s", line)
		}
	}
}

func (s *scenario) run(line string) {
	command, rest, _ := strings.Cut(s.macros.expand(s.t, line), " ")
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
	case "listing", "watching", "unseen", "forbidden", "absent":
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
		if known := slices.IndexFunc(s.spec.Kinds, func(kind events.Kind) bool { return kind.Name() == name }); known >= 0 {
			kinds[i] = s.spec.Kinds[known]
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
