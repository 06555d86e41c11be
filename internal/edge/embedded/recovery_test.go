package embedded

import (
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestARecoveryShowsItsProgressHereAndToOthers(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		dir := t.TempDir()
		progress := startRecovery(dir, slog.New(slog.NewTextHandler(&log, nil)))
		progress.begin("checking blocks", 7)
		progress.advance()
		time.Sleep(reportInterval + noteInterval/2)
		shown := readRecovery(dir)
		progress.finish()
		if shown != "checking blocks: 1 of 7" || strings.Count(log.String(), shown) != 1 || readRecovery(dir) == shown {
			t.Errorf("the others saw %q and then %q, and it logged:\n%s", shown, readRecovery(dir), &log)
		}
	})
}

// The count rests on the words of the server's log.
func TestARecoveryCountsTheStreamsThatAreLoaded(t *testing.T) {
	t.Parallel()
	options := Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}
	folder, err := Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	_, err = folder.Conn().Request("$JS.API.STREAM.CREATE.any", []byte(`{"name": "any"}`), time.Minute)
	folder.Close()
	if err != nil {
		t.Fatal(err)
	}
	progress := new(recovery)
	srv, err := startServer(options, newEndpoint(options), progress, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer srv.stop()
	if got := progress.String(); got != "loading streams: 1 of 1" {
		t.Errorf("the start ended at %q", got)
	}
}
