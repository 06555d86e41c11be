package report

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// ComplianceOptions select policies by their annotations. A policy must match one value of each
// list that is not empty, at some time in the range. A value matches an annotation's item, or its
// first words, in any letter case: "au-2" matches "AU-2 Event Logging" and not "AU-20".
type ComplianceOptions struct {
	Options
	Standards, Categories, Controls []string
	// Policy, unless its name is empty, is the only one to report on. An empty namespace is any.
	Policy events.NamespacedName
	// Episodes asks for each row's episodes.
	Episodes bool
	// Latest, unless 0, lets the report leave out the rows that hold neither an open episode nor one of so many others that opened
	// last. On a large fleet that spares most of the work.
	Latest int
}

// A ComplianceReport says how long each policy was in each state on each cluster.
type ComplianceReport struct {
	Header
	// Rows are by namespace, policy and cluster.
	Rows []ComplianceRow `json:"rows"`
	// DisabledWithoutClusters are the policies that were disabled in the range before the log had shown
	// them on any cluster. No row holds that time.
	DisabledWithoutClusters []events.NamespacedName `json:"disabledWithoutClusters,omitempty"`
}

// The states of a [ComplianceRow]'s segments besides those that a cluster reports.
const (
	StateUnreachable = "Unreachable"
	StateDisabled    = "Disabled"
)

// A ComplianceRow is one policy on one cluster. Its times add up to its span.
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
	// Transitions counts the changes from one reported state to another. The pair's coming and going are
	// none, and nor is a correction.
	Transitions int `json:"transitions"`
	// LastViolation is the cluster's last message while it was NonCompliant in the range.
	LastViolation string `json:"lastViolation,omitempty"`
	// Standards, Categories and Controls are the policy's last in the range.
	Standards  []string `json:"standards,omitempty"`
	Categories []string `json:"categories,omitempty"`
	Controls   []string `json:"controls,omitempty"`
	// Span is from the pair's first moment in the range to its last.
	replay.Span
	// Unreachable is observed time in which the hub could not reach the cluster, whatever it had last reported.
	Unreachable Seconds `json:"unreachableSeconds"`
	// Disabled is observed time in which the policy was disabled, having last been on this cluster.
	Disabled Seconds `json:"disabledSeconds"`
	// Absent is the time between the policy's leaving the cluster and its coming back.
	Absent Seconds `json:"absentSeconds"`
	// Episodes are listed only if the options ask for them.
	Episodes []Episode `json:"episodes,omitempty"`
	// Segments are what the times were added up from. A new message begins a new one.
	Segments []replay.Segment `json:"-"`
}

// Compliance reports on every pair of a policy and a cluster that existed in a range.
func Compliance(ctx context.Context, log *eventlog.Log, options ComplianceOptions) (ComplianceReport, error) {
	ctx, w, header, err := options.open(ctx, log, events.ProjectionCompliance)
	if err != nil {
		return ComplianceReport{}, err
	}
	c := compliance{options: options, past: query.In(ctx, log.Hub()), window: w, pairs: map[events.Key]pair{}, policies: map[events.NamespacedName]*policy{}}
	if c.only, err = c.latestPairs(ctx); err != nil {
		return ComplianceReport{}, err
	}
	if err := c.read(ctx); err != nil {
		return ComplianceReport{}, err
	}
	report := ComplianceReport{Header: header}
	if report.DisabledWithoutClusters, err = c.addDisabled(ctx, log); err != nil {
		return ComplianceReport{}, err
	}
	for _, gap := range w.Gaps {
		if gap.Within(w.Span).Duration() > 0 && !gap.To.After(w.Head.Time) {
			if err := c.backdate(ctx, log, gap); err != nil {
				return ComplianceReport{}, err
			}
		}
	}
	if report.Rows, err = c.rows(ctx); err != nil {
		return ComplianceReport{}, err
	}
	return report, nil
}

func (c *compliance) rows(ctx context.Context) (rows []ComplianceRow, err error) {
	if c.options.Episodes {
		if err := c.findListings(ctx); err != nil {
			return nil, err
		}
	}
	rows = slices.Grow(rows, len(c.pairs))
	for _, key := range slices.SortedFunc(maps.Keys(c.pairs), events.Key.Compare) {
		policy, segments := c.policies[nameOf(key)], c.pairs[key].inRange()
		if policy == nil || !policy.matched || !c.wants(key) || len(segments) == 0 {
			continue
		}
		row := segments.addUp(key, c.window.Gaps)
		row.Standards, row.Categories, row.Controls = policy.Standards, policy.Categories, policy.Controls
		if c.options.Episodes {
			row.Episodes, err = c.episodes(ctx, key, segments)
		}
		if err != nil {
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

type compliance struct {
	options  ComplianceOptions
	past     *query.Past
	window   *replay.Window
	pairs    map[events.Key]pair
	policies map[events.NamespacedName]*policy
	listings map[uint64]bool
	// only, unless nil, has the pairs to report on.
	only map[events.Key]bool
	// edits is nil until an episode needs it.
	edits *edits.Reader
}

// A policy is a root's last value in the range, and what held before that.
type policy struct {
	*events.Policy
	matched bool
	// disabled are its segments of that state. The last is open unless it is Removed.
	disabled []replay.Segment
}

func (c *compliance) wants(key events.Key) bool {
	return c.options.wants(key.Cluster) && (c.only == nil || c.only[key])
}

func (o ComplianceOptions) filter(entities ...events.Entity) events.Filter {
	return events.Filter{Entities: entities, Namespace: o.Policy.Namespace, Name: o.Policy.Name}
}

// pairFilters select the wanted pairs, cluster by cluster if each then costs a seek, and otherwise with all the others.
func (c *compliance) pairFilters() (filters []events.Filter) {
	if c.only != nil {
		for key := range c.only {
			filters = append(filters, query.Exactly(key).Filter)
		}
		return filters
	}
	filter, clusters := c.options.filter(events.EntityPolicyCluster), slices.Compact(slices.Sorted(slices.Values(c.options.Clusters)))
	if len(clusters) == 0 || len(clusters) > 1 && (c.options.Policy.Namespace == "" || !c.past.Indexed) {
		return []events.Filter{filter}
	}
	for _, filter.Cluster = range clusters {
		filters = append(filters, filter)
	}
	return filters
}

// entries is [replay.Window.DecisionsByKey] without the decisions' bytes, which cost more to put together than all the rest.
func (c *compliance) entries(ctx context.Context, filter events.Filter) iter.Seq2[replay.Entry, error] {
	var decoder query.Decoder
	return flow.Map(c.past.Tracks(ctx, query.Selection{Filter: filter}.Between(c.window.Facts())), func(row query.Row) (entry replay.Entry, err error) {
		entry.Origin = row.Origin
		entry.Change, err = decoder.Change(&row)
		return entry, err
	})
}

func (c *compliance) read(ctx context.Context) error {
	for _, filter := range c.pairFilters() {
		for entry, err := range c.entries(ctx, filter) {
			if err != nil {
				return err
			}
			if extended := c.pairs[entry.Change.Key].extend(c.window, entry); len(extended) > 0 {
				c.pairs[entry.Change.Key] = extended
			}
		}
	}
	for entry, err := range c.entries(ctx, c.options.filter(events.EntityPolicy)) {
		if err != nil {
			return err
		}
		c.notePolicy(entry.Change)
		c.noteDisabled(entry)
	}
	return nil
}

func (c *compliance) notePolicy(change events.Change) {
	value, ok := change.Value.(*events.Policy)
	if !ok {
		return
	}
	name := nameOf(change.Key)
	if c.policies[name] == nil {
		c.policies[name] = new(policy)
	}
	p := c.policies[name]
	p.Policy = value
	p.matched = p.matched || matchesAny(c.options.Standards, value.Standards) && matchesAny(c.options.Categories, value.Categories) &&
		matchesAny(c.options.Controls, value.Controls)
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
		Filter: c.options.filter(events.EntityPolicy, events.EntityPolicyCluster), From: end, To: end, Events: []events.KeyEvent{events.KeyAdded},
	}
	for entry, err := range replay.History(ctx, log.Hub(), found) {
		if err != nil {
			return err
		}
		key := entry.Change.Key
		if key.Entity == events.EntityPolicy {
			if c.policies[nameOf(key)] == nil {
				c.notePolicy(entry.Change)
			}
			continue
		}
		if entryOf(entry.Change) == nil || !c.wants(key) {
			continue
		}
		segments := c.pairs[key]
		created, err := createdAt(ctx, log, events.ProjectionCompliance, key, entry.Fact)
		if err != nil {
			return err
		}
		starts := []time.Time{gap.From, created}
		i, _ := slices.BinarySearchFunc(segments, gap.To, func(s segment, t time.Time) int { return s.From.Compare(t) })
		if i > 0 {
			starts = append(starts, segments[i-1].To)
		}
		if span := (replay.Span{From: slices.MaxFunc(starts, time.Time.Compare), To: gap.To}).Within(c.window.Span); span.Duration() > 0 {
			unseen := replay.Segment{Span: span, State: events.Compliance("").State(), Fact: entry.Fact}
			c.pairs[key] = slices.Insert(segments, i, segment{Segment: unseen})
		}
	}
	return nil
}
