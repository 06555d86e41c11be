package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

func newHistory() *cobra.Command {
	var (
		what       target
		flags      hubsFlags
		q          replay.Query
		cluster    string
		eventNames []string
		made       editFlags
	)
	cmd := &cobra.Command{
		Use:   "history [KIND [NAME]]",
		Short: "List past decisions, and the edits behind them",
		Long: "List the stored decisions, oldest first, or with --transitions one line for each change of state.\n" +
			"With -o json, each is a structured CloudEvent on a line of its own.\n\n" + editsHelp + "\n\n" + targetHelp,
		Example: `  fleetfold history placements storefront --transitions
  fleetfold history --cluster west-2 --transitions --from 24h
  fleetfold history policies --cluster west-2 --state NonCompliant --from 7d
  fleetfold history policies --all-hubs --state NonCompliant --from 24h
  fleetfold history budgets storefront
  fleetfold history --by release-bot --from 7d
  fleetfold history warnings --event added -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			q.Filter, q.ClusterScoped = what.keys.Filter, what.keys.ClusterScoped
			q.Cluster = cluster
			if q.Transitions {
				q.Entities = transitionEntities(q.Entities)
			}
			for _, name := range eventNames {
				event := events.KeyEvent(name)
				if !slices.Contains([]events.KeyEvent{events.KeyAdded, events.KeyChanged, events.KeyRemoved}, event) {
					return usagef("--event takes added, changed or removed, not %q", name)
				}
				q.Events = append(q.Events, event)
			}
			if err := made.check(cmd, what); err != nil {
				return err
			}
			defer allowGarbage()()
			if flags.all {
				return flags.withAllHubs(cmd, func(a allHubs) error {
					return (&allHubsHistory{allHubs: a, query: q, edits: &made, output: flags.output}).print()
				})
			}
			return flags.withPast(cmd, pastQuestion{about: q.To, answer: func(ctx context.Context, past *query.Past) error {
				if made.only {
					return printEdits(ctx, cmd, past, made.query(q), flags.output)
				}
				between, err := made.amongDecisions(ctx, cmd, notesOf(cmd), past, q, flags.output)
				if err != nil {
					return err
				}
				return printHistory(ctx, cmd, past, q, between, flags.output)
			}})
		},
	}
	what.bind(cmd)
	made.bind(cmd, &what)
	alsoForMembers(cmd, true, func(cmd *cobra.Command, name string) error {
		return printMemberHistory(cmd, &flags, q.From, q.To, name)
	})
	flags.add(cmd)
	pointFlag(cmd, &q.From, "from", "the first point to include")
	pointFlag(cmd, &q.To, "to", "the last point to include")
	cmd.Flags().StringVar(&cluster, "cluster", "", "only decisions about this cluster, and the warnings that name it")
	cmd.Flags().BoolVar(&q.Transitions, "transitions", false, "only changes of state, a cluster's becoming unreachable or reachable included")
	cmd.Flags().StringSliceVar(&q.States, "state", nil, "only decisions with one of these new states")
	cmd.Flags().StringSliceVar(&eventNames, "event", nil, "only keys that were added, changed or removed")
	return cmd
}

// transitionEntities leaves out of a kind's entities, or of all, those that only lead up to another's state.
func transitionEntities(ofKind []events.Entity) []events.Entity {
	if len(ofKind) > 0 {
		return slices.DeleteFunc(slices.Clone(ofKind), func(entity events.Entity) bool { return entity == events.EntitySchedule })
	}
	return []events.Entity{
		events.EntityPlacement, events.EntityPlacementCluster, events.EntityPolicy, events.EntityPolicyCluster,
		events.EntityRun, events.EntityApproval, events.EntityWork, events.EntityWorkCluster,
		events.EntityEviction, events.EntityWarning, events.EntityMalformed, events.EntityFreshness, events.EntityRules,
	}
}

func printHistory(ctx context.Context, cmd *cobra.Command, past *query.Past, q replay.Query, between []replay.Edit, output format) error {
	w := bufio.NewWriter(cmd.OutOrStdout())
	defer w.Flush()
	feed := &render.Feed{W: w, Transitions: q.Transitions, Edits: between}
	write, found := output.decisionWriter(feed), false
	var first uint64
	for entry, err := range replay.History(ctx, past.Log.Hub(), q) {
		if err == nil {
			first = cmp.Or(first, entry.Fact)
			found, err = true, write(entry.Decision, entry.Change)
		}
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(feed.Finish(), w.Flush()); err != nil {
		return err
	}
	if !found {
		note(cmd, "No stored decision matches.")
	}
	if err := noteLeftOut(ctx, notesOf(cmd), past, q); err != nil {
		return err
	}
	noteDecided(cmd, past, first, projectionsRead(q)...)
	return nil
}

func projectionsRead(q replay.Query) []events.Projection {
	return (&query.Selection{Filter: events.Filter{Projections: q.Projections, Entities: q.Entities}}).Reads()
}

// noteLeftOut says which decisions a query selects that the store does not hold.
func noteLeftOut(ctx context.Context, note noter, past *query.Past, q replay.Query) error {
	if pruning := past.Pruning; pruning.Fact > 0 && q.From.IsHead() {
		note("Up to fact %d the store has only each key's last decision. The others are in the archive %s.", pruning.Through.Sequence, pruning.Archive)
	}
	if selection := (query.Selection{Filter: q.Filter}); len(q.Entities) > 0 && selection.HasCandidates() {
		if omitted, err := past.OmitsCandidates(ctx, past.Head.Sequence); err != nil {
			return err
		} else if omitted {
			note(`This hub stores no decisions on candidates. "get clusters --at" and "diff" work them out.`)
		}
	}
	return nil
}

// decisionWriter writes a table through the feed, and the other formats to the feed's writer.
func (f format) decisionWriter(feed *render.Feed) func(events.Decision, events.Change) error {
	if f == formatTable {
		return feed.Write
	}
	return func(decision events.Decision, _ events.Change) error {
		event, err := decision.Structured()
		if err != nil {
			return err
		}
		return f.writeItem(feed.W, event)
	}
}

// writeItem writes one of a series, as a line of JSON or a YAML document.
func (f format) writeItem(w io.Writer, item jsontext.Value) error {
	if f == formatJSON {
		return render.JSONLine(w, item)
	}
	fmt.Fprintln(w, "---")
	return render.YAML(w, item)
}
