package replay_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/workers"
)

// The log grows, the worker is stopped anywhere, and so is the index: in the middle of an update, and without a chance to close.
func TestTheIndexAgreesWithAReplayUnderKills(t *testing.T) {
	t.Parallel()
	for seed := range *randomLogs {
		t.Run(fmt.Sprint("log ", seed), func(t *testing.T) {
			t.Parallel()
			d, source := dice{rand.New(rand.NewPCG(seed, 1))}, logtest.StartUnsynced(t) //nolint:gosec // The test must repeat.
			playRandomLog(t, d, source.Hub)
			facts, hub := source.Facts(t), logtest.Must(source.Store.Hub("growing"))(t)
			dir := filepath.Join(t.TempDir(), "index")
			for stored := 0; stored < len(facts); {
				appender := logtest.Must(hub.Appender(t.Context()))(t)
				for end := min(stored+1+d.IntN(len(facts)/3), len(facts)); stored < end; stored++ {
					logtest.Check(t, appender.Copy(facts[stored]))
				}
				logtest.Check(t, appender.Flush(t.Context()))
				decided := uint64(1 + d.IntN(stored)) //nolint:gosec // It is small.
				logtest.Check(t, workers.CatchUp(t.Context(), hub, decided, workers.Options{}))
				dir = interrupt(t, d, hub, dir)
				checkIndex(t, hub, dir, facts[:1+d.IntN(int(decided))]) //nolint:gosec // It is small.
			}
		})
	}
}

// The placements' decisions are an earlier release's, and say nothing of what this one's rules give.
func TestARefoldAgreesWithAReplayUnderKills(t *testing.T) {
	t.Parallel()
	for seed := range *randomLogs {
		t.Run(fmt.Sprint("log ", seed), func(t *testing.T) {
			t.Parallel()
			d, s := dice{rand.New(rand.NewPCG(seed, 2))}, logtest.StartUnsynced(t) //nolint:gosec // The test must repeat.
			playRandomLog(t, d, s.Hub)
			facts, first := s.Facts(t), s.Decisions(t, events.ProjectionPlacement)[0].Decision
			logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_placement"))
			logtest.Check(t, s.JetStream.DeleteKeyValue(t.Context(), "fleetfold_progress"))
			first.RulesVersion, first.Fact, first.Last = first.RulesVersion-1, uint64(len(facts)), true
			dir := filepath.Join(t.TempDir(), "index")
			x := logtest.Must(index.Open(s.Hub, index.Options{Dir: dir}))(t)
			logtest.Must(x.Update(t.Context()))(t)
			logtest.Check(t, x.Close())
			// From here on, the refold is nearly all that an update has to do.
			s.Publish(t, first)
			for range 5 {
				dir = interrupt(t, d, s.Hub, dir)
			}
			for range 4 {
				checkIndex(t, s.Hub, dir, facts[:1+d.IntN(len(facts))])
			}
		})
	}
}

// interrupt stops an update at some event, and returns the folder that the next process finds.
func interrupt(t *testing.T, d dice, hub *eventlog.Hub, dir string) string {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	image, at, killed := dir, d.Float64(), d.IntN(2) == 0
	x := logtest.Must(index.Open(hub, index.Options{Dir: dir, Progress: func(done, total uint64) {
		if ctx.Err() == nil && float64(done) >= at*float64(total) {
			stop()
			if killed {
				image = filepath.Join(t.TempDir(), "index")
				_ = os.CopyFS(image, os.DirFS(dir)) // A file that goes meanwhile only makes the image worse.
			}
		}
	}}))(t)
	if _, err := x.Update(ctx); err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	logtest.Check(t, x.Close())
	return image
}

// checkIndex compares the state after some facts with their replay's.
func checkIndex(t *testing.T, hub *eventlog.Hub, dir string, facts []events.Fact) {
	x := logtest.Must(index.Open(hub, index.Options{Dir: dir}))(t)
	defer x.Close()
	replayed, log := projector.New(), logtest.Must(hub.Log(t.Context()))(t)
	for _, fact := range facts {
		replayed.Apply(logtest.Must(projector.Parse(fact))(t))
	}
	past, at := logtest.Must(query.NewPast(t.Context(), log, logtest.Must(x.Update(t.Context()))(t)))(t), replayed.Position()
	if !past.Current(at.Sequence, events.Projections()...) && past.Refolded < at.Sequence {
		t.Fatalf("the index does not vouch for fact %d: %+v", at.Sequence, past.Streams)
	}
	state := logtest.Must(past.State(t.Context(), at))(t)
	same(t, fmt.Sprint("the state at fact ", at.Sequence), logtest.Collect(t, state.Items(t.Context(), query.Selection{})), itemsOf(replayed, query.Selection{}))
	document := logtest.Must(state.Document(t.Context()))(t)
	same(t, fmt.Sprint("the document at fact ", at.Sequence), []any{document}, []any{replayed.View().Result()})
	scanned := logtest.Must(query.NewPast(t.Context(), log, logtest.Must(query.Scan(t.Context(), log))(t)))(t)
	same(t, fmt.Sprint("the tallies at fact ", at.Sequence), talliesOf(t, state), talliesOf(t, logtest.Must(scanned.State(t.Context(), at))(t)))
	difference := cmp.Or(logtest.Must(query.Compare(t.Context(), past.Queries, scanned.Queries, at.Sequence))(t), logtest.Must(query.CompareRefolded(t.Context(), log, past.Queries, scanned.Queries))(t))
	if difference != "" {
		t.Errorf("up to fact %d the index differs in %s", at.Sequence, difference)
	}
}

func talliesOf(t *testing.T, state query.State) []query.Tally {
	return slices.SortedFunc(slices.Values(logtest.Collect(t, state.Tallies(t.Context()))), func(a, b query.Tally) int { return a.Compare(b.Key) })
}
