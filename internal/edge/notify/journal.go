package notify

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

const (
	journalFormat = 1
	// spareItems is how far a journal may outgrow twice its episodes before it is written anew.
	spareItems = 2000
)

// A record is the data of a journal's entry. Its episodes add to those of the earlier ones, and all else replaces theirs.
type record struct {
	Format int `json:"format"`
	// Began is when the lane last took the present state in, or zero. What is dated well before that is history.
	Began time.Time `json:"began,omitzero"`
	// Rules is the digest of those that the episodes follow from. It is empty while they are brought in line with others.
	Rules    string         `json:"rules,omitempty"`
	Clock    clock          `json:"clock"`
	Episodes []*episode     `json:"episodes,omitempty"`
	Outbox   []Notification `json:"outbox,omitempty"`
}

// A journal keeps a lane's state as a series of changes.
type journal struct {
	stream *eventlog.Journal
	// entry and record are the last, or those about to be written.
	entry  eventlog.JournalEntry
	record record
	// items counts the entries and what they list.
	items int
}

// load restores a new tracker.
func (j *journal) load(ctx context.Context, t *tracker) error {
	episodes := map[episodeKey]*episode{}
	for entry, err := range j.stream.Entries(ctx) {
		j.entry, j.record = entry, record{}
		if err == nil {
			err = json.Unmarshal(entry.Data, &j.record)
		}
		if err == nil && j.record.Format != journalFormat {
			err = fmt.Errorf("it has format %d, of a later release", j.record.Format)
		}
		if err != nil {
			return fmt.Errorf("read the receiver's journal: %w", err)
		}
		j.items += 1 + len(j.record.Episodes) + len(j.record.Outbox)
		for _, e := range j.record.Episodes {
			episodes[e.episodeKey] = e
			if e.Ended {
				delete(episodes, e.episodeKey)
			}
		}
	}
	t.cursor, t.clock = j.entry.Cursor, j.record.Clock
	for _, e := range episodes {
		t.put(e)
		if e.Fired {
			t.fired++
		}
	}
	return nil
}

// advance stores all that a tracker has gathered, at once.
func (j *journal) advance(ctx context.Context, t *tracker) error {
	var touched []*episode
	j.record.Outbox, touched = t.drain()
	j.entry.Cursor, j.entry.Firing, j.record.Clock = t.cursor, t.fired, t.clock
	_, err := j.append(ctx, touched...)
	return err
}

func (j *journal) append(ctx context.Context, episodes ...*episode) (sequence uint64, err error) {
	j.record.Format, j.record.Episodes, j.entry.Waiting = journalFormat, episodes, len(j.record.Outbox)
	if j.entry.Data, err = events.Marshal(j.record); err != nil {
		return 0, err
	}
	j.items += 1 + len(episodes) + len(j.record.Outbox)
	return j.stream.Append(ctx, j.entry)
}

// compact repeats a drained tracker's episodes and then removes what came before. A crash on the way loses nothing.
func (j *journal) compact(ctx context.Context, t *tracker) error {
	if j.items <= 2*len(t.episodes)+spareItems {
		return nil
	}
	j.items = 0
	first, err := j.append(ctx)
	for episodes := range slices.Chunk(inOrder(t.episodes), batchSize) {
		if err == nil {
			_, err = j.append(ctx, episodes...)
		}
	}
	if err != nil {
		return err
	}
	return j.stream.PurgeBefore(ctx, first)
}

// fail notes a problem with the receiver, unless it is the one that stands already.
func (j *journal) fail(ctx context.Context, problem error) (isNew bool, err error) {
	d, now := &j.entry.Deliveries, time.Now().UTC()
	if d.FailingSince.IsZero() {
		d.FailingSince = now
	} else if d.LastError == problem.Error() {
		return false, nil
	}
	d.LastError, d.LastErrorAt = problem.Error(), now
	_, err = j.append(ctx)
	return true, err
}
