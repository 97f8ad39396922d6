//go:build linux

package cli

import (
	"regexp"
	"testing"
)

var suggestion = regexp.MustCompile("`(--[^`]*)`")

// suggestions returns the flags that a message offers, in order.
func suggestions(message string) (all []string) {
	for _, m := range suggestion.FindAllStringSubmatch(message, -1) {
		all = append(all, m[1])
	}
	return all
}

// pasted starts a command with a suggestion pasted at its end, in a shell.
func pasted(t *testing.T, args []string, suggestion string) *process {
	t.Helper()
	return start(t, "bash", append([]string{"-c", `exec "$0" "$@" ` + suggestion, binary}, args...)...)
}
