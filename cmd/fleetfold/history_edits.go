package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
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

// readEdits returns those that the history lists, alone or among its decisions.
func (h historyQuestion) readEdits(ctx context.Context, cmd *cobra.Command, note noter, past *query.Past) ([]replay.Edit, error) {
	switch {
	case h.edits.only:
		audited, err := past.Audited(ctx)
		if err == nil && !audited && h.edits.user != "" {
			err = notAudited(past.Log.Hub().Name())
		}
		if err != nil {
			return nil, err
		}
		return replay.Edits(ctx, past.Log, h.edits.query(h.query))
	case h.output != formatTable || filtersDecisions(cmd):
		return nil, nil
	}
	listed, err := replay.Edits(ctx, past.Log, h.edits.query(h.query))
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

func notePrunedEdits(note noter, past *query.Past, from replay.Point) {
	if pruning := past.Pruning; pruning.Fact > 0 && from.IsHead() {
		note("The edits up to fact %d are in the archive %s.", pruning.Through.Sequence, pruning.Archive)
	}
}
