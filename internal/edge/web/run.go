package web

import (
	"context"
	"net/http"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

type stagedRun struct {
	At events.Position `json:"at"`
	progress
	Run       *events.Run `json:"run"`
	Detail    string      `json:"detail,omitempty"`
	Approvals []approval  `json:"approvals" jsonschema_description:"The requests at its gates that exist."`
}

type approval struct {
	Name string `json:"name"`
	events.Approval
	Given *edit `json:"given,omitzero" jsonschema_description:"The write that approved it, if the log has that."`
}

func approvalsOf(namespace string, run *events.Run) (keys []events.Key) {
	for _, stage := range run.Stages {
		for _, gate := range stage.Gates {
			if gate.Approval != "" {
				keys = append(keys, events.Key{Entity: events.EntityApproval, Namespace: namespace, Name: gate.Approval})
			}
		}
	}
	return keys
}

func (*Site) run(ctx context.Context, r *request) (stagedRun, error) {
	state, progress, err := r.state(ctx)
	if err != nil {
		return stagedRun{}, err
	}
	key := events.Key{Entity: events.EntityRun, Namespace: r.query.Namespace, Name: r.query.Name}
	item, err := query.First(state.Items(ctx, query.Exactly(key)))
	if err != nil {
		return stagedRun{}, err
	}
	run, found := item.Value.(*events.Run)
	if !found {
		return stagedRun{}, refuse(http.StatusNotFound, "there is no run %q at fact %d", events.QualifiedName(key.Namespace, key.Name), state.At.Sequence)
	}
	answer := stagedRun{At: state.At, progress: progress, Run: run, Detail: run.Detail()}
	for _, key := range approvalsOf(key.Namespace, run) {
		item, err := query.First(state.Items(ctx, query.Exactly(key)))
		if request, asked := item.Value.(*events.Approval); asked {
			a := approval{Name: key.Name, Approval: *request}
			if a.Phase == events.Approved {
				a.Given, err = r.approving(ctx, key, state.At)
			}
			answer.Approvals = append(answer.Approvals, a)
		}
		if err != nil {
			return stagedRun{}, err
		}
	}
	return answer, nil
}

// approving returns the edit that an approval's explanation cites for it, or nil.
func (r *request) approving(ctx context.Context, key events.Key, at events.Position) (*edit, error) {
	explanation, err := r.explain(ctx, key, at)
	for _, input := range explanation.Inputs {
		i := slices.IndexFunc(explanation.Edits, func(e replay.Edit) bool { return e.Fact == input.Fact && e.Action == edits.Changed })
		if i >= 0 && slices.Contains(edits.KindsOf(key.Entity), input.Object.Kind) {
			return new(newEdit(explanation.Edits[i], key)), err
		}
	}
	return nil, err
}
