package query

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/products"
)

// A Past is one question's view of a hub: its queries, and the log for what has to be folded.
type Past struct {
	Queries
	Reach
	Log *eventlog.Log
	// Folder folds the states that the stored decisions do not give.
	Folder *Folder
	// Lenient has a span that is not all decided on shown with that part unobserved, rather than refused.
	Lenient bool
	// sealed is nil unless the queries read through segments.
	sealed *unsealed
}

// NewPast returns one that reads through any segments, folds in silence, and keeps no fold for another. If it fails, it closes the queries.
func NewPast(ctx context.Context, log *eventlog.Log, queries Queries) (_ *Past, err error) {
	past := &Past{Queries: queries, Log: log, Folder: new(Folder)}
	if queries.Reach().Pruning.Sealed != nil {
		if past.sealed, err = unseal(ctx, log, queries); err != nil {
			Close(queries)
			return nil, err
		}
		past.Queries = past.sealed
	}
	past.Reach = past.Queries.Reach()
	return past, nil
}

// isSealed reports whether only segments know the state at a fact.
func (p *Past) isSealed(fact uint64) bool { return p.sealed != nil && !p.sealed.isLive(fact) }

// Backwards yields one key's decisions up to a fact, the newest first. Unless that fact is sealed it reads no segment,
// and so ends with the last decision that was.
func (p *Past) Backwards(ctx context.Context, key events.Key, through uint64) iter.Seq2[Row, error] {
	selection := Exactly(key).BackFrom(through)
	if p.sealed != nil && !p.isSealed(through) {
		return p.sealed.live.History(ctx, selection)
	}
	return p.History(ctx, selection)
}

// ConfirmedBy returns the time of the last fact about a kind's objects, up to a fact. It may be a later one up to
// which the kind was watched.
func (p *Past) ConfirmedBy(ctx context.Context, kind events.Kind, through uint64) (time.Time, error) {
	last, err := First(p.Facts(ctx, FactSelection{Kind: kind, Through: through, Standing: true}))
	if p.sealed != nil && !p.isSealed(through) && p.sealed.live.Reach().Confirmed[kind].After(last.Time) {
		return p.sealed.live.Reach().Confirmed[kind], err
	}
	return last.Time, err
}

// WatchedUntil returns the time up to which a tick or a fact vouches for each watched kind that is wanted, as of a fact.
func (p *Past) WatchedUntil(ctx context.Context, at events.Position, wanted func(events.Kind) bool) (time.Time, error) {
	header, err := p.Header(ctx, at)
	earliest := at.Time
	for _, kind := range header.Statuses() {
		if kind.State != events.Watching || !kind.Confirmed.Before(earliest) || !wanted(kind.Kind) {
			continue
		}
		last, err := p.ConfirmedBy(ctx, kind.Kind, at.Sequence)
		if err != nil {
			return time.Time{}, err
		}
		if last.After(kind.Confirmed) {
			kind.Confirmed = last
		}
		if kind.Confirmed.Before(earliest) {
			earliest = kind.Confirmed
		}
	}
	return earliest, err
}

// Folding returns the past with a folder of its own, if that is to do anything otherwise.
func (p *Past) Folding(options resume.FoldOptions) *Past {
	if !options.FromStart && options.Progress == nil && options.Warn == nil {
		return p
	}
	own := *p
	own.Folder, own.Indexed = &Folder{FoldOptions: options}, p.Indexed && !options.FromStart
	return &own
}

type pastKey struct{}

// With returns a context in which every question about the log is answered from one past, as those in
// a transaction are from one snapshot. The released functions of package replay take only a log.
func With(ctx context.Context, past *Past) context.Context {
	return context.WithValue(ctx, pastKey{}, past)
}

// workerTimeout is how long a running worker gets to decide on the facts that a question finds.
const workerTimeout = 5 * time.Second

// Of returns the context's past of a log, or else a scan, and a context that has it.
func Of(ctx context.Context, log *eventlog.Log) (context.Context, *Past, error) {
	if past := In(ctx, log.Hub()); past != nil {
		return ctx, past, nil
	}
	past, err := Open(ctx, log, End, workerTimeout, func(ctx context.Context) (Queries, error) { return Scan(ctx, log) })
	if err != nil {
		return ctx, nil, err
	}
	return With(ctx, past), past, nil
}

// In returns the context's past of a hub, or nil.
func In(ctx context.Context, hub *eventlog.Hub) *Past {
	if past, ok := ctx.Value(pastKey{}).(*Past); ok && past.Log.Hub() == hub {
		return past
	}
	return nil
}

// Open returns the past of some queries, which the caller must [Close]. It opens them again and again for a while if a
// running worker has yet to decide on the facts up to one, or on those that were there at first.
func Open(ctx context.Context, log *eventlog.Log, through uint64, timeout time.Duration, open func(context.Context) (Queries, error)) (*Past, error) {
	for deadline, pause := time.Now().Add(timeout), 2*time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		queries, err := open(ctx)
		if err != nil {
			return nil, err
		}
		reach := queries.Reach()
		through = min(through, reach.Head.Sequence)
		behind := slices.ContainsFunc(events.Projections(), func(projection events.Projection) bool {
			stream := reach.Streams[projection]
			return stream.Decided < through && stream.Stopped == "" && stream.Damage == nil
		})
		if !behind || !reach.Working || time.Now().After(deadline) {
			return NewPast(ctx, log, queries)
		}
		Close(queries)
		if err := wait.For(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// Close releases what some queries hold in another process, if anything.
func Close(queries Queries) {
	if closer, ok := queries.(interface{ Close() }); ok {
		closer.Close()
	}
}

// Find returns the last fact up to a bound, which is zero before the first. It refuses one that is pruned.
func (p *Past) Find(ctx context.Context, bound Bound) (events.Position, error) {
	base := p.Pruning.Through
	switch {
	case bound.Fact != End && bound.Fact > p.Head.Sequence:
		return events.Position{}, fmt.Errorf("there is no fact %d: the log ends at %d", bound.Fact, p.Head.Sequence)
	case bound.Fact < base.Sequence || !bound.Time.IsZero() && bound.Time.Before(base.Time):
		return events.Position{}, p.Pruning.Refusal()
	case bound.Fact >= p.Head.Sequence && bound.Time.IsZero():
		return p.Head, nil
	}
	return p.Locate(ctx, bound)
}

// Object returns an object as it was at a fact, or nil. It does not say which fact added it.
func (p *Past) Object(ctx context.Context, ref events.Ref, fact uint64) (*fold.Object, error) {
	if !p.Indexed {
		return p.Folder.object(ctx, p, ref, fact)
	}
	last, err := First(p.Facts(ctx, FactSelection{Subject: events.FactSubject(events.ObjectChange{Ref: ref}), Through: fact, Standing: true}))
	if err != nil || last.Sequence == 0 {
		return nil, err
	}
	version, err := products.Rules.Version(last)
	return version.AsObject(), err
}
