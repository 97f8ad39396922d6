//go:build linux

package cli

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/devsdk/devsdk/internal/app/advice"
)

// Flags is how the command line spells a setting.
var Flags = advice.Spelling{Heading: "--%s", Mention: "--%s", Assign: assignFlag, Renamed: map[string]string{"params": "param"}}

func assignFlag(key, value string) string {
	switch value {
	case "true":
		return "--" + key
	case "false":
		return "--" + key + "=false"
	}
	return "--" + key + " " + shellWord(value)
}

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
