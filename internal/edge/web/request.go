package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

const (
	defaultLimit, maxLimit = 100, 1000
	// maxText is above any name or cursor, and well below what a NATS subject may hold.
	maxText = 4096
)

// A request is what a client asked for, checked.
type request struct {
	// log is nil on a route without a hub.
	log *eventlog.Log
	// head is the last fact when the request was read. past is nil for a route that reads the log itself.
	head         uint64
	past         *query.Past
	at, from, to replay.Point
	// query holds the filter, the states and the events.
	query         replay.Query
	of, item      string
	search, after string
	limit         int
	newestFirst   bool
	sequence      uint64
}

// A parameter is read from the query, or from the path if that names it.
type parameter struct {
	name, about string
	// choices, unless empty, are all the values that it takes.
	choices []string
	// list allows several values, separated by commas.
	list, required, number bool
	set                    func(r *request, value string) error
}

func (p parameter) needed() parameter {
	p.required = true
	return p
}

func (p parameter) single(about string) parameter {
	p.list, p.about = false, about
	return p
}

func textParameter(name, about string, field func(*request) *string) parameter {
	return parameter{name: name, about: about, set: func(r *request, value string) error {
		*field(r) = value
		return nil
	}}
}

func listParameter[T ~string](name, about string, choices []T, field func(*request) *[]T) parameter {
	p := parameter{name: name, about: about, list: true, set: func(r *request, value string) error {
		*field(r) = append(*field(r), T(value))
		return nil
	}}
	for _, choice := range choices {
		p.choices = append(p.choices, string(choice))
	}
	return p
}

func pointParameter(name, about string, field func(*request) *replay.Point) parameter {
	about += " A point is a fact sequence, an RFC 3339 time, a date, or an age such as 2h."
	return parameter{name: name, about: about, set: func(r *request, value string) (err error) {
		*field(r), err = replay.ParsePoint(value, time.Now())
		return err
	}}
}

var (
	atParameter        = pointParameter("at", "The point to show. The default is the present.", func(r *request) *replay.Point { return &r.at })
	fromParameter      = pointParameter("from", "The first point to include.", func(r *request) *replay.Point { return &r.from })
	toParameter        = pointParameter("to", "The last point to include.", func(r *request) *replay.Point { return &r.to })
	namespaceParameter = textParameter("namespace", "The namespace of the placement or policy.", func(r *request) *string { return &r.query.Namespace })
	nameParameter      = textParameter("name", "The name of the thing asked about.", func(r *request) *string { return &r.query.Name })
	clusterParameter   = textParameter("cluster", "The name of a cluster.", func(r *request) *string { return &r.query.Cluster })
	itemParameter      = textParameter("item", "The key's item.", func(r *request) *string { return &r.item })
	searchParameter    = textParameter("search", "Only names that hold this text, in any letter case.", func(r *request) *string { return &r.search })
	afterParameter     = textParameter("after", "The member next of the page before.", func(r *request) *string { return &r.after })
	entityParameter    = listParameter("entity", "Only keys of these entities.", events.Entities(), func(r *request) *[]events.Entity { return &r.query.Entities })
	stateParameter     = listParameter("state", "Only these states, in any letter case.", nil, func(r *request) *[]string { return &r.query.States })
	eventParameter     = listParameter("event", "Only keys to which this happened.",
		[]events.KeyEvent{events.KeyAdded, events.KeyChanged, events.KeyRemoved}, func(r *request) *[]events.KeyEvent { return &r.query.Events })
	ofParameter = parameter{
		name: "of", about: "What the name is of.", choices: []string{ofPlacement, ofPolicy, ofCluster}, required: true,
		set: func(r *request, value string) error { r.of = value; return nil },
	}
	orderParameter = parameter{
		name: "order", about: "Which come first. The default is the oldest.", choices: []string{"oldest", "newest"},
		set: func(r *request, value string) error { r.newestFirst = value == "newest"; return nil },
	}
	limitParameter = parameter{
		name: "limit", about: fmt.Sprintf("The most entries of a list, up to %d. The default is %d.", maxLimit, defaultLimit), number: true,
		set: func(r *request, value string) (err error) {
			if r.limit, err = strconv.Atoi(value); err != nil || r.limit < 1 || r.limit > maxLimit {
				return fmt.Errorf("give a number from 1 to %d", maxLimit)
			}
			return nil
		},
	}
	sequenceParameter = parameter{
		name: "sequence", about: "The fact's place in the log, from 1.", number: true, required: true,
		set: func(r *request, value string) (err error) {
			if r.sequence, err = strconv.ParseUint(value, 10, 64); err != nil || r.sequence == 0 {
				return errors.New("give a number from 1")
			}
			return nil
		},
	}
)

func (p parameter) read(r *request, text string) error {
	values := []string{text}
	switch {
	case text == "" && p.required:
		return errors.New("this parameter is needed")
	case text == "":
		return nil
	case len(text) > maxText:
		return fmt.Errorf("it is longer than %d bytes", maxText)
	case p.list:
		values = strings.Split(text, ",")
	}
	for _, value := range values {
		if len(p.choices) > 0 && !slices.Contains(p.choices, value) {
			return fmt.Errorf("%q is not one of %s", value, strings.Join(p.choices, ", "))
		}
		if err := p.set(r, value); err != nil {
			return err
		}
	}
	return nil
}

func (rt route) parse(r *http.Request) (*request, error) {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	parsed := &request{limit: defaultLimit}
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
	if from, _ := parsed.from.Fact(); parsed.of != "" {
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
