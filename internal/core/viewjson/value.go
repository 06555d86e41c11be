package viewjson

import (
	"encoding/binary"
	"reflect"
	"time"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events/kube"
)

func (d *decoder) value(p *plan, v reflect.Value) error {
	switch p.method {
	case asString:
		text, err := d.text()
		v.SetString(text)
		return err
	case asStruct:
		return d.fields(p, v)
	case asList, asFirst, asLabels:
		return d.list(p, v)
	case asPointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(p.element, v.Elem())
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

func (d *decoder) text() (string, error) {
	data, err := d.StrBytes()
	d.note(data)
	return d.sharedString(data), err
}

// fromRaw has short cuts for the commonest spellings.
func fromRaw(m method, raw []byte, v reflect.Value) error {
	switch {
	case m == asInteger && len(raw) == 1 && '0' <= raw[0] && raw[0] <= '9':
		v.SetInt(int64(raw[0] - '0'))
	case m == asTime && len(raw) == len(`"2006-01-02T15:04:05Z"`) && raw[len(raw)-2] == 'Z':
		return v.Addr().Interface().(*time.Time).UnmarshalJSON(raw)
	default:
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
			if d.Next() == jx.Null {
				return d.Null()
			}
			d.trace = binary.AppendVarint(d.trace, int64(i+1))
			return d.value(f.plan, v.FieldByIndex(f.index))
		}
		return d.Skip()
	})
	d.trace = append(d.trace, 0)
	return err
}

func (d *decoder) list(p *plan, v reflect.Value) (err error) {
	for len(d.scratch) <= p.number {
		d.scratch = append(d.scratch, reflect.Value{})
	}
	if !d.scratch[p.number].IsValid() {
		d.scratch[p.number] = reflect.New(v.Type()).Elem()
	}
	elements, start := d.scratch[p.number], len(d.trace)
	elements.Clear()
	elements.SetLen(0)
	if p.method == asLabels {
		err = d.labels(elements.Addr().Interface().(*kube.Labels))
	} else {
		err = d.elements(p, elements)
	}
	d.trace = append(d.trace, 0)
	if err == nil && (elements.Len() > 0 || p.method == asList) {
		v.Set(d.sharedList(p, d.trace[start:], elements))
	}
	return err
}

func (d *decoder) elements(p *plan, into reflect.Value) error {
	return d.Arr(func(*jx.Decoder) error {
		i, end := into.Len(), len(d.trace)
		into.Grow(1)
		into.SetLen(i + 1)
		d.trace = append(d.trace, 1)
		err := d.value(p.element, into.Index(i))
		if p.method == asFirst && i > 0 {
			into.Index(i).SetZero()
			into.SetLen(i)
			d.trace = d.trace[:end]
		}
		return err
	})
}

func (d *decoder) labels(into *kube.Labels) error {
	return d.ObjBytes(func(_ *jx.Decoder, data []byte) error {
		d.trace = append(d.trace, 1)
		d.note(data)
		name := d.sharedString(data)
		// The log's own encoder writes them in order.
		if n := len(*into); n > 0 && (*into)[n-1].Name >= name {
			return errUnusual
		}
		value, err := d.text()
		*into = append(*into, kube.Label{Name: name, Value: value})
		return err
	})
}
