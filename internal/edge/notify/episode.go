package notify

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// An episode is an unbroken time in which one key is in a rule's states.
type episode struct {
	episodeKey
	// Alert is its firing, with the key's latest state and detail.
	Alert Notification `json:"alert,omitzero"`
	// Start is the clock's count when it began.
	Start int64 `json:"start,omitzero"`
	Fired bool  `json:"fired,omitzero"`
	// Muted is set while only a correction says that the key is in that state.
	Muted bool `json:"muted,omitzero"`
	// Paused is set while one that has not fired is in an unknown state, as it has been since the count PausedAt.
	Paused   bool  `json:"paused,omitzero"`
	PausedAt int64 `json:"pausedAt,omitzero"`
	// Ended makes it a tombstone in the journal.
	Ended bool `json:"ended,omitzero"`

	// due is the count at which it fires, and place is its index in the queue plus 1, or 0.
	due   int64
	place int
}

type episodeKey struct {
	Rule string     `json:"rule"`
	Key  events.Key `json:"key"`
}

func (k episodeKey) compare(other episodeKey) int {
	return cmp.Or(k.Key.Compare(other.Key), cmp.Compare(k.Rule, other.Rule))
}

func inOrder(episodes map[episodeKey]*episode) []*episode {
	return slices.SortedFunc(maps.Values(episodes), func(a, b *episode) int { return a.compare(b.episodeKey) })
}

// A queue holds the episodes that wait to fire, the first due on top.
type queue []*episode

func (q queue) Len() int { return len(q) }

func (q queue) Less(i, j int) bool {
	if q[i].due != q[j].due {
		return q[i].due < q[j].due
	}
	return q[i].compare(q[j].episodeKey) < 0
}

func (q queue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].place, q[j].place = i+1, j+1
}

func (q *queue) Push(item any) {
	e := item.(*episode)
	*q = append(*q, e)
	e.place = len(*q)
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	e.place, *q = 0, slices.Delete(*q, last, last+1)
	return e
}

func (q *queue) remove(e *episode) {
	if e.place > 0 {
		heap.Remove(q, e.place-1)
	}
}
