package web

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

type editList struct {
	Items   []edit `json:"items"`
	Total   int    `json:"total"`
	Audited bool   `json:"audited" jsonschema_description:"Whether the log has audit events, without which it names no user."`
}

type edit struct {
	replay.Edit
	Of          events.Key `json:"of,omitzero" jsonschema_description:"What the edited object belongs to."`
	Gist        string     `json:"gist" jsonschema_description:"What changed and who did it, in the fewest words."`
	By          string     `json:"by,omitempty" jsonschema_description:"The user and the tool, in words."`
	ThenFailed  int        `json:"thenFailed,omitzero" jsonschema_description:"On how many clusters that began to fail, before its next edit. The edit need not be the cause."`
	FirstFailed time.Time  `json:"firstFailed,omitzero" jsonschema_description:"When the first of them did."`
}

func newEdit(e replay.Edit, of events.Key) edit {
	return edit{Edit: e, Of: of, Gist: edits.Gist(&e), By: e.By()}
}

func (*Site) edits(ctx context.Context, r *request) (editList, error) {
	w, err := replay.OpenWindow(ctx, r.log, events.ProjectionPlacement, r.indexed(r.from), r.indexed(r.to))
	if err != nil {
		return editList{}, err
	}
	owners, err := r.edited(ctx, w)
	if err != nil {
		return editList{}, err
	}
	reader := edits.Open(ctx, r.past)
	list := editList{Audited: reader.Audited()}
	after, through := w.Facts()
	for _, owner := range owners {
		var own []edit
		for _, e := range reader.List(editsOf(owner, after, through)) {
			own = append(own, newEdit(e, owner))
		}
		if err := r.countFailures(ctx, own, through); err != nil {
			return editList{}, err
		}
		list.Items = append(list.Items, own...)
	}
	slices.SortFunc(list.Items, func(a, b edit) int { return cmp.Compare(b.Fact, a.Fact) })
	list.Items, list.Total = list.Items[:min(len(list.Items), r.limit)], len(list.Items)
	return list, reader.Err()
}

func editsOf(owner events.Key, after, through uint64) edits.Selection {
	kinds := edits.KindsOf(owner.Entity)
	if owner.Entity == ofCluster {
		kinds = members.Kinds()
	}
	return edits.Selection{Kinds: kinds, Namespace: owner.Namespace, Name: owner.Name, ClusterScoped: owner.Namespace == "", After: after, Through: through}
}

// edited returns the request's subject, with all that was on a cluster in a window, or the approvals at a run's gates.
func (r *request) edited(ctx context.Context, w *replay.Window) ([]events.Key, error) {
	owners := []events.Key{r.subject()}
	if r.of != ofCluster && r.of != events.EntityRun {
		return owners, nil
	}
	for row, err := range r.past.Tracks(ctx, r.ownKeys().Between(w.Facts())) {
		var change events.Change
		if err == nil && r.of == events.EntityRun {
			change, err = row.Change()
		}
		if err != nil {
			return nil, err
		}
		owners = append(owners, ownerOf(row.Key))
		if run, ok := change.Value.(*events.Run); ok {
			owners = append(owners, approvalsOf(row.Namespace, run)...)
		}
	}
	slices.SortFunc(owners, events.Key.Compare)
	return slices.Compact(owners), nil
}

// countFailures takes one owner's edits in order. If the request is of a cluster, only that counts.
func (r *request) countFailures(ctx context.Context, own []edit, through uint64) error {
	if len(own) == 0 || query.FamilyOf(own[0].Of.Entity).Part == "" {
		return nil
	}
	parts := own[0].Of
	parts.Entity = query.FamilyOf(parts.Entity).Part
	if r.of == ofCluster {
		parts.Cluster = r.query.Name
	}
	selection := query.Exactly(parts).Between(own[0].Fact-1, through)
	selection.States = query.Failures
	var failed fold.Set[string]
	for row, err := range r.past.History(ctx, selection) {
		if err != nil {
			return err
		}
		for len(own) > 1 && own[1].Fact <= row.Fact {
			own, failed = own[1:], nil
		}
		if row.State != row.PreviousState && !row.Correction {
			failed.Add(row.Cluster)
			own[0].ThenFailed, own[0].FirstFailed = len(failed), cmp.Or(own[0].FirstFailed, row.Time)
		}
	}
	return nil
}
