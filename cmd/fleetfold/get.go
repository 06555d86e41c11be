package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/progress"
	"github.com/fleetfold/fleetfold/internal/render"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

func newGet() *cobra.Command {
	var (
		what   target
		source storeFlags
		at     replay.Point
		output format
	)
	cmd := &cobra.Command{
		Use:   "get [KIND [NAME]]",
		Short: "Show the state, now or at a past point",
		Long:  "Show the state, from the nearest snapshot and the facts after it. Without a kind, show the whole result document.\n\n" + targetHelp,
		Example: `  fleetfold get
  fleetfold get placements storefront --at 2h
  fleetfold get policies security/audit-logging -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer allowGarbage()()
			return source.withLog(cmd, func(log *eventlog.Log) error {
				fold, err := foldAt(cmd, log, at, false, projector.Scope{Projections: what.filter.Projections, Name: what.filter.Name})
				if err != nil {
					return err
				}
				return what.print(cmd, fold, output)
			})
		},
	}
	what.bind(cmd)
	source.add(cmd)
	pointFlag(cmd, &at, "at", "the point to show (default the present)")
	output.addFlag(cmd)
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

func foldAt(cmd *cobra.Command, log *eventlog.Log, at replay.Point, fromStart bool, scope projector.Scope) (*projector.Fold, error) {
	options, done := foldOptions(cmd)
	options.FromStart = fromStart
	fold, err := replay.FoldScopeAt(cmd.Context(), log, scope, at, options)
	done()
	if err == nil && fold.Position().Sequence == 0 {
		note(cmd, "Nothing had been recorded by %s.", at)
	}
	return fold, err
}

func (t *target) print(cmd *cobra.Command, fold *projector.Fold, output format) error {
	if t.plural == "" {
		return printResult(cmd, fold.View().Result(), output)
	}
	state, found := events.State{}, false
	for _, projection := range events.Projections() {
		if _, selected := t.filter.Subjects(projection); !selected {
			continue
		}
		for key, value := range fold.View(projection).All() {
			// Staleness goes with every answer that it puts in doubt.
			if matches := t.matches(projection, key); matches || key.Entity == events.EntityFreshness {
				state[key], found = value, found || matches
			}
		}
	}
	if !found && t.name != "" && t.plural != "warnings" {
		return fmt.Errorf("%q is not among the %s at fact %d", t.name, t.plural, fold.Position().Sequence)
	}
	if t.plural == "resources" && !fold.Settings().RecordResources {
		note(cmd, "Resources are not recorded: pass --record-resources to up, bridge or import.")
	}
	result := state.Result()
	lists, err := keepLists(result, t.list)
	if err != nil {
		return err
	}
	return output.print(cmd, lists, func() error { return printTables(cmd, result, t.name != "", "There are no "+t.plural+".") })
}

// keepLists drops the result document's other empty lists, which would read as answers.
func keepLists(result events.Result, list string) (map[string]jsontext.Value, error) {
	var lists map[string]jsontext.Value
	data, err := events.Marshal(result)
	if err == nil {
		err = json.Unmarshal(data, &lists)
	}
	maps.DeleteFunc(lists, func(name string, value jsontext.Value) bool { return name != list && slices.Equal(value, []byte("[]")) })
	return lists, err
}

func printResult(cmd *cobra.Command, result events.Result, output format) error {
	return output.print(cmd, result, func() error {
		return printTables(cmd, result, false, "There are no placements, policies or evictions.")
	})
}

func printTables(cmd *cobra.Command, result events.Result, detail bool, ifEmpty string) error {
	written, err := render.Result(cmd.OutOrStdout(), result, detail)
	if !written {
		note(cmd, "%s", ifEmpty)
	}
	return err
}
