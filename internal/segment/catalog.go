package segment

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
)

// A Catalog lists a log's segments. It lies in the store, and also has the few events that every report and explanation
// reads from the log's start, so that those about recent times seldom need the archive. Nobody changes one that is made.
type Catalog struct {
	// Start is the prune after whose base the first segment begins, and Confirmed is from that base. Both are zero for a whole log.
	Start     events.Pruned             `json:"start,omitzero"`
	Confirmed map[events.Kind]time.Time `json:"confirmed,omitempty"`
	Segments  []Entry                   `json:"segments"`
	// Facts are the first, and those about coverage and settings. Decisions are those about freshness and rules. All are in their stream's order.
	Facts     []events.Fact                   `json:"-"`
	Decisions []Decision                      `json:"-"`
	Versions  map[events.Projection][]Version `json:"versions"`
}

// A Version of a projection's rules made its first decision at a fact.
type Version struct {
	Number int    `json:"number"`
	From   uint64 `json:"from"`
}

// HasFacts reports whether a catalog has all sealed facts on a subject.
func HasFacts(subject string) bool {
	return slices.Contains(copiedSubjects, subject)
}

var copiedSubjects = []string{events.FactSubject(events.LogOpened{}), events.FactSubject(events.Coverage{}), events.FactSubject(events.Settings{})}

// Fact returns one that the catalog has, or nil.
func (c *Catalog) Fact(sequence uint64) *events.Fact {
	if i, found := slices.BinarySearchFunc(c.Facts, sequence, func(f events.Fact, n uint64) int { return cmp.Compare(f.Sequence, n) }); found {
		return &c.Facts[i]
	}
	return nil
}

// HasDecisions reports whether it has all sealed decisions on an entity.
func HasDecisions(entity events.Entity) bool {
	return entity == events.EntityFreshness || entity == events.EntityRules
}

// EntityOf returns that of a decision's subject.
func EntityOf(subject string) events.Entity {
	_, rest, _ := strings.Cut(subject, ".")
	entity, _, _ := strings.Cut(rest, ".")
	return events.Entity(entity)
}

// Through returns the last sealed fact.
func (c *Catalog) Through() events.Position {
	if len(c.Segments) == 0 {
		return c.Start.Through
	}
	return c.Segments[len(c.Segments)-1].Through
}

// SinceOpening counts the events that a reader of the last state has to pass.
func (c *Catalog) SinceOpening() (count uint64) {
	for _, entry := range slices.Backward(c.Segments) {
		count += entry.Events
		if entry.Opening != nil {
			break
		}
	}
	return count
}

func (c *Catalog) clone() *Catalog {
	next := *c
	next.Segments, next.Facts, next.Decisions = slices.Clip(c.Segments), slices.Clip(c.Facts), slices.Clip(c.Decisions)
	next.Versions = map[events.Projection][]Version{}
	maps.Copy(next.Versions, c.Versions)
	return &next
}

func (c *Catalog) noteBase(base *events.Base) error {
	for fact, err := range bases.Facts(base.All()) {
		if err != nil {
			return err
		}
		c.noteFact(fact)
	}
	c.Confirmed = base.Confirmed
	return nil
}

func (c *Catalog) noteFact(fact events.Fact) {
	if HasFacts(fact.Subject) {
		fact.Data = bytes.Clone(fact.Data)
		c.Facts = append(c.Facts, fact)
	}
}

func (c *Catalog) noteDecision(decision Decision) {
	if versions := c.Versions[decision.Projection]; len(versions) == 0 || versions[len(versions)-1].Number != decision.RulesVersion {
		c.Versions[decision.Projection] = append(slices.Clip(versions), Version{decision.RulesVersion, decision.Fact})
	}
	if HasDecisions(EntityOf(decision.Subject)) {
		decision.Data = bytes.Clone(decision.Data)
		c.Decisions = append(c.Decisions, decision)
	}
}

// catalogHeader is a stored catalog's first line. The facts and then the decisions follow, as structured CloudEvents.
type catalogHeader struct {
	Format  int      `json:"format"`
	Catalog *Catalog `json:"catalog"`
	// Sequences are those of the decisions.
	Sequences []uint64 `json:"sequences"`
}

// Lines returns the catalog as it is stored.
func (c *Catalog) Lines() (lines [][]byte, err error) {
	add := func(line []byte, lineErr error) { lines, err = append(lines, line), cmp.Or(err, lineErr) }
	header := catalogHeader{Format: Format, Catalog: c}
	for _, decision := range c.Decisions {
		header.Sequences = append(header.Sequences, decision.Sequence)
	}
	add(events.Marshal(header))
	for _, fact := range c.Facts {
		add(fact.Structured())
	}
	for _, decision := range c.Decisions {
		add(decision.Structured())
	}
	return lines, err
}

// ParseCatalog undoes [Catalog.Lines].
func ParseCatalog(lines [][]byte) (*Catalog, error) {
	var header catalogHeader
	if len(lines) == 0 {
		return nil, errors.New("it is empty")
	}
	err := json.Unmarshal(lines[0], &header)
	c, lines := header.Catalog, lines[1:]
	switch {
	case header.Format > Format:
		return nil, fmt.Errorf("segment format %d: %w", header.Format, events.ErrNewerFormat)
	case err != nil:
		return nil, err
	case c == nil || len(c.Segments) == 0 || len(header.Sequences) > len(lines):
		return nil, errors.New("it is not whole")
	}
	c.Facts, c.Decisions = make([]events.Fact, len(lines)-len(header.Sequences)), make([]Decision, len(header.Sequences))
	for i, line := range lines {
		attributes, data, err := events.SplitStructured(line)
		if n := i - len(c.Facts); err == nil && n < 0 {
			c.Facts[i], err = events.ParseFact(attributes, data)
		} else if err == nil {
			c.Decisions[n].Sequence = header.Sequences[n]
			c.Decisions[n].Decision, err = events.ParseDecision(attributes, data)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}
