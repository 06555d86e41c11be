package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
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
			question := historyQuestion{query: q, edits: &made, output: flags.output}
			if flags.all {
				return flags.withAllHubs(cmd, func(a allHubs) error { return (&allHubsHistory{allHubs: a, historyQuestion: question}).printAll() })
			}
			return flags.withPast(cmd, pastQuestion{about: q.To, answer: func(ctx context.Context, past *query.Past) error {
				return question.print(ctx, cmd, past)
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

// A historyQuestion is what the command line asks of one hub, or of each.
type historyQuestion struct {
	query  replay.Query
	edits  *editFlags
	output format
}

// A historyLine is a hub's edit, or else its decision.
type historyLine struct {
	// hub is set only among the lines of other hubs.
	hub   string
	time  time.Time
	edit  *replay.Edit
	entry replay.Entry
}

func (l historyLine) write(feed *render.Feed, output format) error {
	switch {
	case l.edit == nil:
		return output.writeDecision(feed, l.entry.Decision, l.entry.Change)
	case output == formatTable:
		return feed.WriteEdit(l.edit)
	}
	return output.writeValue(feed.W, feed.Hub, l.edit)
}

// lines yields one hub's in order, each edit before the decisions of its fact.
func (h historyQuestion) lines(ctx context.Context, cmd *cobra.Command, note noter, past *query.Past) iter.Seq2[historyLine, error] {
	return flow.Fallible(func(yield func(historyLine, error) bool) error {
		edits, err := h.readEdits(ctx, cmd, note, past)
		if err != nil {
			return err
		}
		yieldEdits := func(through uint64) bool {
			for ; len(edits) > 0 && edits[0].Fact <= through; edits = edits[1:] {
				if !yield(historyLine{time: edits[0].Time, edit: &edits[0]}, nil) {
					return false
				}
			}
			return true
		}
		if !h.edits.only {
			for entry, err := range replay.History(ctx, past.Log.Hub(), h.query) {
				if err != nil || !yieldEdits(entry.Fact) || !yield(historyLine{time: entry.Time, entry: entry}, nil) {
					return err
				}
			}
		}
		yieldEdits(query.End)
		return nil
	})
}

func (h historyQuestion) print(ctx context.Context, cmd *cobra.Command, past *query.Past) error {
	w := bufio.NewWriter(cmd.OutOrStdout())
	defer w.Flush()
	feed, found := &render.Feed{W: w, Transitions: h.query.Transitions}, false
	var firstDecided uint64
	for line, err := range h.lines(ctx, cmd, notesOf(cmd), past) {
		if err == nil {
			firstDecided = cmp.Or(firstDecided, line.entry.Fact)
			found, err = true, line.write(feed, h.output)
		}
		if err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if h.edits.only {
		if !found {
			note(cmd, "No recorded edit matches.")
		}
		notePrunedEdits(notesOf(cmd), past, h.query.From)
		note(cmd, "Recorded through fact %d, %s.", past.Head.Sequence, render.Time(past.Head.Time))
		return nil
	}
	if firstDecided == 0 {
		note(cmd, "No stored decision matches.")
	}
	if err := noteLeftOut(ctx, notesOf(cmd), past, h.query); err != nil {
		return err
	}
	noteDecided(cmd, past, firstDecided, projectionsRead(h.query)...)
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

// writeDecision writes a table through the feed, and the other formats to the feed's writer.
func (f format) writeDecision(feed *render.Feed, decision events.Decision, change events.Change) error {
	if f == formatTable {
		return feed.Write(decision, change)
	}
	event, err := decision.Structured()
	if err != nil {
		return err
	}
	return f.writeItem(feed.W, feed.Hub, event)
}

// writeValue is [format.writeItem] for an item that is not encoded yet.
func (f format) writeValue(w io.Writer, hub string, value any) error {
	item, err := events.Marshal(value)
	if err != nil {
		return err
	}
	return f.writeItem(w, hub, item)
}

// writeItem writes one of a series, as a line of JSON or a YAML document. A hub, unless empty, is added as a member.
// In a CloudEvent that is an extension attribute.
func (f format) writeItem(w io.Writer, hub string, item jsontext.Value) error {
	if hub != "" {
		// A hub's name needs no escape, and no such object is empty.
		item = slices.Concat([]byte(`{"hub":"`+hub+`",`), item[1:])
	}
	if f == formatJSON {
		return render.JSONLine(w, item)
	}
	fmt.Fprintln(w, "---")
	return render.YAML(w, item)
}
