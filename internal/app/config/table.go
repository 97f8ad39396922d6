//go:build linux

// Package config has the settings that a person types, as flags or as the keys of a site
// file. Each group of them is a struct, which lists its fields in a [Table] for a front end
// to fill, and then says what they mean to the library.
//
// An error names the settings that it is about, as package setting has it.
package config

import (
	"encoding/csv"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
)

// Field is one setting.
type Field struct {
	Key, Help string
	Kind      string // a word for its values, such as time
	Default   string // for help, unless it is the zero value

	Given []string // the texts that it has been set to

	parse     func(string) error
	protocols Protocols // that it is for, or nil for all
}

// The kinds that a front end treats in a way of their own.
const (
	KindSwitch = "bool"
	KindTexts  = "texts" // each is one item
	KindList   = "list"  // each may have several items, with commas between them
)

// Set gives the field a value, or adds to its list. A wrong one leaves it as it was.
func (f *Field) Set(text string) error {
	err := f.parse(text)
	if err == nil {
		f.Given = append(f.Given, text)
	}
	return err
}

// Table is the settings of a command, or of an entry in a site file.
type Table struct{ Fields []*Field }

// Field returns the one with a key, or nil.
func (t *Table) Field(key string) *Field {
	for _, f := range t.Fields {
		if f.Key == key {
			return f
		}
	}
	return nil
}

// Given reports whether there is such a field, and it has been set.
func (t *Table) Given(key string) bool {
	f := t.Field(key)
	return f != nil && f.Given != nil
}

// Add adds a field that a function reads. Its default is what value holds now.
func Add[T any](t *Table, value *T, key, kind string, parse func(string) (T, error), help string) {
	f := &Field{Key: key, Kind: kind, Help: help, parse: func(text string) error {
		parsed, err := parse(text)
		if err == nil {
			*value = parsed
		}
		return err
	}}
	if !reflect.ValueOf(*value).IsZero() {
		f.Default = fmt.Sprint(*value)
	}
	t.Fields = append(t.Fields, f)
}

// Int adds a whole number in a range.
func Int[T int | int64 | uint8 | uint16](t *Table, value *T, key string, least, most T, help string) {
	Add(t, value, key, "N", func(s string) (T, error) { return ParseInt(s, least, most) }, help)
}

// Switch adds a truth value.
func (t *Table) Switch(value *bool, key, help string) {
	Add(t, value, key, KindSwitch, ParseSwitch, help)
}

// Duration adds a time above zero.
func (t *Table) Duration(value *time.Duration, key, help string) {
	Add(t, value, key, "time", parseDuration, help)
}

// Pause adds a time that may be zero.
func (t *Table) Pause(value *time.Duration, key, help string) {
	Add(t, value, key, "time", parsePause, help)
}

// Text adds a text.
func (t *Table) Text(value *string, key, help string) {
	Add(t, value, key, "string", func(s string) (string, error) { return s, nil }, help)
}

// Texts adds a field that can be given many times.
func (t *Table) Texts(value *[]string, key, help string) {
	Add(t, value, key, KindTexts, func(s string) ([]string, error) { return append(*value, s), nil }, help)
}

// List is Texts for items that may also be given together, as in a line of CSV. An empty
// text gives a list that is empty, and not nil.
func (t *Table) List(value *[]string, key, help string) {
	given := []string{} // which replace the default
	Add(t, value, key, KindList, func(s string) ([]string, error) {
		if s == "" {
			return given, nil
		}
		items, err := csv.NewReader(strings.NewReader(s)).Read()
		given = append(given, items...)
		return given, err
	}, help)
}

// Invalid returns a mistake that no device could make good. It is [setting.Errorf] for an
// error that matches [core.ErrInvalid], and does not say so in its text.
func Invalid(format string, args ...any) error { return invalid{setting.Errorf(format, args...)} }

// InvalidValue is [Invalid] for what is wrong with the value of one setting.
func InvalidValue(key setting.Name, err error) error { return invalid{setting.About(key, err)} }

type invalid struct{ error }

func (e invalid) Unwrap() []error { return []error{e.error, core.ErrInvalid} }
