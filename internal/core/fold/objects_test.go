package fold

import (
	"slices"
	"testing"

	"github.com/fleetfold/fleetfold/events"
)

func TestObjectsWhoseHashesClashAreKeptApart(t *testing.T) {
	var set objectSet
	ref := events.Ref{Kind: "Kind", Name: "ours"}
	rival, first, second := &Object{Ref: events.Ref{Kind: ref.Kind, Name: "rival"}}, &Object{Ref: ref}, &Object{Ref: ref}
	expect := func(found *Object, held ...*Object) {
		t.Helper()
		if all := slices.Collect(set.all); set.get(ref) != found || !slices.Equal(all, held) || set.size() != len(held) {
			t.Fatalf("found %v among %d: %v", set.get(ref), set.size(), all)
		}
	}
	set.byHash.Put(ref.Kind, hashOf(ref), rival)
	expect(nil, rival)
	set.put(first)
	expect(first, rival, first)
	set.remove(ref)
	expect(nil, rival)

	set.put(first)
	set.byHash.Remove(ref.Kind, hashOf(ref))
	expect(first, first)
	set.put(second)
	expect(second, second)
	set.remove(ref)
	expect(nil)
}
