package index_test

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/workers"
)

func logOf(t *testing.T, s *logtest.Server) *eventlog.Log {
	return logtest.Must(s.Hub.Log(t.Context()))(t)
}

func seal(t *testing.T, s *logtest.Server) {
	t.Helper()
	result := logtest.Must(archive.Seal(t.Context(), logOf(t, s), archive.SealOptions{Keep: archive.Keep{Age: 10 * time.Minute}, Archive: segment.Folder(t.TempDir())}))(t)
	if result.Facts == 0 {
		t.Fatalf("nothing was sealed: %+v", result)
	}
}

func follow(t *testing.T, s *logtest.Server, dir string) *index.Follower {
	return index.NewFollower(logtest.Must(index.Open(s.Hub, index.Options{Dir: dir}))(t))
}

// hasSealed holds some queries of an index against a scan.
func hasSealed(t *testing.T, s *logtest.Server, queries query.Queries) bool {
	t.Helper()
	scan := logtest.Must(query.Scan(t.Context(), logOf(t, s)))(t)
	if difference := logtest.Must(query.Compare(t.Context(), queries, scan, scan.Reach().Head.Sequence))(t); difference != "" || !queries.Reach().Indexed {
		t.Fatalf("the answers are from the index: %t, and differ in %q", queries.Reach().Indexed, difference)
	}
	return queries.Reach().HasSealed
}

func TestAnIndexAnswersAfterASealUntilItIsRenewed(t *testing.T) {
	t.Parallel()
	s, dir := played(t), filepath.Join(t.TempDir(), "index")
	follower := follow(t, s, dir)
	logtest.Must(follower.Update(t.Context()))(t)
	seal(t, s)
	if !hasSealed(t, s, logtest.Must(follower.Update(t.Context()))(t)) {
		t.Fatal("the index was rebuilt before it answered")
	}

	// A kill has left the start of a renewal.
	logtest.Check(t, follower.Close())
	logtest.Check(t, os.Mkdir(filepath.Join(dir, "9"), 0o700))
	follower = follow(t, s, dir)
	if !hasSealed(t, s, logtest.Must(follower.Update(t.Context()))(t)) {
		t.Fatal("the whole build was given up for the later one")
	}

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { follower.Run(ctx) })
	logtest.Eventually(t, "the index is renewed", func() bool {
		reach := logtest.Must(follower.Queries(ctx))(t).Reach()
		return reach.Indexed && !reach.HasSealed
	})
	hasSealed(t, s, logtest.Must(follower.Queries(ctx))(t))
	stop()
	running.Wait()
	logtest.Check(t, follower.Close())
	if builds := logtest.Must(os.ReadDir(dir))(t); len(builds) != 1 {
		t.Errorf("the folder has %v", builds)
	}
	if reach, logged := check(t, s, dir); reach.HasSealed || logged != "" {
		t.Errorf("the old build was kept: %t, and it logged %q", reach.HasSealed, logged)
	}
}

// wrongAtSeal is an index that has lost a key's last decision before a seal.
type wrongAtSeal struct{ query.Queries }

func (w wrongAtSeal) Tracks(ctx context.Context, selection query.Selection) iter.Seq2[query.Row, error] {
	return query.Sorted(w.Queries.Tracks(ctx, selection), func(rows []query.Row) {
		if selection.Through == w.Reach().Pruning.Through.Sequence {
			rows[3] = rows[4]
		}
	})
}

func TestAComparisonChecksTheStateAtASealThatWasPassed(t *testing.T) {
	t.Parallel()
	s := played(t)
	follower := follow(t, s, filepath.Join(t.TempDir(), "index"))
	defer follower.Close()
	logtest.Must(follower.Update(t.Context()))(t)
	seal(t, s)
	wrong, scan := wrongAtSeal{logtest.Must(follower.Update(t.Context()))(t)}, logtest.Must(query.Scan(t.Context(), logOf(t, s)))(t)
	if got := logtest.Must(query.Compare(t.Context(), wrong, scan, scan.Reach().Head.Sequence))(t); !strings.Contains(got, " decision ") {
		t.Errorf("it found %q", got)
	}
}

func TestAnIndexThatCannotBeRenewedIsRebuilt(t *testing.T) {
	t.Parallel()
	s, dir := played(t), filepath.Join(t.TempDir(), "index")
	var (
		logged strings.Builder
		fault  error
	)
	follower := index.NewFollower(logtest.Must(index.Open(s.Hub, index.Options{
		Dir: dir, Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		Note: func(ctx context.Context) (eventlog.ProgressNote, error) {
			note, err := s.Hub.ProgressNote(ctx)
			return note, cmp.Or(fault, err)
		},
	}))(t))
	defer follower.Close()
	logtest.Must(follower.Update(t.Context()))(t)
	seal(t, s)
	logtest.Must(follower.Update(t.Context()))(t)

	fault = errors.New("the note is away")
	follower.Renew(t.Context())
	if builds := logtest.Must(os.ReadDir(dir))(t); len(builds) > 0 || !strings.Contains(logged.String(), fault.Error()) {
		t.Errorf("the folder has %v, and it logged %q", builds, logged.String())
	}
	fault = nil
	if hasSealed(t, s, logtest.Must(follower.Update(t.Context()))(t)) || strings.Contains(logged.String(), "damaged") {
		t.Errorf("the old build was kept, or it logged %q", logged.String())
	}
}

func TestAnIndexIsRebuiltAfterASealThatItCannotPass(t *testing.T) {
	t.Parallel()
	decide := func(t *testing.T, s *logtest.Server) {
		logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, logtest.Must(logOf(t, s).Head(t.Context()))(t).Sequence, workers.Options{}))
	}
	for name, meanwhile := range map[string]func(*testing.T, *logtest.Server){
		"it lacks sealed facts": func(t *testing.T, s *logtest.Server) {
			head := logtest.Must(logOf(t, s).Head(t.Context()))(t)
			s.Append(t, head.Time.Add(time.Minute), events.Tick{})
			s.Append(t, head.Time.Add(time.Hour), events.Tick{})
		},
		"a prune came first": func(t *testing.T, s *logtest.Server) {
			logtest.Must(archive.Prune(t.Context(), logOf(t, s), archive.PruneOptions{
				Before: replay.AtFact(20), Archive: filepath.Join(t.TempDir(), "pruned.jsonl"),
				Decide: func(context.Context, uint64) error { return nil },
			}))(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := played(t)
			follower := follow(t, s, filepath.Join(t.TempDir(), "index"))
			defer follower.Close()
			logtest.Must(follower.Update(t.Context()))(t)
			meanwhile(t, s)
			decide(t, s)
			seal(t, s)
			if hasSealed(t, s, logtest.Must(follower.Update(t.Context()))(t)) {
				t.Error("the index went on")
			}
		})
	}
}

func TestProgressCountsTheEventsSinceTheSeal(t *testing.T) {
	t.Parallel()
	s := played(t)
	seal(t, s)
	survey := logtest.Must(query.TakeSurvey(t.Context(), logOf(t, s), s.Hub.ProgressNote))(t)
	want := survey.Head.Sequence - survey.Pruning.Through.Sequence
	for projection, end := range survey.Ends {
		want += end.Last.Sequence - survey.Pruning.Streams.Of(projection).Sequence
	}
	var calls uint64
	x := logtest.Must(index.Open(s.Hub, index.Options{Dir: filepath.Join(t.TempDir(), "index"), Progress: func(done, total uint64) {
		if done != calls || total != want {
			t.Fatalf("call %d says %d of %d, and there are %d", calls, done, total, want)
		}
		calls++
	}}))(t)
	defer x.Close()
	logtest.Must(x.Update(t.Context()))(t)
	if calls != want+1 {
		t.Errorf("it ends after %d of %d", calls-1, want)
	}
}
