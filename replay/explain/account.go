package explain

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// An account is an explanation being written.
type account struct {
	*source
	fold.Account
	present *moment
	// decision names the last stored one on the key.
	decision *Decision
	state    string
	// projection is the one whose key it is.
	projection events.Projection
}

// explain finds nothing of a key that has never had a value, unless something else has named it.
func (s *source) explain(key events.Key, named bool) (Explanation, error) {
	a := &account{source: s, present: s.momentAt(s.at.Sequence, key.Entity)}
	item := a.present.item(key)
	a.Account = fold.Account{Key: key, Value: item.Value, Decisions: s.decisionsOn(key, s.at.Sequence), Then: a.present, Past: s, Pruned: s.past.Pruning.Pruned}
	last := fold.Find(a.Account.Decisions, func(fold.Decision) bool { return true })
	if s.err != nil {
		return Explanation{}, s.err
	}
	if a.Value == nil && last == nil && !named {
		return Explanation{}, s.notFound(events.QualifiedName(key.Namespace, key.Name), key.Cluster)
	}
	a.projection = cmp.Or(item.Projection, key.Entity.Projections()[0])
	a.recall(last)
	a.summarise()
	if fact := a.decidingFact(); fact >= a.Pruned.Through.Sequence {
		a.Then = s.momentAt(fact, key.Entity)
		a.reason()
	} else {
		a.reasonWithoutInputs(fact)
	}
	made := a.findEdits()
	if s.past.Pruning.Fact > 0 {
		a.Note("Of the facts up to %d the store keeps only those that still held then. The archive %s has the others.", a.Pruned.Through.Sequence, a.Pruned.Archive)
	}
	if s.err != nil {
		return Explanation{}, s.err
	}
	return Explanation{
		Key: key, At: s.at, State: a.state, Summary: a.Summary, Rule: a.Rule, Reasoning: a.Reasoning,
		Inputs: a.Inputs, Removals: a.Removals, Edits: made, Decision: a.decision, Notes: a.Notes,
	}, nil
}

// recall reads the key's past from its stored decisions, of which it is given the last or nil.
func (a *account) recall(last *fold.Decision) {
	var stored events.Value
	if last != nil {
		stored, a.Last, a.projection = last.Value, last.Value, last.Projection
	}
	if stored == nil {
		if described := a.described(); described != nil {
			a.Last = described.Value
		}
	}
	if a.Entity == events.EntityRules {
		a.Value = stored
	}
	if a.Value != nil {
		a.Last, a.state = a.Value, a.Value.State()
	}
	if a.isOmitted() {
		a.Note("This hub stores no decisions on candidates, so the answer is derived from the facts, and does not say since when it has held.")
		a.Account.Decisions = func(func(fold.Decision) bool) {}
	} else if (stored == nil) != (a.Value == nil) || stored != nil && len(events.State{a.Key: stored}.Diff(events.State{a.Key: a.Value})) > 0 {
		a.Note("The stored decisions do not give this answer yet: the worker is behind, or decided under other rules. " +
			"It is derived from the facts, under this release's rules.")
		a.Account.Decisions = func(func(fold.Decision) bool) {}
	} else if last != nil {
		a.decision = &Decision{
			ID: last.ID(), Fact: last.Fact, Time: last.Time, Event: last.Event, PreviousState: last.PreviousState,
			RulesVersion: last.RulesVersion, Cause: a.describeFact(last.Fact),
		}
		if last.Correction {
			a.decision.Cause = "new rules or a rebuilt stream brought a correction"
		}
	}
}

func (a *account) isOmitted() bool {
	return a.Entity == events.EntityCandidate && a.present.header.Settings.OmitCandidates
}

func changesState(decision fold.Decision) bool { return decision.State != decision.PreviousState }

// entered returns the decision with which the key took its present state, or was removed.
func (a *account) entered() *fold.Decision {
	onset := fold.OnsetOf(a.Value)
	if onset.Since.IsZero() {
		return fold.Find(a.Account.Decisions, changesState)
	}
	// A value that says when its state began spares the decisions since.
	then, err := a.past.Locate(a.ctx, query.Bound{Fact: a.at.Sequence, Time: onset.Since})
	if !a.ok(err) || a.decision == nil {
		return nil
	}
	return fold.Find(a.decisionsOn(a.Key, then.Sequence), changesState)
}

func (a *account) summarise() {
	since, entry, onset := "", a.entered(), fold.OnsetOf(a.Value)
	switch {
	case entry != nil && (onset.Since.IsZero() || onset.Since.Equal(entry.Time)):
		since = fmt.Sprintf("%s (fact %d)", fold.Stamp(entry.Time), entry.Fact)
	case !onset.Since.IsZero():
		// No decision is stored, or the one that is corrected earlier rules.
		since = fold.Stamp(onset.Since)
	}
	if onset.OrEarlier {
		since += " or earlier"
	}
	switch subject := title(a.Key); {
	case a.Value != nil && since != "":
		a.Summary = fmt.Sprintf("%s has been %s since %s.", subject, a.state, since)
	case a.Value != nil:
		a.Summary = fmt.Sprintf("%s is %s.", subject, a.state)
	case since != "":
		a.Summary = fmt.Sprintf("%s was removed at %s. Until then it was %s.", subject, since, a.decision.PreviousState)
	default:
		a.Summary = subject + " has no state."
	}
}

func title(key events.Key) string {
	noun := map[events.Entity]string{
		events.EntitySchedule: "The schedule of placement", events.EntityPlacementCluster: "Placement", events.EntityPlacement: "Placement",
		events.EntityPolicyCluster: "Policy", events.EntityPolicy: "Policy", events.EntityEviction: "Eviction",
		events.EntityReservation: "The binding of placement", events.EntityClusterSelection: "The cluster selection of placement",
		events.EntityResourceSelection: "The resource selection of placement", events.EntityMalformed: "Object",
		events.EntityFreshness: "Projection", events.EntityRules: "Projection",
		events.EntityRun: "Run", events.EntityApproval: "Approval request", events.EntityWork: "Work", events.EntityWorkCluster: "Work",
	}[key.Entity]
	name := events.QualifiedName(key.Namespace, key.Name)
	switch {
	case key.Entity == events.EntityCandidate:
		return fmt.Sprintf("For placement %s, cluster %s", name, key.Cluster)
	case key.Entity == events.EntitySelectedResource:
		return fmt.Sprintf("For placement %s, resource %s", name, key.Item)
	case key.Entity == events.EntityWarning:
		return fmt.Sprintf("The %s warning on %s", strings.TrimPrefix(strings.TrimPrefix(key.Item, "Policy"), "Work"), name)
	case key.Cluster != "":
		return fmt.Sprintf("%s %s on %s", noun, name, key.Cluster)
	}
	return noun + " " + name
}

// decidingFact returns the fact at which the rule last read its inputs.
func (a *account) decidingFact() uint64 {
	switch last := a.Last.(type) {
	case *events.Eviction:
		return last.DecidedFact
	case *events.Warning:
		if described := a.described(); described != nil {
			return described.Fact
		}
	}
	if a.Value == nil && a.decision != nil {
		return a.decision.Fact
	}
	projections := a.Entity.Projections()
	key := events.Key{Entity: events.EntityFreshness, Name: string(projections[0])}
	if freshness, _ := a.present.Get(key).(*events.Freshness); len(projections) == 1 && freshness != nil && freshness.Stale {
		a.Note("This is the last state known: the projection has been out of date since %s. %s", fold.Stamp(freshness.Since), freshness.Detail())
		if entry := fold.Find(a.decisionsOn(key, a.at.Sequence), changesState); entry != nil && entry.State == freshness.State() {
			return entry.Fact
		}
	}
	return a.at.Sequence
}

// reasonWithoutInputs keeps only what the key's own value shows, since later objects prove nothing about a pruned moment.
func (a *account) reasonWithoutInputs(fact uint64) {
	a.reason()
	a.Inputs, a.Removals = nil, nil
	if _, verdict := a.Last.(*events.Eviction); !verdict {
		a.Reasoning = nil
		if a.Last != nil {
			a.Say("%s", a.Last.Detail())
		}
	}
	a.Say("The rule read its inputs at fact %d, which is pruned.", fact)
}

func (a *account) findEdits() []edits.Edit {
	if a.err != nil {
		return nil
	}
	if a.edits == nil {
		a.edits = edits.Open(a.ctx, a.past)
	}
	made := a.edits.Behind(a.Inputs, a.Removals, a.Fact())
	omission, err := edits.Omission(a.edits.Err())
	if !a.ok(err) || omission != "" {
		a.Note("%s", omission)
		return nil
	}
	return made
}

func (a *account) reason() {
	spec := products.Rules.Spec(a.projection)
	switch a.Entity {
	case events.EntityMalformed, events.EntityFreshness, events.EntityRules:
		a.notice()
	case events.EntityWarning:
		a.warning(spec)
	default:
		spec.Explain(&a.Account)
	}
}
