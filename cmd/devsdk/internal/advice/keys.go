package advice

import (
	"regexp"
	"strings"
)

// flagInText matches a suggestion between backquotes or a flag in a sentence, and quoted
// text so as to pass over it.
var flagInText = regexp.MustCompile(quotedText.String() + "|`--([a-z-]+)(?:[ =]([^`]+))?`" + `|\B--([a-z][a-z-]*)`)

// DescribeKeys returns an error's text, with the site file's keys in place of options.
func DescribeKeys(err error) string {
	return flagInText.ReplaceAllStringFunc(Describe(err), func(found string) string {
		m := flagInText.FindStringSubmatch(found)
		key, value, mentioned := m[1], m[2], m[3]
		switch {
		case mentioned != "":
			return "`" + mentioned + "`"
		case key == "":
			return found
		case value == "":
			value = "true"
		}
		return "`" + key + ": " + strings.ReplaceAll(value, `'\''`, "''") + "`"
	})
}
