package index_test

import (
	"archive/zip"
	"os"
	"path/filepath"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/query"
)

// The store is one that format 1's release wrote, with a whole log and a pruned one.
func TestAFollowerRefoldsAReleasesLogStepByStep(t *testing.T) {
	t.Parallel()
	data, packed := t.TempDir(), logtest.Must(zip.OpenReader("../../replay/archive/testdata/format1/data.zip"))(t)
	logtest.Check(t, os.CopyFS(data, packed))
	logtest.Check(t, packed.Close())
	s := logtest.Open(t, data, eventlog.Options{})
	for _, name := range []string{"default", "pruned"} {
		hub := logtest.Must(s.Store.Hub(name))(t)
		log := logtest.Must(hub.Log(t.Context()))(t)
		scanned := logtest.Must(query.NewPast(t.Context(), log, logtest.Must(query.Scan(t.Context(), log))(t)))(t)
		follower := index.NewFollower(logtest.Must(index.Open(hub, index.Options{Dir: filepath.Join(t.TempDir(), "index")}))(t))
		const step = 25
		follower.RefoldInStepsOf(step)
		for want := scanned.Pruning.Through.Sequence; want < scanned.Head.Sequence; {
			want = min(want+step, scanned.Head.Sequence)
			past := logtest.Must(query.NewPast(t.Context(), log, logtest.Must(follower.Update(t.Context()))(t)))(t)
			if past.Refolded != want {
				t.Fatalf("hub %s is refolded through fact %d, want %d", name, past.Refolded, want)
			}
			if difference := logtest.Must(query.CompareRefolded(t.Context(), log, past.Queries, scanned.Queries))(t); difference != "" {
				t.Errorf("the refold of hub %s differs in %s", name, difference)
			}
		}
		logtest.Check(t, follower.Close())
	}
}
