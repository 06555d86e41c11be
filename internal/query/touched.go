package query

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
)

const (
	// mostTouched is the number of an entity's decisions beyond which finding their keys costs more than it saves.
	mostTouched = 5_000
	// mostSought is the number of one name's clusters beyond which reading all its keys costs less than seeking each.
	mostSought = 20
)

// touched selects at least the keys that can differ between the states at two facts.
// Where the stored decisions do not show which those are, it selects every key.
func (p *Past) touched(ctx context.Context, after, through uint64) ([]Selection, error) {
	everything := []Selection{{}}
	if !p.Indexed || p.isSealed(after) || !p.Current(after, events.Projections()...) || !p.Current(through, events.Projections()...) {
		return everything, nil
	}
	for _, fact := range []uint64{after, through} {
		if omitted, err := p.OmitsCandidates(ctx, fact); err != nil || omitted {
			return everything, err
		}
	}
	var selections []Selection
	for _, entity := range events.Entities() {
		own, err := p.touchedOf(ctx, Selection{Filter: events.Filter{Entities: []events.Entity{entity}}}.Between(after, through))
		if err != nil {
			return nil, err
		}
		selections = append(selections, own...)
	}
	return selections, nil
}

// touchedOf narrows the selection of one entity to the keys that it has decisions on, unless those are many.
func (p *Past) touchedOf(ctx context.Context, entity Selection) (selections []Selection, _ error) {
	clusters, count := map[events.Key]map[string]bool{}, 0
	for row, err := range p.History(ctx, entity) {
		count++
		if err != nil || count > mostTouched {
			return []Selection{entity}, err
		}
		name := events.Key{Entity: row.Entity, Namespace: row.Namespace, Name: row.Name}
		if clusters[name] == nil {
			clusters[name] = map[string]bool{}
		}
		clusters[name][row.Cluster] = true
	}
	for name, touched := range clusters {
		if len(touched) > mostSought {
			touched = map[string]bool{"": true}
		}
		for name.Cluster = range touched {
			selections = append(selections, Exactly(name))
		}
	}
	return selections, nil
}
