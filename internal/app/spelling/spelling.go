// Package spelling reads names and line endings in the many ways that people type them.
package spelling

import "strings"

// Squeeze returns s in lower case and without spaces.
func Squeeze(s string) string {
	return strings.ToLower(strings.Join(strings.Fields(s), ""))
}

var separators = strings.NewReplacer("-", "", "_", "", "/", "")

// Word returns a name without the differences in how people type it.
func Word(s string) string { return separators.Replace(Squeeze(s)) }
