package workers

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/replay/archive"
)

func TestAnUpgradeAfterAPruneCorrectsAtTheBase(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	base := last(facts)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, base, Options{}))
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	logtest.Must(archive.Prune(t.Context(), log, archive.PruneOptions{Archive: filepath.Join(t.TempDir(), "past")}))(t)
	kept := stored(t, s.Hub, events.ProjectionCompliance)

	logtest.Check(t, CatchUp(t.Context(), s.Hub, base+1, Options{rules: nextRelease}))
	corrections := stored(t, s.Hub, events.ProjectionCompliance)[len(kept):]
	for _, decision := range corrections {
		if !decision.Correction || decision.Fact != base || decision.Epoch != kept[0].Epoch {
			t.Errorf("got %+v", decision.Origin)
		}
	}
	// To this release the next one's decisions are of rules that it cannot vouch for.
	report := logtest.Must(archive.VerifyLog(t.Context(), log, archive.VerifyOptions{}))(t)
	if len(corrections) < 2 || report.Fault == nil || !strings.Contains(report.Fault.Problem, "claims rules version") {
		t.Errorf("%d corrections gave %+v and %v", len(corrections), report, report.Fault)
	}

	// A stream that has never had a decision is no reason to fold from the base at each start.
	options, first := firstFolded(Options{rules: nextRelease})
	head := s.Append(t, facts[base-1].Time, events.Tick{})
	logtest.Check(t, CatchUp(t.Context(), s.Hub, head.Sequence, options))
	if *first != head.Sequence {
		t.Errorf("the worker started at fact %d, not %d", *first, head.Sequence)
	}
}
