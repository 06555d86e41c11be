package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

const editsHelp = `A table that is not filtered by cluster, state or event also shows the edits: what was changed on the hub, with which tool
and by whom. --edits lists those alone, in any format. So do --by, and a KIND that is one of the hub's own, such as budgets.`

// editFlags say which edits a history lists.
type editFlags struct {
	only bool
	user string
	// kinds is nil for all. named is set if the command line names them.
	kinds []events.Kind
	named bool
}

// bind lets the command's target be one of the hub's own kinds too.
func (f *editFlags) bind(cmd *cobra.Command, what *target) {
	cmd.Flags().BoolVar(&f.only, "edits", false, "only the edits on the hub, and no decisions")
	cmd.Flags().StringVar(&f.user, "by", "", "only the edits that this `user` made or may have made, which takes audit events")
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || len(args) > 2 || what.parse(args[:1]) == nil {
			return what.parse(args)
		}
		f.kinds = edits.KindsNamed(strings.ToLower(args[0]))
		if f.kinds == nil {
			return what.parse(args)
		}
		f.named = true
		// Any kind of decision serves to read the name.
		return what.parse(slices.Concat([]string{kinds[0].plural}, args[1:]))
	}
}

func filtersDecisions(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"cluster", "transitions", "state", "event"}, cmd.Flags().Changed)
}

func (f *editFlags) check(cmd *cobra.Command, what target) error {
	f.only = f.only || f.user != "" || f.named
	if !f.named && what.plural != "" {
		f.kinds = edits.KindsOf(what.keys.Entities...)
	}
	switch {
	case typed(cmd, "by") && f.user == "":
		return usagef("--by takes a user's name")
	case f.only && filtersDecisions(cmd):
		return usagef("--cluster, --transitions, --state and --event select decisions, so they do not go with a list of edits")
	case f.only && f.kinds != nil && len(f.kinds) == 0:
		return usagef("nobody edits %s: name what they are about, such as placements", what.plural)
	}
	return nil
}

func (f *editFlags) query(q replay.Query) replay.EditQuery {
	return replay.EditQuery{
		Kinds: f.kinds, Namespace: q.Namespace, Name: q.Name, ClusterScoped: q.ClusterScoped, OwnName: f.named, From: q.From, To: q.To, User: f.user,
	}
}

// amongDecisions returns the edits that a history of decisions shows too.
func (f *editFlags) amongDecisions(
	ctx context.Context, cmd *cobra.Command, note noter, past *query.Past, q replay.Query, output format,
) ([]replay.Edit, error) {
	if output != formatTable || filtersDecisions(cmd) {
		return nil, nil
	}
	listed, err := replay.Edits(ctx, past.Log, f.query(q))
	omission, err := edits.Omission(err)
	if omission != "" {
		note("%s", omission)
	}
	return listed, err
}

// notAudited names a hub whose log cannot say who made an edit.
type notAudited string

func (hub notAudited) Error() string {
	return fmt.Sprintf("hub %s has no audit events, so its log names no user: record them with --audit-listen, or import them with --audit", string(hub))
}

func listEdits(ctx context.Context, past *query.Past, q replay.EditQuery) ([]replay.Edit, error) {
	audited, err := past.Audited(ctx)
	if err == nil && !audited && q.User != "" {
		err = notAudited(past.Log.Hub().Name())
	}
	if err != nil {
		return nil, err
	}
	return replay.Edits(ctx, past.Log, q)
}

func notePrunedEdits(note noter, past *query.Past, from replay.Point) {
	if pruning := past.Pruning; pruning.Fact > 0 && from.IsHead() {
		note("The edits up to fact %d are in the archive %s.", pruning.Through.Sequence, pruning.Archive)
	}
}

func printEdits(ctx context.Context, cmd *cobra.Command, past *query.Past, q replay.EditQuery, output format) error {
	listed, err := listEdits(ctx, past, q)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(cmd.OutOrStdout())
	if err := cmp.Or(writeEdits(w, listed, output), w.Flush()); err != nil {
		return err
	}
	if len(listed) == 0 {
		note(cmd, "No recorded edit matches.")
	}
	notePrunedEdits(notesOf(cmd), past, q.From)
	note(cmd, "Recorded through fact %d, %s.", past.Head.Sequence, render.Time(past.Head.Time))
	return nil
}

func writeEdits(w *bufio.Writer, listed []replay.Edit, output format) error {
	if output == formatTable {
		return (&render.Feed{W: w, Edits: listed}).Finish()
	}
	for _, edit := range listed {
		line, err := events.Marshal(edit)
		if err == nil {
			err = output.writeItem(w, line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
