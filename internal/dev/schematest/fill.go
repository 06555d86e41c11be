package schematest

import (
	"reflect"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Fill gives every field that a pointer leads to a value other than its zero, and every list and map
// one entry, so that a field which is added later is tested without anyone thinking of it.
func Fill(pointer any) { fill(reflect.ValueOf(pointer).Elem()) }

func fill(v reflect.Value) {
	switch value := v.Addr().Interface().(type) {
	case *time.Time:
		*value = time.Date(2026, 3, 1, 12, 0, 0, 5e8, time.UTC)
		return
	case *jsontext.Value:
		*value = jsontext.Value(`{}`)
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case reflect.Array:
		fill(v.Index(0))
	case reflect.Map:
		key, entry := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(entry)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, entry)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value)
			}
		}
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
