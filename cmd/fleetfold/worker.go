package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/workers"
)

func newWorker() *cobra.Command {
	var (
		source  storeFlags
		site    httpFlags
		logging logFlags
		signing signingFlags
		sealing sealingFlags
		telling notifyFlags
		once    bool
		rebuilt string
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Fold facts into decisions",
		Long: `Fold facts into decisions, until interrupted. Any number of workers share all the store's hubs evenly, and take
over from one that dies. With --hub, a worker takes that hub alone, or stands by for it.`,
		Example: `  fleetfold worker --nats nats://127.0.0.1:4222
  fleetfold worker --once --hub prod
  fleetfold worker --once --rebuild placement`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := workers.Options{Isolate: true, Logger: logging.logger(cmd)}
			if rebuilt != "" && (!once || !typed(cmd, "rebuild")) {
				return usagef("--rebuild deletes a stream, so it needs --once, and is not taken from a variable")
			}
			if once && typed(cmd, "signing-key") {
				return usagef(`--once signs nothing: use "fleetfold checkpoint"`)
			}
			if once && (typed(cmd, "archive-to") || typed(cmd, "keep")) {
				return usagef(`--once seals nothing: use "fleetfold seal"`)
			}
			if once && typed(cmd, "notify") {
				return usagef("--once notifies nobody")
			}
			if once {
				// FLEETFOLD_LISTEN is then that of a process which keeps running.
				site.address = ""
			} else if err := cmp.Or(sealing.check(cmd), signing.load(cmd), telling.load()); err != nil {
				return err
			}
			s, err := site.open(cmd, &source, options.Logger)
			if err != nil {
				return err
			}
			defer s.close()
			if rebuilt != "" {
				return rebuild(cmd, s.store, events.Projection(rebuilt))
			}
			if once {
				return catchUpToHead(cmd, s.store)
			}
			s.logOpen(options.Logger)
			work := func(ctx context.Context) error { return workers.RunPool(ctx, s.Store, options) }
			if cmd.Flags().Changed("hub") {
				s.onlyHub = s.hub.Name()
				work = func(ctx context.Context) error { return workers.Run(ctx, s.hub, options) }
			}
			work = telling.during(s, s.onlyHub, work)
			return s.serveDuring(cmd.Context(), sealing.during(s, s.onlyHub, &signing, signing.during(s, s.onlyHub, work)))
		},
	}
	source.addWriting(cmd)
	cmd.Flags().BoolVar(&once, "once", false, "decide on the facts that one hub has now, then exit")
	checkedFlag(cmd, &rebuilt, "rebuild", "PROJECTION", "with --once, first delete this projection's decisions, and make them again from the facts", checkProjection)
	site.add(cmd)
	signing.addRunning(cmd)
	sealing.add(cmd)
	telling.add(cmd)
	logging.add(cmd)
	return cmd
}

func catchUpToHead(cmd *cobra.Command, s *store) error {
	log, err := s.log(cmd, s.hub)
	if err != nil {
		return err
	}
	head, err := log.Head(cmd.Context())
	if err != nil {
		return err
	}
	return catchUp(cmd, s.hub, head.Sequence)
}
