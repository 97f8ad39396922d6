package mapfile

import (
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/core"
)

// Problem is a fault or a doubt in a list, or a warning about it. Text from the
// list is quoted in it, and safe to print.
type Problem struct {
	Row    int    // as a spreadsheet numbers it; 0 for the list as a whole
	Column string // its letter and its header, such as `D "Type"`; may be empty
	Text   string

	// Setting, unless empty, is the option that decides the matter, by the name of
	// its flag in the devsdk command. Choices are values for it, the likeliest first.
	Setting string
	Choices []string

	// Mistaken, unless empty, is an option whose value is wrong, named in the same way.
	Mistaken string

	// Unknown, unless empty, is a name in a formula that is no point and is not in [Options.Params].
	// For the first few such problems, Known has the names that it may be a slip for.
	Unknown string
	Known   []string
}

// String returns the problem in one line.
func (p Problem) String() string {
	text := p.Text
	switch {
	case p.Row > 0 && p.Column != "":
		text = fmt.Sprintf("row %d, column %s: %s", p.Row, p.Column, text)
	case p.Row > 0:
		text = fmt.Sprintf("row %d: %s", p.Row, text)
	case p.Column != "":
		text = fmt.Sprintf("column %s: %s", p.Column, text)
	}
	if p.Setting != "" {
		text += fmt.Sprintf("; set %s to %s", p.Setting, strings.Join(p.Choices, " or "))
	}
	return text
}

// Error is a list that cannot be used as it is. It matches [core.ErrInvalid].
type Error struct {
	Problems []Problem // all of them: the questions, and then the bad rows

	// Answers are settings to add to those that were given. Each is the first choice of a
	// question, which is likely and not certain, so they are for a person to check.
	Answers []Answer

	// Opens says that the answers are enough to open the list.
	Opens bool
}

// Answer is a value for a setting, which is named as in a [Problem].
type Answer struct {
	Setting string
	Value   string // empty for skip-bad-rows, which takes none
}

// Error returns a line for each problem.
func (e *Error) Error() string {
	lines := make([]string, len(e.Problems))
	for i, p := range e.Problems {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Unwrap returns [core.ErrInvalid].
func (e *Error) Unwrap() error { return core.ErrInvalid }

func refusal(format string, args ...any) *Error {
	return &Error{Problems: []Problem{{Text: fmt.Sprintf(format, args...)}}}
}

// mistake is refusal for the wrong value of an option.
func mistake(option, format string, args ...any) *Error {
	return &Error{Problems: []Problem{{Text: fmt.Sprintf(format, args...), Mistaken: option}}}
}

// quote puts text from a list in a message.
func quote(s string) string {
	if short := fmt.Sprintf("%.48s", s); short != s {
		s = short + "…"
	}
	return fmt.Sprintf("%q", s)
}

// few joins the first of many items.
func few(items []string) string {
	const most = 6
	if len(items) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items, ", ")
}
