// Package advice words errors for a person who uses the command line or the site file, and
// so knows a setting as a flag or a key, and not as a Go field.
package advice

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"unicode"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/spelling"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/proto/line"
)

// Spelling is how a front end writes a setting, which it knows by its [Key].
type Spelling struct {
	Heading, Mention string // formats for a key: before a colon, and in a sentence

	// Assign returns what to type to give a setting a value, which for a switch is true or false.
	Assign func(key, value string) string

	// Renamed has the front end's own names for a few keys.
	Renamed map[string]string
}

// Name returns what the front end calls a key.
func (s Spelling) Name(key string) string { return cmp.Or(s.Renamed[key], key) }

// Keys is the spelling of the site file.
var Keys = Spelling{Heading: "%s", Mention: "`%s`", Assign: assignKey}

func assignKey(key, value string) string {
	if name, number, ok := strings.Cut(value, "="); ok && key == "params" {
		return fmt.Sprintf("%s: {%s: %s}", key, name, number)
	}
	return key + ": " + yamlWord(value)
}

func yamlWord(s string) string {
	if s != "" && s[0] != '-' && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-.") == "" {
		return s
	}
	return hideBackquotes(strconv.Quote(s)) // YAML has Go's escapes
}

// oddKeys are those that do not follow from the name of their field.
var oddKeys = map[setting.Name]string{
	"ReplyTimeout": "timeout", "Protocol": "proto", "Quirks.HoldUnits": "hold-tcp",
	"Failures": "failure", "Finals": "final", "ServerName": "servername", "Route.Map": "unit-zero-as",
}

// Key returns a setting's key, which is also the name of its flag: any-id for Quirks.AnyID.
func Key(name setting.Name) string {
	if key, odd := oddKeys[name]; odd {
		return key
	}
	field := name[strings.LastIndex(string(name), ".")+1:]
	var key []rune
	for i, r := range field {
		if i > 0 && unicode.IsUpper(r) && unicode.IsLower(rune(field[i-1])) {
			key = append(key, '-')
		}
		key = append(key, unicode.ToLower(r))
	}
	return string(key)
}

// Describe returns an error's text, with its settings and its advice in this spelling.
func (s Spelling) Describe(err error) string {
	switch e := err.(type) { //nolint:errorlint // each error in the tree has its turn
	case *setting.Error:
		return hideBackquotes(fmt.Errorf(e.Format, s.respell(e.Args)...).Error())
	case *core.Diagnosis:
		evidence := *e
		evidence.Advice = nil
		return s.describeWrapper(&evidence, e.Err) + s.suggest(e.Advice)
	case interface{ Unwrap() []error }:
		return s.describeWrapper(err, e.Unwrap()...)
	}
	return s.describeWrapper(err, errors.Unwrap(err))
}

// describeWrapper is for an error whose text includes that of its causes, as by %w.
func (s Spelling) describeWrapper(err error, causes ...error) string {
	text := hideBackquotes(err.Error())
	for _, cause := range causes {
		if cause != nil {
			text = strings.Replace(text, hideBackquotes(cause.Error()), s.Describe(cause), 1)
		}
	}
	return text
}

func (s Spelling) respell(args []any) (spelt []any) {
	for _, arg := range args {
		switch a := arg.(type) {
		case setting.Name:
			arg = fmt.Sprintf(s.Mention, s.Name(Key(a)))
		case setting.Heading:
			arg = fmt.Sprintf(s.Heading, s.Name(Key(setting.Name(a))))
		case core.Advice:
			arg = s.Advice(a)
		case error:
			arg = s.Reword(a)
		}
		spelt = append(spelt, arg)
	}
	return spelt
}

// Reword returns an error that has nothing but the text from Describe, or nil for nil.
func (s Spelling) Reword(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(s.Describe(err))
}

// DescribeAttr words the errors in a log, as a [slog.HandlerOptions.ReplaceAttr].
func (s Spelling) DescribeAttr(_ []string, a slog.Attr) slog.Attr {
	if err, ok := a.Value.Any().(error); ok {
		return slog.String(a.Key, s.Describe(err))
	}
	return a
}

func (s Spelling) suggest(all []core.Advice) (text string) {
	joint := "; try "
	for _, a := range all {
		text += joint + s.Advice(a)
		joint = ", or "
	}
	return text
}

// Advice returns what to type, between backquotes, in place of an assignment in Go.
func (s Spelling) Advice(a core.Advice) string {
	key := Key(setting.Name(a.Option))
	value, err := strconv.Unquote(a.Value)
	switch {
	case a.Value == "line.None" || a.Value == "linux.NoFence" || value == line.None:
		value = "none"
	case err != nil && key == "proto":
		value = strings.ToLower(strings.NewReplacer(".", "-", "{}", "").Replace(a.Value)) // modbus.RTU{}
	case err != nil:
		value = a.Value
	case strings.HasSuffix(key, "terminator"):
		value = spelling.Terminator(value)
	}
	return "`" + s.Assign(key, value) + "`"
}

// hideBackquotes keeps a device's text, which a message has in quotes, from looking like
// a suggestion.
func hideBackquotes(message string) string {
	var hidden strings.Builder
	for strings.Contains(message, "`") {
		start := strings.IndexByte(message, '"')
		if start < 0 {
			break
		}
		quoted, err := strconv.QuotedPrefix(message[start:])
		if err != nil {
			quoted = `"`
		}
		hidden.WriteString(message[:start] + strings.ReplaceAll(quoted, "`", `\x60`))
		message = message[start+len(quoted):]
	}
	return hidden.String() + message
}
