package web

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/workers"
)

type listedDecision struct {
	Event struct {
		ID string `json:"id"`
	} `json:"event"`
}

type listPage[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next"`
}

// listAll returns the ids of the decisions on all pages.
func (f *fixture) listAll(query string, limit int) (ids []string) {
	for after, more := "", true; more; more = after != "" {
		page := ask[listPage[listedDecision]](f, fmt.Sprintf("/decisions?%s&limit=%d&after=%s", query, limit, after))
		for _, item := range page.Items {
			ids = append(ids, item.Event.ID)
		}
		after = page.Next
	}
	return ids
}

func TestPagesOfDecisionsAddUpToTheHistoryInBothOrders(t *testing.T) {
	t.Parallel()
	// The story makes the log longer than the first span of a search from its end.
	f := serve(t, calm, troubled, sim.Story(minute(61)))
	for text, query := range map[string]replay.Query{
		"":                                       {},
		"from=" + point(25) + "&to=" + point(45): {From: replay.AtTime(minute(25)), To: replay.AtTime(minute(45))},
		"from=60&entity=policy-cluster":          {From: replay.AtFact(60), Filter: events.Filter{Entities: []events.Entity{events.EntityPolicyCluster}}},
	} {
		var want []string
		for _, entry := range logtest.Collect(t, replay.History(t.Context(), f.Hub, query)) {
			want = append(want, entry.ID().String())
		}
		if len(want) < 10 {
			t.Fatalf("%q selects only %d decisions", text, len(want))
		}
		limit := len(want) / 5
		equal(t, f.listAll(text, limit), want)
		slices.Reverse(want)
		equal(t, f.listAll(text+"&order=newest", limit), want)
		equal(t, f.listAll(text+"&order=newest", maxLimit), want)
	}
}

func TestPagesOfStateAreOfOneMomentWhileTheLogGrows(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	whole := ask[listPage[jsontext.Value]](f, "/state?limit=1000")
	paged := ask[listPage[jsontext.Value]](f, "/state?limit=7")
	simtest.Record(t, f.Hub, troubled)
	for paged.Next != "" {
		page := ask[listPage[jsontext.Value]](f, "/state?limit=7&after="+paged.Next)
		paged.Items, paged.Next = append(paged.Items, page.Items...), page.Next
	}
	equal(t, paged, whole)
	equal(t, ask[listPage[events.Key]](f, "/state?state=noncompliant&cluster=edge-2").Items,
		[]events.Key{{Entity: events.EntityPolicyCluster, Namespace: "security", Name: "signed-images", Cluster: "edge-2"}})
}

func (f *fixture) checkResult(at replay.Point) {
	fold := logtest.Must(replay.FoldAt(f.t.Context(), f.log(), at, replay.Options{FromStart: true}))(f.t)
	equal(f.t, ask[jsontext.Value](f, "/result?at="+at.String()), fold.State().Result())
}

func TestStatesAreThoseOfAReplay(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	f.checkResult(replay.Point{})
	simtest.Record(t, f.Hub, troubled)
	var requests sync.WaitGroup
	for _, at := range []replay.Point{{}, replay.AtFact(150), replay.AtFact(0), replay.AtTime(minute(41)), replay.AtFact(90), {}} {
		requests.Go(func() { f.checkResult(at) })
	}
	requests.Wait()

	logtest.Check(t, f.JetStream.DeleteStream(t.Context(), "fleetfold_default_facts"))
	for _, projection := range slices.DeleteFunc(events.Projections(), events.Projection.Optional) {
		logtest.Check(t, f.JetStream.DeleteStream(t.Context(), "fleetfold_default_"+string(projection)))
	}
	simtest.Record(t, f.Hub, sim.Story(start))
	f.checkResult(replay.Point{})
	f.checkResult(replay.AtFact(150))
}

func TestTheOverviewSaysWhatIsWrongSinceWhenAndWhere(t *testing.T) {
	t.Parallel()
	f := serve(t, calm, troubled)
	concerns := func(query string) (lines []string) {
		for _, c := range ask[overview](f, "/overview"+query).Attention {
			lines = append(lines, fmt.Sprint(c.Type, " ", events.QualifiedName(c.Namespace, c.Name), " ", c.Since.Sub(start), " ", c.Clusters))
		}
		return lines
	}
	equal(t, concerns(""), []string{
		"BudgetBreached storefront 41m0s [west-1 west-2]", "NonCompliant security/signed-images 30m0s [edge-2 west-2]",
		"Stuck storefront 23m0s [west-2]", "Failing staging/storefront 55m0s [edge-1]", "TooFewClusters storefront 42m0s []", "HubDisagrees storefront 40m0s [west-1]",
	})
	equal(t, concerns("?at="+point(5)), []string{})
	equal(t, concerns("?at="+point(26)), []string{"Failing storefront 25m0s [west-2]"})
	equal(t, concerns("?search=EDGE-2"), []string{"NonCompliant security/signed-images 30m0s [edge-2]"})
	narrowed := ask[overview](f, "/overview?search=west-2").Attention[2]
	equal(t, []any{narrowed.Cause, narrowed.Since}, []any{"a pod runs an unsigned image", minute(45)})

	o := ask[overview](f, "/overview?limit=1")
	equal(t, o.Totals, totals{Attention: 6, Placements: 3, Policies: 1, Clusters: 6})
	equal(t, o.Placements[0].Counts, map[string]int{"Available": 1, "Failing": 1, "Progressing": 1})
	equal(t, o.Clusters, []summary{{Name: "west-2", Health: "Healthy", Counts: map[string]int{"Available": 2, "Failing": 1, "NonCompliant": 1}}})
}

func TestAPrunedLogIsShownFromItsBase(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	const timelinePath = "/timeline?of=placement&name=storefront"
	ask[overview](f, "/overview")
	ask[timeline](f, timelinePath)
	simtest.Play(t, f.Hub, troubled)
	options := archive.PruneOptions{Before: replay.AtTime(minute(27)), Archive: filepath.Join(t.TempDir(), "old.jsonl")}
	logtest.Must(archive.Prune(t.Context(), f.log(), options))(t)
	head := logtest.Must(f.log().Head(t.Context()))(t)
	logtest.Check(t, workers.CatchUp(t.Context(), f.Hub, head.Sequence, workers.Options{}))

	oldest := ask[hubStatus](f, "").Oldest
	f.checkResult(replay.Point{})
	f.checkResult(replay.AtFact(oldest.Sequence))
	f.expect(http.StatusGone, "old.jsonl", hubPath+"/overview?at="+point(5))
	equal(t, ask[overview](f, "/overview").Totals.Attention, 6)
	got := ask[timeline](f, timelinePath)
	equal(t, got.From, oldest.Time)
	equal(t, strings.Join(sketch(got.Rows[0]), " "), "west-2 Failing@"+oldest.Time.Sub(start).String())
	if len(f.listAll("order=newest", 20)) == 0 {
		t.Error("no decision is listed")
	}
}
