package replay

import (
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
)

type (
	// An Edit is a change of what people write of an object on the hub, with the tool and the user that made it.
	Edit = edits.Edit
	// An Author is the attribution of an edit to a user. Its certainty is exact, probable, ambiguous or unknown.
	Author = edits.Author
)

// An EditQuery selects edits. Its zero value selects all but those of objects that controllers write.
type EditQuery struct {
	// Kinds, unless nil, are the only ones that are wanted.
	Kinds []events.Kind
	// Name, unless empty, is that of the placement, policy or other key which the objects belong to. An empty
	// Namespace is any, unless ClusterScoped is set.
	Namespace, Name string
	ClusterScoped   bool
	// OwnName lets Name be an override's own too.
	OwnName bool
	// From and To are both included. The zero value of either sets no bound.
	From, To Point
	// User, unless empty, selects what a user did or may have done, even while acting as another, or as acted by another.
	User string
}

// Edits returns the selected edits, oldest first. What a first listing found is none.
func Edits(ctx context.Context, log *eventlog.Log, q EditQuery) ([]Edit, error) {
	ctx, past, err := query.Of(ctx, log)
	if err != nil {
		return nil, err
	}
	bounds, err := Query{From: q.From, To: q.To}.selection(ctx, past)
	if err != nil {
		return nil, err
	}
	reader := edits.Open(ctx, past)
	listed := reader.List(edits.Selection{
		Kinds: q.Kinds, Namespace: q.Namespace, Name: q.Name, ClusterScoped: q.ClusterScoped, OwnName: q.OwnName,
		After: bounds.After, Through: bounds.Through, User: q.User,
	})
	return listed, reader.Err()
}
