package metrics

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// other stands for every word outside a label's known ones, so that a hub cannot add series.
const other = "Other"

// A label has a fixed set of values.
type label struct {
	name  string
	known []string
}

func labelOf[T ~string](name string, known ...T) label {
	l := label{name: name}
	for _, value := range known {
		l.known = append(l.known, string(value))
	}
	return l
}

var (
	phaseLabel      = labelOf("state", append(query.Phases(), other)...)
	complianceLabel = labelOf("state", events.Compliant, events.NonCompliant, events.Pending, "Unknown", other)
	warningLabel    = labelOf("type", append(events.WarningTypes(), other)...)
	projectionLabel = labelOf("projection", events.Projections()...)
	verdictLabel    = labelOf("verdict", events.Allowed, events.Blocked, events.Invalid, events.Undetermined)
	reasonLabel     = label{name: "reason"}
)

// reasons lists what can go with each verdict.
var reasons = map[events.Verdict][]events.EvictionReason{
	events.Allowed: {
		events.ReasonAlreadyRemoving, events.ReasonPlacementFailed, events.ReasonNoBudget, events.ReasonWithinBudget, events.ReasonSettledByHub,
	},
	events.Blocked: {
		events.ReasonNotYetPlaced, events.ReasonBudgetMisconfigured, events.ReasonBudgetExhausted, events.ReasonBindingReplaced,
		events.ReasonSettledByHub,
	},
	events.Invalid: {
		events.ReasonPlacementNotFound, events.ReasonPlacementDeleting, events.ReasonPickFixedPlacement, events.ReasonMultipleBindings,
		events.ReasonBindingNotFound, events.ReasonSettledByHub,
	},
	events.Undetermined: {events.ReasonSettledByHub},
}

// A family is one metric. Its labels follow that of the hub.
type family struct {
	desc      *prometheus.Desc
	valueType prometheus.ValueType
	labels    []label
}

func newFamily(name, help string, labels ...label) *family {
	f := &family{valueType: prometheus.GaugeValue, labels: labels}
	if strings.HasSuffix(name, "_total") {
		f.valueType = prometheus.CounterValue
	}
	names := []string{"hub"}
	for _, l := range labels {
		names = append(names, l.name)
	}
	f.desc = prometheus.NewDesc("fleetfold_"+name, help, names, nil)
	return f
}

var (
	placements    = newFamily("placements", "Placements in each state.", phaseLabel)
	policies      = newFamily("policies", "Root policies in each state.", complianceLabel)
	warnings      = newFamily("warnings", "Open warnings.", warningLabel)
	raised        = newFamily("warnings_raised_total", "Warnings raised while this process was following.", warningLabel)
	evictions     = newFamily("evictions", "Eviction requests that are still on the hub.", verdictLabel, reasonLabel)
	verdicts      = newFamily("eviction_verdicts_total", "Verdicts made while this process was following.", verdictLabel, reasonLabel)
	disagreements = newFamily("eviction_disagreements_total", "Verdicts that the hub contradicted while this process was following.")
	malformed     = newFamily("malformed_objects", "Objects that could not be read.")
	stale         = newFamily("projection_stale", "1 while the projection waits for a kind and decides nothing.", projectionLabel)
	facts         = newFamily("facts_total", "Facts appended to the log.")
	lag           = newFamily("lag_facts", "Facts whose decisions are not known to be stored.")
	lastFactAge   = newFamily("last_fact_age_seconds", "Time since the log's last fact.")
	sealedFacts   = newFamily("sealed_through_fact", "The last fact that is sealed into a segment, or 0.")
	sealingFault  = newFamily("sealing_failing", "1 while attempts to seal the log fail.")
	storeUp       = &family{
		desc: prometheus.NewDesc("fleetfold_store_up", "1 if the store answered this scrape.", nil, nil), valueType: prometheus.GaugeValue,
	}

	families = []*family{
		placements, policies, warnings, raised, evictions, verdicts, disagreements, malformed, stale, facts, lag, lastFactAge, sealedFacts, sealingFault, storeUp,
		receiverLag, receiverWaiting, receiverFiring, receiverDelivered, receiverFailing, receiverServed, receiverLastError,
	}
)

// A series is a family and the values of its labels.
type series struct {
	family *family
	values [2]string
}

func (f *family) with(value string) series {
	if !slices.Contains(f.labels[0].known, value) {
		value = other
	}
	return series{f, [2]string{value}}
}

func (f *family) withVerdict(verdict events.Verdict, reason events.EvictionReason) series {
	s := f.with(string(verdict))
	s.values[1] = string(reason)
	if !slices.Contains(reasons[verdict], reason) {
		s.values[1] = other
	}
	return s
}

func (s series) metric(hub string, value float64) prometheus.Metric {
	values := append([]string{hub}, s.values[:len(s.family.labels)]...)
	return prometheus.MustNewConstMetric(s.family.desc, s.family.valueType, value, values...)
}

// zeroes has every known series of some families, since increase() misses the first step of one that appears at 1.
func zeroes(families ...*family) map[series]int {
	all := map[series]int{}
	for _, f := range families {
		if len(f.labels) == 0 {
			all[series{family: f}] = 0
			continue
		}
		for _, value := range f.labels[0].known {
			if len(f.labels) == 1 {
				all[f.with(value)] = 0
				continue
			}
			for _, reason := range reasons[events.Verdict(value)] {
				all[f.withVerdict(events.Verdict(value), reason)] = 0
			}
		}
	}
	return all
}
