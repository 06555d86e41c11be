package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

const membersHelp = "KIND may also be members: the hub's clusters themselves, KubeFleet's and OCM's."

// namesMembers reports whether a command line's KIND is that. They have no keys, and so are not among [kinds].
func namesMembers(args []string) bool {
	return len(args) > 0 && strings.TrimSuffix(strings.ToLower(args[0]), "s") == "member"
}

// alsoForMembers has a command give another answer if its KIND is members. The name is empty if there is none.
func alsoForMembers(cmd *cobra.Command, needsName bool, answer func(cmd *cobra.Command, name string) error) {
	parse, run := cmd.Args, cmd.RunE
	cmd.Long += "\n" + membersHelp
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case !namesMembers(args):
			return parse(cmd, args)
		case len(args) > 2 || len(args) == 1 && needsName || slices.Contains(args, ""):
			return errors.New("give the name of one cluster")
		}
		for _, flag := range []string{"cluster", "transitions", "state", "event", "edits", "by"} {
			if cmd.Flags().Changed(flag) {
				return fmt.Errorf("--%s does not go with members", flag)
			}
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !namesMembers(args) {
			return run(cmd, args)
		}
		return answer(cmd, strings.Join(args[1:], ""))
	}
}

type memberList struct {
	Members []members.Member `json:"members"`
	Notes   []string         `json:"notes,omitempty"`
}

func listMembers(ctx context.Context, past *query.Past, state query.State, name string) (memberList, error) {
	list, listErr := members.List(ctx, past, state, name)
	doubts, doubtsErr := members.Doubts(ctx, past, state)
	return memberList{list, doubts}, errors.Join(listErr, doubtsErr)
}

func getMembers(cmd *cobra.Command, flags *hubsFlags, at replay.Point, name string) error {
	if flags.all {
		return flags.withAllHubs(cmd, func(a allHubs) error { return getMembersOfAllHubs(a, at, name, flags.output) })
	}
	return flags.withPast(cmd, pastQuestion{about: at, answer: func(ctx context.Context, past *query.Past) error {
		state, err := stateAt(ctx, cmd, past, at, events.Projections())
		if err != nil {
			return err
		}
		document, err := listMembers(ctx, past, state, name)
		if err != nil {
			return err
		}
		list, doubts := document.Members, document.Notes
		for _, doubt := range doubts {
			note(cmd, "%s", doubt)
		}
		if len(list) == 0 && name != "" {
			return fmt.Errorf("%q is not among the members at fact %d", name, state.At.Sequence)
		} else if len(list) == 0 && len(doubts) == 0 {
			note(cmd, "The log shows no clusters.")
		}
		defer noteState(cmd, past, state.At, events.Projections()...)
		return flags.output.print(cmd, document, func() error { return render.Members(cmd.OutOrStdout(), list, name != "") })
	}})
}

func explainMember(ctx context.Context, cmd *cobra.Command, past *query.Past, at replay.Point, name string, output format) error {
	state, err := stateAt(ctx, cmd, past, at, events.Projections())
	if err != nil {
		return err
	}
	explanation, err := members.Explain(ctx, past, state, name)
	if err != nil {
		return err
	}
	document := struct {
		Explanations []members.Explanation `json:"explanations"`
	}{[]members.Explanation{explanation}}
	return output.print(cmd, document, func() error { return render.MemberExplanation(cmd.OutOrStdout(), explanation) })
}

func memberHistory(ctx context.Context, past *query.Past, from, to replay.Point, name string) ([]members.Event, error) {
	last, err := to.Locate(ctx, past.Log)
	if err != nil {
		return nil, err
	}
	history, err := members.History(ctx, past, name, last.Sequence)
	return members.From(history, from), err
}

func notePrunedMembers(note noter, past *query.Past) {
	if pruning := past.Pruning; pruning.Fact > 0 {
		note("What happened up to fact %d is in the archive %s.", pruning.Through.Sequence, pruning.Archive)
	}
}

func printMemberHistory(cmd *cobra.Command, flags *hubsFlags, from, to replay.Point, name string) error {
	if flags.all {
		return flags.withAllHubs(cmd, func(a allHubs) error { return printMemberHistoryOfAllHubs(a, from, to, name, flags.output) })
	}
	return flags.withPast(cmd, pastQuestion{about: to, answer: func(ctx context.Context, past *query.Past) error {
		history, err := memberHistory(ctx, past, from, to, name)
		if err != nil {
			return err
		}
		if len(history) == 0 {
			note(cmd, "Nothing happened to it in that range.")
		}
		notePrunedMembers(notesOf(cmd), past)
		firstFact, _ := from.Fact()
		defer noteDecided(cmd, past, firstFact, events.Projections()...)
		if flags.output == formatTable {
			return render.MemberHistory(cmd.OutOrStdout(), history)
		}
		w := bufio.NewWriter(cmd.OutOrStdout())
		for _, event := range history {
			if err := flags.output.writeValue(w, "", event); err != nil {
				return err
			}
		}
		return w.Flush()
	}})
}
