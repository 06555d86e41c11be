package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

func newGet() *cobra.Command {
	var (
		what  target
		flags hubsFlags
		at    replay.Point
	)
	cmd := &cobra.Command{
		Use:   "get [KIND [NAME]]",
		Short: "Show the state, now or at a past point",
		Long: "Show the state under this release's rules. Without a kind, show the whole result document.\n" +
			"A kind comes with its open warnings. A name adds its clusters, and their failed resources, drifts and diffs.\n\n" + targetHelp,
		Example: `  fleetfold get
  fleetfold get placements storefront --at 2h
  fleetfold get members
  fleetfold get warnings --all-hubs
  fleetfold get policies security/audit-logging -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if flags.all {
				return flags.withAllHubs(cmd, func(a allHubs) error { return what.getOfAllHubs(a, at, flags.output) })
			}
			return flags.withPast(cmd, pastQuestion{about: at, answer: func(ctx context.Context, past *query.Past) error {
				state, err := stateAt(ctx, cmd, past, at, what.projections())
				if err == nil {
					err = what.print(ctx, cmd, past, state, flags.output)
				}
				if err == nil {
					noteState(cmd, past, state.At, what.projections()...)
				}
				return err
			}})
		},
	}
	what.bind(cmd)
	alsoForMembers(cmd, false, func(cmd *cobra.Command, name string) error { return getMembers(cmd, &flags, at, name) })
	flags.add(cmd)
	pointFlag(cmd, &at, "at", "the point to show (default the present)")
	return cmd
}

// foldOptions shows the progress of folding, until done is called.
func foldOptions(cmd *cobra.Command) (options replay.Options, done func()) {
	meter := progress.Start(cmd.ErrOrStderr(), "Folding facts")
	return replay.Options{
		Progress: meter.Set,
		Warn:     func(err error) { note(cmd, "Folding from an earlier point, since %v.", err) },
	}, meter.Stop
}

func stateAt(ctx context.Context, cmd *cobra.Command, past *query.Past, at replay.Point, projections []events.Projection) (query.State, error) {
	position, err := at.Locate(ctx, past.Log)
	if err != nil {
		return query.State{}, err
	}
	if position.Sequence == 0 {
		note(cmd, "Nothing had been recorded by %s.", at)
	}
	options, done := foldOptions(cmd)
	defer done()
	return past.Folding(resume.FoldOptions(options)).State(ctx, position, projections...)
}

var errNoResources = errors.New("resources are not recorded: pass --record-resources to up, bridge or import")

// projections returns those that decide the target, or warn of it.
func (t *target) projections() []events.Projection {
	switch t.plural {
	case "":
		return events.Projections()
	case "placements":
		return []events.Projection{events.ProjectionPlacement, events.ProjectionEviction}
	case "warnings":
		return events.EntityWarning.Projections()
	}
	return t.keys.Projections
}

// shows reports whether a key is part of the target, or an open warning that goes with it.
func (t *target) shows(projection events.Projection, key events.Key, value events.Value) bool {
	warning, isWarning := value.(*events.Warning)
	switch {
	case !isWarning || t.plural == "warnings":
		return t.keys.Has(projection, key)
	case warning.About == events.AboutCluster:
		// Under a name, the entries say which clusters are unreachable.
		return t.name == "" && t.keys.Has(projection, key)
	}
	return string(warning.About) == t.singular && t.names(key)
}

// items yields the target's keys, and the freshness that may put them in doubt. It reports whether there were any of the former.
func (t *target) items(ctx context.Context, state query.State) (items iter.Seq2[query.Item, error], found *bool) {
	own := t.keys
	own.Entities = slices.DeleteFunc(slices.Clone(own.Entities), func(entity events.Entity) bool { return entity == events.EntityWarning })
	sequences := []iter.Seq2[query.Item, error]{
		state.Items(ctx, query.Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityFreshness}}}),
		state.Items(ctx, query.Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityWarning}, Name: t.keys.Name}}),
	}
	if len(own.Entities) > 0 {
		sequences = append(sequences, state.Items(ctx, own))
	}
	found = new(false)
	return func(yield func(query.Item, error) bool) {
		for item, err := range query.Merge(func(a, b *query.Item) int { return a.Compare(b.Key) }, sequences...) {
			shown := err == nil && t.shows(item.Projection, item.Key, item.Value)
			*found = *found || shown
			if (shown || err != nil || item.Entity == events.EntityFreshness) && !yield(item, err) {
				return
			}
		}
	}, found
}

// A finding is what a state has of a target that has a kind.
type finding struct {
	result events.Result
	found  bool
	// unrecorded is set for resources that are not recorded. doubt, unless empty, says why finding nothing proves nothing.
	unrecorded bool
	doubt      string
}

func (t *target) find(ctx context.Context, past *query.Past, state query.State) (f finding, err error) {
	items, found := t.items(ctx, state)
	f.result, err = query.Result(items)
	f.found = *found
	if err == nil && t.plural == "resources" {
		var header fold.Header
		header, err = past.Header(ctx, state.At)
		f.unrecorded = !header.Settings.RecordResources
	}
	if err == nil && t.isOptional() && !f.found {
		f.doubt, err = whyUnknown(ctx, past, state, t.keys.Projections[0])
	}
	return f, err
}

func (t *target) print(ctx context.Context, cmd *cobra.Command, past *query.Past, state query.State, output format) error {
	if t.plural == "" {
		return printWhole(ctx, cmd, state, output)
	}
	f, err := t.find(ctx, past, state)
	if err != nil {
		return err
	}
	ifEmpty := "There are no " + t.rows + "."
	switch {
	case f.unrecorded && t.name != "":
		return errNoResources
	case f.unrecorded:
		note(cmd, "There is nothing to show, since %v.", errNoResources)
		ifEmpty = ""
	case f.doubt != "" && t.name != "":
		return fmt.Errorf("nothing is known of %q, since %s", t.name, f.doubt)
	case f.doubt != "":
		note(cmd, "No %s are known, since %s.", t.rows, f.doubt)
		ifEmpty = ""
	case !f.found && t.name != "" && t.plural != "warnings":
		return fmt.Errorf("%q is not among the %s at fact %d", t.name, t.rows, state.At.Sequence)
	}
	if output == formatTable {
		return printTables(cmd, f.result, t.name != "", ifEmpty)
	}
	lists, err := keepLists(f.result, t.list)
	if err != nil {
		return err
	}
	return output.print(cmd, lists, nil)
}

func printWhole(ctx context.Context, cmd *cobra.Command, state query.State, output format) error {
	if output == formatJSON {
		document, err := state.Document(ctx)
		if err != nil {
			return err
		}
		return output.print(cmd, document, nil)
	}
	result, err := query.Result(state.Items(ctx, query.Selection{}))
	if err != nil {
		return err
	}
	return printResult(cmd, result, output)
}

// keepLists drops the result document's other empty lists, which would read as answers.
func keepLists(result events.Result, list string) (map[string]jsontext.Value, error) {
	var lists map[string]jsontext.Value
	data, err := events.Marshal(result)
	if err == nil {
		err = json.Unmarshal(data, &lists)
	}
	maps.DeleteFunc(lists, func(name string, value jsontext.Value) bool { return name != list && slices.Equal(value, []byte("[]")) })
	if err == nil && lists[list] == nil {
		lists[list] = jsontext.Value("[]")
	}
	return lists, err
}

func printResult(cmd *cobra.Command, result events.Result, output format) error {
	return output.print(cmd, result, func() error {
		return printTables(cmd, result, false, "There are no placements, policies or evictions.")
	})
}

func printTables(cmd *cobra.Command, result events.Result, detail bool, ifEmpty string) error {
	written, err := render.Result(cmd.OutOrStdout(), result, detail)
	if !written && ifEmpty != "" {
		note(cmd, "%s", ifEmpty)
	}
	return err
}
