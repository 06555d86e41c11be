package events

import (
	"fmt"
	"time"
)

// RuleSet names the hub software whose answers the projections give.
type RuleSet string

// The rule sets. Objects of the legacy fleet.azure.com API follow the legacy rules under either.
const (
	KubeFleet03 RuleSet = "kubefleet-0.3"
	Fleet014    RuleSet = "fleet-0.14"
)

// ParseRuleSet checks the name of a rule set.
func ParseRuleSet(name string) (RuleSet, error) {
	if rules := RuleSet(name); rules == KubeFleet03 || rules == Fleet014 {
		return rules, nil
	}
	return "", fmt.Errorf("%q is not a rule set: use %s or %s", name, KubeFleet03, Fleet014)
}

// Settings is everything besides the hub's objects that affects decisions. A settings fact
// replaces the one before; until the first, [DefaultSettings] hold.
type Settings struct {
	Rules RuleSet `json:"rules"`
	// StuckAfterSeconds is how much observed time a rollout may go without progress.
	StuckAfterSeconds int64 `json:"stuckAfterSeconds"`
	// RecordResources turns resource selection on.
	RecordResources bool `json:"recordResources,omitzero"`
	// SkippedNamespaces are reserved, besides "default" and those starting with "kube-" or "fleet-".
	SkippedNamespaces []string `json:"skippedNamespaces,omitempty"`
	// SkippedKinds never propagate. Each is GROUP, GROUP/VERSION or GROUP/VERSION/KIND, where the
	// core group is left out: "v1" or "v1/KIND".
	SkippedKinds []string `json:"skippedKinds,omitempty"`
	// AllowedKinds, unless empty, are the only kinds that propagate. They are written as SkippedKinds are.
	AllowedKinds []string `json:"allowedKinds,omitempty"`
	// HubRunsWorkloads keeps PersistentVolumeClaims from propagating under KubeFleet 0.3.
	HubRunsWorkloads bool `json:"hubRunsWorkloads,omitzero"`
	// OmitCandidates leaves out the decisions on [EntityCandidate], of which a hub has one for each placement and
	// cluster. Readers of the log work them out when they are asked for.
	OmitCandidates bool `json:"omitCandidates,omitzero"`
}

// DefaultSettings returns the settings of a log that states none.
func DefaultSettings() Settings {
	return Settings{Rules: KubeFleet03, StuckAfterSeconds: 600}
}

// StuckAfter returns StuckAfterSeconds as a duration.
func (s Settings) StuckAfter() time.Duration { return time.Duration(s.StuckAfterSeconds) * time.Second }

func (Settings) factType() string { return FactSettings }
func (Settings) subject() string  { return "settings" }
