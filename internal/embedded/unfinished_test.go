package embedded_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/logtest"
)

func TestAStreamWhoseCreationWasKilledKeepsWhatItLaterTakes(t *testing.T) {
	t.Parallel()
	s := logtest.Start(t)
	logtest.Must(s.Hub.Appender(t.Context()))(t)
	s.Folder.Close()
	logtest.Check(t, os.Remove(filepath.Join(s.Dir, "jetstream", "$G", "streams", "fleetfold_default_facts", "meta.sum")))

	s = logtest.Open(t, s.Dir, eventlog.Options{})
	head := s.Append(t, time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC), events.Tick{})
	s.Folder.Close()
	if facts := logtest.Open(t, s.Dir, eventlog.Options{}).Facts(t); uint64(len(facts)) != head.Sequence {
		t.Errorf("%d of %d facts are left", len(facts), head.Sequence)
	}
}
