package events

import (
	"fmt"
	"strings"
	"time"
)

// RunPhase is what the hub says of a staged update run, or of one of its stages.
type RunPhase string

// The phases of a run and of a stage.
const (
	// RunPending is a run that the hub has yet to initialise, or a stage that has not been reached.
	RunPending RunPhase = "Pending"
	// RunInitialized is a run that has its stages, and has not begun.
	RunInitialized RunPhase = "Initialized"
	// RunProgressing is updating clusters.
	RunProgressing RunPhase = "Progressing"
	// RunWaiting is at a gate: an approval or a timed wait. However long that lasts, it is not stuck.
	RunWaiting RunPhase = "Waiting"
	// RunStuck is a run with a cluster that, by the hub's own deadline, has taken too long.
	RunStuck RunPhase = "Stuck"
	// RunStopping has been told to stop, and lets the clusters under way finish.
	RunStopping RunPhase = "Stopping"
	// RunStopped can be resumed.
	RunStopped RunPhase = "Stopped"
	// RunSucceeded has passed every gate and updated every cluster.
	RunSucceeded RunPhase = "Succeeded"
	// RunFailed was refused or abandoned by the hub, for good.
	RunFailed RunPhase = "Failed"
	// RunDeleting is a run on its way out.
	RunDeleting RunPhase = "Deleting"
	// RunUnknown has a status that this release cannot put a name to.
	RunUnknown RunPhase = stateUnknown
)

// Run is the status of a ClusterStagedUpdateRun or a StagedUpdateRun, as the hub reports it. Its size
// follows the number of stages. Each cluster's own progress is in the placement's entry for it.
type Run struct {
	UID       string   `json:"uid,omitempty"`
	Phase     RunPhase `json:"phase"`
	Placement string   `json:"placement"`
	Strategy  string   `json:"strategy,omitempty"`
	// ResourceIndex is that of the resource snapshot which the run rolls out.
	ResourceIndex string `json:"resourceIndex,omitempty"`
	// Requested is the state that the run's spec asks for: Initialize, Run or Stop.
	Requested string `json:"requested,omitempty"`
	// Stage names the one that the run has come to, unless it has not begun or has succeeded.
	Stage string `json:"stage,omitempty"`
	// Since is when the run took its phase in that stage, by the hub's clock.
	Since time.Time `json:"since,omitzero"`
	// Reason and Message are those of the hub's condition that gives the phase.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// WaitingFor are the gates that hold a Waiting run.
	WaitingFor []Gate `json:"waitingFor,omitempty"`
	// Stages are in order. The last removes the placement from clusters that it no longer selects, if there are any.
	Stages []RunStage `json:"stages,omitempty"`
}

// State implements [Value].
func (r *Run) State() string { return string(r.Phase) }

// Detail implements [Value].
func (r *Run) Detail() string {
	stage := r.CurrentStage()
	switch {
	case len(r.WaitingFor) > 0:
		var gates []string
		for _, gate := range r.WaitingFor {
			gates = append(gates, gate.String())
		}
		return fmt.Sprintf("%s stage %s, it waits for %s.", r.WaitingFor[0].Side, r.Stage, strings.Join(gates, " and "))
	case r.Phase == RunInitialized && r.Requested == "Initialize":
		return "It begins when its spec.state is set to Run."
	case stage == nil:
		return r.Message
	}
	progress := fmt.Sprintf("In stage %s, clusters done: %d of %d.", stage.Name, stage.Succeeded, stage.Clusters)
	if r.Phase == RunProgressing {
		return progress
	}
	return sentences(progress, r.Message)
}

// CurrentStage returns the one that Stage names, or nil.
func (r *Run) CurrentStage() *RunStage {
	for i := range r.Stages {
		if r.Stage != "" && r.Stages[i].Name == r.Stage {
			return &r.Stages[i]
		}
	}
	return nil
}

// A RunStage is one group of a run's clusters.
type RunStage struct {
	Name  string   `json:"name"`
	Phase RunPhase `json:"phase"`
	// Clusters counts all in the stage. Those that are not Updating, Succeeded or Failed wait their turn.
	Clusters  int `json:"clusters"`
	Updating  int `json:"updating,omitzero"`
	Succeeded int `json:"succeeded,omitzero"`
	Failed    int `json:"failed,omitzero"`
	// UpdatingClusters and FailedClusters name the first ten of each.
	UpdatingClusters []string  `json:"updatingClusters,omitempty"`
	FailedClusters   []string  `json:"failedClusters,omitempty"`
	Start            time.Time `json:"start,omitzero"`
	End              time.Time `json:"end,omitzero"`
	Gates            []Gate    `json:"gates,omitempty"`
}

// GateSide says on which side of its stage a gate is.
type GateSide string

// The sides.
const (
	BeforeStage GateSide = "Before"
	AfterStage  GateSide = "After"
)

// A Gate is a task that a run must pass before or after a stage.
type Gate struct {
	Side GateSide `json:"side"`
	// Type is Approval or TimedWait.
	Type string `json:"type"`
	// Approval names the request, which is in the run's namespace.
	Approval string `json:"approval,omitempty"`
	// Wait is the length of a timed wait, and Until its end while it lasts.
	Wait   string    `json:"wait,omitempty"`
	Until  time.Time `json:"until,omitzero"`
	Passed bool      `json:"passed,omitzero"`
}

// String names the gate for a sentence.
func (g Gate) String() string {
	switch {
	case g.Approval != "":
		return "approval " + g.Approval
	case !g.Until.IsZero():
		return fmt.Sprintf("a pause of %s, until %s", g.Wait, g.Until.UTC().Format(time.RFC3339))
	case g.Wait != "":
		return "a pause of " + g.Wait
	}
	return "a task of type " + g.Type
}

// ApprovalPhase says whether a request has been answered.
type ApprovalPhase string

// The phases of an approval request.
const (
	// ApprovalPending waits for somebody to approve it.
	ApprovalPending ApprovalPhase = "Pending"
	// Approved lets its run pass the gate.
	Approved ApprovalPhase = "Approved"
	// ApprovalObsolete was not approved, and its run has ended, so nothing waits for it.
	ApprovalObsolete ApprovalPhase = "Obsolete"
)

// Approval is a ClusterApprovalRequest or an ApprovalRequest: a run's question at a gate.
type Approval struct {
	UID   string        `json:"uid,omitempty"`
	Phase ApprovalPhase `json:"phase"`
	Run   string        `json:"run"`
	Stage string        `json:"stage"`
	Side  GateSide      `json:"side,omitempty"`
	// Requested is when the hub made the request.
	Requested time.Time `json:"requested,omitzero"`
	// Reason and Message are as whoever answered wrote them. The hub does not record who that was.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Accepted is set once the hub has acted on the approval, which can then not be taken back.
	Accepted bool `json:"accepted,omitzero"`
	// Ignored marks an approval that the hub passes over, since its observedGeneration is not the request's generation.
	Ignored bool `json:"ignored,omitzero"`
}

// State implements [Value].
func (a *Approval) State() string { return string(a.Phase) }

// Detail implements [Value].
func (a *Approval) Detail() string {
	gate := strings.TrimSpace(strings.ToLower(string(a.Side)) + " stage " + a.Stage)
	if a.Side == "" {
		gate = "at " + gate
	}
	switch {
	case a.Phase == Approved:
		return sentences(fmt.Sprintf("Run %s may go on %s.", a.Run, gate), a.Message)
	case a.Phase == ApprovalObsolete:
		return fmt.Sprintf("Run %s has ended.", a.Run)
	case a.Ignored:
		return fmt.Sprintf("Run %s waits %s. The hub ignores the approval that was given, whose observedGeneration is not the request's generation.", a.Run, gate)
	}
	return sentences(fmt.Sprintf("Run %s waits %s.", a.Run, gate), a.Message)
}

// RunResult is a staged update run.
type RunResult struct {
	NamespacedName
	Run
}

// ApprovalResult is an approval request that still exists.
type ApprovalResult struct {
	NamespacedName
	Approval
}
