package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/replay"
)

func newDemo() *cobra.Command {
	var (
		destination storeFlags
		site        httpFlags
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Play a simulated fleet through the whole pipeline",
		Long: `Record the last 45 minutes of a simulated fleet, decide on them, and show what happened: a rollout that fails and
recovers, a cluster that falls silent, policy violations, a blocked and an allowed eviction, and a staged run that waits
for approval. It follows one failure from the change and its author to the alert and the proof. It needs no cluster and no server.
Without --data or --nats, the history is kept in a new temporary folder.
In a terminal, or with --listen, it then serves the page until interrupted.`,
		Example: `  fleetfold demo
  fleetfold demo --data ./demo-data`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			// A variable is not enough: it names the user's real store, where a simulation does not belong.
			if !typed(cmd, "data") && !typed(cmd, "nats") {
				destination.external.url = ""
				if destination.data, err = os.MkdirTemp("", "fleetfold-demo-"); err != nil {
					return err
				}
			}
			// A script must see the demo end.
			site.page = typed(cmd, "listen") || progress.IsTerminal(cmd.OutOrStdout())
			if !site.page {
				site.address = ""
			}
			s, err := site.open(cmd, &destination, warnings(cmd))
			if err != nil {
				return err
			}
			defer s.close()
			log, err := playStory(cmd, s.store)
			if err != nil {
				return err
			}
			stalled, err := tellStory(cmd, log)
			if err != nil {
				return err
			}
			files, err := newDemoFiles(s.store)
			if err == nil {
				err = tellIncident(cmd, log, files)
			}
			if err != nil {
				return err
			}
			if err := suggestCommands(cmd, s.store, files, stalled, site.page); err != nil || !site.page {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "\nThe page is at %s until you press Ctrl-C.\n", s.httpURL())
			return s.serveDuring(cmd.Context(), untilInterrupted)
		},
	}
	destination.addWriting(cmd)
	site.addPage(cmd)
	return cmd
}

func playStory(cmd *cobra.Command, s *store) (*eventlog.Log, error) {
	if _, err := s.hub.Log(cmd.Context()); err == nil {
		return nil, fmt.Errorf("hub %q in %s has a history already: give the demo another --data or --hub", s.hub.Name(), s.place)
	} else if !errors.Is(err, eventlog.ErrNoLog) {
		return nil, err
	}
	recording, audit := sim.AuditedStory(time.Now().Add(-sim.StoryLength).Truncate(time.Minute))
	input, err := k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: bytes.NewReader(slices.Concat([]byte(sim.UnusedKinds), recording))})
	if err != nil {
		return nil, err
	}
	result, err := importAndDecide(cmd, s.hub, input, k8sbridge.ImportOptions{})
	if err == nil {
		result.Head, err = importDemoAudit(cmd, s.hub, audit)
	}
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "A simulated hub made %d changes in %.0f minutes, which became %d facts. The turning points among the decisions:\n\n",
		result.Objects, sim.StoryLength.Minutes(), result.Head.Sequence)
	return s.hub.Log(cmd.Context())
}

func importDemoAudit(cmd *cobra.Command, hub *eventlog.Hub, audit []byte) (head events.Position, _ error) {
	var log k8sbridge.AuditLog
	if err := log.Add(bytes.NewReader(audit)); err != nil {
		return head, err
	}
	result, err := log.Import(cmd.Context(), hub)
	if err != nil {
		return head, err
	}
	return result.Head, catchUp(cmd, hub, result.Head.Sequence)
}

// tellStory prints what the stored decisions say, and returns the fact at which the rollout was stuck.
func tellStory(cmd *cobra.Command, log *eventlog.Log) (stalled uint64, err error) {
	w := cmd.OutOrStdout()
	var rows [][]any
	for entry, err := range replay.History(cmd.Context(), log.Hub(), replay.Query{}) {
		if err != nil {
			return 0, err
		}
		change := entry.Change
		if change.State == string(events.WarningStuck) && entry.Projection == events.ProjectionPlacement {
			stalled = entry.Fact
		}
		if isTurningPoint(change) {
			detail := ""
			if change.Value != nil {
				detail = change.Value.Detail()
			}
			change.Item = ""
			rows = append(rows, []any{entry.Time.In(render.Zone()).Format(time.TimeOnly), change.Key, render.Transition(change), detail})
		}
	}
	if err := render.Table(w, []string{"TIME", "WHAT", "CHANGE", "DETAIL"}, rows); err != nil {
		return 0, err
	}
	fold, err := replay.FoldAt(cmd.Context(), log, replay.Point{}, replay.Options{})
	if err != nil {
		return 0, err
	}
	fmt.Fprint(w, "\nThe fleet now:\n\n")
	return stalled, printResult(cmd, fold.View(events.ProjectionPlacement, events.ProjectionCompliance, events.ProjectionRuns, events.ProjectionWorks).Result(), formatTable)
}

func isTurningPoint(change events.Change) bool {
	entersOrLeaves := func(state string) bool { return (change.State == state) != (change.PreviousState == state) }
	switch change.Entity {
	case events.EntityWarning:
		return true
	case events.EntityApproval:
		return change.State != change.PreviousState
	case events.EntityEviction:
		return change.Event == events.KeyAdded
	case events.EntityPlacement:
		return change.State == string(events.PhaseAvailable) && change.PreviousState != change.State
	case events.EntityPlacementCluster, events.EntityWorkCluster:
		return entersOrLeaves(string(events.PhaseFailing)) || change.Event == events.KeyRemoved
	case events.EntityPolicyCluster:
		return entersOrLeaves(string(events.NonCompliant))
	}
	return false
}

func suggestCommands(cmd *cobra.Command, s *store, files demoFiles, stalled uint64, serving bool) error {
	where := "--data " + shellWord(s.place)
	if s.folder == nil {
		where = "--nats " + shellWord(s.place)
	}
	if s.hub.Name() != events.DefaultHub {
		where += " --hub " + s.hub.Name()
	}
	fmt.Fprint(cmd.OutOrStdout(), "\nTry these on that history:\n\n")
	commands := []string{
		fmt.Sprintf("get placements storefront --at %d", stalled),
		"explain eviction drain-west-1",
		"explain run checkout-v2",
		"report works",
		"get members",
		"explain cluster edge-1",
		"whatif drain edge-1",
		"report compliance",
		"get clusters storefront",
		"history policies security/audit-logging",
		"history --by node-admin",
		"notify preview --notify " + shellWord(files.receivers()),
		"verify --key " + shellWord(files.publicKey()) + " --checkpoint " + shellWord(files.checkpoint()),
		"replay --at 30m",
		"status",
	}
	if !serving {
		commands = append(commands, "serve")
	}
	for _, command := range commands {
		if err := say(cmd, "  %s %s %s", shellWord(os.Args[0]), command, where); err != nil {
			return err
		}
	}
	return nil
}

func shellWord(word string) string {
	word = render.Text(word)
	if strings.ContainsAny(word, " \"'$&;|<>()*?#`") {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return word
}
