package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"time"
)

var errMalformed = errors.New("the data is malformed or cut short")

// A Decoder reads what an [Encoder] wrote. Equal strings share their memory, and so do most
// equal slices, so what it returns must not be modified.
//
// After its first fault it gives zero values, and [Decoder.Err] says so.
type Decoder struct {
	data    []byte
	strings []string
	slices  []reflect.Value
	err     error
}

// NewDecoder returns a decoder of what one encoder wrote.
func NewDecoder(data []byte) *Decoder { return &Decoder{data: data} }

// More reports whether there is anything left to read.
func (d *Decoder) More() bool { return len(d.data) > 0 }

// Err returns the first fault.
func (d *Decoder) Err() error { return d.err }

// Fail notes that what was read makes no sense.
func (d *Decoder) Fail() { d.data, d.err = nil, errMalformed }

func varint[N int64 | uint64](d *Decoder, read func([]byte) (N, int)) N {
	n, size := read(d.data)
	if size <= 0 {
		d.Fail()
		return 0
	}
	d.data = d.data[size:]
	return n
}

// Int reads a number.
func (d *Decoder) Int() int { return int(d.Int64()) }

// Int64 reads one that an int may not hold.
func (d *Decoder) Int64() int64 { return varint(d, binary.Varint) }

// Count reads how many things follow. Each takes a byte at least, so a damaged count allocates little.
func (d *Decoder) Count() int {
	n := d.Int()
	if n < 0 || n > len(d.data) {
		d.Fail()
		return 0
	}
	return n
}

// String reads a string.
func (d *Decoder) String() string {
	switch n := d.Int(); {
	case n < 0 && -1-n < len(d.strings):
		return d.strings[-1-n]
	case n > 0 && n <= len(d.data):
		s := string(d.data[:n])
		d.data, d.strings = d.data[n:], append(d.strings, s)
		return s
	case n != 0:
		d.Fail()
	}
	return ""
}

// Raw reads bytes, and returns them as a part of the decoder's data.
func (d *Decoder) Raw() (data []byte) {
	size := d.Count()
	data, d.data = d.data[:size], d.data[size:]
	return data
}

// Value reads into the zero value that a pointer points to.
func (d *Decoder) Value(pointer any) { d.value(reflect.ValueOf(pointer).Elem()) }

func (d *Decoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(d.String())
	case reflect.Bool:
		v.SetBool(d.flag())
	case reflect.Int, reflect.Int32, reflect.Int64:
		v.SetInt(d.Int64())
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(varint(d, binary.Uvarint))
	case reflect.Pointer:
		if d.flag() {
			v.Set(reflect.New(v.Type().Elem()))
			d.value(v.Elem())
		}
	case reflect.Struct:
		d.fields(v)
	case reflect.Slice:
		d.slice(v)
	case reflect.Array:
		d.elements(v)
	case reflect.Map:
		if d.flag() {
			d.members(v)
		}
	default:
		panic(fmt.Sprintf("a %s is not plain data", v.Type()))
	}
}

func (d *Decoder) flag() bool { return d.Int() != 0 }

func (d *Decoder) fields(v reflect.Value) {
	if v.Type() == timeType {
		t := time.Unix(d.Int64(), d.Int64()).UTC()
		if offset := d.Int(); offset != 0 {
			t = t.In(time.FixedZone("", offset))
		}
		*v.Addr().Interface().(*time.Time) = t
		return
	}
	for i := range v.NumField() {
		d.value(v.Field(i))
	}
}

func (d *Decoder) slice(v reflect.Value) {
	switch n := d.Int(); {
	case n < 0 && -1-n < len(d.slices) && d.slices[-1-n].Type().Elem() == v.Type().Elem():
		v.Set(d.slices[-1-n].Convert(v.Type()))
	case n > 0 && n-1 <= len(d.data):
		made := reflect.MakeSlice(v.Type(), n-1, n-1)
		d.elements(made)
		v.Set(made)
		if n > 1 {
			d.slices = append(d.slices, made)
		}
	case n != 0:
		d.Fail()
	}
}

func (d *Decoder) elements(v reflect.Value) {
	if holdsBytes(v) {
		for i, data := 0, v.Bytes(); i < len(data); i++ {
			data[i] = byte(varint(d, binary.Uvarint)) //nolint:gosec // It was a byte.
		}
		return
	}
	for i := 0; i < v.Len() && d.err == nil; i++ {
		d.value(v.Index(i))
	}
}

func (d *Decoder) members(v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	for range d.Count() {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		d.value(key)
		d.value(value)
		v.SetMapIndex(key, value)
	}
}
