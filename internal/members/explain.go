package members

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay/explain"
)

const (
	rule = "A cluster has the worst health that an object which stands for it shows. A member cluster has lapsed when its last heartbeat " +
		"is over 5 minutes old, and a managed cluster when the hub finds that its lease has run out."
	// eventsShown bounds the history in an explanation.
	eventsShown = 30
)

// An Explanation is that of a cluster, with the latest of its history.
type Explanation struct {
	explain.Explanation
	History []Event `json:"history"`
}

// Explain says how a cluster is in a state, and how it came to be so. It may have left by then.
func Explain(ctx context.Context, past *query.Past, state query.State, name string) (Explanation, error) {
	history, historyErr := History(ctx, past, name, state.At.Sequence)
	found, listErr := List(ctx, past, state, name)
	doubts, doubtsErr := Doubts(ctx, past, state)
	if err := cmp.Or(historyErr, listErr, doubtsErr); err != nil {
		return Explanation{}, err
	}
	e := Explanation{
		Explanation: explain.Explanation{Key: events.Key{Entity: events.AboutCluster, Name: name}, At: state.At, Rule: rule, Notes: doubts},
		History:     history[max(len(history)-eventsShown, 0):],
	}
	if len(found) > 0 {
		e.describe(found[0], history)
	} else {
		e.describeLeft(history)
	}
	if earlier := len(history) - len(e.History); earlier > 0 {
		e.Notes = append(e.Notes, fmt.Sprintf(`Earlier events: %d. "fleetfold history members %s" lists them.`, earlier, name))
	}
	if pruning := past.Pruning; pruning.Fact > 0 {
		e.Notes = append(e.Notes, fmt.Sprintf("What happened up to fact %d is in the archive %s.", pruning.Through.Sequence, pruning.Archive))
	}
	reader := edits.Open(ctx, past)
	e.Edits = reader.Behind(e.Inputs, nil, state.At.Sequence)
	return e, reader.Err()
}

// lastAbout returns the last event of an object that changed its health, or whether it exists.
func lastAbout(history []Event, kind events.Kind) *Event {
	for i, event := range slices.Backward(history) {
		if event.Kind == kind && !slices.Contains([]What{Relabelled, Tainted, Untainted}, event.What) {
			return &history[i]
		}
	}
	return nil
}

func (e *Explanation) describe(m Member, history []Event) {
	var since *Event
	for _, r := range m.Registrations {
		last := lastAbout(history, r.Kind)
		e.Inputs = append(e.Inputs, fold.Input{Object: events.Ref{Kind: r.Kind, Name: m.Name}, Says: "is " + string(r.Health), Citation: last.Citation})
		// It is healthy since all are, and otherwise since the first was not.
		if r.Health == m.Health && (since == nil || (last.Fact > since.Fact) == (m.Health == product.Healthy)) {
			since = last
		}
		heartbeat := ""
		if !r.LastHeartbeat.IsZero() {
			heartbeat = "Its last recorded heartbeat is dated " + fold.Stamp(r.LastHeartbeat) + "."
		}
		sentences := []string{fmt.Sprintf("As a %s it is %s.", r.Kind.Name(), r.Health), r.Why, heartbeat, r.Marks()}
		e.Reasoning = append(e.Reasoning, strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " "))
	}
	e.State = string(m.Health)
	e.Summary = fmt.Sprintf("Cluster %s has been %s since %s (fact %d)%s.", m.Name, m.Health, fold.Stamp(since.Time), since.Fact, orEarlier(since))
	e.Reasoning = append(e.Reasoning, "It carries "+cmp.Or(m.Load(), "nothing")+".")
	for _, problem := range fold.First(m.Problems) {
		e.Reasoning = append(e.Reasoning, strings.TrimSpace(fmt.Sprintf("It has a problem with %s. %s", problem, problem.Detail)))
	}
	if more := len(m.Problems) - fold.MaxCited; more > 0 {
		e.Reasoning = append(e.Reasoning, fmt.Sprintf("Further problems: %d.", more))
	}
}

func orEarlier(event *Event) string {
	if event.Seen == fold.Watched {
		return ""
	}
	return " or earlier"
}

func (e *Explanation) describeLeft(history []Event) {
	var last *Event
	for _, kind := range Kinds() {
		if left := lastAbout(history, kind); left != nil {
			e.Inputs = append(e.Inputs, fold.Input{Object: events.Ref{Kind: kind, Name: e.Name}, Says: "was deleted", Citation: left.Citation})
			if last == nil || left.Fact > last.Fact {
				last = left
			}
		}
	}
	e.Summary = fmt.Sprintf("Cluster %s left at %s (fact %d)%s.", e.Name, fold.Stamp(last.Time), last.Fact, orEarlier(last))
}

// Load says what is on the cluster, as in "2 placements, 1 policy", or nothing.
func (m Member) Load() string {
	var counts []string
	for _, family := range query.Families {
		if n := m.Carries[family.RollUp]; n > 0 {
			counts = append(counts, strings.Replace(fold.Count(n, string(family.RollUp)), "policys", "policies", 1))
		}
	}
	return strings.Join(counts, ", ")
}

// Doubts say why an answer about clusters may be out of date or lack some, in a sentence each.
func Doubts(ctx context.Context, past *query.Past, state query.State) (doubts []string, _ error) {
	header, err := past.Header(ctx, state.At)
	if err != nil {
		return nil, err
	}
	for _, kind := range Kinds() {
		switch coverage := header.Coverage[kind]; {
		case coverage == nil:
		case coverage.Unseen:
			doubts = append(doubts, fmt.Sprintf("The input had no %s, so such clusters are not known.", kind.Name()))
		case coverage.State == events.Forbidden || coverage.State == events.Listing:
			doubts = append(doubts, fmt.Sprintf("%s is not being observed (%s), so such clusters are as last known.", kind, coverage.State))
		}
	}
	for item, err := range state.Items(ctx, query.Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityFreshness}}}) {
		if err != nil {
			return nil, err
		}
		freshness, _ := item.Value.(*events.Freshness)
		carries := slices.ContainsFunc(query.Families, func(family query.Family) bool { return family.Projection() == item.Projection })
		if carries && freshness != nil && freshness.Stale {
			doubts = append(doubts, fmt.Sprintf("The %s projection has been out of date since %s, so its problems are as last known.", item.Name, fold.Stamp(freshness.Since)))
		}
	}
	return doubts, nil
}
