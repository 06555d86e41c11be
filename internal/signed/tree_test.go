package signed

import (
	"crypto/sha256"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// The twin is the library's own tree, which keeps every node.
func TestAnEdgeGivesTheRootOfTheWholeTree(t *testing.T) {
	const after = 7
	var stored []tlog.Hash
	nodes := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	tree := logtest.Must(TreeAt(after, nil))(t)
	for size := range uint64(300) {
		n := int64(size)
		if got, want := tree.Root(), logtest.Must(tlog.TreeHash(n, nodes))(t); got != want {
			t.Fatalf("%d leaves have the root %s, not %s", size, got, want)
		}
		leaf := events.Hash(sha256.Sum256([]byte(tree.Root().String())))
		stored = append(stored, logtest.Must(tlog.StoredHashes(n, leaf[:], nodes))(t)...)
		tree = logtest.Must(TreeAt(after+size, &tree.Tree))(t)
		tree.Add(leaf)
	}
	for _, fact := range []uint64{after - 1, after + 301} {
		if _, err := TreeAt(fact, &tree.Tree); err == nil {
			t.Errorf("the edge of 300 leaves is taken for that at fact %d", fact)
		}
	}
}
