package query

import "github.com/fleetfold/fleetfold/events"

// sharedValues bounds the values that a [Decoder] keeps for the rows still to come.
const sharedValues = 1024

// A Decoder lets equal values share their memory, as most of a fleet's are. They must not be modified.
type Decoder struct {
	decoded map[encodedValue]events.Value
}

type encodedValue struct {
	entity events.Entity
	value  string
}

// Change is [Row.Change].
func (d *Decoder) Change(row *Row) (events.Change, error) {
	value, err := d.value(row)
	return events.Change{Key: row.Key, Event: row.Event, State: row.State, PreviousState: row.PreviousState, Value: value}, err
}

func (d *Decoder) value(row *Row) (events.Value, error) {
	if value, known := d.decoded[encodedValue{row.Entity, row.Value}]; known {
		return value, nil
	}
	change, err := row.Change()
	if err != nil {
		return nil, err
	}
	if d.decoded == nil || len(d.decoded) == sharedValues {
		d.decoded = map[encodedValue]events.Value{}
	}
	d.decoded[encodedValue{row.Entity, row.Value}] = change.Value
	return change.Value, nil
}
