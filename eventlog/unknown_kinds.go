package eventlog

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
)

// UnknownKinds returns the last list of them since any prune, or an empty one.
func (l *Log) UnknownKinds(ctx context.Context) (events.UnknownKinds, error) {
	var unknown events.UnknownKinds
	// Searching a base would load all of it, for a list that a bridge states again after a prune.
	fact, err := l.LastStored(ctx, events.FactSubject(unknown))
	if fact == nil {
		return unknown, err
	}
	body, err := fact.Body()
	unknown, _ = body.(events.UnknownKinds)
	return unknown, err
}
