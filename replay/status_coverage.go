package replay

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

func coverage(ctx context.Context, log *eventlog.Log, head uint64) ([]events.KindStatus, error) {
	kinds, err := log.Coverage(ctx, head)
	if err != nil {
		return nil, err
	}
	for i := range kinds {
		if kinds[i].State != events.Watching {
			kinds[i].Confirmed = time.Time{}
		}
	}
	last, err := log.LastFact(ctx, events.FactSubject(events.Tick{}))
	if last == nil {
		return kinds, err
	}
	unnamed, err := confirm(kinds, *last)
	if err != nil || len(unnamed) == 0 {
		return kinds, err
	}
	return kinds, confirmEarlier(ctx, log, kinds, unnamed, last.Sequence)
}

// confirm takes a tick in, and returns the kinds that it leaves out though they were watched before it.
func confirm(kinds []events.KindStatus, fact events.Fact) (unnamed []events.KindStatus, _ error) {
	body, err := fact.Body()
	tick, _ := body.(events.Tick)
	for i, kind := range kinds {
		switch until, named := tick.Confirmed[kind.Kind]; {
		case kind.State != events.Watching:
		case until.After(kind.Confirmed):
			kinds[i].Confirmed = until
		case !named && kind.Confirmed.Before(fact.Time):
			unnamed = append(unnamed, kind)
		}
	}
	return unnamed, err
}

// confirmEarlier reads on from where some kinds are known to be confirmed, until the ticks no longer name any of them.
// An import's ticks name only the kinds in its files.
func confirmEarlier(ctx context.Context, log *eventlog.Log, kinds, unnamed []events.KindStatus, through uint64) error {
	from := slices.MinFunc(unnamed, func(a, b events.KindStatus) int { return a.Confirmed.Compare(b.Confirmed) }).Confirmed
	pruning, err := log.Pruning(ctx)
	after := pruning.Through.Sequence
	if err == nil && from.After(pruning.Through.Time) {
		after, err = log.SequenceAt(ctx, from)
	}
	if err != nil {
		return err
	}
	for fact, err := range log.FactsOn(ctx, after, through, events.FactSubject(events.Tick{})) {
		var left []events.KindStatus
		if err == nil {
			left, err = confirm(kinds, fact)
		}
		named := func(kind events.KindStatus) bool {
			return !slices.ContainsFunc(left, func(other events.KindStatus) bool { return other.Kind == kind.Kind })
		}
		if err != nil || !slices.ContainsFunc(unnamed, named) {
			return err
		}
	}
	return nil
}
