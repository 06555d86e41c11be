package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/workers"
)

func newWorker() *cobra.Command {
	var (
		source  storeFlags
		site    httpFlags
		logging logFlags
		once    bool
	)
	cmd := &cobra.Command{
		Use:   "worker",
		Short: "Fold facts into decisions",
		Long: `Fold facts into decisions, until interrupted. Any number of workers share all the store's hubs evenly, and take
over from one that dies. With --hub, a worker takes that hub alone, or stands by for it.`,
		Example: `  fleetfold worker --nats nats://127.0.0.1:4222
  fleetfold worker --once --hub prod`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options := workers.Options{Logger: logging.logger(cmd)}
			if once {
				// FLEETFOLD_LISTEN is then that of a process which keeps running.
				site.address = ""
			}
			endpoint, err := site.listen(cmd.Context(), options.Logger)
			if err != nil {
				return err
			}
			defer endpoint.close()
			s, err := source.open(cmd, options.Logger)
			if err != nil {
				return err
			}
			defer s.close()
			if once {
				return catchUpToHead(cmd, s)
			}
			options.Logger.Info("the store is open", "nats", s.url())
			if cmd.Flags().Changed("hub") {
				endpoint.onlyHub = s.hub.Name()
				return endpoint.serveDuring(cmd.Context(), s, func(ctx context.Context) error { return workers.Run(ctx, s.hub, options) })
			}
			return endpoint.serveDuring(cmd.Context(), s, func(ctx context.Context) error { return workers.RunPool(ctx, s.Store, options) })
		},
	}
	source.addWriting(cmd)
	cmd.Flags().BoolVar(&once, "once", false, "decide on the facts that one hub has now, then exit")
	site.add(cmd)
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
