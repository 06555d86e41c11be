package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay/explain"
)

func newExplain() *cobra.Command {
	var (
		asked   question
		flags   readFlags
		options explain.Options
	)
	cmd := &cobra.Command{
		Use:   "explain (KIND NAME | ID)",
		Short: "Say why something has, or had, its state",
		Long: `Say which rule decided, on what inputs, and which facts last changed them. It works for what has been deleted, too.
ID is a decision's, as "history -o json" shows it.

` + targetHelp + ` KIND may also be binding,
with the name of a KubeFleet binding. "cluster NAME" explains that cluster, unless a placement has the name.`,
		Example: `  fleetfold explain placement storefront --at 2h
  fleetfold explain placement storefront --cluster west-1
  fleetfold explain cluster west-1
  fleetfold explain run storefront-v2
  fleetfold explain eviction drain-west-1
  fleetfold explain policy security/audit-logging -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.withPast(cmd, pastQuestion{about: options.At, answer: func(ctx context.Context, past *query.Past) error {
				var done func()
				options.Options, done = foldOptions(cmd)
				explanations, err := asked.answer(ctx, past.Log, options)
				done()
				// "cluster NAME" is released as a placement's choice of clusters, so that comes first.
				if errors.Is(err, explain.ErrNotFound) && asked.plural == "clusters" && asked.cluster == "" {
					if memberErr := explainMember(ctx, cmd, past, options.At, asked.name, flags.output); !errors.Is(memberErr, members.ErrNotFound) {
						return memberErr
					}
				}
				if err != nil {
					return err
				}
				document := struct {
					Explanations []explain.Explanation `json:"explanations"`
				}{explanations}
				return flags.output.print(cmd, document, func() error { return render.Explanations(cmd.OutOrStdout(), explanations) })
			}})
		},
	}
	asked.bind(cmd)
	cmd.Args = asked.parse
	alsoForMembers(cmd, true, func(cmd *cobra.Command, name string) error {
		return flags.withPast(cmd, pastQuestion{about: options.At, answer: func(ctx context.Context, past *query.Past) error {
			return explainMember(ctx, cmd, past, options.At, name, flags.output)
		}})
	})
	flags.add(cmd)
	cmd.Flags().StringVar(&asked.cluster, "cluster", "", "explain the entry for this cluster")
	pointFlag(cmd, &options.At, "at", "the point to explain (default the present)")
	return cmd
}

// A question is what explain's command line names: a decision, a binding or a target.
type question struct {
	target
	cluster string
	id      uuid.UUID
	binding string
}

func (q *question) parse(cmd *cobra.Command, args []string) (err error) {
	switch {
	case len(args) == 1 && uuid.Validate(args[0]) == nil:
		if typed(cmd, "at") || typed(cmd, "cluster") {
			return errors.New("a decision's id fixes its point and its cluster: leave --at and --cluster out")
		}
		q.id, err = uuid.Parse(args[0])
		return err
	case len(args) < 2:
		return errors.New("give a kind and a name, or a decision's id")
	case len(args) == 2 && strings.TrimSuffix(strings.ToLower(args[0]), "s") == "binding":
		q.binding = args[1]
		return nil
	}
	return q.target.parse(args)
}

func (q *question) answer(ctx context.Context, log *eventlog.Log, options explain.Options) ([]explain.Explanation, error) {
	switch {
	case q.plural != "":
		selector, err := q.selector()
		if err != nil {
			return nil, err
		}
		explanations, err := explain.Matching(ctx, log, selector, options)
		if errors.Is(err, explain.ErrNotFound) && q.rows != q.plural {
			err = fmt.Errorf("%w (%s go by the name of their placement)", err, q.plural)
		} else if errors.Is(err, explain.ErrNotFound) && q.plural == "warnings" {
			err = fmt.Errorf("%w (warnings go by the name of their placement, policy, eviction or cluster)", err)
		}
		return explanations, err
	case q.binding != "":
		namespace, name, qualified := strings.Cut(q.binding, "/")
		if !qualified {
			namespace, name = "", namespace
		}
		explanation, err := explain.Binding(ctx, log, namespace, name, options)
		return []explain.Explanation{explanation}, err
	}
	explanation, err := explain.ByID(ctx, log, q.id, options.Options)
	return []explain.Explanation{explanation}, err
}

// selector narrows the target to its roll-up, which every kind lists first, or to one cluster's entry.
func (q *question) selector() (explain.Selector, error) {
	selector := explain.Selector{Filter: q.keys.Filter, ClusterScoped: q.keys.ClusterScoped}
	i := 0
	selector.Cluster = q.cluster
	if q.cluster != "" {
		i = slices.IndexFunc(q.keys.Entities, events.Entity.PerCluster)
		if i < 0 {
			return selector, usagef("--cluster goes with placements, works, policies and clusters, not with %s", q.plural)
		}
	}
	selector.Entities = q.keys.Entities[i : i+1]
	return selector, nil
}
