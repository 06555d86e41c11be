package viewjson

import (
	"encoding/binary"
	"reflect"
	"time"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events/kube"
)

// value replaces what v holds, which within a list or a pointer is what the last of its kind had.
func (d *decoder) value(p *plan, v reflect.Value) error {
	switch p.method {
	case asString:
		data, err := d.text()
		if v.String() != string(data) {
			v.SetString(d.sharedString(data))
		}
		return err
	case asStruct:
		return d.fields(p, v)
	case asList, asFirst, asLabels, asPointer:
		return d.sharedValue(p, v)
	case asHeld:
		return d.value(planFor(v.Elem().Type().Elem()), v.Elem().Elem())
	default:
		raw, err := d.Raw()
		if err != nil {
			return err
		}
		d.note(raw)
		return fromRaw(p.method, raw, v)
	}
}

// note adds some bytes to the trace, in a way that tells them from what follows.
func (d *decoder) note(data []byte) {
	d.trace = append(binary.AppendUvarint(d.trace, uint64(len(data))), data...)
}

func (d *decoder) text() ([]byte, error) {
	data, err := d.StrBytes()
	d.note(data)
	return data, err
}

// fromRaw has short cuts for the commonest spellings.
func fromRaw(m method, raw []byte, v reflect.Value) error {
	switch {
	case m == asInteger && len(raw) == 1 && '0' <= raw[0] && raw[0] <= '9':
		v.SetInt(int64(raw[0] - '0'))
	case m == asTime && len(raw) == len(`"2006-01-02T15:04:05Z"`) && raw[len(raw)-2] == 'Z':
		return v.Addr().Interface().(*time.Time).UnmarshalJSON(raw)
	default:
		v.SetZero()
		return json.Unmarshal(raw, v.Addr().Interface())
	}
	return nil
}

func (d *decoder) fields(p *plan, v reflect.Value) error {
	var seen uint64
	err := d.ObjBytes(func(_ *jx.Decoder, name []byte) error {
		for i := range p.fields {
			f := &p.fields[i]
			if f.name != string(name) {
				continue
			}
			if seen&(1<<i) != 0 {
				return errUnusual
			}
			seen |= 1 << i
			d.trace = binary.AppendVarint(d.trace, int64(i+1))
			return d.value(f.plan, v.FieldByIndex(f.index))
		}
		return d.Skip()
	})
	d.trace = append(d.trace, 0)
	for i := range p.fields {
		if d.gathering > 0 && seen&(1<<i) == 0 {
			v.FieldByIndex(p.fields[i].index).SetZero()
		}
	}
	return err
}

// sharedValue decodes a list or a pointer in its plan's scratch memory, and copies that only if it knows no equal one.
func (d *decoder) sharedValue(p *plan, v reflect.Value) (err error) {
	gathered, start := d.scratchFor(p, v.Type()), len(d.trace)
	d.gathering++
	switch p.method {
	case asPointer:
		err = d.value(p.element, gathered.Elem())
	case asLabels:
		err = d.labels(gathered.Addr().Interface().(*kube.Labels))
	default:
		err = d.elements(p, gathered)
	}
	d.gathering--
	d.trace = append(d.trace, 0)
	if err != nil || (p.method == asLabels || p.method == asFirst) && gathered.Len() == 0 {
		v.SetZero()
	} else {
		v.Set(d.share(p, d.trace[start:], gathered))
	}
	return err
}

func (d *decoder) scratchFor(p *plan, t reflect.Type) reflect.Value {
	for len(d.scratch) <= p.number {
		d.scratch = append(d.scratch, reflect.Value{})
	}
	switch {
	case d.scratch[p.number].IsValid():
	case p.method == asPointer:
		d.scratch[p.number] = reflect.New(t.Elem())
	default:
		d.scratch[p.number] = reflect.New(t).Elem()
	}
	return d.scratch[p.number]
}

func (d *decoder) elements(p *plan, into reflect.Value) error {
	into.SetLen(0)
	return d.Arr(func(*jx.Decoder) error {
		i, end := into.Len(), len(d.trace)
		into.Grow(1)
		into.SetLen(i + 1)
		d.trace = append(d.trace, 1)
		err := d.value(p.element, into.Index(i))
		if p.method == asFirst && i > 0 {
			into.SetLen(i)
			d.trace = d.trace[:end]
		}
		return err
	})
}

func (d *decoder) labels(into *kube.Labels) error {
	*into = (*into)[:0]
	return d.ObjBytes(func(_ *jx.Decoder, data []byte) error {
		d.trace = append(d.trace, 1)
		d.note(data)
		name := d.sharedString(data)
		// The log's own encoder writes them in order.
		if n := len(*into); n > 0 && (*into)[n-1].Name >= name {
			return errUnusual
		}
		value, err := d.text()
		*into = append(*into, kube.Label{Name: name, Value: d.sharedString(value)})
		return err
	})
}
