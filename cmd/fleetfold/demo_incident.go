package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	signednote "golang.org/x/mod/sumdb/note"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/notify"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
)

// incidentPlacement is the one whose release fails in the simulated story.
const incidentPlacement = "storefront"

// demoReceivers is only ever previewed.
const demoReceivers = `receivers:
  - name: oncall
    alertmanager: {url: "http://127.0.0.1:9093"}
    rules:
      - {name: PlacementFailing, kind: placements, perCluster: true, states: Failing, for: 5m, severity: critical}
      - {name: FleetWarning, kind: warnings, severity: warning}
`

// demoFiles is the folder of what the demo leaves for the commands that it suggests.
type demoFiles string

func newDemoFiles(s *store) (demoFiles, error) {
	if s.folder == nil {
		dir, err := os.MkdirTemp("", "fleetfold-demo-")
		return demoFiles(dir), err
	}
	dir := filepath.Join(s.place, "demo-"+s.hub.Name())
	return demoFiles(dir), os.MkdirAll(dir, 0o700)
}

func (d demoFiles) receivers() string  { return filepath.Join(string(d), "notify.yaml") }
func (d demoFiles) publicKey() string  { return filepath.Join(string(d), "signing.key.pub") }
func (d demoFiles) checkpoint() string { return filepath.Join(string(d), "kept.checkpoint") }

// tellIncident follows one failure from its cause to its proof. Every line is an answer from the log.
func tellIncident(cmd *cobra.Command, log *eventlog.Log, files demoFiles) error {
	alerts, err := previewAlerts(cmd, log, files)
	if err != nil {
		return err
	}
	alerts = slices.DeleteFunc(alerts, func(n notify.Notification) bool { return n.Name != incidentPlacement || n.Cluster == "" })
	if len(alerts) < 2 {
		return errors.New("the simulated story has no failure that is mended")
	}
	fired, resolved := alerts[0], alerts[1]
	edits, err := replay.Edits(cmd.Context(), log, replay.EditQuery{Name: incidentPlacement, To: replay.AtTime(fired.Since)})
	if len(edits) == 0 {
		return cmp.Or(err, errors.New("the simulated story has no change before its failure"))
	}
	cause := edits[len(edits)-1]
	proof, err := proveLog(cmd, log, files)
	if err != nil {
		return err
	}
	clock := func(t time.Time) string { return t.In(render.Zone()).Format(time.TimeOnly) }
	fmt.Fprint(cmd.OutOrStdout(), "\nOne incident, from its cause to its proof:\n\n")
	return render.Table(cmd.OutOrStdout(), []string{"TIME", "STEP", "WHAT THE LOG SAYS"}, [][]any{
		{clock(cause.Time), "The change", strings.Join(cause.Details, "; ")},
		{clock(fired.Since), "The failure", fired.Detail},
		{clock(fired.Time), "The alert", fmt.Sprintf("Rule %s would have paged. %s", fired.Rule, fired.Summary)},
		{clock(resolved.Time), "The recovery", resolved.Summary},
		{clock(time.Now()), "The proof", fmt.Sprintf("Facts 1 to %d give every decision again, and match a checkpoint signed by %s.", proof.Fact, proof.Signers[0])},
	})
}

func previewAlerts(cmd *cobra.Command, log *eventlog.Log, files demoFiles) ([]notify.Notification, error) {
	if err := os.WriteFile(files.receivers(), []byte(demoReceivers), 0o600); err != nil {
		return nil, err
	}
	config, err := notify.Load(files.receivers())
	if err != nil {
		return nil, err
	}
	preview, err := config.Preview(cmd.Context(), config.Receivers[0], log, replay.Point{}, replay.Point{})
	return preview.Notifications, err
}

// proveLog signs the log with a key that it then forgets, and checks it as an auditor would.
func proveLog(cmd *cobra.Command, log *eventlog.Log, files demoFiles) (proof checkpointCheck, _ error) {
	private, public, err := signed.NewKey("fleetfold-demo")
	if err != nil {
		return proof, err
	}
	key, err := signednote.NewSigner(private)
	if err != nil {
		return proof, err
	}
	published, err := (&signed.Signer{Keys: []signed.PrivateKey{key}}).Sign(cmd.Context(), log)
	if err != nil {
		return proof, err
	}
	auditor := auditFlags{keySources: []string{files.publicKey()}, paths: []string{files.checkpoint()}}
	if err := cmp.Or(os.WriteFile(files.publicKey(), []byte(public+"\n"), 0o600), os.WriteFile(files.checkpoint(), []byte(published.Note), 0o600), auditor.load()); err != nil {
		return proof, err
	}
	var options archive.VerifyOptions
	auditor.follow(&options)
	report, err := archive.VerifyLog(cmd.Context(), log, options)
	if err != nil {
		return proof, err
	}
	checks := auditor.conclude(report)
	return checks[0], checks.fault()
}
