package trim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
)

func TestAMembersClockThatIsAheadDoesNotKeepItAlive(t *testing.T) {
	const ahead = time.Hour
	// seen shows, at one minute, the heartbeat that was sent at another.
	seen := func(at, sent time.Duration) string {
		return watchEvent(t, at*time.Minute, events.KindMemberCluster, fmt.Sprintf(
			"status: {agentStatus: [{type: MemberAgent, lastReceivedHeartbeat: %q}]}", start.Add(sent*time.Minute+ahead).Format(time.RFC3339)))
	}
	for name, c := range map[string]struct {
		imports []string
		want    string
	}{
		"it beats":                    {[]string{seen(0, 0) + seen(4, 4) + seen(8, 8) + seen(12, 12)}, "alive 0s"},
		"it falls silent and returns": {[]string{seen(0, 0) + seen(1, 1) + seen(20, 20)}, "alive 0s, lapsed 6m30s, alive 20m0s"},
		"it is rewritten meanwhile":   {[]string{seen(0, 0) + seen(1, 1) + seen(4, 1) + seen(8, 1)}, "alive 0s, lapsed 6m30s"},
		"it stays silent over a gap":  {[]string{seen(0, 0) + seen(10, 0), seen(11, 0), seen(12, 12)}, "alive 0s, lapsed 5m30s, alive 12m0s"},
		"it falls silent in a gap":    {[]string{seen(0, 0), seen(10, 0)}, "alive 0s, lapsed 10m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			s := logtest.StartUnsynced(t)
			for _, recording := range c.imports {
				importRecording(t, s, []byte(recording))
			}
			var got []string
			changes, times := simtest.ObjectChanges(t, s.Facts(t))
			for i, change := range changes {
				got = append(got, fmt.Sprint(change.Heartbeat, " ", times[i].Sub(start)))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
		})
	}
}
