package eviction

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// An allowance is a budget worked out for its placement.
type allowance struct {
	events.BudgetEvidence
	// At most one of these is set. maxUnavailable wins, though the schema forbids having both.
	byMaxUnavailable, byMinAvailable bool
	// misconfigured marks a budget that needs a number of clusters, which PickAll does not have.
	misconfigured bool
}

func newAllowance(budget *kube.Budget, placement *kube.Placement) allowance {
	policy := &placement.Spec.Policy
	a := allowance{BudgetEvidence: events.BudgetEvidence{WantedClusters: policy.Wanted()}}
	pickAll := policy.Type() == kube.PickAll
	if most := budget.Spec.MaxUnavailable; most != nil {
		a.byMaxUnavailable, a.misconfigured = true, pickAll
		a.MaxUnavailable, a.Limit = most.Text, scale(most, a.WantedClusters)
	} else if least := budget.Spec.MinAvailable; least != nil {
		a.byMinAvailable, a.misconfigured = true, pickAll && least.IsString
		a.MinAvailable, a.Limit = least.Text, scale(least, a.WantedClusters)
	}
	return a
}

// scale turns a budget's field into a number of bindings. As on the hub, a string that is not a
// percentage, even "2", counts as 0.
func scale(field *kube.Scalar, wanted int) int {
	digits, percentage := strings.CutSuffix(field.Text, "%")
	number, err := strconv.ParseInt(digits, 10, 32)
	switch {
	case err != nil || percentage != field.IsString:
		return 0
	case percentage:
		return int((number*int64(wanted) + 99) / 100)
	}
	return int(number)
}

// headroom returns how many more bindings may go, and the arithmetic.
func (a allowance) headroom(available, total int) (int, string) {
	switch {
	case a.byMaxUnavailable || a.MaxUnavailable != "":
		room := a.Limit - (total - available)
		return room, fmt.Sprintf("Headroom = maxUnavailable - (total - available) = %d - (%d - %d) = %d.", a.Limit, total, available, room)
	case a.byMinAvailable || a.MinAvailable != "":
		room := available - a.Limit
		return room, fmt.Sprintf("Headroom = available - minAvailable = %d - %d = %d.", available, a.Limit, room)
	}
	return 0, "A budget that sets no limit has a headroom of 0."
}

// floor is how many available bindings the budget intends there to be. Unlike headroom, it is
// measured against the clusters wanted, so a binding that is gone still counts against it.
func (a allowance) floor() int {
	switch {
	case a.misconfigured:
		return 0
	case a.byMaxUnavailable:
		return a.WantedClusters - a.Limit
	}
	return a.Limit
}

func (a allowance) String() string {
	field, text := "minAvailable", a.MinAvailable
	if a.byMaxUnavailable {
		field, text = "maxUnavailable", a.MaxUnavailable
	} else if !a.byMinAvailable {
		return "a budget that sets no limit"
	}
	switch {
	case text == strconv.Itoa(a.Limit):
		return field + " " + text
	case strings.HasSuffix(text, "%"):
		return fmt.Sprintf("%s %s of %d wanted (%d)", field, text, a.WantedClusters, a.Limit)
	}
	return fmt.Sprintf("%s %q (which the hub reads as %d)", field, text, a.Limit)
}

const breachRule = "A budget is breached when the available bindings fall below minAvailable, or below the wanted clusters less maxUnavailable, whatever the cause."

// watchBudget keeps the BudgetBreached warning. A placement that is still climbing to its floor for
// the first time has not fallen below it, so the memo keeps the most that was ever available, and
// whether the floor was ever met.
func (d decider) watchBudget(name string) {
	const climbing, met = "climbing/", "met/"
	key := events.WarningBudgetBreached.Key(events.EntityPlacement, "", name)
	object := d.world.Object(events.KindClusterResourcePlacement, "", name)
	placement := fold.View[kube.Placement](object)
	budget := fold.View[kube.Budget](d.world.Object(events.KindBudget, "", name))
	if placement == nil || placement.Deleting() || budget == nil || d.world.Unseen(events.KindClusterResourceBinding) != "" {
		d.ledger.Clear(key)
		return
	}
	allowed, available := newAllowance(budget, placement), len(d.bindings[name])-len(d.down[name])
	incarnation := strconv.FormatUint(object.Added, 10)
	memo, _ := d.ledger.Memo(key)
	known := memo.Subject == climbing+incarnation || memo.Subject == met+incarnation
	if !known {
		d.ledger.Clear(key)
	}
	// What a listing finds below its floor has an unknown past, and counts as having fallen.
	fell := known && (memo.Subject == met+incarnation || available < memo.Level) || !known && d.ledger.Resumed()
	below := available < allowed.floor()
	switch {
	case below && !fell:
		if !known || available > memo.Level {
			d.ledger.Remember(key, climbing+incarnation, available)
		}
		return
	case !below:
		d.ledger.Remove(key)
	case d.ledger.Get(key) == nil:
		d.ledger.Set(key, d.describeBreach(name, allowed, available))
	}
	if memo.Subject != met+incarnation {
		d.ledger.Remember(key, met+incarnation, 0)
	}
}

func (d decider) describeBreach(placement string, allowed allowance, available int) *events.Warning {
	var clusters []string
	for _, binding := range d.down[placement] {
		clusters = append(clusters, binding.Spec.TargetCluster)
	}
	floor := allowed.floor()
	return &events.Warning{
		Type: events.WarningBudgetBreached, About: events.EntityPlacement, Since: d.world.Now(),
		Clusters: fold.FirstNames(clusters), Available: &available, Required: &floor,
		Message: fmt.Sprintf("Available bindings fell to %d, while %s intends at least %d.", available, allowed, floor),
	}
}
