// Package signed makes and checks signed checkpoints of a log, in the C2SP formats signed-note and
// tlog-checkpoint. The leaves of their Merkle tree are the facts' hashes, so signing changes no event.
package signed

import (
	"crypto/sha256"
	"fmt"
	"math/bits"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/fleetfold/fleetfold/events"
)

// A Tree has as much of an RFC 6962 tree as it takes to add leaves and to compute the root.
type Tree struct {
	events.Tree
	size uint64
}

// TreeAt takes up the tree whose last leaf is a fact. Without an edge, a new one begins after that fact.
func TreeAt(fact uint64, edge *events.Tree) (Tree, error) {
	if edge == nil {
		return Tree{Tree: events.Tree{After: fact}}, nil
	}
	if edge.After > fact || len(edge.Edge) != bits.OnesCount64(fact-edge.After) {
		return Tree{}, fmt.Errorf("the Merkle tree that is stored for fact %d is damaged", fact)
	}
	return Tree{events.Tree{After: edge.After, Edge: slices.Clone(edge.Edge)}, fact - edge.After}, nil
}

// Add appends the next fact's hash.
func (t *Tree) Add(fact events.Hash) {
	node := tlog.RecordHash(fact[:])
	// Each trailing 1 of the size is a subtree that this leaf completes.
	for range bits.TrailingZeros64(^t.size) {
		last := len(t.Edge) - 1
		node, t.Edge = tlog.NodeHash(tlog.Hash(t.Edge[last]), node), t.Edge[:last]
	}
	t.Edge, t.size = append(t.Edge, events.Hash(node)), t.size+1
}

// Root returns the hash of the whole tree.
func (t *Tree) Root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := tlog.Hash(t.Edge[len(t.Edge)-1])
	for _, left := range slices.Backward(t.Edge[:len(t.Edge)-1]) {
		root = tlog.NodeHash(tlog.Hash(left), root)
	}
	return root
}
