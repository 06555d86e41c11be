package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/pasts"
	"github.com/fleetfold/fleetfold/internal/query"
)

// An indexCheck is what verify finds of a hub's index. It is nil if there is none.
type indexCheck struct {
	Through uint64 `json:"through"`
	// Unchecked counts the later facts, which no worker has vouched for.
	Unchecked uint64 `json:"unchecked,omitzero"`
	// Difference names the first fact, decision or tally that is not as in the streams.
	Difference string `json:"difference,omitempty"`
}

func checkIndex(cmd *cobra.Command, s *store, log *eventlog.Log, head uint64) (*indexCheck, error) {
	way := &pasts.Command{Options: s.pastOptions(warnings(cmd)), Log: log}
	defer way.Close()
	if _, err := os.Stat(filepath.Join(way.Dir, log.Hub().Name())); err != nil {
		way.Dir = ""
	}
	for {
		check, err := compareIndex(cmd.Context(), way, head)
		if way.Retries(err) {
			continue
		}
		if check.fault() != nil {
			way.Discard()
		}
		return check, err
	}
}

func compareIndex(ctx context.Context, way *pasts.Command, head uint64) (*indexCheck, error) {
	indexed, err := way.Queries(ctx)
	if err != nil || !indexed.Reach().Indexed {
		return nil, err
	}
	defer query.Close(indexed)
	// A running worker may be storing the decisions of later facts.
	check := &indexCheck{Through: new(indexed.Reach()).Decided()}
	check.Unchecked = head - min(head, check.Through)
	scan, err := query.Scan(ctx, way.Log)
	if err == nil && check.Through >= scan.Reach().Pruning.Through.Sequence {
		check.Difference, err = query.Compare(ctx, indexed, scan, check.Through)
	}
	if err == nil && check.Difference == "" {
		check.Difference, err = query.CompareRefolded(ctx, way.Log, indexed, scan)
	}
	return check, err
}

func (c *indexCheck) fault() error {
	if c == nil || c.Difference == "" {
		return nil
	}
	return fmt.Errorf("the index differs from the streams in %s, so answers may have been wrong: if up or serve has it, stop that and verify again, which removes it", c.Difference)
}

func (c *indexCheck) describe(say noter) {
	switch {
	case c == nil:
	case c.fault() != nil:
		say("Mismatch: the index differs from the streams in %s.", c.Difference)
	case c.Unchecked > 0:
		say("Not checked: the index from fact %d on, since the last %d facts may lack their decisions.", c.Through+1, c.Unchecked)
	default:
		say("The index agrees with the streams up to fact %d.", c.Through)
	}
}
