package files

import (
	"context"
	"errors"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
)

var errDiverged = errors.New("the log went on without the interrupted import")

// continueEarlier deals with a log whose last import had the same input, and reports whether it did.
// An import's facts follow from its input and the log before it, so one that was interrupted is
// made again from there, and only what lies beyond the head is appended.
func (i *importer) continueEarlier(ctx context.Context, mark events.Import) (bool, error) {
	head := i.appender.Head()
	if head.Sequence == 0 {
		return false, nil
	}
	log, err := i.hub.Log(ctx)
	if err != nil {
		return false, err
	}
	last, err := log.LastFact(ctx, events.FactSubject(mark))
	if last == nil {
		return false, err
	}
	body, err := last.Body()
	earlier, _ := body.(events.Import)
	if err != nil || earlier.Digest != mark.Digest {
		return false, err
	}
	if earlier.Finished {
		i.result.Repeated, err = onlyPrunesFollow(ctx, log, *last, head.Sequence)
		return i.result.Repeated, err
	}
	err = i.resume(ctx, log, *last, mark)
	if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned || errors.Is(err, errDiverged) {
		return false, nil
	}
	i.result.Resumed = true
	return true, err
}

func onlyPrunesFollow(ctx context.Context, log *eventlog.Log, last events.Fact, head uint64) (bool, error) {
	for sequence := head; sequence > last.Sequence; sequence-- {
		fact, err := log.Fact(ctx, sequence)
		if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
			return false, nil
		}
		if err != nil || fact.Type != events.FactPruned {
			return false, err
		}
	}
	return true, nil
}

func (i *importer) resume(ctx context.Context, log *eventlog.Log, begun events.Fact, mark events.Import) error {
	past, err := record.Replay(log.FactsOn(ctx, 0, begun.Sequence, record.Subjects...))
	if err != nil {
		return err
	}
	// The opening fact of a new log was dated by the import, not the other way round.
	var headTime time.Time
	if begun.Sequence > 2 {
		previous, err := log.Fact(ctx, begun.Sequence-1)
		if err != nil {
			return err
		}
		headTime = previous.Time
	}
	p := i.newPlayer(past)
	p.undated = i.date(headTime, begun.Time)
	chain := &record.Chain{Head: begun.Position, Made: i.appendIfNew}
	sink := &resumed{Chain: chain}
	for fact, err := range log.FactsOn(ctx, begun.Sequence, eventlog.Follow-1, events.FactSubject(events.Pruned{})) {
		if err != nil {
			return err
		}
		sink.prunes = append(sink.prunes, fact)
	}
	p.recorder.Sink = sink
	if err := i.play(ctx, p, mark); err != nil {
		return err
	}
	if chain.Head.Sequence < i.appender.Head().Sequence {
		return errDiverged
	}
	return nil
}

// resumed makes an import's facts again, around those that prunes and seals have put between them.
type resumed struct {
	*record.Chain
	prunes []events.Fact
}

func (r *resumed) Add(at time.Time, body events.Body) (events.Fact, error) {
	for len(r.prunes) > 0 && r.prunes[0].Previous == r.Head.Hash {
		r.Head, r.prunes = r.prunes[0].Position, r.prunes[1:]
	}
	return r.Chain.Add(at, body)
}

// appendIfNew passes over a fact that the log holds already.
func (i *importer) appendIfNew(fact events.Fact) error {
	switch head := i.appender.Head(); {
	case fact.Sequence > head.Sequence:
		return i.appender.Copy(fact)
	case fact.Sequence == head.Sequence && fact.Hash != head.Hash:
		return errDiverged
	}
	return nil
}
