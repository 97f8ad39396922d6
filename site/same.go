//go:build linux

package site

import (
	"reflect"
	"slices"

	"github.com/devsdk/devsdk/points"
)

// same reports whether two settings are equal, as [Config] has it. Unlike
// [reflect.DeepEqual] it does not look into a source or an output that is running.
func same(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	if a.Kind() == reflect.Interface || a.Type() == reflect.TypeFor[*points.Limits]() { // a pointer only so as to be optional
		return same(a.Elem(), b.Elem())
	}
	var parts int
	part := reflect.Value.Index
	switch a.Kind() {
	case reflect.Func:
		return a.IsNil() && b.IsNil()
	case reflect.Map:
		return a.Pointer() == b.Pointer() || a.Len() == b.Len() &&
			!slices.ContainsFunc(a.MapKeys(), func(key reflect.Value) bool { return !same(a.MapIndex(key), b.MapIndex(key)) })
	case reflect.Slice, reflect.Array:
		if a.Len() != b.Len() || a.Len() == 0 && a.IsZero() != b.IsZero() { // an empty list may not mean what none does
			return false
		}
		if a.Kind() == reflect.Slice && a.Pointer() == b.Pointer() { // which its source may be writing to
			return true
		}
		parts = a.Len()
	case reflect.Struct:
		parts, part = a.NumField(), reflect.Value.Field
	default:
		return a.Equal(b)
	}
	for i := range parts {
		if !same(part(a, i), part(b, i)) {
			return false
		}
	}
	return true
}
