package subscribe_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/subscribe"
)

func TestCarriesOnInAStreamRebuiltUnderItsEpoch(t *testing.T) {
	h := newHub(t)
	first := h.decide(available("a"))
	second := h.decide(available("b"), available("c"))
	running := h.start(subscribe.Options{Start: subscribe.Beginning()}).expect("a", "b", "c", caughtUp)
	position := h.start(subscribe.Options{Start: subscribe.OnlyNew()}).expect(caughtUp).stop()

	h.deleteStreams("placement")
	h.Publish(h.t, first[0], second[0])
	resumed := h.start(subscribe.Options{Start: subscribe.After(position)})
	h.decide(policy("meanwhile"))
	running.expect("meanwhile")
	resumed.expect("meanwhile")

	h.Publish(h.t, second[1])
	resumed.expect(caughtUp)
	h.decide(available("d"))
	running.expect("d").stop()
	resumed.expect("d").stop()
}

func TestPositionGone(t *testing.T) {
	// Each case starts from facts 2 and 3, with one decision each, and a position after both.
	for reason, lose := range map[string]func(*hub, []events.Fact, []events.Decision){
		"rebuilt as epoch 2.0": func(h *hub, _ []events.Fact, old []events.Decision) {
			old[0].Epoch = events.Epoch(2, 0)
			h.Publish(h.t, old[0])
		},
		"the hub has no log": func(h *hub, _ []events.Fact, _ []events.Decision) { h.deleteStreams("facts") },
		"the hub now has log": func(h *hub, _ []events.Fact, _ []events.Decision) {
			h.deleteStreams("facts")
			h.decide(available("x"), available("y"), available("z"))
		},
		"the log ends at fact 2": func(h *hub, facts []events.Fact, old []events.Decision) {
			h.restore(facts[:2], old[0])
		},
		"another decision now stands there": func(h *hub, facts []events.Fact, old []events.Decision) {
			h.restore(facts[:2], old[0])
			h.decide(available("x"), available("y"))
		},
		"the stream ends at decision 1": func(h *hub, _ []events.Fact, _ []events.Decision) { h.decide(available("x")) },
	} {
		t.Run(reason, func(t *testing.T) {
			h := newHub(t)
			old := append(h.decide(available("a")), h.decide(available("b"))...)
			h.start(subscribe.Options{Durable: "svc", Start: subscribe.OnlyNew()}).expect(caughtUp).stop()
			h.deleteStreams("placement")
			lose(h, h.Facts(t), old)
			err := h.start(subscribe.Options{Durable: "svc"}).result()
			if !errors.Is(err, subscribe.ErrPositionGone) || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestARunningSubscriberNoticesANewEpoch(t *testing.T) {
	h := newHub(t)
	old := h.decide(available("a"))[0]
	s := h.start(subscribe.Options{}).expect("a (present)", caughtUp)
	h.deleteStreams("placement")
	old.Epoch = events.Epoch(2, 0)
	h.Publish(h.t, old, old)
	if err := s.result(); !errors.Is(err, subscribe.ErrPositionGone) {
		t.Errorf("got %v", err)
	}
}

// restore puts an older backup in the log's place.
func (h *hub) restore(facts []events.Fact, decisions ...events.Decision) {
	h.t.Helper()
	h.deleteStreams("facts")
	appender := logtest.Must(h.Hub.Appender(h.t.Context()))(h.t)
	for _, fact := range facts {
		logtest.Check(h.t, appender.Copy(fact))
	}
	logtest.Check(h.t, appender.Flush(h.t.Context()))
	h.Publish(h.t, decisions...)
}
