package edits

import (
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// revisions has, by their numbers, the names of the objects that have been some owner's revisions.
type revisions map[int64][]events.Ref

// A piece is one of the objects of a revision, as the oldest fact about it shows it.
type piece struct {
	*version
	whole    mapping
	revision product.Revision
}

func pieceOf(v *version) (_ piece, ok bool) {
	p := piece{version: v, whole: v.object()}
	p.revision, ok = v.known.Edits.Wraps.Revision(v.Ref, p.whole)
	return p, ok
}

// compareRevision says how a new revision differs from the one before.
func (r *Reader) compareRevision(e *edit) {
	wraps := e.known.Edits.Wraps
	head, ok := r.piece(e.Object, e.Fact, "")
	if !ok || head.revision.Number == 0 {
		return
	}
	owned := query.FactSelection{Kind: e.Object.Kind, Namespace: e.Object.Namespace, Owner: e.key, Through: r.past.Head.Sequence, Standing: true}
	all := r.revisionsOf(owned)
	if all[head.revision.Number-1] == nil || all[head.revision.Number] == nil {
		// Those that are gone may take every segment to find.
		owned.Standing = false
		all = r.revisionsOf(owned)
	}
	was, is := r.pieces(all[head.revision.Number-1], head), r.pieces(all[head.revision.Number], head)
	if was == nil || is == nil {
		e.Unobserved = true
		return
	}
	var (
		contents     = new(events.Contents)
		objects      [2][]mapping
		compared     bool
		since, until time.Time
	)
	for _, p := range was {
		objects[0] = append(objects[0], p.whole)
		if created := p.metadata.CreationTimestamp; wraps.Pieces(p.whole) > 0 {
			// The fact's time says where in that second it was.
			since = created.Add(min(max(p.Time.Sub(created), 0), time.Second))
		}
	}
	for _, p := range is {
		objects[1] = append(objects[1], p.whole)
		if p.Contents == nil || p.Contents.Since != head.revision.Number-1 {
			contents.Partial = true
			continue
		}
		contents.New, contents.Changed = append(contents.New, p.Contents.New...), append(contents.Changed, p.Contents.Changed...)
		contents.Partial = contents.Partial || p.Contents.Partial
	}
	e.Parts, compared = compareParts(refsOf(wraps, objects[0]...), refsOf(wraps, objects[1]...), contents)
	e.Unobserved, until = !compared, head.metadata.CreationTimestamp.Add(time.Second)
	if r.audited && since.Year() > 1 && e.Fact > r.past.Pruning.Through.Sequence {
		for i := range e.Parts {
			e.Parts[i].Author = r.authorOfPart(&e.Parts[i], since, until)
		}
	}
}

// authorOfPart looks at the requests on the original, between two snapshots of it.
func (r *Reader) authorOfPart(part *Part, since, until time.Time) *Author {
	requests := slices.DeleteFunc(r.requests(part.Ref, since), func(q request) bool {
		// What was deleted and created again looks changed.
		return q.Completed.Before(since) || !q.Received.Before(until) || q.Subresource == "status" || part.Action == Added && q.deletes()
	})
	if part.Action != Changed {
		// Failing these, a new label has made the placement select it, or no longer.
		if ends := slices.DeleteFunc(slices.Clone(requests), func(q request) bool { return !q.Created && !q.deletes() }); len(ends) > 0 {
			requests = ends
		}
	}
	if len(requests) == 0 && (part.Action != Changed || !products.Audited(part.Kind)) {
		// It may be the placement that changed, or no request on the kind is ever recorded.
		return nil
	}
	return authorOf(requests, false, false)
}

func (r *Reader) revisionsOf(owned query.FactSelection) revisions {
	if all := r.revisions[owned]; all != nil {
		return all
	}
	all := revisions{}
	r.revisions[owned] = all
	for last := range r.versions(r.past.Facts(r.ctx, owned)) {
		p, ok := pieceOf(last)
		if last.Object == nil {
			p, ok = r.piece(last.Ref, last.Fact, "")
		}
		if ok && keyOf(p.version) == owned.Owner {
			all[p.revision.Number] = append(all[p.revision.Number], last.Ref)
		}
	}
	return all
}

// pieces returns those of a revision in the series of another piece, or nil unless the log has them all.
func (r *Reader) pieces(refs []events.Ref, of piece) (pieces []piece) {
	wanted := 0
	for _, ref := range refs {
		if p, ok := r.piece(ref, of.Fact, of.revision.Series); ok {
			pieces, wanted = append(pieces, p), wanted+of.known.Edits.Wraps.Pieces(p.whole)
		}
	}
	if len(pieces) != wanted {
		return nil
	}
	return pieces
}

// piece finds, of the objects that have had a name, the last that was added up to a fact, or else the first after
// it. A series, unless empty, is the only one that is wanted.
func (r *Reader) piece(ref events.Ref, near uint64, series string) (found piece, ok bool) {
	for v := range r.versions(r.past.Facts(r.ctx, query.FactsAbout(ref, r.past.Head.Sequence))) {
		if v.Change != events.ObjectAdded && v.Fact > r.past.Pruning.Through.Sequence {
			continue
		}
		if p, readable := pieceOf(v); readable && (series == "" || p.revision.Series == series) {
			found, ok = p, true
			if v.Fact <= near {
				break
			}
		}
	}
	return found, ok
}
