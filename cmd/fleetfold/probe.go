package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const probeTimeout = 5 * time.Second

func newProbe() *cobra.Command {
	var (
		address = defaultListen
		ready   bool
	)
	cmd := &cobra.Command{
		Use:   "probe",
		Short: "Ask a running process whether it is alive, or ready",
		Long:  "Exit 0 if the process at --listen answers /healthz, or /readyz, and 1 if not. It is the health check of an image without a shell.",
		Example: `  fleetfold probe
  fleetfold probe --listen :8080 --ready`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, port, _ := net.SplitHostPort(address) // The flag has checked it.
			if host == "" || net.ParseIP(host).IsUnspecified() {
				host = "127.0.0.1"
			}
			url := "http://" + net.JoinHostPort(host, port) + "/healthz"
			if ready {
				url = strings.TrimSuffix(url, "healthz") + "readyz"
			}
			request, err := http.NewRequestWithContext(cmd.Context(), http.MethodGet, url, nil)
			if err != nil {
				return err
			}
			// A transport of its own ignores HTTP_PROXY.
			client := http.Client{Timeout: probeTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				cause, _ := io.ReadAll(io.LimitReader(response.Body, 200))
				return fmt.Errorf("%s answers %s: %s", url, response.Status, strings.TrimSpace(string(cause)))
			}
			return nil
		},
	}
	checkedFlag(cmd, &address, "listen", "HOST:PORT", "the address that the process was given", checkAddress)
	cmd.Flags().BoolVar(&ready, "ready", false, "ask whether it is ready, not only alive")
	return cmd
}
