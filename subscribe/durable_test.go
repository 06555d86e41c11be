package subscribe_test

import (
	"context"
	"errors"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/subscribe"
)

func TestDurableResumes(t *testing.T) {
	h := newHub(t)
	options := subscribe.Options{Durable: "billing: v2.*"}
	h.decide(available("a"))
	s := h.start(options).expect("a (present)", caughtUp)
	h.decide(available("b"))
	s.expect("b")
	logtest.Eventually(t, "the idle subscriber has saved", func() bool {
		return h.saved(options.Durable).Streams[events.ProjectionPlacement].Sequence == 2
	})
	h.decide(available("c"))
	s.expect("c").stop()

	h.decide(policy("p"), removed(policy("p")))
	h.start(options).expect("p", "p removed", caughtUp).stop()
	h.start(subscribe.Options{Durable: "other"}).expect("a (present)", "b (present)", "c (present)", caughtUp).stop()
}

func TestDurableOnlyNewKeepsWhatCameWhileItWasAway(t *testing.T) {
	h := newHub(t)
	options := subscribe.Options{Durable: "svc", Start: subscribe.OnlyNew()}
	h.decide(available("a"))
	h.start(options).expect(caughtUp).stop()
	h.decide(available("b"))
	h.start(options).expect("b", caughtUp).stop()
}

func (h *hub) failAt(options subscribe.Options, name string) {
	h.t.Helper()
	failure := errors.New("the handler failed")
	err := h.subscriber(options).Run(h.t.Context(), func(_ context.Context, d subscribe.Delivery) error {
		if d.Change.Name == name {
			return failure
		}
		return nil
	})
	if !errors.Is(err, failure) {
		h.t.Fatalf("got %v, want the handler's error", err)
	}
}

func TestAFailedDeliveryComesAgain(t *testing.T) {
	h := newHub(t)
	options := subscribe.Options{Durable: "svc", Start: subscribe.Beginning()}
	h.decide(available("a"), available("b"), available("c"))
	h.failAt(options, "b")
	h.start(options).expect("b", "c", caughtUp).stop()
}

func TestAnInterruptedPresentStateComesAgainWhole(t *testing.T) {
	h := newHub(t)
	options := subscribe.Options{Durable: "svc"}
	h.decide(available("a"))
	h.decide(policy("p"), policy("q"))
	h.failAt(options, "q")
	h.start(options).expect("a (present)", "p (present)", "q (present)", caughtUp).stop()
}

func TestTheLaterOfTwoProcessesKeepsTheName(t *testing.T) {
	h := newHub(t)
	options := subscribe.Options{Durable: "svc"}
	first := h.start(options).expect(caughtUp)
	second := h.start(options).expect(caughtUp)
	h.decide(available("a"))
	if err := first.expect("a").result(); !errors.Is(err, subscribe.ErrSuperseded) {
		t.Errorf("the first got %v", err)
	}
	second.expect("a").stop()
}

func TestAChangedFilterIsRefused(t *testing.T) {
	h := newHub(t)
	h.decide(available("a"), available("b"))
	narrow := subscribe.Filter{Name: "b", Entities: []events.Entity{events.EntityPlacement, events.EntityWarning}}
	s := h.start(subscribe.Options{Durable: "svc", Filter: narrow}).expect("b (present)", caughtUp)

	wide := subscribe.Options{Durable: "svc"}
	if err := h.start(wide).result(); !errors.Is(err, subscribe.ErrFilterChanged) {
		t.Errorf("the durable name: got %v", err)
	}
	h.decide(removed(available("b")))
	position := s.expect("b removed").stop()
	if err := h.start(subscribe.Options{Start: subscribe.After(position)}).result(); !errors.Is(err, subscribe.ErrFilterChanged) {
		t.Errorf("the stored position: got %v", err)
	}

	narrow.Entities = []events.Entity{events.EntityWarning, events.EntityPlacement}
	h.start(subscribe.Options{Durable: "svc", Filter: narrow}).expect(caughtUp).stop()
	logtest.Check(t, h.subscriber(wide).Forget(t.Context()))
	h.start(wide).expect("a (present)", caughtUp).stop()
}
