package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// importBatch is how many facts an import holds before it stores them.
const importBatch = 1000

// ImportResult says what became of a batch's events.
type ImportResult struct {
	Events uint64 `json:"events"`
	// Facts counts the requests that were appended, Repeated those that the log had already, and
	// Later those that were left out because the log ends before them.
	Facts    uint64          `json:"facts"`
	Repeated uint64          `json:"repeated"`
	Later    uint64          `json:"later"`
	Head     events.Position `json:"head"`
}

// Import appends the requests that a hub's log lacks, so calling it again completes one that was interrupted. They
// have the time of the log's last fact, since they show nothing of how the hub has been since.
func (b *Batch) Import(ctx context.Context, hub *eventlog.Hub) (ImportResult, error) {
	lease, err := hub.TakeLease(ctx, eventlog.RoleBridge, "import")
	if _, held := errors.AsType[*eventlog.HeldError](err); held {
		return ImportResult{}, fmt.Errorf("cannot import: %w; a running bridge takes audit events at its --audit-listen", err)
	} else if err != nil {
		return ImportResult{}, fmt.Errorf("cannot import: %w", err)
	}
	defer lease.Release()
	log, err := hub.Log(ctx)
	if errors.Is(err, eventlog.ErrNoLog) {
		return ImportResult{}, fmt.Errorf("hub %s has no changes to attribute: record or import those first", hub.Name())
	} else if err != nil {
		return ImportResult{}, err
	}
	appender, err := hub.Appender(ctx)
	if err != nil {
		return ImportResult{}, err
	}
	head := appender.Head()
	stored, err := storedRequests(ctx, log, head.Sequence)
	if err != nil {
		return ImportResult{}, err
	}
	result := ImportResult{Events: b.Events}
	slices.SortStableFunc(b.Requests, func(a, b events.Request) int { return a.Received.Compare(b.Received) })
	for _, request := range b.Requests {
		switch key := fingerprintOf(request); {
		case stored[key]:
			result.Repeated++
		case request.Completed.Sub(head.Time) > events.RequestReach:
			result.Later++
		default:
			stored[key] = true
			result.Facts++
			_, err = appender.Add(head.Time, request)
		}
		if err == nil && appender.Pending() >= importBatch {
			err = appender.Flush(ctx)
		}
		if err != nil {
			return ImportResult{}, err
		}
	}
	result.Head = appender.Head()
	return result, appender.Flush(ctx)
}

// storedRequests refuses a log in which an import is to be resumed, which another writer's facts would prevent.
func storedRequests(ctx context.Context, log *eventlog.Log, head uint64) (map[fingerprint]bool, error) {
	if begun, err := log.UnfinishedImport(ctx); err != nil {
		return nil, err
	} else if begun > 0 {
		return nil, fmt.Errorf("the import that began at fact %d was interrupted: run it again first", begun)
	}
	stored := map[fingerprint]bool{}
	for fact, err := range log.FactsOn(ctx, 0, head, events.RequestSubjects) {
		var body events.Body
		if err == nil {
			body, err = fact.Body()
		}
		if err != nil {
			return nil, err
		}
		if request, known := body.(events.Request); known {
			stored[fingerprintOf(request)] = true
		}
	}
	return stored, nil
}
