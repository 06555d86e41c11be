package replay_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/pasttest"
	"github.com/fleetfold/fleetfold/internal/index/remote"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/workers"
)

var randomLogs = flag.Uint64("logs", 2, "how many random logs to compare answers on")

// An inquiry asks about one log, in whatever shape its store is.
type inquiry struct {
	dice
	store *logtest.Server
	// intact is a copy that keeps every fact and has no cache. It gives the whole answers.
	intact    *eventlog.Log
	facts     []events.Fact
	decisions []replay.Entry
	// base is the last fact that is pruned from the store.
	base events.Position
	// past, unless nil, answers about the store from an index.
	past *query.Past
}

func TestAFilteredAnswerIsTheWholeAnswerFiltered(t *testing.T) {
	t.Parallel()
	for seed := range *randomLogs {
		t.Run(fmt.Sprint("log ", seed), func(t *testing.T) {
			t.Parallel()
			q := newInquiry(t, seed)
			for _, shape := range []struct {
				name    string
				reshape func(*testing.T)
			}{
				{"without caches", q.dropCaches},
				{"with caches", q.buildCaches},
				{"pruned", func(t *testing.T) { q.prune(t); q.dropCaches(t) }},
				{"pruned, with caches", q.buildCaches},
			} {
				t.Run(shape.name, func(t *testing.T) {
					shape.reshape(t)
					q.compareStates(t)
					q.compareHistories(t)
					q.compareReports(t)
					q.compareWithScan(t)
				})
			}
		})
	}
}

func newInquiry(t *testing.T, seed uint64) *inquiry {
	q := &inquiry{dice: dice{rand.New(rand.NewPCG(seed, 0))}, store: logtest.StartUnsynced(t)} //nolint:gosec // The test must repeat.
	playRandomLog(t, q.dice, q.store.Hub)
	q.facts = q.store.Facts(t)
	var exported strings.Builder
	logtest.Must(archive.Export(t.Context(), q.log(t), &exported, nil))(t)
	intact := logtest.StartUnsynced(t).Hub
	logtest.Must(archive.Restore(t.Context(), intact, strings.NewReader(exported.String()), nil))(t)
	q.intact = logtest.Must(intact.Log(t.Context()))(t)
	q.decisions = logtest.Collect(t, replay.History(t.Context(), intact, replay.Query{}))
	return q
}

func (q *inquiry) log(t *testing.T) *eventlog.Log {
	return logtest.Must(q.store.Hub.Log(t.Context()))(t)
}

func (q *inquiry) context(t *testing.T) context.Context {
	if q.past == nil {
		return t.Context()
	}
	return query.With(t.Context(), q.past)
}

func (q *inquiry) dropCaches(t *testing.T) {
	q.past = nil
	for name := range q.store.JetStream.StreamNames(t.Context()).Name() {
		if strings.HasSuffix(name, "_snapshots") {
			logtest.Check(t, q.store.JetStream.DeleteStream(t.Context(), name))
		}
	}
}

func (q *inquiry) buildCaches(t *testing.T) {
	q.foldWhole(t, func(fold *projector.Fold) {
		if position := fold.Position(); position.Sequence > q.base.Sequence && q.IntN(20) == 0 {
			snapshot := eventlog.Snapshot{Position: position, Rules: projector.Rules(), Coverage: fold.Coverage()}
			logtest.Check(t, q.store.Hub.SaveSnapshot(t.Context(), snapshot, fold.Snapshot()))
		}
	})
	// Through another process, so that the answers cross the wire too.
	pasttest.Serve(t, q.store)
	var client *remote.Client
	logtest.Eventually(t, "the index is offered", func() bool {
		client, _ = remote.Open(t.Context(), q.store.Folder.Conn(), q.store.Hub.Name())
		return client != nil
	})
	q.past = logtest.Must(query.NewPast(t.Context(), q.log(t), client))(t)
}

// compareWithScan holds the index against its twin, in what the other comparisons do not ask.
func (q *inquiry) compareWithScan(t *testing.T) {
	if q.past == nil {
		return
	}
	log := q.log(t)
	scan := logtest.Must(query.Scan(t.Context(), log))(t)
	from, _ := q.points()
	for _, through := range []uint64{q.past.Head.Sequence, logtest.Must(from.Resolve(t.Context(), log))(t)} {
		if difference := logtest.Must(query.Compare(t.Context(), q.past.Queries, scan, through))(t); difference != "" {
			t.Errorf("up to fact %d the index differs in %s", through, difference)
		}
	}
	later := slices.DeleteFunc(slices.Clone(q.decisions), func(e replay.Entry) bool { return e.Fact <= q.base.Sequence })
	for range 6 {
		a, b := pick(q.dice, later...), pick(q.dice, later...)
		tracks := query.Selection{Filter: events.Filter{Name: sometimes(q.dice, a.Change.Name)}, Removed: sometimes(q.dice, true)}.
			Between(pick(q.dice, q.base.Sequence, min(a.Fact, b.Fact)), pick(q.dice, query.End, max(a.Fact, b.Fact)))
		same(t, fmt.Sprintf("the tracks of %+v", tracks), logtest.Collect(t, q.past.Tracks(t.Context(), tracks)), logtest.Collect(t, scan.Tracks(t.Context(), tracks)))
	}
	for range 6 {
		entry := pick(q.dice, later...)
		options := explain.Options{At: replay.AtFact(pick(q.dice, entry.Fact, q.past.Head.Sequence))}
		same(t, "the explanation of "+entry.Change.String(),
			[]explain.Explanation{logtest.Must(explain.Key(q.context(t), log, entry.Change.Key, options))(t)},
			[]explain.Explanation{logtest.Must(explain.Key(t.Context(), log, entry.Change.Key, options))(t)})
	}
}

func (q *inquiry) prune(t *testing.T) {
	q.base = logtest.Must(archive.Prune(t.Context(), q.log(t), archive.PruneOptions{
		Before:  replay.AtFact(q.facts[len(q.facts)/4+q.IntN(len(q.facts)/2)].Sequence),
		Archive: filepath.Join(t.TempDir(), "pruned.jsonl"),
		Decide: func(ctx context.Context, through uint64) error {
			return workers.CatchUp(ctx, q.store.Hub, through, workers.Options{})
		},
	}))(t).Through
}

func (q *inquiry) foldWhole(t *testing.T, after func(*projector.Fold)) {
	fold := projector.New()
	for _, fact := range q.facts {
		fold.Apply(logtest.Must(projector.Parse(fact))(t))
		after(fold)
	}
}

// points draws a range after the base, each end as a fact, a fact's time, or a time between facts.
func (q *inquiry) points() (from, to replay.Point) {
	later := slices.DeleteFunc(slices.Clone(q.facts), func(f events.Fact) bool { return !f.Time.After(q.base.Time) })
	first := q.IntN(len(later))
	a, b := later[first], pick(q.dice, later[first:]...)
	from = pick(q.dice, replay.AtFact(a.Sequence), replay.AtTime(a.Time), replay.AtTime(a.Time.Add(-time.Millisecond)))
	return from, pick(q.dice, replay.Point{}, replay.AtFact(b.Sequence), replay.AtTime(b.Time), replay.AtTime(b.Time.Add(time.Minute)))
}

// compareStates asks for each name at one of the facts that changed its keys.
func (q *inquiry) compareStates(t *testing.T) {
	type subject struct {
		entity events.Entity
		name   string
	}
	changes := map[subject][]replay.Entry{}
	var subjects []subject
	for _, entry := range q.decisions {
		if s := (subject{entry.Change.Entity, entry.Change.Name}); entry.Fact > q.base.Sequence {
			changes[s] = append(changes[s], entry)
			if len(changes[s]) == 1 {
				subjects = append(subjects, s)
			}
		}
	}
	asked := map[uint64][]query.Selection{}
	for _, s := range subjects {
		entry := pick(q.dice, changes[s]...)
		asked[entry.Fact] = append(asked[entry.Fact], query.Selection{
			Filter: events.Filter{
				Projections: sometimes(q.dice, []events.Projection{entry.Projection}),
				Name:        pick(q.dice, "", s.name), Namespace: sometimes(q.dice, entry.Change.Namespace), Cluster: sometimes(q.dice, entry.Change.Cluster),
			},
			ClusterScoped: sometimes(q.dice, entry.Change.Namespace == ""), States: sometimes(q.dice, []string{entry.Change.State}),
			From: sometimes(q.dice, entry.Change.Key),
		})
	}
	ctx, past, err := query.Of(q.context(t), q.log(t))
	logtest.Check(t, err)
	q.foldWhole(t, func(whole *projector.Fold) {
		for _, selection := range asked[whole.Position().Sequence] {
			state := logtest.Must(past.State(ctx, whole.Position(), selection.Reads()...))(t)
			same(t, fmt.Sprintf("%+v at fact %d", selection, whole.Position().Sequence), logtest.Collect(t, state.Items(ctx, selection)), itemsOf(whole, selection))
		}
	})
}

func itemsOf(fold *projector.Fold, selection query.Selection) (items []query.Item) {
	for _, projection := range events.Projections() {
		for key, value := range fold.View(projection).All() {
			if selection.Has(projection, key) && selection.HasState(value.State()) && key.Compare(selection.From) >= 0 {
				items = append(items, query.Item{Projection: projection, Key: key, Value: value})
			}
		}
	}
	slices.SortFunc(items, func(a, b query.Item) int { return a.Compare(b.Key) })
	return items
}

func (q *inquiry) compareHistories(t *testing.T) {
	whole := logtest.Collect(t, replay.History(q.context(t), q.store.Hub, replay.Query{}))
	pruned := func(e replay.Entry) bool { return e.Fact <= q.base.Sequence }
	same(t, "the history after the base", slices.DeleteFunc(slices.Clone(whole), pruned), slices.DeleteFunc(slices.Clone(q.decisions), pruned))
	transitions := map[string]bool{}
	for _, entry := range logtest.Collect(t, replay.History(q.context(t), q.store.Hub, replay.Query{Transitions: true})) {
		transitions[entry.ID().String()] = true
	}
	for i := range 12 {
		asked := q.query(whole)
		if i%4 == 0 {
			asked = replay.Query{Filter: events.Filter{Cluster: pick(q.dice, randomClusters...)}, From: asked.From}
		}
		var want []replay.Entry
		replaced := events.State{}
		for _, entry := range whole {
			if selects(asked, entry, replaced[entry.Change.Key]) && (!asked.Transitions || transitions[entry.ID().String()]) {
				want = append(want, entry)
			}
			replaced.Apply(entry.Change)
		}
		asked.NewestFirst = q.past != nil && i%2 == 1
		if asked.NewestFirst {
			slices.Reverse(want)
		}
		same(t, fmt.Sprintf("%+v from %s to %s", asked, asked.From, asked.To), logtest.Collect(t, replay.History(q.context(t), q.store.Hub, asked)), want)
	}
}

// query draws its filters from one decision, so that they are likely to select something.
func (q *inquiry) query(whole []replay.Entry) replay.Query {
	like := pick(q.dice, whole...)
	asked := replay.Query{
		Filter: events.Filter{
			Projections: sometimes(q.dice, []events.Projection{like.Projection}),
			Entities:    sometimes(q.dice, []events.Entity{like.Change.Entity, events.EntityWarning}),
			Namespace:   sometimes(q.dice, like.Change.Namespace),
			Name:        pick(q.dice, "", like.Change.Name),
			Cluster:     sometimes(q.dice, randomClusters...),
		},
		ClusterScoped: sometimes(q.dice, like.Change.Namespace == ""),
		States:        sometimes(q.dice, []string{strings.ToLower(like.Change.State)}),
		Events:        sometimes(q.dice, []events.KeyEvent{like.Change.Event}, []events.KeyEvent{events.KeyRemoved}),
		Transitions:   sometimes(q.dice, true),
	}
	if q.IntN(4) > 0 {
		asked.From, asked.To = q.points()
	}
	return asked
}

func selects(asked replay.Query, entry replay.Entry, replaced events.Value) bool {
	change, anyCluster := entry.Change, asked.Filter
	anyCluster.Cluster = ""
	return anyCluster.Matches(entry.Projection, change.Key) && (!asked.ClusterScoped || change.Namespace == "") &&
		(asked.Cluster == "" || change.Cluster == asked.Cluster || names(change.Value, asked.Cluster) || names(replaced, asked.Cluster)) &&
		(asked.States == nil || slices.Contains(asked.States, strings.ToLower(change.State))) &&
		(asked.Events == nil || slices.Contains(asked.Events, change.Event)) &&
		order(entry, asked.From) >= 0 && order(entry, asked.To) <= 0
}

func names(value events.Value, cluster string) bool {
	switch value := value.(type) {
	case *events.Eviction:
		return value.Cluster == cluster
	case *events.Warning:
		return slices.Contains(value.Clusters, cluster)
	}
	return false
}

// order is 0 for a point that sets no bound.
func order(entry replay.Entry, point replay.Point) int {
	if fact, isFact := point.Fact(); isFact {
		return cmp.Compare(entry.Fact, fact)
	}
	if moment, isTime := point.Time(); isTime {
		return entry.Time.Compare(moment)
	}
	return 0
}

func (q *inquiry) compareReports(t *testing.T) {
	for _, clusters := range [][]string{nil, pick(q.dice, []string{"a"}, []string{"web"}, []string{"b", "d"})} {
		var all report.Options
		all.From, all.To = q.points()
		some, log := all, q.log(t)
		some.Clusters = clusters
		what := fmt.Sprintf(" on %v from %s to %s", clusters, all.From, all.To)
		unwanted := func(cluster string) bool { return clusters != nil && !slices.Contains(clusters, cluster) }

		compliance := logtest.Must(report.Compliance(q.context(t), log, report.ComplianceOptions{Options: some}))(t)
		whole := logtest.Must(report.Compliance(q.context(t), q.intact, report.ComplianceOptions{Options: all}))(t)
		same(t, "the gaps"+what, compliance.Unobserved, whole.Unobserved)
		same(t, "compliance"+what, compliance.Rows, slices.DeleteFunc(whole.Rows, func(r report.ComplianceRow) bool { return unwanted(r.Cluster) }))
		for _, r := range compliance.Rows {
			if sum := r.Compliant + r.NonCompliant + r.Pending + r.Unknown + r.Unreachable + r.Disabled + r.Absent + r.Unobserved; time.Duration(sum) != r.Duration() {
				t.Errorf("compliance%s: the times of %+v do not add up to its span", what, r)
			}
		}

		evictions := logtest.Must(report.Evictions(q.context(t), q.intact, all))(t).Rows
		same(t, "evictions"+what, logtest.Must(report.Evictions(q.context(t), log, some))(t).Rows,
			slices.DeleteFunc(evictions, func(r report.EvictionRow) bool { return unwanted(r.Cluster) }))

		q.compareRollouts(t, "rollouts"+what, logtest.Must(report.Rollouts(q.context(t), log, some))(t).Rows, all, unwanted)
	}
}

func (q *inquiry) compareRollouts(t *testing.T, what string, got []report.Rollout, all report.Options, unwanted func(string) bool) {
	gaps := logtest.Must(replay.OpenWindow(q.context(t), q.intact, events.ProjectionPlacement, all.From, all.To))(t).Gaps
	for _, r := range got {
		if want := gaps.Within(r.Span).Duration(); time.Duration(r.Unobserved) != want {
			t.Errorf("%s: %+v has %s unobserved, not %s", what, r, time.Duration(r.Unobserved), want)
		}
	}
	for _, want := range logtest.Must(report.Rollouts(q.context(t), q.intact, all))(t).Rows {
		want.Slowest = slices.DeleteFunc(want.Slowest, func(c report.ClusterTime) bool { return unwanted(c.Cluster) })
		i := slices.IndexFunc(got, func(r report.Rollout) bool {
			sameStart := r.Trigger == report.TriggerPruned && !want.From.After(r.From) || r.From.Equal(want.From) && r.Trigger == want.Trigger
			return sameStart && r.To.Equal(want.To) && r.Outcome == want.Outcome && r.Namespace == want.Namespace && r.Placement == want.Placement
		})
		switch {
		// A row does not list every cluster that it reached, nor is a pruned one known to have reached any.
		case i < 0 && unwanted("") && (len(want.Slowest) == 0 || !want.From.After(q.base.Time)):
		case i < 0:
			t.Errorf("%s: %+v is missing", what, want)
		default:
			if got[i].Trigger != report.TriggerPruned {
				same(t, what, got[i:i+1], []report.Rollout{want})
			}
			got = slices.Delete(got, i, i+1)
		}
	}
	if len(got) > 0 {
		t.Errorf("%s: the whole report lacks %+v", what, got)
	}
}

// same compares two lists by their JSON, and reports the first difference.
func same[T any, S ~[]T](t *testing.T, what string, got, want S) {
	t.Helper()
	text := func(list S, i int) string {
		if i >= len(list) {
			return "nothing"
		}
		if entry, ok := any(list[i]).(replay.Entry); ok {
			return fmt.Sprintf("fact %d: %s", entry.Fact, entry.Data)
		}
		return string(logtest.Must(events.Marshal(list[i]))(t))
	}
	for i := range max(len(got), len(want)) {
		if text(got, i) != text(want, i) {
			t.Errorf("%s, item %d:\n got %s\nwant %s", what, i, text(got, i), text(want, i))
			return
		}
	}
}
