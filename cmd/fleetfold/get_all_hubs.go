package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// gatherStates is [gather] for a question about each hub's state at a point.
func gatherStates[T any](
	a allHubs, at replay.Point, projections []events.Projection, answer func(context.Context, *query.Past, query.State, *hubs.Coverage) (T, error),
) (hubs.Answer[T], error) {
	return gather(a, hubsQuestion{about: at, projections: projections}, func(ctx context.Context, past *query.Past, c *hubs.Coverage) (none T, _ error) {
		position, err := at.Locate(ctx, past.Log)
		if err != nil {
			return none, err
		}
		state, err := past.State(ctx, position, projections...)
		if err != nil {
			return none, err
		}
		c.NoteFolded(past, projections)
		return answer(ctx, past, state, c)
	})
}

func (t *target) getOfAllHubs(a allHubs, at replay.Point, output format) error {
	var found atomic.Bool
	find := func(ctx context.Context, past *query.Past, state query.State, _ *hubs.Coverage) (events.Result, error) {
		if t.plural == "" {
			return query.Result(state.Items(ctx, query.Selection{}))
		}
		f, err := t.find(ctx, past, state)
		switch {
		case err != nil:
		case f.unrecorded:
			err = hubs.NotRecorded(errNoResources.Error())
		case f.doubt != "":
			err = hubs.NotRecorded(fmt.Sprintf("no %s are known, since %s", t.rows, f.doubt))
		case f.found:
			found.Store(true)
		}
		return f.result, err
	}
	var err error
	if output == formatTable {
		err = t.tabulateAllHubs(a, at, find)
	} else {
		err = t.encodeAllHubs(a, at, output, find)
	}
	if t.plural == "" || found.Load() {
		return err
	}
	if t.name != "" && t.plural != "warnings" {
		return absent(a.cmd, err, fmt.Sprintf("%q is not among the %s", t.name, t.rows))
	}
	noteNone(a.cmd, err, "There are no "+t.rows)
	return err
}

type resultFinder = func(context.Context, *query.Past, query.State, *hubs.Coverage) (events.Result, error)

func (t *target) tabulateAllHubs(a allHubs, at replay.Point, find resultFinder) error {
	answer, err := gatherStates(a, at, t.projections(), find)
	if err != nil {
		return err
	}
	return printAll(a.cmd, formatTable, answer, func() error { return render.ResultOfHubs(a.cmd.OutOrStdout(), answer, t.name != "") })
}

// encodeAllHubs encodes each hub's document before it writes any, so that a hub which fails halfway leaves the whole well-formed.
func (t *target) encodeAllHubs(a allHubs, at replay.Point, output format, find resultFinder) error {
	answer, err := gatherStates(a, at, t.projections(), func(ctx context.Context, past *query.Past, state query.State, c *hubs.Coverage) (jsontext.Value, error) {
		if t.plural == "" {
			return marshal(state.Document(ctx))
		}
		result, err := find(ctx, past, state, c)
		if err != nil {
			return nil, err
		}
		return marshal(keepLists(result, t.list))
	})
	if err != nil {
		return err
	}
	return printAll(a.cmd, output, answer, nil)
}

func marshal(value any, err error) (jsontext.Value, error) {
	if err != nil {
		return nil, err
	}
	return events.Marshal(value)
}

// absent ends a command whose name no hub has shown. That is a failure only if every hub has answered.
func absent(cmd *cobra.Command, outcome error, sentence string) error {
	if outcome == nil {
		return fmt.Errorf("%s on any hub", sentence)
	}
	noteNone(cmd, outcome, sentence)
	return outcome
}

// noteNone says that something is so as far as the answer goes.
func noteNone(cmd *cobra.Command, outcome error, sentence string) {
	if outcome == nil {
		note(cmd, "%s on any hub, as far as each was observed.", sentence)
	} else if _, partial := errors.AsType[partialAnswer](outcome); partial {
		note(cmd, "%s on the hubs that answered.", sentence)
	}
}

func getMembersOfAllHubs(a allHubs, at replay.Point, name string, output format) error {
	answer, err := gatherStates(a, at, events.Projections(), func(ctx context.Context, past *query.Past, state query.State, c *hubs.Coverage) (memberList, error) {
		list, err := listMembers(ctx, past, state, name)
		c.Notes = append(c.Notes, list.Notes...)
		return list, err
	})
	if err != nil {
		return err
	}
	lists := hubs.Map(answer, func(list memberList) []members.Member { return list.Members })
	err = printAll(a.cmd, output, answer, func() error { return render.MembersOfHubs(a.cmd.OutOrStdout(), lists, name != "") })
	switch {
	case slices.ContainsFunc(lists.Hubs, func(part hubs.Part[[]members.Member]) bool { return part.Answer != nil && len(*part.Answer) > 0 }):
	case name != "":
		return absent(a.cmd, err, fmt.Sprintf("%q is not among the members", name))
	default:
		noteNone(a.cmd, err, "No clusters are known")
	}
	return err
}
