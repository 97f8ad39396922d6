//go:build linux

package config

import (
	"slices"

	"github.com/devsdk/devsdk/internal/setting"
)

// Restrict keeps settings to some protocols.
func (t *Table) Restrict(protocols Protocols, keys ...string) {
	for _, key := range keys {
		t.Field(key).protocols = protocols
	}
}

// limit is Restrict, and says so in their help.
func (t *Table) limit(protocols Protocols, keys ...string) {
	t.Restrict(protocols, keys...)
	for _, key := range keys {
		field := t.Field(key)
		field.Help = protocols.brief() + ": " + field.Help
	}
}

// keepFor drops the settings that none of some protocols has.
func (t *Table) keepFor(spoken Protocols) {
	t.Fields = slices.DeleteFunc(t.Fields, func(f *Field) bool {
		return f.protocols != nil && !slices.ContainsFunc(spoken, f.protocols.Has)
	})
}

// CheckFor refuses a setting that a protocol would ignore.
func (t *Table) CheckFor(name ProtoName) error {
	for _, f := range t.Fields {
		if f.Given != nil && f.protocols != nil && !f.protocols.Has(name) {
			return Invalid("%s is for %s %s, not %s", setting.Name(f.Key), setting.Name("proto"), f.protocols.brief(), name)
		}
	}
	return nil
}
