package edits

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A Reader answers for the length of one question. It takes authors from the whole log, since a request is
// recorded after its change. After its first failure it finds nothing, so its caller must check [Reader.Err].
type Reader struct {
	ctx       context.Context
	past      *query.Past
	sightings query.Sightings
	audited   bool
	requested map[events.Ref]requested
	revisions map[query.FactSelection]revisions
	err       error
}

// requested are an object's requests from some time on.
type requested struct {
	since    time.Time
	requests []request
}

// Open returns a reader of a past.
func Open(ctx context.Context, past *query.Past) *Reader {
	r := &Reader{ctx: ctx, past: past, requested: map[events.Ref]requested{}, revisions: map[query.FactSelection]revisions{}}
	r.sightings, r.err = past.Sightings(ctx, past.Head.Sequence)
	if r.err == nil {
		r.audited, r.err = past.Audited(ctx)
	}
	return r
}

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Omission says why the edits are left out of an answer that can do without them, if an error is only that of an archive out of reach.
func Omission(err error) (note string, _ error) {
	if query.ArchiveAway(err) {
		return fmt.Sprintf("What was changed on the hub, and by whom, is left out: %v.", err), nil
	}
	return "", err
}

// Audited reports whether the log has audit events.
func (r *Reader) Audited() bool { return r.audited }

func (r *Reader) ok(err error) bool {
	r.err = cmp.Or(r.err, err)
	return r.err == nil
}

func (r *Reader) versions(facts iter.Seq2[events.Fact, error]) iter.Seq[*version] {
	return func(yield func(*version) bool) {
		for fact, err := range facts {
			if !r.ok(err) {
				return
			}
			if v := r.decode(fact); v != nil && !yield(v) {
				return
			}
		}
	}
}

// Last returns the last edit up to a fact that passes a test, or nil. The object's kind must have a descriptor. The test sees no author.
func (r *Reader) Last(ref events.Ref, through uint64, test func(*Edit) bool) *Edit {
	var (
		t      = trail{Reader: r, known: products.Find(ref.Kind)}
		found  *edit
		tested int
	)
	look := func() {
		for ; found == nil && tested < len(t.edits); tested++ {
			if e := t.edits[tested]; e.Fact <= through && test(&e.Edit) {
				found = e
			}
		}
	}
	whole := true
	for fact, err := range r.past.Facts(r.ctx, query.FactsAbout(ref, r.beyond(through, events.RequestReach))) {
		if !r.ok(err) {
			return nil
		}
		t.take(fact)
		look()
		if found != nil && (!r.audited || found.Time.Sub(fact.Time) > events.RequestReach) {
			whole = false
			break
		}
	}
	if whole {
		t.take(events.Fact{})
		look()
	}
	if found == nil {
		return nil
	}
	slices.Reverse(t.edits)
	r.complete(t.edits, slices.Index(t.edits, found))
	return &found.Edit
}

// beyond returns the fact that is some time away from another, if edits so near it can bear on an author.
func (r *Reader) beyond(fact uint64, by time.Duration) uint64 {
	if !r.audited || fact == 0 || fact >= r.past.Head.Sequence && by > 0 {
		return fact
	}
	at, err := r.past.Locate(r.ctx, query.Bound{Fact: fact})
	r.ok(err)
	if by > 0 {
		return max(fact, r.factAt(at.Time.Add(by)))
	}
	return min(fact, r.factAt(at.Time.Add(by)))
}

func (r *Reader) factAt(at time.Time) uint64 {
	if at.Year() <= 1 {
		return 0
	}
	found, err := r.past.Locate(r.ctx, query.Bound{Fact: query.End, Time: at})
	r.ok(err)
	return found.Sequence
}

// complete adds to one of an object's edits, which are in order, what takes other facts to tell.
func (r *Reader) complete(edits []*edit, at int) {
	e := edits[at]
	if e.Action == Added && e.after.isRevision() {
		r.compareRevision(e)
	}
	switch pruned := r.past.Pruning.Through; {
	case !r.audited:
	case e.Action == Deleted && e.before.deleting():
		// Whoever removed the last finalizer only let it happen.
		e.Author = &Author{Certainty: Unknown}
		if asked := r.Last(e.Object, e.Fact-1, func(other *Edit) bool { return other.Action != Changed }); asked != nil && asked.Action == Deleting {
			e.Author = asked.Author
		}
	case e.Fact <= pruned.Sequence && (e.Time.Sub(e.earliest()) > events.RequestReach/2 || e.Action == Added && e.after.metadata.GenerateName != ""):
		// The base may lack some of the requests that fit.
	default:
		e.Author = attribute(edits, at, r.requestsAround(e))
	}
	e.word()
}

func (r *Reader) requestsAround(e *edit) []request {
	since, until := e.earliest().Add(-2*events.RequestReach), e.Time.Add(2*events.RequestReach)
	if e.second.After(e.Time) {
		until = e.second.Add(2 * events.RequestReach)
	}
	requests := r.requests(e.Object, since)
	if e.Action != Changed && e.Action != Found {
		requests = append(requests, r.requests(events.Ref{Kind: e.Object.Kind, Namespace: e.Object.Namespace}, since)...)
	}
	requests = slices.DeleteFunc(requests, func(q request) bool { return q.Received.After(until) })
	slices.SortFunc(requests, func(a, b request) int { return a.compare(&b) })
	return requests
}

// requests returns, in order and each once, those on an object that ended at a time or later.
func (r *Reader) requests(ref events.Ref, since time.Time) []request {
	known, ok := r.requested[ref]
	if !ok || since.Before(known.since) {
		// No request's fact is dated much before it.
		after := r.factAt(since.Add(-events.RequestReach))
		known = requested{since, slices.Collect(r.requestsOn(events.FactSubject(events.Request{Ref: ref}), after))}
		slices.SortFunc(known.requests, func(a, b request) int { return cmp.Or(a.compare(&b), cmp.Compare(a.fact, b.fact)) })
		known.requests = slices.CompactFunc(known.requests, func(a, b request) bool { return a.compare(&b) == 0 })
		r.requested[ref] = known
	}
	return slices.DeleteFunc(slices.Clone(known.requests), func(q request) bool { return q.Completed.Before(since) })
}

func (r *Reader) requestsOn(subject string, after uint64) iter.Seq[request] {
	return func(yield func(request) bool) {
		for fact, err := range r.past.FactsAfter(r.ctx, query.FactSelection{Subject: subject, Through: r.past.Head.Sequence}, after) {
			var body events.Body
			if err == nil {
				body, err = fact.Body()
			}
			if q, known := body.(events.Request); !r.ok(err) || known && !yield(request{q, fact.Sequence}) {
				return
			}
		}
	}
}
