package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/damage"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
	"github.com/fleetfold/fleetfold/internal/edge/render"
)

func newRepair() *cobra.Command {
	var (
		source storeFlags
		accept bool
	)
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Go on with a log that has lost facts, from the last sound one",
		Long: `Find the first fact that is missing or damaged, and say what going on without it would cost. With --accept-loss, end
the log before that fact, and rebuild the decisions that went further. The blocks that are cut off are kept in the data
folder, under "damaged". Stop the hub's bridges and workers first. A backup that has the lost facts is the better remedy.`,
		Example: `  fleetfold repair
  fleetfold repair --accept-loss --hub prod`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			facts, err := prepareRepair(cmd, &source)
			if err != nil {
				return err
			}
			if facts.Fault == nil {
				return say(cmd, "The facts are whole, up to fact %d.", facts.Sound.Sequence)
			}
			end := fmt.Sprintf("fact %d, %s", facts.Sound.Sequence, render.Time(facts.Sound.Time))
			// A variable would accept every later loss too.
			if !accept || !typed(cmd, "accept-loss") {
				return answerIsNo{fmt.Errorf("%w. With --accept-loss the log ends at %s, and all later facts are given up", facts.Fault, end)}
			}
			if err := endLogAt(cmd, &source, facts.Sound); err != nil {
				return err
			}
			return say(cmd, "The log now ends at %s. A bridge records the time since as a gap.\nHead hash: %s", end, facts.Sound.Hash)
		},
	}
	source.addStore(cmd)
	cmd.Flags().BoolVar(&accept, "accept-loss", false, "give up the first bad fact and all after it")
	return cmd
}

// prepareRepair fails for a loss that cannot be accepted here and now.
func prepareRepair(cmd *cobra.Command, source *storeFlags) (damage.Facts, error) {
	s, err := source.open(cmd, warnings(cmd))
	if err != nil {
		return damage.Facts{}, err
	}
	defer s.close()
	facts, err := checkFacts(cmd, s)
	switch {
	case err != nil || facts.Fault == nil:
		return facts, err
	case facts.Sound.Sequence == 0:
		return facts, fmt.Errorf("%w. No part of the log can stand alone, so restore a backup or record under another --hub or --data", facts.Fault)
	case s.folder == nil && !facts.CutOff:
		return facts, fmt.Errorf("%w. A stream can be cut only in a data folder, so restore a backup or record under another --hub", facts.Fault)
	}
	for _, role := range []eventlog.Role{eventlog.RoleBridge, eventlog.RoleWorker} {
		if holder, _ := s.hub.Holder(cmd.Context(), role); holder != nil {
			return facts, fmt.Errorf("%w. To repair that, first stop the hub's %s (%s)", facts.Fault, role, holder)
		}
	}
	return facts, nil
}

// endLogAt removes all that lies beyond a fact. If it is interrupted, what is left shows as a loss again.
func endLogAt(cmd *cobra.Command, source *storeFlags, last events.Position) error {
	if !source.isExternal(cmd) {
		if err := embedded.CutFacts(source.data, source.hub, last.Sequence); err != nil {
			return err
		}
	}
	s, err := source.open(cmd, warnings(cmd))
	if err != nil {
		return err
	}
	defer s.close()
	ctx := cmd.Context()
	if err := damage.RemoveSnapshots(ctx, s.hub, func(fact uint64) bool { return fact > last.Sequence }); err != nil {
		return err
	}
	for _, projection := range events.Projections() {
		tail, err := damage.Tail(ctx, s.hub, projection)
		if _, damaged := errors.AsType[*eventlog.DecisionError](err); damaged || tail.Fact > last.Sequence {
			err = deleteDecisions(cmd, s, projection)
		}
		if err != nil {
			return err
		}
	}
	if err := s.hub.SetProgressNote(ctx, eventlog.ProgressNote{}); err != nil {
		return err
	}
	return catchUp(cmd, s.hub, last.Sequence)
}
