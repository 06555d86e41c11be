package files_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

// manifest writes an object of any kind that has nothing but its identity.
func manifest(kind events.Kind, name string, resourceVersion int) string {
	return fmt.Sprintf(`{"apiVersion":"%s/v1","kind":%q,"metadata":{"namespace":"ops","name":%q,"uid":%[3]q,"resourceVersion":"%d"}}`,
		kind.Group(), kind.Name(), name, resourceVersion)
}

func emptyListOf(kind events.Kind) string {
	return fmt.Sprintf(`{"apiVersion":"%s/v1","kind":"%sList","items":[]}`, kind.Group(), kind.Name())
}

// unseenIn returns the kinds that the last coverage among some facts marks as unseen.
func unseenIn(t *testing.T, facts []events.Fact) (unseen []events.Kind) {
	t.Helper()
	for _, fact := range facts {
		if coverage, ok := logtest.Must(fact.Body())(t).(events.Coverage); ok {
			unseen = nil
			for _, kind := range coverage.Kinds {
				if kind.Unseen {
					unseen = append(unseen, kind.Kind)
				}
			}
		}
	}
	return unseen
}

func TestAKindIsUnseenUntilAnObjectOrATypedListShowsIt(t *testing.T) {
	s := logtest.Start(t)
	policy, binding := manifest(events.KindPolicy, "tls", 1), manifest(events.KindPlacementBinding, "tls", 2)
	placements := list(manifest(events.KindOCMPlacement, "all", 3), manifest(events.KindPlacementDecision, "all-1", 4), jsonA)
	for _, step := range []struct {
		text     string
		complete bool
		want     []events.Kind
	}{
		{list(policy, placements), false, []events.Kind{events.KindPlacementBinding, events.KindPlacementRule, events.KindPolicySet}},
		{binding, false, []events.Kind{events.KindPlacementRule, events.KindPolicySet}},
		{binding + emptyListOf(events.KindPolicySet), false, []events.Kind{events.KindPlacementRule}},
		{list(policy, binding, placements), true, nil},
	} {
		result := logtest.Must(importText(t, s, step.text, k8sbridge.ImportOptions{Complete: step.complete}))(t)
		read := slices.DeleteFunc(slices.Clone(result.Unseen), func(kind events.Kind) bool { return len(products.Find(kind).ReadBy) == 0 })
		if recorded := unseenIn(t, s.Facts(t)); !slices.Equal(recorded, result.Unseen) || !slices.Equal(read, step.want) {
			t.Errorf("the log has %v and the result %v, want %v", recorded, result.Unseen, step.want)
		}
	}
}

func TestUnseenLegacyKindsAreNamedOnlyBesideALegacyObject(t *testing.T) {
	s := logtest.Start(t)
	for i, kind := range []events.Kind{events.KindBudget, events.KindLegacyPlacement} {
		unseen := logtest.Must(importText(t, s, manifest(kind, "web", i+1), k8sbridge.ImportOptions{}))(t).Unseen
		if slices.Contains(unseen, events.KindLegacyMemberCluster) != (kind == events.KindLegacyPlacement) ||
			!slices.Contains(unseen, events.KindClusterResourceBinding) {
			t.Errorf("beside a %s: %v", kind, unseen)
		}
	}
}

func TestACompleteEvaluationHasNoUnseenKinds(t *testing.T) {
	input := logtest.Must(readText(manifest(events.KindBudget, "web", 1), nil))(t)
	for _, complete := range []bool{false, true} {
		var facts []events.Fact
		logtest.Must(input.EvaluateWith(k8sbridge.EvaluateOptions{Settings: events.DefaultSettings(), Complete: complete}, func(fact events.Fact) error {
			facts = append(facts, fact)
			return nil
		}))(t)
		if unseen := unseenIn(t, facts); slices.Contains(unseen, events.KindClusterResourceBinding) == complete {
			t.Errorf("complete %t: %v", complete, unseen)
		}
	}
}

func pageOf(token string, remaining int, items ...string) string {
	return fmt.Sprintf(`{"apiVersion":"policy.open-cluster-management.io/v1","kind":"PolicyList",`+
		`"metadata":{"resourceVersion":"60","continue":%q,"remainingItemCount":%d},"items":[%s]}`, token, remaining, strings.Join(items, ","))
}

func TestCompleteDeletesOnlyOnAWholeListing(t *testing.T) {
	tls, set, latest := manifest(events.KindPolicy, "tls", 1), manifest(events.KindPolicySet, "base", 2), manifest(events.KindPolicy, "new", 50)
	copyOn := func(cluster string) string {
		return strings.Replace(manifest(events.KindPolicy, "ops.tls", 3), `"ops"`, `"`+cluster+`"`, 1)
	}
	a, b, budget := copyOn("a"), copyOn("b"), manifest(events.KindBudget, "web", 4)
	const forbidden = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403}`
	s := logtest.Start(t)
	for name, c := range map[string]struct {
		text    string
		options k8sbridge.ImportOptions
		// want is the changes, or else a part of the error.
		want string
	}{
		"the same":              {text: list(tls, set, latest, a, b, budget)},
		"one gone":              {text: list(tls, set, latest, a, budget), want: "deleted ops.tls?"},
		"an empty List":         {text: list(), want: "kubectl prints an empty List when it fails"},
		"an error beside":       {text: list(tls, set, latest, a, b, budget) + forbidden, want: "an error from the API server, 403 Forbidden"},
		"the first page":        {text: pageOf("x", 3, tls) + list(set, budget), want: "one page of a longer listing"},
		"no middle page":        {text: pageOf("x", 3, tls) + pageOf("", 0, latest) + list(set, budget), want: "one page of a longer listing"},
		"all pages":             {text: pageOf("x", 3, tls) + pageOf("y", 1, a, b) + pageOf("", 0, latest) + list(set, budget)},
		"one product":           {text: budget, want: "add --emptied Policy,PolicySet"},
		"a kind left out":       {text: list(tls, latest, a, b, budget), want: "kinds that the dump lacks: PolicySet (1)"},
		"a kind's empty list":   {text: list(tls, latest, a, b, budget) + emptyListOf(events.KindPolicySet), want: "deleted base?"},
		"an emptied kind":       {list(tls, latest, a, b, budget), k8sbridge.ImportOptions{Emptied: []string{"policysets"}}, "deleted base?"},
		"another kind emptied":  {list(tls, latest, a, b), k8sbridge.ImportOptions{Emptied: []string{"PolicySet"}}, "DisruptionBudget (1)"},
		"one namespace":         {text: list(tls, set, latest, budget), want: "the namespace ops alone"},
		"older":                 {text: list(tls, set, a, b, budget), want: "would delete Policy ops/new, which the log has at 50"},
		"newer, by its list":    {text: pageOf("", 0, tls, a, b) + list(set, budget), want: "deleted new?"},
		"newer, by the user":    {list(tls, set, a, b, budget), k8sbridge.ImportOptions{At: time.Now().Add(time.Hour)}, "deleted new?"},
		"older, though emptied": {list(tls, a, b, budget), k8sbridge.ImportOptions{Emptied: []string{"all"}}, "seems older than the log"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := logtest.Must(s.Store.Hub(fmt.Sprint("whole-", time.Now().UnixNano())))(t)
			before := logtest.Must(logtest.Must(readText(list(tls, set, latest, a, b, budget), nil))(t).Import(t.Context(), hub, k8sbridge.ImportOptions{}))(t)
			c.options.Complete = true
			_, err := logtest.Must(readText(c.text, nil))(t).Import(t.Context(), hub, c.options)

			log := logtest.Must(hub.Log(t.Context()))(t)
			var added []events.Fact
			for fact, err := range log.Facts(t.Context(), before.Head, logtest.Must(log.Head(t.Context()))(t).Sequence) {
				logtest.Check(t, err)
				added = append(added, fact)
			}
			if accepted := c.want == "" || strings.HasSuffix(c.want, "?"); accepted && (err != nil || summarise(t, added) != c.want) ||
				!accepted && (err == nil || !strings.Contains(err.Error(), c.want) || len(added) > 0) {
				t.Errorf("got %q and the error %v, want %q", summarise(t, added), err, c.want)
			}
		})
	}
}
