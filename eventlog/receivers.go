package eventlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// ReceiverStatus says how well one receiver is being notified of one hub.
type ReceiverStatus struct {
	Name string `json:"name"`
	// Notifier is the process that serves it now, if any.
	Notifier *Holder `json:"notifier,omitzero"`
	// Projections are those that it has a position in.
	Projections []events.Projection `json:"projections"`
	// Lag counts the decisions after those positions. A notifier with nothing to send notes them every two seconds.
	Lag uint64 `json:"lag"`
	Deliveries
}

// NotifierRole is that of the process which notifies a receiver.
//
// Deprecated: internal to fleetfold.
func NotifierRole(receiver string) Role { return Role("notifier." + receiver) }

// Receivers describes, by name, all that have been notified of the hub and not forgotten.
func (h *Hub) Receivers(ctx context.Context) ([]ReceiverStatus, error) {
	entries, err := h.lastJournalEntries(ctx)
	if err != nil {
		return nil, err
	}
	faults, err := h.receiverFaults(ctx)
	if err != nil {
		return nil, err
	}
	for name, fault := range faults {
		entry := entries[name]
		entry.add(Deliveries{FailingSince: fault.Since, LastError: fault.Problem, LastErrorAt: fault.Last})
		entries[name] = entry
	}
	var all []ReceiverStatus
	for _, journal := range slices.Sorted(maps.Keys(entries)) {
		name, projection, _ := strings.Cut(journal, ".")
		if len(all) == 0 || all[len(all)-1].Name != name {
			notifier, err := h.Holder(ctx, NotifierRole(name))
			if err != nil {
				return nil, err
			}
			all = append(all, ReceiverStatus{Name: name, Notifier: notifier})
		}
		lag, err := h.decisionsAfter(ctx, events.Projection(projection), entries[journal].Cursor)
		if err != nil {
			return nil, err
		}
		status := &all[len(all)-1]
		status.Projections, status.Lag = append(status.Projections, events.Projection(projection)), status.Lag+lag
		status.add(entries[journal].Deliveries)
	}
	return all, nil
}

// lastJournalEntries returns them by RECEIVER.PROJECTION.
func (h *Hub) lastJournalEntries(ctx context.Context) (map[string]JournalEntry, error) {
	entries := map[string]JournalEntry{}
	journals, err := h.store.openJournals(ctx)
	if journals == nil {
		return entries, err
	}
	subjects, err := journals.subjectsOn(ctx, h.receiverPrefix()+">")
	for _, subject := range subjects {
		if err == nil {
			entries[strings.TrimPrefix(subject, h.receiverPrefix())], err = lastJournalEntry(ctx, journals, subject)
		}
	}
	return entries, err
}

// openJournals looks among the streams' names first, so that where nobody is notified it takes no new permission.
func (s *Store) openJournals(ctx context.Context) (*stream, error) {
	_, err := retry(ctx, s.js, func(ctx context.Context) (string, error) {
		return s.js.StreamNameBySubject(ctx, streams.ReceiverSubjects)
	})
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look for stream %s: %w", streams.Receivers, err)
	}
	return s.openStream(ctx, streams.Receivers)
}

// lastJournalEntry gives a journal's damage as its error, so that it hides nothing else of a status.
func lastJournalEntry(ctx context.Context, journals *stream, subject string) (entry JournalEntry, _ error) {
	var damage error
	msg, err := journals.lastOn(ctx, subject, func(ctx context.Context, through uint64) error {
		damage = damagedJournal(ctx, through)
		return nil
	})
	if msg != nil {
		entry, damage = parseJournalEntry(msg)
	}
	if now := time.Now().UTC(); damage != nil {
		entry.Deliveries = Deliveries{FailingSince: now, LastError: damage.Error(), LastErrorAt: now}
	}
	return entry, err
}

func (h *Hub) decisionsAfter(ctx context.Context, projection events.Projection, cursor Cursor) (uint64, error) {
	stream, err := h.store.openStream(ctx, resourceName(h.name, string(projection)))
	if stream == nil {
		return 0, err
	}
	return max(stream.info.State.LastSeq, cursor.Sequence) - cursor.Sequence, nil
}

// add sums up the journals of one receiver. An error that lasts goes before one that has passed.
func (d *Deliveries) add(other Deliveries) {
	d.Firing, d.Waiting, d.Delivered = d.Firing+other.Firing, d.Waiting+other.Waiting, d.Delivered+other.Delivered
	d.LastDelivery, d.SkippedAt = later(d.LastDelivery, other.LastDelivery), later(d.SkippedAt, other.SkippedAt)
	failing, otherFailing := !d.FailingSince.IsZero(), !other.FailingSince.IsZero()
	if otherFailing && !failing || otherFailing == failing && other.LastErrorAt.After(d.LastErrorAt) {
		d.LastError, d.LastErrorAt = other.LastError, other.LastErrorAt
	}
	if otherFailing && (!failing || other.FailingSince.Before(d.FailingSince)) {
		d.FailingSince = other.FailingSince
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
