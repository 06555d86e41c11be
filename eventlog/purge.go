package eventlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// purgeWindow is how many bytes of a stream, before compression, one pass of a purge keeps the server going back to.
const purgeWindow = 32 << 20

// Purge removes the decisions up to the stream's floor that a later one up to there supersedes. It
// reports whether any were left.
//
// Deprecated: internal to fleetfold. Use archive.Prune.
func (d *Decisions) Purge(ctx context.Context) (bool, error) {
	log, err := d.hub.Log(ctx)
	if err != nil {
		return false, err
	}
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return false, err
	}
	floor, err := d.Floor(ctx, pruning)
	if floor == 0 {
		return false, err
	}
	if purged, err := d.isPurged(ctx, pruning, floor); purged || err != nil {
		return false, err
	}
	info, err := d.stream.current(ctx)
	if err != nil {
		return false, err
	}
	plan := newPurgePlan(purgeWindow * info.State.Msgs / max(info.State.Bytes, 1))
	for msg, err := range d.stream.read(ctx, query{through: floor}) {
		if err != nil {
			return false, err
		}
		plan.add(msg.subject, msg.sequence)
	}
	steps := plan.finish()
	for _, step := range steps {
		if err := d.stream.purgeBefore(ctx, step.before, jetstream.WithPurgeSubject(step.subject)); err != nil {
			return true, err
		}
	}
	return len(steps) > 0, nil
}

// A purgePlan orders the requests that leave only the last message on each subject.
//
// For each, the server inflates the blocks with the messages to remove and with the next one, and it soon forgets them.
// After a kill it removes them all again, in the same order. So a plan goes in passes. Each removes from one
// window of sequences, and sweeps through the messages that come next. A recovery then inflates each block once.
type purgePlan struct {
	window   uint64
	subjects map[string]*plannedSubject
	steps    []purgeStep
}

type plannedSubject struct {
	name string
	last uint64
	// step is its latest, counted from 1.
	step int
}

// A purgeStep removes the messages before a sequence, on a subject or without one on all.
type purgeStep struct {
	subject string
	before  uint64
	// newest is the last that it removes, and pass the window of all.
	newest, pass uint64
}

// newPurgePlan takes the number of sequences in a window.
func newPurgePlan(window uint64) *purgePlan {
	return &purgePlan{window: max(window, 1), subjects: map[string]*plannedSubject{}}
}

// add takes the stream's next message.
func (p *purgePlan) add(subject string, sequence uint64) {
	s := p.subjects[subject]
	if s == nil {
		p.subjects[subject] = &plannedSubject{name: subject, last: sequence}
		return
	}
	if pass := s.last / p.window; s.step == 0 || p.steps[s.step-1].pass != pass {
		p.steps = append(p.steps, purgeStep{subject: s.name, pass: pass})
		s.step = len(p.steps)
	}
	step := &p.steps[s.step-1]
	step.newest, step.before, s.last = s.last, sequence, sequence
}

// finish returns the steps in order. The first drops whole blocks, and spares many of the slower ones by subject.
func (p *purgePlan) finish() []purgeStep {
	if len(p.steps) == 0 {
		return nil
	}
	firstKept := Follow
	for _, s := range p.subjects {
		firstKept = min(firstKept, s.last)
	}
	steps := slices.DeleteFunc(p.steps, func(step purgeStep) bool { return step.newest < firstKept })
	slices.SortFunc(steps, func(a, b purgeStep) int { return cmp.Or(cmp.Compare(a.pass, b.pass), cmp.Compare(a.before, b.before)) })
	return slices.Insert(steps, 0, purgeStep{before: firstKept})
}

// purgeBefore removes the messages before a sequence. In an empty stream, it makes that the next one.
func (s *stream) purgeBefore(ctx context.Context, sequence uint64, options ...jetstream.StreamPurgeOpt) error {
	// To the server, a purge before 0 or 1 is one without a bound.
	if sequence <= 1 {
		return nil
	}
	return s.purge(ctx, append(options, jetstream.WithPurgeSequence(sequence))...)
}

func (s *stream) purge(ctx context.Context, options ...jetstream.StreamPurgeOpt) error {
	if _, err := s.current(ctx); err != nil {
		return err
	}
	if _, err := retry(ctx, s.js, func(ctx context.Context) (any, error) { return nil, s.api.Purge(ctx, options...) }); err != nil {
		return fmt.Errorf("purge stream %s: %w", s.name(), err)
	}
	return nil
}
