package subscribe_test

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/subscribe"
)

func TestImportsStaySmall(t *testing.T) {
	t.Parallel()
	packages := strings.Fields(string(logtest.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output())(t)))
	if !slices.Contains(packages, "github.com/nats-io/nats.go") {
		t.Fatalf("these are not the package's imports: %q", packages)
	}
	for _, name := range packages {
		if strings.HasPrefix(name, "k8s.io/") || strings.Contains(name, "nats-server") {
			t.Errorf("a subscribing service would have to build %s", name)
		}
	}
}

func TestStarts(t *testing.T) {
	h := newHub(t)
	h.decide(placement("web", events.PhaseProgressing), available("old")) // Fact 2.
	h.decide(available("db"))
	h.decide(available("web"), removed(available("old")))
	cases := []struct {
		start subscribe.Start
		want  []string
	}{
		{subscribe.Present(), []string{"db (present)", "web (present)"}},
		{subscribe.After(subscribe.Position{}), []string{"db (present)", "web (present)"}},
		{subscribe.Beginning(), []string{"web Progressing", "old", "db", "web", "old removed"}},
		{subscribe.OnlyNew(), nil},
		{subscribe.FromFact(3), []string{"db", "web", "old removed"}},
		{subscribe.FromTime(noon.Add(3 * time.Minute)), []string{"db", "web", "old removed"}},
		{subscribe.FromTime(noon.Add(3*time.Minute + 1)), []string{"web", "old removed"}},
	}
	var services []*service
	for _, c := range cases {
		services = append(services, h.start(subscribe.Options{Start: c.start}).expect(c.want...).expect(caughtUp))
	}
	h.decide(removed(available("db")))
	for _, s := range services {
		s.expect("db removed").stop()
	}
}

func TestAStartThatTheStreamHasNotReachedOutlastsARestart(t *testing.T) {
	h := newHub(t)
	h.decide(available("a"))
	h.start(subscribe.Options{Durable: "late", Start: subscribe.FromFact(4)}).expect(caughtUp).stop()
	h.decide(available("b"))
	h.decide(available("c"))
	h.start(subscribe.Options{Durable: "late", Start: subscribe.FromFact(9)}).expect("c", caughtUp).stop()
}

func TestCaughtUpComesOnceAfterAllProjections(t *testing.T) {
	h := newHub(t)
	h.decide(available("x"), available("x"), available("x"))
	h.decide(policy("x"), policy("x"))
	s := h.start(subscribe.Options{Start: subscribe.Beginning()}).expect("x", "x", "x", "x", "x", caughtUp)
	h.decide(policy("next"))
	s.expect("next").stop()
}

func TestWaitsForStreams(t *testing.T) {
	h := newHub(t)
	present := h.start(subscribe.Options{}).expect(caughtUp)
	onlyNew := h.start(subscribe.Options{Start: subscribe.OnlyNew()}).expect(caughtUp)
	h.decide(available("a"), available("b"))
	present.expect("a", "b").stop()
	onlyNew.expect("a", "b").stop()
}

func TestPassesOverLaterEntitiesAndRulesMarkersAreNoState(t *testing.T) {
	h := newHub(t)
	later := events.NewChange(events.Key{Entity: "forecast", Name: "later"}, nil, &events.Malformed{})
	h.decide(available("a"), later, events.NewChange(events.Key{Entity: events.EntityRules, Name: "placement"}, nil, &events.RulesChange{}))
	h.start(subscribe.Options{}).expect("a (present)", caughtUp).stop()
	h.start(subscribe.Options{Start: subscribe.Beginning()}).expect("a", "placement Upgraded", caughtUp).stop()
}

func TestPresentStateJoinsWhatFollowsUnderWrites(t *testing.T) {
	h := newHub(t)
	const rounds = 40
	h.decide(available("first"))
	var services []*service
	for i := range rounds {
		if i%8 == 0 {
			services = append(services, h.start(subscribe.Options{}))
		}
		h.decide(placement("counter", events.Phase(strconv.Itoa(i))))
	}
	for _, s := range services {
		for last := -1; last < rounds-1; {
			text, ok := s.next()
			if !ok {
				t.Fatal(s.err)
			}
			if fields := strings.Fields(text); fields[0] == "counter" {
				n := logtest.Must(strconv.Atoi(fields[1]))(t)
				if present := len(fields) == 3; present && last >= 0 || !present && n != last+1 {
					t.Fatalf("%q came after %d", text, last)
				}
				last = n
			}
		}
	}
}

// Each run handles one delivery and keeps its position as JSON, as a service's transaction would.
func TestAStoredPositionGivesEachEffectOnce(t *testing.T) {
	h := newHub(t)
	h.decide(available("a"), available("b"), available("c"))
	h.decide(policy("p"))
	var got []string
	stored := []byte("{}")
	errDone := errors.New("done")
	for done := false; !done; {
		var position subscribe.Position
		logtest.Check(t, json.Unmarshal(stored, &position))
		err := h.subscriber(subscribe.Options{
			Start:    subscribe.After(position),
			CaughtUp: func(context.Context, subscribe.Position) error { done = true; return errDone },
		}).Run(t.Context(), func(_ context.Context, d subscribe.Delivery) error {
			got, stored = append(got, line(d)), logtest.Must(json.Marshal(d.Position))(t)
			return errDone
		})
		if !errors.Is(err, errDone) {
			t.Fatal(err)
		}
		if len(got) == 1 {
			h.decide(removed(available("a")))
		}
	}
	equal(t, got, "a (present)", "p (present)", "b", "c", "a removed")
}

func TestSurvivesAServerRestart(t *testing.T) {
	first := newHub(t)
	second := &hub{Server: logtest.Open(t, first.Dir, eventlog.Options{}), t: t}
	second.decide(available("before"))
	s := second.start(subscribe.Options{Durable: "svc"}).expect("before (present)", caughtUp)
	first.Folder.Close()
	logtest.Eventually(t, "the second opener serves", func() bool { return second.Folder.Serving() && second.Folder.Conn().IsConnected() })
	second.decide(available("after"))
	s.expect("after").stop()
	second.start(subscribe.Options{Durable: "svc"}).expect(caughtUp).stop()
}

func TestAClosedConnectionEndsTheRun(t *testing.T) {
	h := newHub(t)
	h.decide(available("a"))
	s := h.start(subscribe.Options{}).expect("a (present)", caughtUp)
	h.Folder.Conn().Close()
	if err := s.result(); err == nil || !strings.Contains(err.Error(), "connection closed") {
		t.Errorf("got %v", err)
	}
}
