//go:build e2e

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

var months = flag.Int("months", 3, "how many months to simulate in a bounded store")

const archiveURL = "s3://" + testhub.BucketName + "/fleet"

// failure runs a command that must end with a status, and returns all that it said.
func failure(t *testing.T, status int, command *exec.Cmd) string {
	t.Helper()
	said, err := command.CombinedOutput()
	if exit, _ := errors.AsType[*exec.ExitError](err); exit == nil || exit.ExitCode() != status {
		t.Fatalf("%s gave %v, want status %d:\n%s", command, err, status, said)
	}
	return string(said)
}

func TestARunningHubIsSealedWithoutAGapAndOutlastsItsArchive(t *testing.T) {
	t.Parallel()
	r, bucket := newRig(t, "enforce"), testhub.StartBucket(t)
	r.env = bucket.Env()
	r.hub.Put(t, append(rollout("shop", 3), budget("shop", 1))...)
	up := r.up("--enforce", "--archive-to", archiveURL, "--keep", "1s")
	changes := 0
	// awaitSeal keeps the hub changing, since it is the log's own time that makes facts old.
	awaitSeal := func(done func() bool) {
		r.await("a seal", func() bool {
			changes++
			r.hub.Put(t, policy(fmt.Sprint("audit-", changes), ""))
			time.Sleep(300 * time.Millisecond)
			return done()
		})
	}
	sealedThrough := func() uint64 { return logtest.Must(r.log.Pruning(t.Context()))(t).Through.Sequence }
	awaitSeal(func() bool { return sealedThrough() > 0 })
	r.hub.Put(t, eviction("shop", 0))
	want(t, "the answer", r.awaitAnswer(bindingName("shop", 0)), executed)

	bucket.Kill()
	awaitSeal(func() bool { return logtest.Must(r.log.SealingFault(t.Context()))(t) != nil })
	stuck := sealedThrough()
	if said := failure(t, 1, r.command("status")); !strings.Contains(said, "Sealing has been failing since") {
		t.Errorf("status says:\n%s", said)
	}
	if said := failure(t, 1, r.command("history")); !strings.Contains(said, archiveURL) || !strings.Contains(said, "cannot be read") {
		t.Errorf("history says:\n%s", said)
	}
	r.output("get", "policies")

	bucket.Start(t)
	awaitSeal(func() bool { return sealedThrough() > stuck && logtest.Must(r.log.SealingFault(t.Context()))(t) == nil })
	r.awaitState(policyKey(fmt.Sprint("audit-", changes)), "Unknown")
	r.output("verify")
	if listed := strings.Count(r.output("history", "policies"), "audit-"); listed < changes {
		t.Errorf("the history has %d of %d policies", listed, changes)
	}
	// Only an eviction that is asked about just as a seal lands makes the bridge list the hub again.
	if sessions, seals := strings.Count(up.Stderr.String(), "recording the hub"), strings.Count(up.Stderr.String(), "msg=sealed"); sessions > 2 || seals < 2 || strings.Contains(up.Stderr.String(), bucket.Secret) {
		t.Errorf("the hub was listed %d times around %d seals, or the key was printed", sessions, seals)
	}
}

// A year is a small fleet on which something fails or is released every day.
type year struct {
	*sim.Hub
	dice      *rand.Rand
	placement *sim.Placement
	policy    *sim.Policy
}

var yearClusters = []string{"east", "west", "north"}

func newYear(dice *rand.Rand) *year {
	y := &year{Hub: sim.NewHub(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)), dice: dice}
	for _, cluster := range yearClusters {
		y.Join(cluster, nil)
	}
	y.placement, y.policy = y.Place("", "shop", sim.PickN(3), yearClusters...), y.Govern("sec", "tls", "", "", "", yearClusters...)
	y.placement.RollOut(yearClusters...)
	y.placement.Guard("minAvailable", 3)
	return y
}

func (y *year) month() []byte {
	for end := y.Now.AddDate(0, 1, 0); y.Now.Before(end); y.Wait(24 * time.Hour) {
		cluster := yearClusters[y.dice.IntN(len(yearClusters))]
		y.policy.Report(cluster, []events.Compliance{events.Compliant, events.NonCompliant}[y.dice.IntN(2)], "checked on "+y.Now.Format(time.DateOnly))
		switch y.dice.IntN(4) {
		case 0:
			y.placement.Release()
			y.placement.RollOut(yearClusters...)
		case 1:
			y.placement.Evict("drain", cluster)
			y.Wait(time.Minute)
			y.Delete(events.Ref{Kind: events.KindEviction, Name: "drain"})
		}
	}
	y.Bookmark()
	return y.Recording()
}

const (
	// streamCap takes less than two months of facts, so an import fails unless the one before was sealed.
	streamCap = "--max-stream-bytes=4Mi"
	// diskBudget is for the whole data folder. Most of it is for purged bytes in the last block of each stream.
	diskBudget = 16 << 20
)

func TestMonthsFitInAFixedBudgetThroughKillsAndReportAsAnUnboundedTwin(t *testing.T) {
	t.Parallel()
	bucket, dice := testhub.StartBucket(t), rand.New(rand.NewPCG(*chaosSeed, 0)) //nolint:gosec // The test must repeat.
	bounded, twin := &rig{t: t, data: t.TempDir(), env: bucket.Env()}, &rig{t: t, data: t.TempDir()}
	fleet, recording, seal := newYear(dice), filepath.Join(t.TempDir(), "month.jsonl"), []string{"seal", "--archive-to", archiveURL, "--keep", "10d"}
	var peak int64
	took, kills := time.Second, 0
	for range *months {
		logtest.Check(t, os.WriteFile(recording, fleet.month(), 0o600))
		twin.output("import", recording)
		bounded.output("import", recording, streamCap)
		bounded.output("get", "policies")
		peak = max(peak, folderSize(t, bounded.data))
		for range 3 {
			process := testhub.Run(t, bounded.command(seal...))
			time.Sleep(time.Duration(dice.Int64N(int64(took))))
			process.Kill()
			if process.Stdout.String() == "" {
				kills++
			}
		}
		began := time.Now()
		if strings.HasPrefix(bounded.output(seal...), "Sealed") {
			took = time.Since(began)
		}
	}
	for _, question := range []string{
		"report compliance -o csv", "report compliance --from 2030-01-20 --to 2030-02-10 -o csv", "report rollouts -o csv",
		"get --at 2030-01-15 -o json", "get -o json",
	} {
		got, wanted := bounded.output(strings.Fields(question)...), twin.output(strings.Fields(question)...)
		if got != wanted || strings.Count(got, "\n") < 3 {
			t.Errorf("%s:\n got %s\nwant %s", question, got, wanted)
		}
	}
	bounded.output("verify", "--strict")
	var segments []minio.ObjectInfo
	var archived int64
	for object := range bucket.Client.ListObjectsIter(t.Context(), testhub.BucketName, minio.ListObjectsOptions{Recursive: true}) {
		segments, archived = append(segments, object), archived+object.Size
	}
	t.Logf("%d months, %d kills: the store's peak is %d KiB, its twin has %d KiB, and the archive %d KiB in %d files",
		*months, kills, peak>>10, folderSize(t, twin.data)>>10, archived>>10, len(segments))
	if peak > diskBudget || kills == 0 || len(segments) < *months {
		t.Errorf("the store is over its budget of %d KiB, or was not killed or sealed", diskBudget>>10)
	}

	logtest.Check(t, bucket.Client.RemoveObject(t.Context(), testhub.BucketName, segments[0].Key, minio.RemoveObjectOptions{}))
	if said := failure(t, 3, bounded.command("verify")); !strings.Contains(said, segments[0].Key) || !strings.Contains(said, "is missing") {
		t.Errorf("without a segment, verify says:\n%s", said)
	}
}

func folderSize(t *testing.T, folder string) (size int64) {
	logtest.Check(t, filepath.WalkDir(folder, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			size += logtest.Must(entry.Info())(t).Size()
		}
		return err
	}))
	return size
}
