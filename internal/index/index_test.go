package index_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/workers"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// played returns a store with the simulated story, decided on.
func played(t *testing.T) *logtest.Server {
	s := logtest.StartUnsynced(t)
	simtest.Play(t, s.Hub, sim.Story(start))
	return s
}

// check opens an index, holds it against a scan, and returns its reach and what it has logged.
func check(t *testing.T, s *logtest.Server, dir string) (query.Reach, string) {
	t.Helper()
	var logged strings.Builder
	x := logtest.Must(index.Open(s.Hub, index.Options{Dir: dir, Logger: slog.New(slog.NewTextHandler(&logged, nil))}))(t)
	defer x.Close()
	scan := logtest.Must(query.Scan(t.Context(), logtest.Must(s.Hub.Log(t.Context()))(t)))(t)
	for tries := 0; ; tries++ {
		var difference string
		queries, err := x.Update(t.Context())
		if err == nil {
			reach := queries.Reach()
			sound := slices.DeleteFunc(events.Projections(), func(p events.Projection) bool { return reach.Check(p) != nil })
			difference, err = query.Compare(t.Context(), queries, scan, reach.Head.Sequence, sound...)
		}
		if errors.Is(err, index.ErrUnusable) && tries == 0 {
			continue
		}
		if err != nil || difference != "" {
			t.Fatalf("the index differs in %q: %v", difference, err)
		}
		return queries.Reach(), logged.String()
	}
}

func TestAnIndexOfAnotherLogIsRebuilt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "index")
	check(t, played(t), dir)
	other := played(t)
	if _, logged := check(t, other, dir); !strings.Contains(logged, "of another log") {
		t.Errorf("it logged %q", logged)
	}
	if _, logged := check(t, other, dir); logged != "" {
		t.Errorf("an index that fits logged %q", logged)
	}
}

func TestDamageToAnyFileOfTheIndexCostsOnlyTime(t *testing.T) {
	t.Parallel()
	s, sound := played(t), filepath.Join(t.TempDir(), "index")
	check(t, s, sound)
	files := logtest.Must(fs.Glob(os.DirFS(sound), "*/*"))(t)
	if !slices.ContainsFunc(files, func(name string) bool { return strings.HasSuffix(name, ".sst") }) {
		t.Fatalf("the index has only %q", files)
	}
	for _, name := range files {
		data := logtest.Must(os.ReadFile(filepath.Join(sound, name)))(t)
		if len(data) == 0 {
			continue
		}
		flipped := slices.Clone(data)
		flipped[len(data)/2] ^= 4
		for _, damaged := range [][]byte{flipped, data[:len(data)/2], nil} {
			dir := filepath.Join(t.TempDir(), "index")
			logtest.Check(t, os.CopyFS(dir, os.DirFS(sound)))
			logtest.Check(t, os.Remove(filepath.Join(dir, name)))
			if damaged != nil {
				logtest.Check(t, os.WriteFile(filepath.Join(dir, name), damaged, 0o600))
			}
			check(t, s, dir)
		}
	}
}

func TestTheProgressOfALostStreamIsNotBelieved(t *testing.T) {
	t.Parallel()
	s, dir := played(t), filepath.Join(t.TempDir(), "index")
	check(t, s, dir)
	whole := s.Decisions(t, events.ProjectionCompliance)
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	for _, kept := range []int{0, 3} {
		for _, decision := range whole[:kept] {
			s.Publish(t, decision.Decision)
		}
		reach, _ := check(t, s, dir)
		want := fmt.Sprintf("compliance decision %d is missing", kept+1)
		if err := reach.Check(events.Projections()...); err == nil || !strings.Contains(err.Error(), want) || reach.Decided() > whole[kept].Fact {
			t.Errorf("with %d decisions left, all is decided through fact %d, and the error is %v", kept, reach.Decided(), err)
		}
		if reach.Decided(events.ProjectionPlacement) != reach.Head.Sequence {
			t.Error("the other streams are doubted too")
		}
	}
	logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, logtest.Must(logtest.Must(s.Hub.Log(t.Context()))(t).Head(t.Context()))(t).Sequence, workers.Options{}))
	if reach, _ := check(t, s, dir); !reach.Current(reach.Head.Sequence, events.Projections()...) {
		t.Errorf("after the rebuild the streams are %+v", reach.Streams)
	}
}

func TestADecisionUnderUnknownRulesFeedsNoAnswer(t *testing.T) {
	t.Parallel()
	s := played(t)
	whole := s.Decisions(t, events.ProjectionCompliance)
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	for i, decision := range whole {
		if i == 4 {
			decision.RulesVersion = 99
		}
		s.Publish(t, decision.Decision)
	}
	const want = "compliance decision 5 claims rules version 99"
	reach, _ := check(t, s, filepath.Join(t.TempDir(), "index"))
	_, scanned := report.Compliance(t.Context(), logtest.Must(s.Hub.Log(t.Context()))(t), report.ComplianceOptions{})
	for _, err := range []error{reach.Check(events.ProjectionCompliance), scanned} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
	}
}

func TestQueriesDoNotSeeWhatIsIndexedAfterThem(t *testing.T) {
	t.Parallel()
	s := played(t)
	whole := s.Decisions(t, events.ProjectionPlacement)
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_placement"))
	logtest.Check(t, s.JetStream.DeleteKeyValue(t.Context(), "fleetfold_progress"))
	x := logtest.Must(index.Open(s.Hub, index.Options{Dir: filepath.Join(t.TempDir(), "index")}))(t)
	defer x.Close()
	var views []query.Queries
	for _, decision := range whole[:60] {
		s.Publish(t, decision.Decision)
		views = append(views, logtest.Must(x.Update(t.Context()))(t))
	}
	all := query.Selection{Filter: events.Filter{Projections: []events.Projection{events.ProjectionPlacement}}, Through: query.End}
	for i, view := range views {
		history, tracks := logtest.Collect(t, view.History(t.Context(), all)), logtest.Collect(t, view.Tracks(t.Context(), all))
		if len(history) != i+1 || len(tracks) != i+1 {
			t.Errorf("after %d decisions, the history has %d and the tracks %d", i+1, len(history), len(tracks))
		}
	}
}

func TestOneProcessHasAnIndex(t *testing.T) {
	t.Parallel()
	s, dir := logtest.StartUnsynced(t), filepath.Join(t.TempDir(), "index")
	first := logtest.Must(index.Open(s.Hub, index.Options{Dir: dir}))(t)
	if _, err := index.Open(s.Hub, index.Options{Dir: dir}); !errors.Is(err, index.ErrInUse) {
		t.Errorf("a second got %v", err)
	}
	logtest.Check(t, first.Close())
	logtest.Check(t, logtest.Must(index.Open(s.Hub, index.Options{Dir: dir}))(t).Close())
}

// withoutRow is an index that has lost a decision.
type withoutRow struct{ query.Queries }

func (w withoutRow) History(ctx context.Context, selection query.Selection) iter.Seq2[query.Row, error] {
	return query.Sorted(w.Queries.History(ctx, selection), func(rows []query.Row) { rows[3] = rows[4] })
}

func TestAComparisonFindsAWrongRow(t *testing.T) {
	t.Parallel()
	scan := logtest.Must(query.Scan(t.Context(), logtest.Must(played(t).Hub.Log(t.Context()))(t)))(t)
	if got := logtest.Must(query.Compare(t.Context(), withoutRow{scan}, scan, scan.Reach().Head.Sequence))(t); !strings.Contains(got, " decision ") {
		t.Errorf("it found %q", got)
	}
}
