package edits

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A Selection picks edits. It never has what a first listing found, which is no change.
type Selection struct {
	// Kinds, unless nil, are the only ones that are wanted. Without them or a user, what controllers write is left out.
	Kinds []events.Kind
	// Name, unless empty, is that of the key which the objects belong to. An empty Namespace is any, unless ClusterScoped is set.
	Namespace, Name string
	ClusterScoped   bool
	// OwnName lets the name be an object's own too.
	OwnName bool
	// The edits are those of the facts after After, up to and including Through.
	After, Through uint64
	// User, unless empty, is the one who made them, or may have.
	User string
}

// KindsOf returns the kinds whose edits the histories of some entities show.
func KindsOf(entities ...events.Entity) []events.Kind {
	kinds := []events.Kind{}
	for _, known := range products.Kinds {
		if slices.Contains(entities, known.Edits.Of) {
			kinds = append(kinds, known.Kind)
		}
	}
	return kinds
}

// KindsNamed returns the kinds that a word in lower case stands for: their name, plural or short plural.
func KindsNamed(word string) (kinds []events.Kind) {
	for _, known := range products.Kinds {
		if word != "" && slices.Contains([]string{strings.ToLower(known.Kind.Name()), known.Plural, known.Edits.Word, strings.TrimSuffix(known.Edits.Word, "s")}, word) {
			kinds = append(kinds, known.Kind)
		}
	}
	return kinds
}

// List returns the selected edits in order.
func (r *Reader) List(s Selection) (listed []Edit) {
	s.Through = min(s.Through, r.past.Head.Sequence)
	after, through := r.beyond(s.After, -events.RequestReach), r.beyond(s.Through, events.RequestReach)
	var touched map[events.Kind][]events.Ref
	if s.User != "" {
		touched = r.touchedBy(s.User, after)
	}
	for _, known := range products.Kinds {
		if s.Kinds != nil && !slices.Contains(s.Kinds, known.Kind) || s.Kinds == nil && s.User == "" && known.Edits.Generated {
			continue
		}
		for _, facts := range r.narrow(&s, known, touched) {
			facts.Through = through
			for _, t := range r.trails(&s, known, facts, after) {
				listed = append(listed, r.pick(&s, t.edits)...)
			}
		}
	}
	if r.err != nil {
		return nil
	}
	slices.SortFunc(listed, func(a, b Edit) int { return cmp.Compare(a.Fact, b.Fact) })
	return listed
}

func (r *Reader) pick(s *Selection, edits []*edit) (picked []Edit) {
	slices.Reverse(edits)
	for i, e := range edits {
		switch {
		case e.Fact <= max(s.After, r.past.Pruning.Through.Sequence) || e.Fact > s.Through || e.Seen == fold.Listed && e.before == nil:
		case s.Name != "" && e.key != s.Name && (!s.OwnName || e.Object.Name != s.Name):
		case s.User == "" && e.Action == Deleted && (e.after.isRevision() || !e.known.Edits.Generated && e.before != nil && e.before.generated()):
		default:
			r.complete(edits, i)
			if s.User == "" || e.Names(s.User) {
				picked = append(picked, e.Edit)
			}
		}
	}
	return picked
}

// touchedBy returns the objects on which a user has made requests since a fact. The kinds without a descriptor count as the empty one.
func (r *Reader) touchedBy(user string, after uint64) map[events.Kind][]events.Ref {
	if r.sightings.InterruptedAfter(after) {
		// What a listing finds may have been asked for long before.
		after = 0
	}
	touched := map[events.Kind][]events.Ref{}
	for q := range r.requestsOn(events.RequestSubjects, after) {
		if q.User != user && q.Impersonated != user {
			continue
		}
		if products.Find(q.Kind) == nil {
			q.Ref = events.Ref{}
		}
		touched[q.Kind] = append(touched[q.Kind], q.Ref)
	}
	return touched
}

// narrow returns the least facts that hold the selected edits of a kind.
func (r *Reader) narrow(s *Selection, known *product.Descriptor, touched map[events.Kind][]events.Ref) (selections []query.FactSelection) {
	whole, wraps := []query.FactSelection{{Kind: known.Kind}}, known.Edits.Wraps
	revised, refs := wraps != nil && wraps.OwnerLabel != "", touched[known.Kind]
	switch {
	case s.Namespace != "" && !known.Namespaced && known.Edits.KeyField == nil, s.ClusterScoped && known.Namespaced && known.Edits.KeyField == nil:
		return nil
	case touched != nil && refs == nil && (!revised || len(touched) == 0):
		return nil
	case s.Name != "" && known.Edits.KeyField == nil && (!known.Namespaced || s.Namespace != "" || known.Edits.Of != ""):
		refs = r.named(s, known, revised)
	case touched == nil || revised || slices.ContainsFunc(refs, func(ref events.Ref) bool { return ref.Name == "" }):
		return whole
	}
	slices.SortFunc(refs, events.Ref.Compare)
	for _, ref := range slices.Compact(refs) {
		selections = append(selections, query.FactsAbout(ref, 0))
	}
	return selections
}

// named returns the objects of a kind that may belong to the keys with a selection's name.
func (r *Reader) named(s *Selection, known *product.Descriptor, revised bool) (refs []events.Ref) {
	namespaces := []string{s.Namespace}
	if known.Namespaced && s.Namespace == "" {
		namespaces = nil
		keys := query.Selection{Filter: events.Filter{Entities: []events.Entity{known.Edits.Of}, Name: s.Name}, Removed: true}
		for row, err := range r.past.Tracks(r.ctx, keys.At(r.past.Head.Sequence)) {
			if r.ok(err) && row.Namespace != "" {
				namespaces = append(namespaces, row.Namespace)
			}
		}
	}
	for _, namespace := range namespaces {
		if !revised {
			refs = append(refs, events.Ref{Kind: known.Kind, Namespace: namespace, Name: s.Name})
			continue
		}
		owned := query.FactSelection{Kind: known.Kind, Namespace: namespace, Owner: s.Name, Through: r.past.Head.Sequence}
		refs = append(refs, slices.Concat(slices.Collect(maps.Values(r.revisionsOf(owned)))...)...)
	}
	return refs
}

// trails returns, by subject, that of each object among some facts after one.
func (r *Reader) trails(s *Selection, known *product.Descriptor, facts query.FactSelection, after uint64) map[string]*trail {
	trails, namespace := map[string]*trail{}, query.NamespaceSubject(known.Kind, s.Namespace)
	copies := []byte(strconv.Quote(known.Edits.CopyLabel) + ":")
	for fact, err := range r.past.FactsAfter(r.ctx, facts, after) {
		switch {
		case !r.ok(err):
			return nil
		case s.User == "" && known.Edits.CopyLabel != "" && bytes.Contains(fact.Data, copies):
		case s.Namespace != "" && !strings.HasPrefix(fact.Subject, namespace):
		default:
			if trails[fact.Subject] == nil {
				trails[fact.Subject] = &trail{Reader: r, known: known}
			}
			trails[fact.Subject].take(fact)
		}
	}
	for subject, t := range trails {
		if t.open.Sequence > 0 {
			before, err := query.First(r.past.Facts(r.ctx, query.FactSelection{Subject: subject, Through: t.open.Sequence - 1}))
			r.ok(err)
			t.take(before)
		}
	}
	return trails
}
