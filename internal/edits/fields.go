package edits

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

type mapping = map[string]any

// namePaths are where the elements of Kubernetes' lists have their names, the most telling first.
var namePaths = [][]string{{"name"}, {"metadata", "name"}, {"objectDefinition", "metadata", "name"}, {"key"}, {"type"}, {"path"}}

// compareFields returns the least parts in which two values differ. nil is a part that is missing.
func compareFields(path string, before, after any) (changes []FieldChange) {
	if reflect.DeepEqual(before, after) {
		return nil
	}
	was, is, ok := membersOf(path, before, after)
	if !ok {
		was, is, ok = elementsOf(path, before, after)
	}
	if !ok {
		return []FieldChange{{path, encode(before), encode(after)}}
	}
	paths := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
	slices.Sort(paths)
	for _, inner := range slices.Compact(paths) {
		changes = append(changes, compareFields(inner, was[inner], is[inner])...)
	}
	if changes == nil {
		// Only the order differs, or an empty part has come or gone.
		return []FieldChange{{path, encode(before), encode(after)}}
	}
	return changes
}

// membersOf returns two mappings' members by their paths. A missing one is empty, unless it is a list's element.
func membersOf(path string, before, after any) (was, is mapping, ok bool) {
	if (before == nil || after == nil) && path != "" && path[len(path)-1] == ']' {
		return nil, nil, false
	}
	if path != "" {
		path += "."
	}
	sides := [2]mapping{{}, {}}
	for i, value := range [2]any{before, after} {
		members, isMapping := value.(mapping)
		if !isMapping && value != nil {
			return nil, nil, false
		}
		for name, member := range members {
			sides[i][path+name] = member
		}
	}
	return sides[0], sides[1], true
}

// elementsOf pairs the mappings in two lists by their names or, if they have none and are as many, by their places.
func elementsOf(path string, before, after any) (was, is mapping, ok bool) {
	earlier, wasList := before.([]any)
	later, isList := after.([]any)
	if !wasList && before != nil || !isList && after != nil {
		return nil, nil, false
	}
	for _, at := range namePaths {
		name := func(_ int, element mapping) string { return product.At[string](element, at...) }
		was, is := byName(path, earlier, name), byName(path, later, name)
		if was != nil && is != nil {
			return was, is, true
		}
	}
	place := func(i int, _ mapping) string { return strconv.Itoa(i) }
	was, is = byName(path, earlier, place), byName(path, later, place)
	return was, is, was != nil && is != nil && len(was) == len(is)
}

// byName returns nil unless each element is a mapping with a name of its own.
func byName(path string, elements []any, nameOf func(int, mapping) string) mapping {
	named := mapping{}
	for i, element := range elements {
		members, _ := element.(mapping)
		name := nameOf(i, members)
		if members == nil || name == "" {
			return nil
		}
		named[path+"["+name+"]"] = element
	}
	if len(named) < len(elements) {
		return nil
	}
	return named
}

func encode(value any) jsontext.Value {
	if value == nil {
		return nil
	}
	data, _ := events.Marshal(value) // It was decoded from JSON.
	return data
}
