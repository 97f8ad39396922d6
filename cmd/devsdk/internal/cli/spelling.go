//go:build linux

package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/points/mapfile"
)

// Flags is how the command line spells a setting.
var Flags = advice.Spelling{Heading: "--%s", Mention: "--%s", Assign: func(key, value string) string {
	switch value {
	case "true":
		return "--" + key
	case "false":
		return "--" + key + "=false"
	}
	return "--" + key + " " + shellWord(value)
}}

var bareWord = regexp.MustCompile(`^[\w+.,:/-][\w+.,:/=-]*$`)

// shellWord makes s one word for a shell. The result is printable and has no
// backquote, so it is the same on a terminal, in JSON and between backquotes.
func shellWord(s string) string {
	awkward := func(r rune) bool { return !strconv.IsPrint(r) || r == utf8.RuneError || r == '`' }
	switch {
	case bareWord.MatchString(s):
		return s
	case !strings.ContainsFunc(s, awkward):
		return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
	}
	quoted := []byte("$'")
	for _, c := range []byte(s) {
		if c > '~' || awkward(rune(c)) || c == '\'' || c == '\\' || c == '!' {
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + "'"
}

// commandLine returns a command as it would be typed in a shell, with the answers as further flags.
func commandLine(command []string, answers []mapfile.Answer) string {
	var flags []string
	for _, a := range answers {
		flags = append(flags, "--"+a.Setting)
		if a.Value != "" {
			flags = append(flags, a.Value)
		}
	}
	end := slices.Index(command, "--")
	if end < 0 {
		end = len(command)
	}
	words := slices.Concat(command[:end], flags, command[end:])
	for i, w := range words {
		words[i] = shellWord(w)
	}
	return strings.Join(words, " ")
}
