package archive

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// Keep bounds the history that stays in the store. One of its fields is set. Since a seal costs time in proportion
// to the fleet, each takes a good part at once.
type Keep struct {
	// Age is counted back from the log's last fact. At least that much stays, and at most a quarter more.
	Age time.Duration
	// Bytes counts facts and decisions before compression, without those that stand for the state at the last seal.
	// A seal is due beyond that, and leaves about half.
	Bytes uint64
}

// MinKeepBytes is well above the size of a seal's own fact, which would otherwise call for the next seal.
const MinKeepBytes = 16 << 10

// beyond returns the last fact that is not to be kept, or 0 unless a seal is due or has begun.
func (k Keep) beyond(ctx context.Context, log *eventlog.Log, survey query.Survey, begun bool) (uint64, error) {
	floor := survey.Pruning.Through.Sequence
	switch {
	case k.Age > 0 == (k.Bytes > 0):
		return 0, errors.New("give either an age or a size to keep")
	case 0 < k.Bytes && k.Bytes < MinKeepBytes:
		return 0, fmt.Errorf("keep at least %d bytes", MinKeepBytes)
	case k.Bytes > 0:
		size, err := historyBytes(ctx, log, survey)
		if err != nil || size <= k.Bytes/2 || size <= k.Bytes && !begun {
			return 0, err
		}
		share := 1 - float64(k.Bytes/2)/float64(size)
		return floor + uint64(share*float64(survey.Head.Sequence-floor)), nil
	}
	oldest, err := log.Fact(ctx, floor+1)
	if err != nil {
		return 0, err
	}
	// Cutting at round times has an attempt that is repeated write the same file.
	before := survey.Head.Time.Add(-k.Age).Truncate(max(k.Age/4, 1))
	if !oldest.Time.Before(before) {
		return 0, nil
	}
	return log.SequenceAt(ctx, before.Add(-time.Nanosecond))
}

func historyBytes(ctx context.Context, log *eventlog.Log, survey query.Survey) (uint64, error) {
	size, err := log.Size(ctx)
	total := size.Bytes
	for _, projection := range events.Projections() {
		if stream := survey.Ends[projection].Decisions; stream != nil && err == nil {
			size, err = stream.Size(ctx)
			if kept := survey.Pruning.Streams.Of(projection).Kept; size.Events > kept {
				total += size.Bytes / size.Events * (size.Events - kept)
			}
		}
	}
	return total, err
}
