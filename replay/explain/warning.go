package explain

import (
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// raised returns the decision that last raised the warning, or nil.
func (a *account) raised() *fold.Decision {
	if added := fold.Find(a.Account.Decisions, func(d fold.Decision) bool { return d.Event == events.KeyAdded }); added != nil {
		return added
	}
	return a.described()
}

// described returns the decision that gave the key its last value, or nil.
func (a *account) described() *fold.Decision {
	return fold.Find(a.Account.Decisions, func(d fold.Decision) bool { return d.Value != nil })
}

func (a *account) warning(spec *fold.Spec) {
	warning, known := a.Last.(*events.Warning)
	if !known {
		a.Rule = "A warning is raised once, and cleared when its trouble ends."
		return
	}
	a.Summary = title(a.Key) + " is raised."
	if raised := a.raised(); raised != nil {
		a.Summary = fmt.Sprintf("%s was raised at %s (fact %d)", title(a.Key), fold.Stamp(raised.Time), raised.Fact)
		if a.Value == nil {
			a.Summary += fmt.Sprintf(", and cleared at %s (fact %d)", fold.Stamp(a.decision.Time), a.decision.Fact)
		}
		a.Summary += "."
	}
	a.Say("%s", warning.Message)
	spec.Explain(&a.Account)
}

// notice explains the keys that every projection has.
func (a *account) notice() {
	switch a.Entity {
	case events.EntityMalformed:
		a.Rule = "An object that the rules cannot read is reported, and they go on without it."
		fold.Cite(&a.Account, events.Ref{Kind: events.Kind(a.Item), Namespace: a.Namespace, Name: a.Name}, func(kube.Object, events.Heartbeat) string {
			return "can be read"
		})
	case events.EntityFreshness:
		a.Rule = "A projection is stale, and decides nothing, while a kind that it reads is being listed or is forbidden."
		if freshness, ok := a.Value.(*events.Freshness); ok && freshness.Stale {
			a.Say("Its kinds were last all confirmed at %s. The time since is unobserved.", fold.Stamp(freshness.Since))
		}
	default:
		a.Rule = "A worker with newer rules marks the stream, and then corrects the keys whose answers have changed."
	}
	if a.Value != nil {
		a.Say("%s", a.Value.Detail())
	}
}
