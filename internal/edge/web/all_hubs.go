package web

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/subscribe"
)

const allHubsPrefix = "/all-hubs"

func (rt route) isForAllHubs() bool { return strings.HasPrefix(rt.path, allHubsPrefix) }

func allHubsRoutes() []route {
	at, from, to := momentParameter(atParameter), momentParameter(fromParameter), momentParameter(toParameter)
	const paging = " The limit is each hub's, and its next goes to its own route."
	return []route{
		get(allHubsPrefix+"/overview", "getAllOverviews", "Each hub's coverage and overview.",
			ofEachHub((*Site).hubOverview), at, searchParameter, limitParameter, alikeParameter),
		get(allHubsPrefix+"/state", "listAllStates", "Each hub's coverage, and the value of its keys at a moment."+paging,
			ofEachHub((*Site).state), at, entityParameter, namespaceParameter, nameParameter, clusterParameter, stateParameter, limitParameter),
		get(allHubsPrefix+"/decisions", "listAllDecisions", "Each hub's coverage and stored decisions."+paging,
			ofEachHub((*Site).decisions), from, to, entityParameter, namespaceParameter, nameParameter, clusterParameter, stateParameter,
			eventParameter, orderParameter, limitParameter),
		{
			path: allHubsPrefix + "/stream", id: "followAllDecisions", result: reflect.TypeFor[hubDecision](),
			summary:    "Every hub's decisions as server-sent events, and each change of a hub's coverage. Hubs that appear are followed too.",
			parameters: []parameter{from, entityParameter, namespaceParameter, nameParameter, clusterParameter},
		},
	}
}

// momentParameter is a point's parameter that takes no fact sequence.
func momentParameter(p parameter) parameter {
	set := p.set
	p.about = strings.Replace(p.about, "a fact sequence, ", "", 1)
	p.set = func(r *request, value string) error {
		if err := set(r, value); err != nil {
			return err
		}
		return hubs.CheckPoint(r.last(), r.from)
	}
	return p
}

// last returns the latest point that a request is about. No route has both at and to.
func (r *request) last() replay.Point {
	if r.at.IsHead() {
		return r.to
	}
	return r.at
}

type hubOverview struct {
	overview
	Receivers []eventlog.ReceiverStatus `json:"receivers,omitempty" jsonschema_description:"As in the hub's status. A past moment has none."`
}

func (s *Site) hubOverview(ctx context.Context, r *request) (o hubOverview, err error) {
	o.overview, err = s.overview(ctx, r)
	if err == nil && r.at.IsHead() {
		o.Receivers, err = r.log.Hub().Receivers(ctx)
	}
	return o, err
}

// A lagging answer can leave out the last facts.
type lagging interface{ behind() uint64 }

func (p progress) behind() uint64 { return p.Behind }

// ofEachHub makes the answer about one hub into that about all.
func ofEachHub[T lagging](answer func(*Site, context.Context, *request) (T, error)) func(*Site, context.Context, *request) (hubs.Answer[T], error) {
	return func(s *Site, ctx context.Context, r *request) (hubs.Answer[T], error) {
		names, err := s.Store.KnownHubs(ctx)
		if err != nil {
			return hubs.Answer[T]{}, err
		}
		projections := (&query.Selection{Filter: r.query.Filter}).Reads()
		return hubs.Gather(names, func(part *hubs.Part[T]) error {
			return s.askHub(ctx, part.Hub, *r, func(ctx context.Context, r *request) error {
				if err := part.Assess(ctx, r.past, r.last(), projections); err != nil {
					return err
				}
				value, err := answer(s, ctx, r)
				if err != nil {
					return err
				}
				part.Answer = &value
				// Facts that came while the request was waiting are not held against the worker.
				part.Lack(min(value.behind(), r.head-min(r.head, r.past.Decided(projections...))), r.past.Working)
				part.NoteFolded(r.past, projections)
				return nil
			})
		}), nil
	}
}

// askHub gives a hub a part of the request's time, so that one which hangs leaves some for the hubs that wait for its turn.
func (s *Site) askHub(ctx context.Context, name string, r request, answer func(context.Context, *request) error) error {
	own := route{answer: func(ctx context.Context, _ *Site, r *request) (any, error) { return nil, answer(ctx, r) }}
	queue := s.queueOf(own, &r)
	if queue.Acquire(ctx, 1) != nil {
		return fmt.Errorf("the server was busy, and the request's %s ran out before this hub's turn", s.limits.time)
	}
	defer queue.Release(1)
	limit := s.limits.time / 3
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	log, head, err := hubs.Open(ctx, s.Store, name)
	if err == nil {
		r.log, r.head = log, head.Sequence
		_, err = s.ask(ctx, own, &r, http.Header{})
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("there was no answer within %s: try again, or ask this hub alone", limit)
	}
	return err
}

type hubDecision struct {
	Hub string `json:"hub"`
	decision
}

// subscribeToAll gives its events no id, since all the hubs' positions would soon outgrow a header.
func (s *Site) subscribeToAll(route route, r *http.Request, out *eventStream) (func(context.Context) error, error) {
	ctx, cancel := context.WithTimeout(r.Context(), s.limits.time)
	defer cancel()
	request, err := route.parse(r)
	if err != nil {
		return nil, err
	}
	if r.Header.Get("Last-Event-ID") != "" {
		return nil, refuse(http.StatusBadRequest, "Last-Event-ID: only a single hub's stream can be resumed; give from instead")
	}
	options := subscribe.Options{Filter: request.query.Filter}
	if _, err := subscribe.New(s.Conn, options); err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	follower := &hubs.Follower{
		Conn: s.Conn, Store: s.Store, Options: options, From: &request.from,
		Deliver: func(hub string, delivery subscribe.Delivery) error {
			item, err := newDecision(delivery.Decision, delivery.Change)
			if err != nil {
				return err
			}
			return out.send("decision", "", hubDecision{hub, item})
		},
		Report:   func(coverage hubs.Coverage) error { return out.send("coverage", "", coverage) },
		CaughtUp: func(hub string) error { return out.send("caught-up", "", map[string]string{"hub": hub}) },
	}
	names, err := s.Store.KnownHubs(ctx)
	return func(ctx context.Context) error {
		if err := out.send("hubs", "", hubList{names, s.Hub, s.Archive}); err != nil {
			return err
		}
		_, err := follower.Run(ctx, names)
		return err
	}, err
}
