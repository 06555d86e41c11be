package main

import (
	"github.com/spf13/cobra"
)

func newServe() *cobra.Command {
	var (
		source  storeFlags
		site    httpFlags
		logging logFlags
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the page, the API and the metrics",
		Long: `Serve the page, the read-only API and the metrics of all the store's hubs, until interrupted. The page opens on --hub.
An address that other machines can reach needs --token or --behind-proxy.`,
		Example: `  fleetfold serve
  FLEETFOLD_TOKEN=$(cat token) fleetfold serve --nats nats://127.0.0.1:4222 --listen :8080`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := site.open(cmd, &source, logging.logger(cmd))
			if err != nil {
				return err
			}
			defer s.close()
			return s.serveDuring(cmd.Context(), untilInterrupted)
		},
	}
	source.add(cmd)
	site.addPage(cmd)
	logging.add(cmd)
	return cmd
}
