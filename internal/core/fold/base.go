package fold

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/viewjson"
)

// BaseLines yields what stands for the facts folded so far, which it reads twice more. Unlike a snapshot it holds
// whole facts rather than these rules' views of them, and its bytes are always the same. Of the header it takes the streams and the tree.
func (e *Engine) BaseLines(facts iter.Seq2[events.Fact, error], header events.BaseHeader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		w := baseWriter{yield: yield}
		if len(e.Projections()) < len(e.runners) {
			w.line(nil, errors.New("a fold of only some projections makes no base"))
			return
		}
		w.record(events.BaseRecord{Base: e.baseHeader(header)})
		standing, err := e.standingFacts(facts)
		if err != nil {
			w.line(nil, err)
			return
		}
		for fact, err := range facts {
			if err != nil || w.ended {
				w.line(nil, err)
				return
			}
			if len(standing) > 0 && standing[0].sequence == fact.Sequence {
				w.line(events.BaseFactLine(fact, standing[0].added))
				standing = standing[1:]
			}
		}
		if len(standing) > 0 {
			w.line(nil, &events.ChainError{Sequence: standing[0].sequence, Problem: "is missing"})
		}
		for _, r := range e.runners {
			if !r.dormant() {
				w.ledger(r)
			}
		}
	}
}

func (e *Engine) baseHeader(header events.BaseHeader) *events.BaseHeader {
	header.Format, header.Through, header.Confirmed, header.Unseen = events.BaseFormat, e.world.Position, map[events.Kind]time.Time{}, nil
	for kind, coverage := range e.world.Coverage {
		if !coverage.Confirmed.IsZero() {
			header.Confirmed[kind] = coverage.Confirmed
		}
		if coverage.State == events.Listing && coverage.Unseen {
			header.Unseen = append(header.Unseen, kind)
		}
	}
	slices.Sort(header.Unseen)
	return &header
}

// A standingFact is one that a base keeps. added is the fact that first showed its object.
type standingFact struct{ sequence, added uint64 }

// standingFacts returns, in order, the last fact on each subject and the last that covers each
// kind, without those about objects and evictions that are gone.
func (e *Engine) standingFacts(facts iter.Seq2[events.Fact, error]) ([]standingFact, error) {
	bySubject, byKind := map[string]standingFact{}, map[events.Kind]standingFact{}
	requests := newStandingRequests(&e.world)
	for fact, err := range facts {
		var body events.Body
		if err == nil {
			body, err = outline(fact)
		}
		if err != nil {
			return nil, err
		}
		var added uint64
		switch body := body.(type) {
		case events.ObjectChange:
			object := e.world.objects.get(body.Ref)
			if object == nil {
				continue
			}
			added = object.Added
			requests.takeChange(body.Ref, fact.Time)
		case events.Request:
			requests.take(fact.Sequence, body)
			continue
		case events.Enforcement:
			if e.world.Steps[body.Eviction].Fact != fact.Sequence {
				continue
			}
		}
		bySubject[fact.Subject] = standingFact{fact.Sequence, added}
		coverage, _ := body.(events.Coverage)
		for _, change := range coverage.Kinds {
			byKind[change.Kind] = bySubject[fact.Subject]
		}
	}
	all := slices.AppendSeq(slices.AppendSeq(requests.facts(), maps.Values(bySubject)), maps.Values(byKind))
	slices.SortFunc(all, func(a, b standingFact) int { return cmp.Compare(a.sequence, b.sequence) })
	return slices.CompactFunc(all, func(a, b standingFact) bool { return a.sequence == b.sequence }), nil
}

// outline is [events.Fact.Body], but has only the identity of an object.
func outline(fact events.Fact) (events.Body, error) {
	var ref events.Ref
	if _, isObject := kindOf(fact); isObject && viewjson.Unmarshal(fact.Data, &ref) {
		return events.ObjectChange{Ref: ref}, nil
	}
	return fact.Body()
}

// A baseWriter yields nothing after an error, or once its reader has had enough.
type baseWriter struct {
	yield func([]byte, error) bool
	ended bool
}

func (w *baseWriter) line(line []byte, err error) {
	w.ended = w.ended || !w.yield(line, err) || err != nil
}

func (w *baseWriter) record(record events.BaseRecord) { w.line(events.Marshal(record)) }

func (w *baseWriter) ledger(r *runner) {
	w.record(events.BaseRecord{Ledger: &events.BaseLedger{
		Projection: r.spec.Name, RulesVersion: r.spec.Version, UnobservedNanos: int64(r.ledger.unobserved),
	}})
	for key, published := range stateOf(&r.ledger).All() {
		value, err := events.Marshal(published)
		if err != nil {
			w.line(nil, err)
		}
		w.record(events.BaseRecord{Entry: &events.BaseEntry{Key: key, Value: value}})
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.ledger.memos), events.Key.Compare) {
		memo := r.ledger.memos[key]
		w.record(events.BaseRecord{Memo: &events.BaseMemo{
			Key: key, Subject: memo.Subject, Level: memo.Level, Since: memo.Since, Observed: memo.Observed, Overdue: memo.Overdue,
		}})
	}
}
