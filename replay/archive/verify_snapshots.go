package archive

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/streams"
	"github.com/fleetfold/fleetfold/internal/damage"
	"github.com/fleetfold/fleetfold/internal/products"
)

// A snapshotCheck holds a log's snapshots against a fold of its facts, one at a time as the fold passes them.
type snapshotCheck struct {
	log *eventlog.Log
	// listed counts the snapshots at each fact, and bad says what is wrong with one there.
	listed map[uint64]int
	bad    map[uint64]string
}

// newSnapshotCheck checks the snapshots that the log has now.
func newSnapshotCheck(ctx context.Context, log *eventlog.Log) (*snapshotCheck, error) {
	listed, err := countSnapshots(ctx, log.Hub())
	return &snapshotCheck{log: log, listed: listed, bad: map[uint64]string{}}, err
}

func countSnapshots(ctx context.Context, hub *eventlog.Hub) (map[uint64]int, error) {
	entries, err := hub.Snapshots(ctx)
	counts := map[uint64]int{}
	for _, entry := range entries {
		counts[entry.Sequence]++
	}
	return counts, err
}

// errNextSnapshot has [eventlog.Log.Restore] go on to the next snapshot.
var errNextSnapshot = errors.New("this snapshot is sound")

// At checks the snapshots at the fact that an engine has just folded. Of those under other rules, which are never
// restored, only the description has to be readable.
func (c *snapshotCheck) At(ctx context.Context, engine *fold.Engine) error {
	at := engine.World().Position.Sequence
	if c.listed[at] == 0 {
		return nil
	}
	var (
		scope     fold.Scope
		described int
		passed    bool
		problem   error
	)
	usable := func(snapshot eventlog.Snapshot) bool {
		if snapshot.Position.Sequence != at {
			passed = true
			return true
		}
		described++
		scope.Projections = products.Rules.Restorable(snapshot.Rules, events.Projections()...)
		return len(scope.Projections) > 0
	}
	compare := func(lines eventlog.Lines) error {
		if passed {
			return nil
		}
		restored, err := products.Rules.Restore(scope, lines)
		if err != nil {
			return err
		}
		if part := restored.Difference(engine); part != "" {
			return fmt.Errorf("it differs from the facts in %s", part)
		}
		return errNextSnapshot
	}
	c.log.Restore(ctx, at, usable, compare, func(err error) {
		if !passed && described > 0 && !errors.Is(err, errNextSnapshot) {
			problem = err
		}
	})
	if problem == nil && described < c.listed[at] {
		problem = fmt.Errorf("the snapshot at fact %d is unusable: its description is damaged", at)
	}
	if problem == nil || errors.Is(problem, eventlog.ErrUnavailable) {
		return problem
	}
	// A running worker may have removed it meanwhile.
	now, err := countSnapshots(ctx, c.log.Hub())
	if now[at] >= c.listed[at] {
		c.bad[at] = problem.Error()
	}
	return err
}

// Conclude removes the bad snapshots, and returns the fact of the first and a sentence that names them all.
func (c *snapshotCheck) Conclude(ctx context.Context) (first uint64, problem string) {
	facts := slices.Sorted(maps.Keys(c.bad))
	if len(facts) == 0 {
		return 0, ""
	}
	var clauses []string
	for _, fact := range facts {
		clauses = append(clauses, c.bad[fact])
	}
	outcome := "A bad snapshot is only a cache, and is removed unless the store is read-only"
	if err := damage.RemoveSnapshots(ctx, c.log.Hub(), func(fact uint64) bool { return c.bad[fact] != "" }); err != nil {
		outcome = "It could not be removed: " + err.Error()
	}
	return facts[0], fmt.Sprintf("%s (stream OBJ_%s). %s", strings.Join(clauses, "; "), streams.Name(c.log.Hub().Name(), "snapshots"), outcome)
}
