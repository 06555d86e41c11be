package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/subscribe"
)

func newWatch() *cobra.Command {
	var (
		what    target
		flags   hubsFlags
		from    replay.Point
		options subscribe.Options
		reset   bool
	)
	cmd := &cobra.Command{
		Use:   "watch [KIND [NAME]]",
		Short: "Follow decisions as they are made",
		Long: "Print the present state as decisions, then follow new ones until interrupted. With -o json, each is a\n" +
			"structured CloudEvent on a line of its own.\n\n" + targetHelp,
		Example: `  fleetfold watch
  fleetfold watch warnings --from 24h
  fleetfold watch warnings --all-hubs
  fleetfold watch evictions --durable pager -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if reset && options.Durable == "" {
				return usagef("--reset needs --durable")
			}
			if !flags.isExternal(cmd) && !flags.isArchive(cmd) && !awaitFolder(cmd, flags.data) {
				return nil
			}
			options.Hub, options.Filter, options.Logger = flags.hub, what.keys.Filter, warnings(cmd)
			if cmd.Flags().Changed("from") {
				options.Start = hubs.StartAt(from)
			}
			if flags.isArchive(cmd) {
				options.CaughtUp = func(context.Context, subscribe.Position) error { return errArchiveEnds }
			}
			s, err := flags.open(cmd, options.Logger)
			if err != nil {
				return err
			}
			defer s.close()
			if flags.all {
				follower := &hubs.Follower{Conn: s.conn, Store: s.Store, Options: options, Reset: reset}
				if cmd.Flags().Changed("from") {
					follower.From = &from
				}
				return followAllHubs(cmd, s, follower, &what, flags.output)
			}
			noteMissingLog(cmd, s)
			options.Domain = s.Domain()
			subscriber, err := subscribe.New(s.conn, options)
			if err == nil && reset {
				err = subscriber.Forget(cmd.Context())
			}
			if err != nil {
				return err
			}
			return follow(cmd, subscriber, &what, flags.output)
		},
	}
	what.bind(cmd)
	flags.add(cmd)
	pointFlag(cmd, &from, "from", `start with the decisions at this point, or with new ones for "head"`)
	cmd.Flags().StringVar(&options.Durable, "durable", "", "keep the position under this `name`, and go on from there next time")
	cmd.Flags().BoolVar(&reset, "reset", false, "forget the position of --durable first")
	return cmd
}

// noteMissingLog looks at the decisions first, since a subscriber may have no right to the facts.
func noteMissingLog(cmd *cobra.Command, s *store) {
	if _, err := s.hub.Decisions(cmd.Context(), events.ProjectionPlacement); !errors.Is(err, eventlog.ErrNoDecisions) {
		return
	}
	if _, err := s.log(cmd, s.hub); errors.Is(err, eventlog.ErrNoLog) {
		note(cmd, "Waiting: %v.", err)
	}
}

var errArchiveEnds = errors.New("an archive gets no new decisions")

// write passes over a decision that the subscriber's filter cannot tell from the target's.
func (t *target) write(feed *render.Feed, delivery subscribe.Delivery, output format) error {
	if !t.keys.Has(delivery.Decision.Projection, delivery.Change.Key) {
		return nil
	}
	return output.writeDecision(feed, delivery.Decision, delivery.Change)
}

func follow(cmd *cobra.Command, subscriber *subscribe.Subscriber, what *target, output format) error {
	feed := &render.Feed{W: cmd.OutOrStdout()}
	err := subscriber.Run(cmd.Context(), func(_ context.Context, delivery subscribe.Delivery) error { return what.write(feed, delivery, output) })
	if errors.Is(err, errArchiveEnds) {
		return nil
	}
	return adviseRestart(err)
}

func followAllHubs(cmd *cobra.Command, s *store, follower *hubs.Follower, what *target, output format) error {
	names, err := s.KnownHubs(cmd.Context())
	if err != nil {
		return err
	}
	if len(names) == 0 {
		note(cmd, "Waiting: %v in %s.", eventlog.ErrNoLog, s.place)
	}
	feed := render.NewHubsFeed(cmd.OutOrStdout(), names, false)
	follower.Deliver = func(hub string, delivery subscribe.Delivery) error { return what.write(feed.Of(hub), delivery, output) }
	follower.Report = func(c hubs.Coverage) error {
		note(cmd, "%s", render.CoverageLine(c))
		return nil
	}
	last, err := follower.Run(cmd.Context(), names)
	return cmp.Or(adviseRestart(err), exitOf(last, true))
}

func adviseRestart(err error) error {
	if errors.Is(err, subscribe.ErrPositionGone) || errors.Is(err, subscribe.ErrFilterChanged) {
		return fmt.Errorf("%w: start again, with --reset if it is durable", err)
	}
	return err
}

// awaitFolder lets watch be started beside the up that makes the folder. It reports whether the folder came.
func awaitFolder(cmd *cobra.Command, dir string) bool {
	if !embedded.Exists(dir) {
		note(cmd, "Waiting: there is no store in %s.", dir)
	}
	return wait.Until(cmd.Context(), 100*time.Millisecond, func() bool { return embedded.Exists(dir) }) == nil
}
