package web

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

const (
	defaultLimit, maxLimit = 100, 1000
	// maxText is above any name or cursor, and well below what a NATS subject may hold.
	maxText = 4096
)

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

func (p parameter) optional() parameter {
	p.required = false
	return p
}

// or returns the parameter with one more choice.
func (p parameter) or(choice string) parameter {
	p.choices = append(slices.Clone(p.choices), choice)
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

func switchParameter(name, about string, field func(*request) *bool) parameter {
	return parameter{name: name, about: about, choices: []string{"true", "false"}, set: func(r *request, value string) error {
		*field(r) = value == "true"
		return nil
	}}
}

func countParameter(name, about string, field func(*request) *int) parameter {
	return parameter{name: name, about: about, number: true, set: func(r *request, value string) error {
		count, err := strconv.Atoi(value)
		if err != nil || count < 1 || count > maxLimit {
			return fmt.Errorf("give a number from 1 to %d", maxLimit)
		}
		*field(r) = count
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
		*field(r), err = replay.ParsePointIn(value, time.Now(), r.zone)
		return err
	}}
}

var (
	atParameter        = pointParameter("at", "The point to show. The default is the present.", func(r *request) *replay.Point { return &r.at })
	fromParameter      = pointParameter("from", "The first point to include.", func(r *request) *replay.Point { return &r.from })
	toParameter        = pointParameter("to", "The last point to include.", func(r *request) *replay.Point { return &r.to })
	namespaceParameter = textParameter("namespace", "The namespace of the thing asked about.", func(r *request) *string { return &r.query.Namespace })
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
		name: "of", about: "What the name is of.", choices: []string{"placement", "policy", "cluster", "work", "run"}, required: true,
		set: func(r *request, value string) error { r.of = events.Entity(value); return nil },
	}
	orderParameter = parameter{
		name: "order", about: "Which come first. The default is the oldest.", choices: []string{"oldest", "newest"},
		set: func(r *request, value string) error { r.newestFirst = value == "newest"; return nil },
	}
	limitParameter = countParameter("limit", fmt.Sprintf("The most entries of a list, up to %d. The default is %d.", maxLimit, defaultLimit),
		func(r *request) *int { return &r.limit })
	alikeParameter       = countParameter("alike", "The most concerns of each group. The default is all.", func(r *request) *int { return &r.alike })
	transitionsParameter = switchParameter("transitions", "Only changes of state, a cluster's becoming unreachable or reachable included.",
		func(r *request) *bool { return &r.query.Transitions })
	clusterScopedParameter = switchParameter("clusterScoped", "Only keys without a namespace.", func(r *request) *bool { return &r.query.ClusterScoped })
	fineParameter          = switchParameter("fine",
		"Tell apart the steps of a rollout and the time in which a cluster is Unreachable, add up each row's times, and give a cluster its health and its works.",
		func(r *request) *bool { return &r.fine })
	episodesParameter = switchParameter("episodes", "List each time that a policy was NonCompliant on a cluster.", func(r *request) *bool { return &r.episodes })
	formatParameter   = parameter{
		name: "format", about: "The default is json.", choices: []string{"json", "html", "csv", "oscal"},
		set: func(r *request, value string) error { r.format = value; return nil },
	}
	// A route lists this before its points.
	zoneParameter = parameter{
		name: "tz", about: "The IANA zone of points that are given without an offset. The default is UTC.",
		set: func(r *request, value string) (err error) {
			if r.zone, err = time.LoadLocation(value); err != nil {
				return fmt.Errorf("%q is not a zone such as Europe/Paris", value)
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
