package index

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
)

const readAhead = 1024

// feed takes in the surveyed streams, and completes their part of the survey. Its progress leaves out what
// a pruning has kept, which a scan would have to read again and again.
func (w *writer) feed(ctx context.Context, log *eventlog.Log, survey *query.Survey, progress func(done, total uint64)) error {
	total := survey.Head.Sequence - max(w.held.Facts.Sequence, survey.Pruning.Through.Sequence)
	for projection, end := range survey.Ends {
		total += end.Last.Sequence - min(max(w.held.Streams[projection].Last.Sequence, lastKept(end, survey.Pruning)), end.Last.Sequence)
	}
	w.expect(total, progress)
	if progress != nil && w.lacksBase(survey.Pruning) {
		progress(0, total)
	}
	err := w.feedFacts(ctx, log, survey)
	for _, projection := range events.Projections() {
		stream := survey.Streams[projection]
		if err == nil && stream.Damage == nil {
			err = w.feedDecisions(ctx, survey.Ends[projection], survey.Pruning)
		}
		if last := w.held.Streams[projection].Last.Sequence; err != nil && 0 < last && last < w.kept {
			w.db.broken.Store(true)
		}
		if errors.As(err, &stream.Damage) {
			stream.Decided, err = max(w.held.Streams[projection].Last.Fact, 1)-1, nil
		}
		if versions := w.held.Streams[projection].Versions; versions != nil {
			stream.Versions = versions
		}
		survey.Streams[projection] = stream
	}
	return cmp.Or(w.commit(), err)
}

func (w *writer) feedFacts(ctx context.Context, log *eventlog.Log, survey *query.Survey) error {
	if w.lacksBase(survey.Pruning) {
		if err := w.feedBase(ctx, log, survey.Pruning); err != nil {
			return err
		}
	}
	after := w.held.Facts
	if after.Sequence == survey.Head.Sequence {
		return nil
	}
	queue := flow.Ahead(ctx, readAhead, func(ctx context.Context) iter.Seq2[events.Fact, error] {
		return log.Facts(ctx, after, survey.Head.Sequence)
	})
	defer queue.Stop()
	for fact, err := range queue.All {
		if err == nil {
			w.addFact(fact)
			w.held.Facts = fact.Position
			err = w.took()
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (w *writer) lacksBase(pruning eventlog.Pruning) bool {
	return w.held.Facts.Sequence == 0 && pruning.Fact > 0
}

// feedBase may be cut short and done again, since held says nothing of it until it is whole.
func (w *writer) feedBase(ctx context.Context, log *eventlog.Log, pruning eventlog.Pruning) error {
	base, err := log.PackedBase(ctx, pruning)
	if err != nil {
		return err
	}
	for fact, err := range bases.Facts(base.All()) {
		if err == nil {
			w.addFact(fact)
			err = w.commitIfFull()
		}
		if err != nil {
			return err
		}
	}
	w.held.Facts, w.held.Pruned, w.held.Confirmed = base.Through, pruning.Fact, base.Confirmed
	return nil
}

func (w *writer) feedDecisions(ctx context.Context, end query.StreamEnd, pruning eventlog.Pruning) error {
	projection := end.Last.Projection
	indexed := w.held.Streams[projection]
	if end.Last.Sequence <= indexed.Last.Sequence {
		return nil
	}
	type decided struct {
		eventlog.StoredDecision
		row query.Row
	}
	after := indexed.Last.Sequence
	queue := flow.Ahead(ctx, readAhead, func(ctx context.Context) iter.Seq2[decided, error] {
		return flow.Map(query.ReadStream(ctx, end, pruning, after), func(decision eventlog.StoredDecision) (decided, error) {
			row, err := query.NewRow(decision)
			return decided{decision, row}, err
		})
	})
	defer queue.Stop()
	stream := query.Stream{Versions: indexed.Versions}
	w.kept = lastKept(end, pruning)
	for d, err := range queue.All {
		if err == nil {
			err = stream.Take(d.StoredDecision, w.held.Facts.Log)
		}
		if err == nil && d.Fact < w.held.Streams[projection].Last.Fact {
			err = d.row.Damaged(errors.New("it follows a later fact's"))
		}
		if err == nil {
			err = w.addDecision(ctx, &d.row)
		}
		if err != nil {
			return err
		}
		w.held.Streams[projection] = indexedStream{digested(d.StoredDecision), stream.Versions}
		// What a pruning kept has holes, so it is taken in whole or not at all.
		if d.Sequence == w.kept {
			err = w.commitIfFull()
		} else if d.Sequence > w.kept {
			err = w.took()
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// lastKept returns the last of a stream's decisions that a pruning has kept, or 0.
func lastKept(end query.StreamEnd, pruning eventlog.Pruning) uint64 {
	if pruned := pruning.Streams.Of(end.Last.Projection); pruned.Epoch == end.Last.Epoch {
		return pruned.Sequence
	}
	return 0
}
