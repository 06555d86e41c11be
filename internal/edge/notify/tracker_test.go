package notify

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/transcript"
)

var midnight = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// A scenario plays these commands. A time is a duration since midnight, and a key is NAME or NAME@CLUSTER.
//
//	rule YAML                                 adds a rule, or replaces the one of its name
//	drop RULE
//	label NAME SELECTOR
//	TIME policy|correction KEY STATE|gone [MESSAGE]
//	TIME tick | stale SINCE | fresh
//	import | bridge                           says where the facts come from from now on
//	away | new | lost | changed               no tracker listens; then one starts anew, after lost decisions, or with changed rules
type scenario struct {
	t         *testing.T
	text      *transcript.Transcript
	tracker   *tracker
	state     events.State
	decisions []decision
	labelled  map[string]labels.Set
	// imported says it of each fact.
	imported        []bool
	importing, away bool
	ids             map[string]bool
}

func TestScenarios(t *testing.T) {
	transcript.Run(t, func(t *testing.T, text *transcript.Transcript) func([]string) {
		s := &scenario{t: t, text: text, state: events.State{}, labelled: map[string]labels.Set{}, imported: []bool{true}, ids: map[string]bool{}}
		s.tracker = newTracker(s, "prod", nil)
		return func(words []string) {
			logtest.Check(t, s.run(t.Context(), words))
			s.report()
		}
	})
}

func (s *scenario) live(_ context.Context, fact uint64, _ time.Time) (bool, error) {
	return !s.imported[fact], nil
}

func (s *scenario) labels(_ context.Context, _ uint64, _ events.Entity, _, name string) (labels.Set, error) {
	return s.labelled[name], nil
}

func (*scenario) settle(context.Context, episodeKey) error { return nil }

func (s *scenario) run(ctx context.Context, words []string) error {
	t := s.tracker
	switch words[0] {
	case "rule":
		rule := &Rule{}
		logtest.Check(s.t, yaml.Unmarshal([]byte(strings.Join(words[1:], " ")), rule))
		s.drop(rule.Name)
		t.rules = append(t.rules, rule)
		return rule.check()
	case "drop":
		s.drop(words[1])
	case "label":
		s.labelled[words[1]] = logtest.Must(labels.ConvertSelectorToLabelsMap(words[2]))(s.t)
	case "import", "bridge":
		s.importing = words[0] == "import"
	case "away":
		s.away = true
	case "new", "lost":
		s.away = false
		return t.skipTo(ctx, s.present())
	case "changed":
		return s.restart(ctx)
	default:
		return s.record(ctx, s.time(words[0]), words[1:])
	}
	return nil
}

func (s *scenario) drop(name string) {
	s.tracker.rules = slices.DeleteFunc(s.tracker.rules, func(rule *Rule) bool { return rule.Name == name })
}

func (s *scenario) time(text string) time.Time {
	return midnight.Add(logtest.Must(time.ParseDuration(text))(s.t))
}

func (s *scenario) present() *present {
	p := newPresent(midnight.Add(time.Duration(len(s.ids))))
	for _, d := range s.decisions {
		p.add(s.tracker.rules, d)
		p.cursor = d.cursor
	}
	return p
}

// restart does what a lane does that finds other rules than its journal's.
func (s *scenario) restart(ctx context.Context) error {
	old, t := s.tracker, newTracker(s, "prod", s.tracker.rules)
	s.tracker, s.away, t.cursor, t.clock = t, false, old.cursor, old.clock
	for _, e := range old.episodes {
		e.place = 0
		t.put(e)
	}
	logtest.Check(s.t, t.withdraw(ctx))
	logtest.Check(s.t, t.review(ctx, s.present(), t.cursor))
	for _, d := range s.decisions[t.cursor.Sequence:] {
		logtest.Check(s.t, t.take(ctx, d))
	}
	return nil
}

func (s *scenario) record(ctx context.Context, at time.Time, words []string) error {
	fact := uint64(len(s.imported))
	s.imported = append(s.imported, s.importing)
	key := events.Key{Entity: events.EntityFreshness}
	var value events.Value
	switch words[0] {
	case "tick":
		return s.tracker.pass(ctx, fact, at)
	case "stale":
		value = &events.Freshness{Stale: true, Since: s.time(words[1])}
	case "fresh":
		value = &events.Freshness{Since: at}
	default:
		key, value = policyState(words[1], words[2], strings.Join(words[3:], " "))
	}
	d := decision{
		Origin: events.Origin{Fact: fact, Time: at, Correction: words[0] == "correction"}, Change: events.NewChange(key, s.state[key], value),
		cursor: eventlog.Cursor{Sequence: uint64(len(s.decisions) + 1), Fact: fact, Time: at},
	}
	s.state.Apply(d.Change)
	s.decisions = append(s.decisions, d)
	if s.away {
		return nil
	}
	return s.tracker.take(ctx, d)
}

func policyState(name, state, message string) (events.Key, events.Value) {
	key := events.Key{Entity: events.EntityPolicy}
	compliance := events.Compliance(strings.TrimPrefix(state, "Unknown"))
	var value events.Value = &events.Policy{Compliant: compliance, Disabled: message == "disabled"}
	if message == "unseen" {
		value = &events.Policy{Compliant: compliance, Unseen: events.KindPlacementBinding}
	}
	key.Name, key.Cluster, _ = strings.Cut(name, "@")
	if key.Cluster != "" {
		key.Entity, value = events.EntityPolicyCluster, &events.PolicyCluster{Compliant: compliance, Message: message}
	}
	if state == "gone" {
		value = nil
	}
	return key, value
}

func (s *scenario) report() {
	outbox, _ := s.tracker.drain()
	for _, n := range outbox {
		if s.ids[n.ID.String()] {
			s.t.Errorf("two notifications have the id of %+v", n)
		}
		s.ids[n.ID.String()] = true
		since := n.Since.Sub(midnight).String()
		if n.OrEarlier {
			since += " or earlier"
		}
		s.text.Printf("%s %s %s, since %s. %s", n.Time.Sub(midnight), n.Rule, n.Status, since, n.completed("").Summary)
	}
}
