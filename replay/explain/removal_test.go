package explain_test

import (
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay/explain"
)

// A scene is one placement on clusters of its own, of which the first loses its binding.
type scene struct {
	*sim.Hub
	*sim.Placement
	lost, kept string
}

func (s scene) evict()  { s.Evict(s.Name, s.lost) }
func (s scene) leave()  { s.Delete(events.Ref{Kind: events.KindMemberCluster, Name: s.lost}) }
func (s scene) shrink() { s.Edit(sim.PickN(1)) }
func (s scene) pause()  { s.Wait(10 * time.Second) }

func (s scene) remove() {
	s.StartRemoving(s.lost)
	s.Delete(s.Binding(s.lost))
}

func TestTheCauseOfARemovalRestsOnEvidence(t *testing.T) {
	cases := []struct {
		name string
		want explain.Cause
		// unseen plays the scene while the bridge is down.
		unseen bool
		play   func(scene)
	}{
		{"executed", explain.CauseEviction, false, func(s scene) { s.evict(); s.remove(); s.Settle(s.Name, events.True) }},
		{"allowed", explain.CauseEviction, false, func(s scene) { s.evict(); s.remove() }},
		{"executed-though-we-blocked", explain.CauseEviction, false, func(s scene) {
			s.Guard("minAvailable", 2)
			s.evict()
			s.remove()
			s.Settle(s.Name, events.True)
		}},
		{"blocked", explain.CauseUnknown, false, func(s scene) { s.Guard("minAvailable", 2); s.evict(); s.remove() }},
		{"refused-by-the-hub", explain.CauseUnknown, false, func(s scene) { s.evict(); s.Settle(s.Name, events.False); s.remove() }},
		{"allowed-long-ago", explain.CauseUnknown, false, func(s scene) { s.evict(); s.Wait(5 * time.Minute); s.remove() }},
		{"evicted-elsewhere", explain.CauseUnknown, false, func(s scene) { s.Evict(s.Name, s.kept); s.Settle(s.Name, events.True); s.remove() }},
		{"evicted-afterwards", explain.CauseUnknown, false, func(s scene) {
			s.StartRemoving(s.lost)
			s.evict()
			s.Settle(s.Name, events.True)
		}},
		{"a-predecessor-was-evicted", explain.CauseUnknown, false, func(s scene) {
			s.evict()
			s.remove()
			s.Settle(s.Name, events.True)
			s.pause()
			s.Schedule(s.lost, s.kept)
			s.pause()
			s.remove()
		}},
		{"edited", explain.CausePolicyEdit, false, func(s scene) { s.shrink(); s.Unschedule(s.lost); s.Schedule(s.kept); s.remove() }},
		{"edited-without-effect", explain.CauseUnknown, false, func(s scene) {
			s.Edit(sim.PickAll())
			s.Schedule(s.lost, s.kept)
			s.remove()
			s.Schedule(s.kept)
		}},
		{"edited-afterwards", explain.CauseUnknown, false, func(s scene) { s.remove(); s.shrink(); s.Schedule(s.kept) }},
		{"left", explain.CauseClusterLeft, false, func(s scene) { s.leave(); s.Unschedule(s.lost); s.remove() }},
		{"left-afterwards", explain.CauseUnknown, false, func(s scene) { s.remove(); s.pause(); s.leave() }},
		{"left-and-rejoined", explain.CauseUnknown, false, func(s scene) { s.leave(); s.Join(s.lost, nil); s.remove() }},
		{"deleted", explain.CausePlacementDeleted, false, func(s scene) {
			s.Put(s.Ref(), sim.Object{"deletionTimestamp": s.Now.Format(time.RFC3339)})
			s.remove()
			s.Delete(s.Ref())
		}},
		{"deleted-and-overtaken", explain.CausePlacementDeleted, false, func(s scene) {
			began := s.Now.Format(time.RFC3339)
			s.pause()
			s.remove()
			s.Put(s.Ref(), sim.Object{"deletionTimestamp": began})
		}},
		{"by-hand", explain.CauseUnknown, false, scene.remove},
		{"executed-unseen", explain.CauseEviction, true, func(s scene) { s.evict(); s.remove(); s.Settle(s.Name, events.True) }},
		{"left-unseen", explain.CauseUnknown, true, func(s scene) { s.remove(); s.leave() }},
		{"deleted-unseen", explain.CauseUnknown, true, func(s scene) { s.remove(); s.Delete(s.Ref()) }},
		{"edited-unseen", explain.CauseUnknown, true, func(s scene) { s.remove(); s.shrink(); s.Schedule(s.kept) }},
	}
	hub, server, scenes := sim.NewHub(start), logtest.Start(t), map[string]scene{}
	for _, c := range cases {
		s := scene{Hub: hub, lost: c.name + "-1", kept: c.name + "-2"}
		hub.Join(s.lost, nil)
		s.Placement = hub.Place("", c.name, sim.PickN(2), s.lost, s.kept)
		s.RollOut(s.lost, s.kept)
		scenes[c.name] = s
	}
	play := func(unseen bool) {
		for _, c := range cases {
			hub.Wait(time.Second)
			if c.unseen == unseen {
				c.play(scenes[c.name])
			}
		}
		hub.Wait(time.Minute)
	}
	play(false)
	simtest.Play(t, server.Hub, hub.Recording())
	play(true)
	simtest.Relist(t, server.Hub, hub)
	log := logtest.Must(server.Hub.Log(t.Context()))(t)

	for _, c := range cases {
		s := scenes[c.name]
		for _, e := range []explain.Explanation{
			logtest.Must(explain.Binding(t.Context(), log, "", s.Binding(s.lost).Name, explain.Options{}))(t),
			logtest.Must(explain.Key(t.Context(), log, events.Key{Entity: events.EntityPlacement, Name: c.name}, explain.Options{}))(t),
		} {
			if n := len(e.Removals); n == 0 || e.Removals[n-1].Cause != c.want || (e.Removals[n-1].Seen == explain.Inferred) != c.unseen {
				t.Errorf("%s: want %s, got %+v", e.Key, c.want, e.Removals)
			}
		}
	}
}
