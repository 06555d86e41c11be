package web

import (
	"context"
	"encoding/base64"
	"net/http"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
)

// A route is one operation of the API. The server and the OpenAPI document are both made from these.
type route struct {
	path, id, summary string
	parameters        []parameter
	// answer is nil for the stream, each of whose events is a result.
	answer func(context.Context, *Site, *request) (any, error)
	result reflect.Type
	// direct is set for a route that reads the log itself, and folds for one that folds it.
	direct, folds bool
	// reportsOnAll is set for one that, without a name, may hold as much in memory as a fold.
	reportsOnAll bool
	// spans is set for one that needs the time of its first point.
	spans bool
}

func (rt route) reporting() route {
	rt.reportsOnAll = true
	return rt.spanning()
}

func (rt route) spanning() route {
	rt.spans = true
	return rt
}

func (rt route) readingTheLog() route {
	rt.direct = true
	return rt
}

func (rt route) folding() route {
	rt.folds = true
	return rt.readingTheLog()
}

func get[T any](path, id, summary string, answer func(*Site, context.Context, *request) (T, error), parameters ...parameter) route {
	return route{
		path: path, id: id, summary: summary, parameters: parameters, result: reflect.TypeFor[T](),
		answer: func(ctx context.Context, s *Site, r *request) (any, error) { return answer(s, ctx, r) },
	}
}

func (rt route) inPath(name string) bool { return strings.Contains(rt.path, "{"+name+"}") }

func routes() []route {
	return append([]route{
		get("/openapi.json", "getDocument", "This document.", (*Site).openAPI),
		get("/hubs", "listHubs", "The hubs that have a log.", (*Site).hubs),
		get("/hubs/{hub}", "getHub", "How far a hub's log reaches, and how well it is being recorded and decided on.", (*Site).status).readingTheLog(),
		get("/hubs/{hub}/position", "getPosition", "The last fact at a point, and whether the hub was observed then. Its sequence is 0 before the first.",
			(*Site).position, zoneParameter, atParameter),
		get("/hubs/{hub}/overview", "getOverview", "What needs attention, and the placements, policies, works, runs and clusters with the troubled ones first.",
			(*Site).overview, atParameter, searchParameter, limitParameter, alikeParameter),
		get("/hubs/{hub}/attention", "getAttention", "What needs attention about one placement, policy, work, run or cluster.",
			(*Site).attention, ofParameter, namespaceParameter, nameParameter.needed(), atParameter, limitParameter, alikeParameter),
		get("/hubs/{hub}/result", "getResult", "The result document. A very large state is refused: page through its keys instead.",
			(*Site).result, atParameter),
		get("/hubs/{hub}/state", "listState", "The value of each key at a point.", (*Site).state,
			atParameter, entityParameter, namespaceParameter, nameParameter, clusterParameter, stateParameter, limitParameter, afterParameter),
		get("/hubs/{hub}/decisions", "listDecisions", "Stored decisions, in the order of the facts that caused them.", (*Site).decisions,
			fromParameter, toParameter, entityParameter, namespaceParameter, nameParameter, clusterParameter, stateParameter, eventParameter,
			transitionsParameter, clusterScopedParameter, orderParameter, limitParameter, afterParameter),
		{
			path: "/hubs/{hub}/stream", id: "followDecisions", result: reflect.TypeFor[decision](),
			summary:    "Decisions as server-sent events: new ones, or those from a point on. Last-Event-ID resumes under the same filter.",
			parameters: []parameter{fromParameter, entityParameter, namespaceParameter, nameParameter, clusterParameter},
		},
		get("/hubs/{hub}/timeline", "getTimeline", "The state over time of a placement, policy, work or run and of each of its clusters, or of all that is on a cluster.",
			(*Site).timeline, ofParameter, namespaceParameter, nameParameter.needed(), fromParameter, toParameter, atParameter,
			fineParameter, searchParameter, limitParameter, afterParameter),
		get("/hubs/{hub}/edits", "listEdits", "What was changed on the hub and by whom, of one thing or of all that is on a cluster, the newest first.",
			(*Site).edits, ofParameter, namespaceParameter, nameParameter.needed(), fromParameter, toParameter, limitParameter),
		get("/hubs/{hub}/diff", "getDiff", "The net change between two points, of the hub or of one thing.", (*Site).diff,
			ofParameter.optional(), namespaceParameter, nameParameter, fromParameter.needed(), toParameter, limitParameter).reporting(),
		get("/hubs/{hub}/diff/edits", "listEditsBetween", "All that was changed on the hub between two points.", (*Site).editsBetween,
			fromParameter.needed(), toParameter, limitParameter).reporting(),
		get("/hubs/{hub}/member", "getMember", "A cluster at the end of a span, and what happened to it in that, the newest first.",
			(*Site).member, nameParameter.needed(), fromParameter, toParameter, limitParameter).spanning(),
		get("/hubs/{hub}/run", "getRun", "A staged run, with its approvals and who gave them.",
			(*Site).run, namespaceParameter, nameParameter.needed(), atParameter),
		get("/hubs/{hub}/episodes", "listEpisodes", "Each time that a policy was NonCompliant on a cluster in a span.", (*Site).episodes,
			fromParameter, toParameter, namespaceParameter, nameParameter, clusterParameter, searchParameter, limitParameter).reporting(),
		get("/hubs/{hub}/compliance", "sumUpCompliance", "The sums of the compliance report on a span.", (*Site).sums,
			fromParameter, toParameter, namespaceParameter, nameParameter, clusterParameter, searchParameter).reporting(),
		get("/hubs/{hub}/report", "downloadReport", "The compliance report, with its provenance, as a file.", (*Site).report,
			fromParameter, toParameter, namespaceParameter, nameParameter, clusterParameter, episodesParameter, formatParameter).reporting(),
		get("/hubs/{hub}/checkpoint", "getCheckpoint", "The last signed checkpoint.", (*Site).checkpoint).readingTheLog(),
		get("/hubs/{hub}/evidence", "downloadEvidence", "An evidence bundle, which holds the whole log up to the last checkpoint.", (*Site).evidence,
			fromParameter, toParameter, clusterParameter).spanning(),
		get("/hubs/{hub}/explanation", "explain", "Why a key has or had its state. For a decision, give its key, and its fact as the point.",
			(*Site).explanation, entityParameter.single("The key's entity.").or(string(ofCluster)).needed(), namespaceParameter, nameParameter.needed(),
			clusterParameter, itemParameter, atParameter),
		get("/hubs/{hub}/drain", "previewDrain", "The verdicts that draining a cluster would get. Nothing is evicted.",
			(*Site).drain, clusterParameter.needed(), atParameter).folding(),
		get("/hubs/{hub}/facts/{sequence}", "getFact", "One fact, as a structured CloudEvent.", (*Site).fact, sequenceParameter).readingTheLog(),
	}, allHubsRoutes()...)
}

// opaque makes a place in a list into text that fits a URL or a header, and that clients do not rely on.
func opaque(place any) string {
	data, _ := events.Marshal(place) // Places are plain structs.
	return base64.RawURLEncoding.EncodeToString(data)
}

// readOpaque leaves place as it is if there is no text.
func readOpaque(name, text string, place any) error {
	if text == "" {
		return nil
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, place, json.RejectUnknownMembers(true)) != nil {
		return refuse(http.StatusBadRequest, "%s: this route gave out no such value", name)
	}
	return nil
}
