package replay_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/replay/whatif"
	"github.com/fleetfold/fleetfold/workers"
)

// Small logs would otherwise have one block of each sort.
func init() { segment.BlockSize = 16 << 10 }

func TestSealingChangesNoAnswer(t *testing.T) {
	t.Parallel()
	for seed := range *randomLogs {
		t.Run(fmt.Sprint("log ", seed), func(t *testing.T) {
			t.Parallel()
			q := newInquiry(t, seed)
			if seed%2 == 1 {
				q.prune(t)
			}
			before := q.record(t, q.store.Hub)
			// This index is never renewed, so it keeps all that is sealed.
			lasting := index.NewFollower(logtest.Must(index.Open(q.store.Hub, index.Options{Dir: filepath.Join(t.TempDir(), "index")}))(t))
			defer lasting.Close()
			logtest.Must(lasting.Update(t.Context()))(t)
			q.seal(t)
			// The twin has all facts in its stream, the seals' too.
			twin := logtest.StartUnsynced(t).Hub
			logtest.Must(archive.Restore(t.Context(), twin, strings.NewReader(q.record(t, q.store.Hub)), nil))(t)
			if after := q.record(t, twin); !strings.HasPrefix(after, before) {
				t.Fatal("the export does not begin with the one from before the seals")
			}
			q.intact = logtest.Must(twin.Log(t.Context()))(t)

			q.dropCaches(t)
			q.compareWithTwin(t)
			q.buildCaches(t)
			q.compareWithTwin(t)
			q.compareStates(t)
			q.compareHistories(t)

			queries := logtest.Must(lasting.Update(t.Context()))(t)
			if !queries.Reach().HasSealed {
				t.Fatal("the index was rebuilt")
			}
			scan := logtest.Must(query.Scan(t.Context(), q.log(t)))(t)
			if difference := logtest.Must(query.Compare(t.Context(), queries, scan, scan.Reach().Head.Sequence))(t); difference != "" {
				t.Errorf("it differs from the streams in %s", difference)
			}
			q.past = logtest.Must(query.NewPast(t.Context(), q.log(t), queries))(t)
			q.compareWithTwin(t)
			q.compareStates(t)
			q.compareHistories(t)
		})
	}
}

func (*inquiry) record(t *testing.T, hub *eventlog.Hub) string {
	var exported strings.Builder
	if fault := logtest.Must(archive.Export(t.Context(), logtest.Must(hub.Log(t.Context()))(t), &exported, nil))(t).Fault; fault != nil {
		t.Fatal(fault)
	}
	return exported.String()
}

// seal makes segments of many sizes, and leaves the log's last part.
func (q *inquiry) seal(t *testing.T) {
	folder, head := segment.Folder(t.TempDir()), q.facts[len(q.facts)-1]
	var result archive.SealResult
	first := slices.IndexFunc(q.facts, func(fact events.Fact) bool { return fact.Sequence > q.base.Sequence })
	for i := first + 10; i < len(q.facts)*7/8; i += 1 + q.IntN(60) {
		keep := archive.Keep{Age: max(head.Time.Sub(q.facts[i].Time)*4/5, time.Second)}
		result = logtest.Must(archive.Seal(t.Context(), q.log(t), archive.SealOptions{Keep: keep, Archive: folder}))(t)
		logtest.Check(t, workers.CatchUp(t.Context(), q.store.Hub, logtest.Must(q.log(t).Head(t.Context()))(t).Sequence, workers.Options{}))
	}
	if result.Sealed == nil || result.Sealed.Segments < 2 {
		t.Fatalf("the log is sealed as %+v", result.Sealed)
	}
	head.Position = logtest.Must(q.log(t).Head(t.Context()))(t)
	if size := logtest.Must(q.log(t).Size(t.Context()))(t); size.Events != head.Sequence-result.Sealed.Through.Sequence {
		t.Fatalf("%d facts are left in the stream, of %d, after %d were sealed", size.Events, head.Sequence, result.Sealed.Through.Sequence)
	}
	if verified := logtest.Must(archive.VerifyLog(t.Context(), q.log(t), archive.VerifyOptions{}))(t); verified.Fault != nil || verified.Facts < head.Sequence-q.base.Sequence {
		t.Fatalf("verify gave %+v, with the fault %v", verified, verified.Fault)
	}
}

// compareWithTwin asks each question of both, and wants the same answer or the same error.
func (q *inquiry) compareWithTwin(t *testing.T) {
	log := q.log(t)
	twinContext, _, err := query.Of(t.Context(), q.intact)
	logtest.Check(t, err)
	ask := func(what string, question func(context.Context, *eventlog.Log) (any, error)) {
		t.Helper()
		got, gotErr := question(q.context(t), log)
		want, wantErr := question(twinContext, q.intact)
		same(t, what, []any{fmt.Sprint(gotErr), got}, []any{fmt.Sprint(wantErr), want})
	}
	later := slices.DeleteFunc(slices.Clone(q.decisions), func(e replay.Entry) bool { return e.Fact <= q.base.Sequence })
	for i := range 3 {
		var options report.Options
		if i > 0 {
			options.From, options.To = q.points()
		}
		span := fmt.Sprintf(" from %s to %s", options.From, options.To)
		ask("compliance"+span, func(ctx context.Context, log *eventlog.Log) (any, error) {
			return report.Compliance(ctx, log, report.ComplianceOptions{Options: options, Episodes: true})
		})
		ask("rollouts"+span, func(ctx context.Context, log *eventlog.Log) (any, error) { return report.Rollouts(ctx, log, options) })
		ask("evictions"+span, func(ctx context.Context, log *eventlog.Log) (any, error) { return report.Evictions(ctx, log, options) })
		ask("the state"+span, func(ctx context.Context, log *eventlog.Log) (any, error) {
			fold, err := replay.FoldAt(ctx, log, options.To, replay.Options{FromStart: i == 0})
			if err != nil {
				return nil, err
			}
			return fold.View().Result(), nil
		})
		ask("a drain"+span, func(ctx context.Context, log *eventlog.Log) (any, error) {
			return whatif.Drain(ctx, log, []string{"a"}, whatif.Options{At: options.To})
		})
	}
	for range 12 {
		entry := pick(q.dice, later...)
		at := pick(q.dice, replay.AtFact(entry.Fact), replay.AtFact(pick(q.dice, later...).Fact), replay.Point{})
		ask(fmt.Sprint("the explanation of ", entry.Change.Key, " at ", at), func(ctx context.Context, log *eventlog.Log) (any, error) {
			return explain.Key(ctx, log, entry.Change.Key, explain.Options{At: at})
		})
		ask(fmt.Sprint("fact ", entry.Fact), func(ctx context.Context, log *eventlog.Log) (any, error) { return log.Fact(ctx, entry.Fact) })
		ask(fmt.Sprint("the fact at ", entry.Time), func(ctx context.Context, log *eventlog.Log) (any, error) { return log.SequenceAt(ctx, entry.Time) })
	}
	for _, entity := range []events.Entity{events.EntityPlacement, events.EntityEviction} {
		ask("the explanations of each "+string(entity), func(ctx context.Context, log *eventlog.Log) (any, error) {
			return explain.Matching(ctx, log, explain.Selector{Filter: events.Filter{Entities: []events.Entity{entity}}}, explain.Options{})
		})
	}
}
