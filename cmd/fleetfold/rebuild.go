package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/damage"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/projector"
)

// stoppedTimeout outlasts the longest pause after which a running worker tries a stopped projection again.
const stoppedTimeout = time.Minute

func checkProjection(name string) error {
	if !slices.Contains(events.Projections(), events.Projection(name)) {
		return fmt.Errorf("the projections are %v", events.Projections())
	}
	return nil
}

func checkFacts(cmd *cobra.Command, s *store) (damage.Facts, error) {
	meter := progress.Start(cmd.ErrOrStderr(), "Checking facts")
	defer meter.Stop()
	facts, err := damage.CheckFacts(cmd.Context(), s.hub, meter.Set)
	if errors.Is(err, eventlog.ErrNoLog) {
		err = fmt.Errorf("%w in %s", err, s.place)
	}
	return facts, err
}

// rebuild replaces a projection's stream by what the facts give.
func rebuild(cmd *cobra.Command, s *store, projection events.Projection) error {
	facts, err := checkFacts(cmd, s)
	if err != nil {
		return err
	}
	if facts.Fault != nil {
		return fmt.Errorf("nothing is rebuilt while the facts are damaged: %w", facts.Fault)
	}
	if err := deleteDecisions(cmd, s, projection); err != nil {
		return err
	}
	if err := awaitRebuilt(cmd, s.hub, projection, facts.Sound.Sequence); err != nil {
		return err
	}
	tail, err := damage.Tail(cmd.Context(), s.hub, projection)
	if err != nil {
		return err
	}
	return say(cmd, "Rebuilt %d %s decisions from the facts up to %d.", tail.Sequence, projection, facts.Sound.Sequence)
}

// deleteDecisions says what a rebuild will not bring back.
func deleteDecisions(cmd *cobra.Command, s *store, projection events.Projection) error {
	ctx, ours := cmd.Context(), projector.RulesVersion(projection)
	pruning, err := s.hub.Pruning(ctx)
	if err != nil {
		return err
	}
	if epoch := damage.Epoch(ctx, s.hub, projection); epoch != "" && damage.FirstRules(epoch) != strconv.Itoa(ours) {
		note(cmd, "The %s stream began under rules version %s. What other rules decided is lost, except in archives: its history "+
			"becomes what version %d decides, and its subscribers start again.", projection, damage.FirstRules(epoch), ours)
	}
	if pruning.Sealed == nil && pruning.Streams.Of(projection).Sequence > 0 {
		note(cmd, "The log is pruned, so the %s stream now begins with the state at fact %d, and its subscribers may have to start again.",
			projection, pruning.Through.Sequence)
	}
	return damage.DeleteDecisions(ctx, s.conn, s.Domain(), s.hub.Name(), projection)
}

// awaitRebuilt leaves the work to a running worker, if there is one. Until that has noticed, its note is of the old stream.
func awaitRebuilt(cmd *cobra.Command, hub *eventlog.Hub, projection events.Projection, through uint64) error {
	var last eventlog.ProjectionProgress
	for ctx, moved := cmd.Context(), time.Now(); ; {
		worker, err := hub.Holder(ctx, eventlog.RoleWorker)
		if err != nil {
			return err
		}
		if worker == nil {
			return catchUp(cmd, hub, through)
		}
		now, stored, err := provenProgress(ctx, hub, projection)
		switch {
		case err != nil || stored && now.Fault == "" && now.Through.Sequence >= through:
			return err
		case now != last:
			last, moved = now, time.Now()
		case now.Fault != "" && time.Since(moved) > stoppedTimeout:
			return fmt.Errorf("the worker has stopped the %s projection: %s", projection, now.Fault)
		}
		if err := wait.For(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// provenProgress returns a projection's part of the worker's note, and whether its stream has all that this says.
func provenProgress(ctx context.Context, hub *eventlog.Hub, projection events.Projection) (_ eventlog.ProjectionProgress, stored bool, _ error) {
	noted, err := hub.ProgressNote(ctx)
	now, listed := noted.Projections[projection]
	if !listed {
		// A worker of the first release notes one position for all.
		now.Through = noted.Position
	}
	decisions, openErr := hub.Decisions(ctx, projection)
	if err != nil || openErr != nil {
		return now, false, err
	}
	tail, err := decisions.Tail(ctx)
	return now, tail.Sequence >= now.Stream.Sequence, err
}
