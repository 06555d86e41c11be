package report

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// ComplianceOptions select policies by their annotations. A policy must match one value of each
// list that is not empty, at some time in the range. A value matches an annotation's item, or its
// first words, in any letter case: "au-2" matches "AU-2 Event Logging" and not "AU-20".
type ComplianceOptions struct {
	Options
	Standards, Categories, Controls []string
}

// A ComplianceReport says how long each policy was in each state on each cluster.
type ComplianceReport struct {
	Header
	// Rows are by namespace, policy and cluster.
	Rows []ComplianceRow `json:"rows"`
}

// A ComplianceRow is one policy on one cluster. Its five times add up to the time that the pair existed in the range.
type ComplianceRow struct {
	Namespace    string  `json:"namespace"`
	Policy       string  `json:"policy"`
	Cluster      string  `json:"cluster"`
	Compliant    Seconds `json:"compliantSeconds"`
	NonCompliant Seconds `json:"nonCompliantSeconds"`
	Pending      Seconds `json:"pendingSeconds"`
	// Unknown is observed time without a report, or with a word that OCM does not define.
	Unknown    Seconds `json:"unknownSeconds"`
	Unobserved Seconds `json:"unobservedSeconds"`
	// Transitions counts the changes from one state to another. The pair's coming and going are none.
	Transitions int `json:"transitions"`
	// LastViolation is the cluster's last message while it was NonCompliant in the range.
	LastViolation string `json:"lastViolation,omitempty"`
	// Standards, Categories and Controls are the policy's last in the range.
	Standards  []string `json:"standards,omitempty"`
	Categories []string `json:"categories,omitempty"`
	Controls   []string `json:"controls,omitempty"`
	// Segments are what the times were added up from.
	Segments []replay.Segment `json:"-"`
}

// Compliance reports on every pair of a policy and a cluster that existed in a range.
func Compliance(ctx context.Context, log *eventlog.Log, options ComplianceOptions) (ComplianceReport, error) {
	w, err := replay.OpenWindow(ctx, log, events.ProjectionCompliance, options.From, options.To)
	if err != nil {
		return ComplianceReport{}, err
	}
	c := compliance{options: options, window: w, pairs: map[events.Key][]replay.Segment{}, policies: map[events.NamespacedName]annotated{}}
	if err := c.read(ctx); err != nil {
		return ComplianceReport{}, err
	}
	for _, gap := range w.Gaps {
		if gap.Within(w.Span).Duration() > 0 && !gap.To.After(w.Head.Time) {
			if err := c.backdate(ctx, log, gap); err != nil {
				return ComplianceReport{}, err
			}
		}
	}
	report := ComplianceReport{Header: headerOf(log.Hub().Name(), w)}
	for _, key := range slices.SortedFunc(maps.Keys(c.pairs), events.Key.Compare) {
		policy := c.policies[events.NamespacedName{Namespace: key.Namespace, Name: key.Name}]
		if row := addUp(key, c.pairs[key], report.Unobserved); policy.matched && options.wants(key.Cluster) && len(row.Segments) > 0 {
			row.Standards, row.Categories, row.Controls = policy.Standards, policy.Categories, policy.Controls
			report.Rows = append(report.Rows, row)
		}
	}
	return report, nil
}

type compliance struct {
	options  ComplianceOptions
	window   *replay.Window
	pairs    map[events.Key][]replay.Segment
	policies map[events.NamespacedName]annotated
}

type annotated struct {
	*events.Policy
	matched bool
}

func (c *compliance) read(ctx context.Context) error {
	filter := events.Filter{Entities: []events.Entity{events.EntityPolicyCluster}}
	if len(c.options.Clusters) == 1 {
		filter.Cluster = c.options.Clusters[0]
	}
	tracks, err := c.window.Tracks(ctx, filter)
	if err != nil {
		return err
	}
	for _, track := range tracks {
		c.pairs[track.Key] = track.Segments
	}
	for entry, err := range c.window.Decisions(ctx, events.Filter{Entities: []events.Entity{events.EntityPolicy}}) {
		if err != nil {
			return err
		}
		c.notePolicy(entry.Change)
	}
	return nil
}

func (c *compliance) notePolicy(change events.Change) {
	if policy, ok := change.Value.(*events.Policy); ok {
		name := events.NamespacedName{Namespace: change.Namespace, Name: change.Name}
		matches := matchesAny(c.options.Standards, policy.Standards) && matchesAny(c.options.Categories, policy.Categories) &&
			matchesAny(c.options.Controls, policy.Controls)
		c.policies[name] = annotated{policy, matches || c.policies[name].matched}
	}
}

func matchesAny(wanted, items []string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(wanted, func(value string) bool {
		return slices.ContainsFunc(items, func(item string) bool {
			return strings.HasPrefix(strings.ToLower(item)+" ", strings.ToLower(strings.TrimSpace(value))+" ")
		})
	})
}

// backdate deals with the pairs that were found when a gap ended. Each may have existed through
// the gap, though not before the hub created its policy and its replica.
func (c *compliance) backdate(ctx context.Context, log *eventlog.Log, gap replay.Span) error {
	end := replay.AtTime(gap.To)
	found := replay.Query{
		Filter: events.Filter{Entities: []events.Entity{events.EntityPolicy, events.EntityPolicyCluster}},
		From:   end, To: end, Events: []events.KeyEvent{events.KeyAdded},
	}
	var fold *projector.Fold
	for entry, err := range replay.History(ctx, log.Hub(), found) {
		if err == nil && fold == nil {
			fold, err = replay.FoldAt(ctx, log, end, replay.Options{})
		}
		if err != nil {
			return err
		}
		key := entry.Change.Key
		if key.Entity == events.EntityPolicy {
			if _, known := c.policies[events.NamespacedName{Namespace: key.Namespace, Name: key.Name}]; !known {
				c.notePolicy(entry.Change)
			}
			continue
		}
		segments := c.pairs[key]
		starts := []time.Time{gap.From, createdAt(fold, key.Namespace, key.Name), createdAt(fold, key.Cluster, key.Namespace+"."+key.Name)}
		i, _ := slices.BinarySearchFunc(segments, gap.To, func(s replay.Segment, t time.Time) int { return s.From.Compare(t) })
		if i > 0 {
			starts = append(starts, segments[i-1].To)
		}
		if span := (replay.Span{From: slices.MaxFunc(starts, time.Time.Compare), To: gap.To}).Within(c.window.Span); span.Duration() > 0 {
			c.pairs[key] = slices.Insert(segments, i, replay.Segment{Span: span, State: events.Compliance("").State(), Fact: entry.Fact})
		}
	}
	return nil
}

func createdAt(fold *projector.Fold, namespace, name string) time.Time {
	if policy := fold.Object(events.Ref{Kind: events.KindPolicy, Namespace: namespace, Name: name}); policy != nil && policy.View != nil {
		return policy.View.Meta().Metadata.CreationTimestamp
	}
	return time.Time{}
}

func addUp(key events.Key, segments []replay.Segment, gaps replay.Gaps) ComplianceRow {
	// A state that ended at the range's first instant has no part in it.
	if first := segments[0]; first.Duration() == 0 && !first.Added && first.Previous == "" && (first.Removed || len(segments) > 1) {
		segments = segments[1:]
	}
	row := ComplianceRow{Namespace: key.Namespace, Policy: key.Name, Cluster: key.Cluster, Segments: segments}
	for _, segment := range segments {
		unobserved := gaps.Within(segment.Span).Duration()
		observed := Seconds(segment.Duration() - unobserved)
		row.Unobserved += Seconds(unobserved)
		switch events.Compliance(segment.State) {
		case events.Compliant:
			row.Compliant += observed
		case events.NonCompliant:
			row.NonCompliant += observed
			row.LastViolation = segment.Detail
		case events.Pending:
			row.Pending += observed
		default:
			row.Unknown += observed
		}
		if segment.Previous != "" {
			row.Transitions++
		}
	}
	return row
}
