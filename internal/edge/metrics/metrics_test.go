package metrics

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

var start = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)

// samples are a scrape's values, by series without its prefix and its hub.
type samples map[string]float64

type scraper struct {
	t       *testing.T
	handler http.Handler
}

func export(t *testing.T, server *logtest.Server, only string) scraper {
	exporter := New(server.Folder.Conn(), server.Store, only, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { exporter.Run(ctx) })
	t.Cleanup(func() { cancel(); running.Wait() })
	return scraper{t, exporter.Handler()}
}

var sampleLine = regexp.MustCompile(`(?m)^fleetfold_(\w+)(?:\{hub="([^"]*)",?(.*)\})? (\S+)$`)

func (s scraper) scrape(hub string) samples {
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, "/metrics", nil))
	if response.Code != http.StatusOK {
		s.t.Fatalf("the scrape failed: %s", response.Body)
	}
	all := samples{}
	for _, line := range sampleLine.FindAllStringSubmatch(response.Body.String(), -1) {
		if line[2] == hub {
			all[strings.TrimSpace(line[1]+" "+line[3])] = logtest.Must(strconv.ParseFloat(line[4], 64))(s.t)
		}
	}
	return all
}

// await waits until the default hub's samples other than 0 are those wanted, the log's own aside.
func (s scraper) await(want samples) {
	s.t.Helper()
	var got samples
	defer func() { s.t.Logf("got %v\nwant %v", got, want) }()
	logtest.Eventually(s.t, "the metrics have the wanted values", func() bool {
		got = s.scrape(events.DefaultHub)
		maps.DeleteFunc(got, func(name string, value float64) bool {
			return value == 0 || name == "facts_total" || name == "last_fact_age_seconds"
		})
		return maps.Equal(got, want)
	})
}

func TestGaugesShowThePresentAndCountersWhatFollows(t *testing.T) {
	server, hub := logtest.Start(t), sim.NewHub(start)
	shop := hub.Place("", "shop", sim.PickN(2), "a", "b")
	shop.RollOut("a", "b")
	shop.Guard("minAvailable", 2)
	policy := hub.Govern("security", "audit", "", "", "", "a")
	policy.Report("a", events.Compliant, "")
	hub.Wait(time.Second)
	shop.Evict("old", "a")
	simtest.Play(t, server.Hub, hub.Recording())
	s := export(t, server, "")
	const blocked = `reason="BudgetExhausted",verdict="Blocked"`
	s.await(samples{`placements state="Available"`: 1, `policies state="Compliant"`: 1, "evictions " + blocked: 1})

	hub.Wait(time.Minute)
	policy.Report("a", events.NonCompliant, "")
	hub.Wait(time.Second)
	shop.Evict("new", "b")
	hub.Wait(time.Second)
	hub.Settle("new", events.True)
	shop.Fail("a", "no quota")
	hub.Wait(11 * time.Minute)
	policy.Report("a", events.NonCompliant, "still")
	simtest.Play(t, server.Hub, hub.Recording())
	s.await(samples{
		`placements state="Failing"`: 1, `policies state="NonCompliant"`: 1,
		"evictions " + blocked: 2, "eviction_verdicts_total " + blocked: 1, "eviction_disagreements_total": 1,
		`warnings type="Stuck"`:              1,
		`warnings type="EvictionUnanswered"`: 1, `warnings_raised_total type="EvictionUnanswered"`: 1, `warnings_raised_total type="Stuck"`: 1,
		`warnings type="BudgetBreached"`: 1, `warnings_raised_total type="BudgetBreached"`: 1,
	})
}

func TestAHubCannotAddSeries(t *testing.T) {
	server := logtest.Start(t)
	head := server.Append(t, start, events.Tick{})
	logtest.Must(server.Hub.Publisher(t.Context(), events.ProjectionResources))(t)
	logtest.Check(t, server.Hub.SetProgress(t.Context(), head))
	add := func(projection events.Projection, entity events.Entity, name string, value events.Value) {
		origin := events.Origin{Log: head.Log, Projection: projection, Epoch: "1.0", RulesVersion: 1, Fact: head.Sequence, Time: start}
		server.Decide(t, origin, events.NewChange(events.Key{Entity: entity, Name: name}, nil, value))
	}
	add(events.ProjectionCompliance, events.EntityPolicy, "audit", &events.Policy{Compliant: "Splendid"})
	add(events.ProjectionEviction, events.EntityEviction, "drain", &events.Eviction{Verdict: "Maybe", Reason: "Whim"})
	add(events.ProjectionPlacement, events.EntityFreshness, "placement", &events.Freshness{Stale: true})
	add(events.ProjectionClusters, events.EntityMalformed, "broken", &events.Malformed{})
	export(t, server, "").await(samples{
		`policies state="Other"`: 1, `evictions reason="Other",verdict="Other"`: 1,
		`projection_stale projection="placement"`: 1, "malformed_objects": 1,
	})
}

func TestLagAndAgeNeedNoWorker(t *testing.T) {
	server := logtest.Start(t)
	all, onlyOther := export(t, server, ""), export(t, server, "other")
	server.Append(t, time.Now().Add(-time.Hour), events.Tick{}, events.Tick{})
	server.Hub = logtest.Must(server.Store.Hub("other"))(t)
	server.Append(t, start, events.Tick{})

	logtest.Eventually(t, "the hubs are found", func() bool {
		return all.scrape(events.DefaultHub)["lag_facts"] == 3 && onlyOther.scrape("other")["lag_facts"] == 2
	})
	if got := all.scrape(events.DefaultHub); got["facts_total"] != 3 || got["last_fact_age_seconds"] < 3600 || got["last_fact_age_seconds"] > 7200 {
		t.Errorf("three facts of an hour ago give %v", got)
	}
	if got := onlyOther.scrape(events.DefaultHub); len(got) > 0 {
		t.Errorf("an exporter for another hub gives %v", got)
	}
	up := all.scrape("")["store_up"]
	server.Folder.Close()
	if down, present := all.scrape("")["store_up"]; up != 1 || down != 0 || !present {
		t.Errorf("store_up went from %v to %v", up, down)
	}
}

func TestTheDocsListEveryMetric(t *testing.T) {
	docs := string(logtest.Must(os.ReadFile("../../../docs/metrics.md"))(t))
	for _, f := range families {
		if name := regexp.MustCompile(`fleetfold_\w+`).FindString(f.desc.String()); !strings.Contains(docs, "| `"+name+"` |") {
			t.Errorf("docs/metrics.md lacks %s", name)
		}
	}
}
