package edits

import (
	"bytes"

	"github.com/go-faster/jx"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

// A trail is an object's edits, the newest first, as far back as its facts have been taken in.
type trail struct {
	*Reader
	known *product.Descriptor
	edits []*edit
	// open is the oldest fact, or zero if that is an addition, and gist is its.
	open events.Fact
	gist []byte
}

// take is given the fact before those so far, or zero if the log has none.
func (t *trail) take(fact events.Fact) {
	gist := gistOf(t.known, fact)
	// Most facts only show a new status, and need no decoding.
	if t.open.Sequence > 0 && (gist == nil || !bytes.Equal(gist, t.gist)) {
		if after := t.decode(t.open); after != nil {
			t.add(between(t.decode(fact), after))
		}
	}
	t.open, t.gist = fact, gist
	if fact.Type == events.FactObjectAdded {
		t.take(events.Fact{})
	}
}

func (t *trail) add(e *edit) {
	if e != nil {
		t.edits = append(t.edits, e)
	}
}

// gistOf returns bytes that are the same for two changes of an object unless they may differ in what people write. It returns nil for any other fact.
func gistOf(known *product.Descriptor, fact events.Fact) (gist []byte) {
	if fact.Type != events.FactObjectChanged {
		return nil
	}
	add := func(d *jx.Decoder, name []byte) error {
		if string(name) == "resourceVersion" {
			return d.Skip()
		}
		raw, err := d.Raw()
		gist = append(append(gist, name...), raw...)
		return err
	}
	member := func(d *jx.Decoder, name []byte) error {
		switch {
		case string(name) == "metadata":
			return d.ObjBytes(add)
		case isWritten(known, string(name)):
			return add(d, name)
		}
		return d.Skip()
	}
	err := jx.DecodeBytes(fact.Data).ObjBytes(func(d *jx.Decoder, name []byte) error {
		if string(name) != "object" {
			return d.Skip()
		}
		return d.ObjBytes(member)
	})
	if err != nil {
		return nil
	}
	return gist
}
