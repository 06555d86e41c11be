package events

import (
	"fmt"
	"time"
)

// Verdict answers a request to evict a placement from a cluster.
type Verdict string

// The verdicts.
const (
	Allowed Verdict = "Allowed"
	Blocked Verdict = "Blocked"
	Invalid Verdict = "Invalid"
	// Undetermined is a hub's answer whose Executed condition is neither True nor False.
	Undetermined Verdict = "Undetermined"
)

// EvictionReason names the rule that gave a verdict.
type EvictionReason string

// The reasons, in the order in which their rules are tried.
const (
	ReasonPlacementNotFound   EvictionReason = "PlacementNotFound"
	ReasonPlacementDeleting   EvictionReason = "PlacementDeleting"
	ReasonPickFixedPlacement  EvictionReason = "PickFixedPlacement"
	ReasonMultipleBindings    EvictionReason = "MultipleBindings"
	ReasonBindingNotFound     EvictionReason = "BindingNotFound"
	ReasonAlreadyRemoving     EvictionReason = "AlreadyRemoving"
	ReasonNotYetPlaced        EvictionReason = "NotYetPlaced"
	ReasonPlacementFailed     EvictionReason = "PlacementFailed"
	ReasonNoBudget            EvictionReason = "NoBudget"
	ReasonBudgetMisconfigured EvictionReason = "BudgetMisconfigured"
	ReasonWithinBudget        EvictionReason = "WithinBudget"
	ReasonBudgetExhausted     EvictionReason = "BudgetExhausted"
	// ReasonBindingReplaced blocks a request that is decided again after the binding that it was
	// allowed to remove has given way to another. Only an enforcing bridge brings this about.
	ReasonBindingReplaced EvictionReason = "BindingReplaced"
	// ReasonSettledByHub marks a request that the hub had answered before fleetfold could judge it.
	// The verdict is then the hub's.
	ReasonSettledByHub EvictionReason = "SettledByHub"
)

// Eviction is the verdict on one eviction request. The verdict is made once; later changes to the
// key add the hub's answer. Only an enforcing bridge can ask for a new one.
type Eviction struct {
	UID       string         `json:"uid,omitempty"`
	Placement string         `json:"placement"`
	Cluster   string         `json:"cluster"`
	Verdict   Verdict        `json:"verdict"`
	Reason    EvictionReason `json:"reason"`
	Message   string         `json:"message"`
	// RequestFact is the fact that first showed the request.
	RequestFact uint64 `json:"requestFact"`
	// DecidedFact and DecidedAt place the verdict in the log.
	DecidedFact uint64    `json:"decidedFact"`
	DecidedAt   time.Time `json:"decidedAt"`
	// Target is the binding on the cluster, if there is exactly one.
	Target BindingRef `json:"target,omitzero"`
	// AvailableBindings and TotalBindings are set where a budget decided. Both include the target.
	AvailableBindings *int `json:"availableBindings,omitzero"`
	TotalBindings     *int `json:"totalBindings,omitzero"`
	// Budget is the evidence where a budget decided.
	Budget *BudgetEvidence `json:"budget,omitzero"`
	// Hub is the answer in the request's own status, once it has one.
	Hub *HubOutcome `json:"hub,omitzero"`
	// Enforcement is the last step that an enforcing bridge took on this verdict.
	Enforcement EnforcementStep `json:"enforcement,omitempty"`
	// Unseen is a kind that was not seen, on whose absence the verdict rests. The state is then Unknown.
	Unseen Kind `json:"unseen,omitempty"`
}

// State implements [Value].
func (e *Eviction) State() string { return stateUnless(e.Unseen, string(e.Verdict)) }

// Detail implements [Value].
func (e *Eviction) Detail() string {
	switch {
	case e.Unseen != "":
		return fmt.Sprintf("%s If the hub has none, the verdict is %s (%s).", unseenDetail(e.Unseen), e.Verdict, e.Reason)
	case e.Hub == nil || e.Hub.Agrees == nil:
		return e.Message
	case *e.Hub.Agrees:
		return e.Message + " The hub agrees."
	}
	return fmt.Sprintf("%s The hub disagrees: %s.", e.Message, e.Hub.Verdict)
}

// CarriedOut reports whether the log shows that the eviction was executed, not merely allowed.
func (e *Eviction) CarriedOut() bool {
	return e.Enforcement == StepDeleted || e.Hub != nil && e.Hub.Verdict == Allowed
}

// BindingRef names one exact version of a ClusterResourceBinding.
type BindingRef struct {
	Name string `json:"name"`
	UID  string `json:"uid,omitempty"`
	// ResourceVersion is the one last recorded. The hub's may be later, since noise adds no fact.
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// BudgetEvidence is the arithmetic behind a verdict that a budget decided.
type BudgetEvidence struct {
	// MinAvailable and MaxUnavailable are as the budget states them, such as "2" or "80%".
	MinAvailable   string `json:"minAvailable,omitempty"`
	MaxUnavailable string `json:"maxUnavailable,omitempty"`
	// Limit is that field as a number of bindings. A percentage is of WantedClusters, rounded up.
	Limit          int `json:"limit"`
	WantedClusters int `json:"wantedClusters"`
	// Headroom is how many more bindings could go. The eviction needs at least 1.
	Headroom int `json:"headroom"`
	// Unavailable lists the bindings that counted against the budget: the first 100, by cluster.
	Unavailable []UnavailableBinding `json:"unavailable,omitempty"`
}

// UnavailableBinding is a binding that did not count as available.
type UnavailableBinding struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	// Why is "Reserved", "Deleting" or "NotAvailable".
	Why string `json:"why"`
	// ReservedBy names the eviction that holds the reservation.
	ReservedBy string `json:"reservedBy,omitempty"`
}

// HubOutcome is the hub's own answer to an eviction, read from its Valid and Executed conditions.
type HubOutcome struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	Message string  `json:"message,omitempty"`
	// Agrees compares the two verdicts. It is absent unless both the hub and fleetfold gave one.
	Agrees *bool `json:"agrees,omitzero"`
}

// Reservation makes the target of an allowed eviction count as deleting until the log shows that it is.
type Reservation struct {
	Eviction string `json:"eviction"`
	// DecidedFact is that of the verdict which made the reservation.
	DecidedFact uint64     `json:"decidedFact"`
	Target      BindingRef `json:"target"`
	Since       time.Time  `json:"since"`
	// Intended is set once an enforcing bridge has announced the delete. It no longer expires then.
	Intended bool `json:"intended,omitzero"`
}

// State implements [Value].
func (*Reservation) State() string { return "Reserved" }

// Detail implements [Value].
func (r *Reservation) Detail() string {
	return fmt.Sprintf("Binding %s counts as deleting, for eviction %s.", r.Target.Name, r.Eviction)
}
