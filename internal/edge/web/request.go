package web

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// A request is what a client asked for, checked.
type request struct {
	// log is nil on a route without a hub.
	log *eventlog.Log
	// head is the last fact when the request was read. past is nil for a route that reads the log itself.
	head         uint64
	past         *query.Past
	at, from, to replay.Point
	// zone is that of points which have none of their own.
	zone *time.Location
	// query holds the filter, the states and the events.
	query                       replay.Query
	of                          events.Entity
	item, format                string
	search, after               string
	limit, alike                int
	newestFirst, fine, episodes bool
	sequence                    uint64
}

func (rt route) parse(r *http.Request) (*request, error) {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	parsed := &request{limit: defaultLimit, zone: time.UTC}
	for _, p := range rt.parameters {
		text := r.PathValue(p.name)
		if !rt.inPath(p.name) {
			if len(given[p.name]) > 1 && !p.list {
				return nil, refuse(http.StatusBadRequest, "%s: give it once", p.name)
			}
			text = strings.Join(given[p.name], ",")
			given.Del(p.name)
		}
		if err := p.read(parsed, text); err != nil {
			return nil, refuse(http.StatusBadRequest, "%s: %v", p.name, err)
		}
	}
	// A misspelt filter would otherwise pass for an answer.
	if len(given) > 0 {
		return nil, refuse(http.StatusBadRequest, "this route has no parameter %q", slices.Sorted(maps.Keys(given))[0])
	}
	if parsed.of == ofCluster && parsed.query.Namespace != "" {
		return nil, refuse(http.StatusBadRequest, "namespace: a cluster has none")
	}
	return parsed, nil
}

// read parses a request, opens its hub's log, and checks the facts that it names against that.
func (s *Site) read(ctx context.Context, rt route, r *http.Request) (*request, error) {
	parsed, err := rt.parse(r)
	if err != nil || !rt.inPath("hub") {
		return parsed, err
	}
	hub, err := s.Store.Hub(r.PathValue("hub"))
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	if parsed.log, err = hub.Log(ctx); err != nil {
		return nil, err
	}
	head, err := parsed.log.Head(ctx)
	if err != nil {
		return nil, err
	}
	parsed.head = head.Sequence
	at, _ := parsed.at.Fact()
	to, _ := parsed.to.Fact()
	named := max(parsed.sequence, at, to)
	if from, _ := parsed.from.Fact(); parsed.of != "" || rt.spans {
		// A list may start after the last fact, but a timeline needs the time of its start.
		named = max(named, from)
	}
	return parsed, parsed.checkExists(named)
}

func (r *request) checkExists(fact uint64) error {
	if fact > r.head {
		return refuse(http.StatusNotFound, "there is no fact %d: the log ends at %d", fact, r.head)
	}
	return nil
}

func (r *request) finds(name string) bool {
	return strings.Contains(strings.ToLower(name), strings.ToLower(r.search))
}
