package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

type overview struct {
	At events.Position `json:"at"`
	progress
	Attention  []concern `json:"attention" jsonschema_description:"The worst first, and alike ones together."`
	Placements []summary `json:"placements"`
	Policies   []summary `json:"policies"`
	Works      []summary `json:"works"`
	Runs       []summary `json:"runs"`
	Clusters   []summary `json:"clusters"`
	Totals     totals    `json:"totals" jsonschema_description:"The lengths of the lists before the limit."`
}

type totals struct {
	Attention  int `json:"attention"`
	Placements int `json:"placements"`
	Policies   int `json:"policies"`
	Works      int `json:"works"`
	Runs       int `json:"runs"`
	Clusters   int `json:"clusters"`
}

// list returns the first summaries of an entity that the request finds, and how many it finds.
func (all summaries) list(entity events.Entity, r *request) ([]summary, int) {
	var found []summary
	for key, s := range all {
		if key.Entity == entity && r.finds(events.QualifiedName(s.Namespace, s.Name)) {
			found = append(found, *s)
		}
	}
	slices.SortFunc(found, func(a, b summary) int {
		return cmp.Or(cmp.Compare(b.worst, a.worst), cmp.Compare(troubleOf(string(b.Health)), troubleOf(string(a.Health))),
			cmp.Compare(b.failing, a.failing), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return found[:min(len(found), r.limit)], len(found)
}

func (s *Site) overview(ctx context.Context, r *request) (overview, error) {
	state, progress, err := r.state(ctx)
	if err != nil {
		return overview{}, err
	}
	all, err := takeSurvey(ctx, state)
	if err == nil {
		err = s.addMembers(ctx, r, all)
	}
	if err != nil {
		return overview{}, err
	}
	o := overview{At: state.At, progress: progress}
	o.Placements, o.Totals.Placements = all.list(events.EntityPlacement, r)
	o.Policies, o.Totals.Policies = all.list(events.EntityPolicy, r)
	o.Works, o.Totals.Works = all.list(events.EntityWork, r)
	o.Runs, o.Totals.Runs = all.list(events.EntityRun, r)
	o.Clusters, o.Totals.Clusters = all.list(ofCluster, r)
	o.Attention, o.Totals.Attention, err = all.attend(ctx, r, scope{
		whole:   func(c *concern) bool { return r.finds(events.QualifiedName(c.Namespace, c.Name)) },
		cluster: func(name string) bool { return r.search != "" && r.finds(name) },
	})
	return o, err
}
