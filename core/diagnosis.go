package core

import (
	"fmt"
	"strings"
)

// shownBytes is how much of what was seen goes into an error's text.
const shownBytes = 32

// Diagnosis is the cause of a timeout, a bad reply or a lost link, together with
// its evidence. Find it in an error with [errors.AsType]. It may be shared between
// commands, so do not change it.
type Diagnosis struct {
	// Err says what went wrong. It matches [ErrNoReply] or [ErrBadReply], unless it
	// is the reason for a lost link.
	Err error

	// Seen is the first bytes on the wire, up to 1 KiB, that came in place of a good
	// reply.
	Seen []byte

	// Reply is the whole payload of a reply that failed a check.
	Reply []byte

	// Expected describes the reply that would have fitted, or is empty.
	Expected string

	// Hint is what a person should check, or is empty.
	Hint string

	// Advice lists the settings that fit the evidence, likeliest first.
	Advice []Advice
}

// Advice is a setting that may cure a failure.
type Advice struct {
	// Option is a field of the device's options or of its protocol, such as
	// Quirks.Gap or Terminator.
	Option string

	// Value is as Go would write it, such as true, 100ms or "\r\n". For a list it is
	// the element to add.
	Value string
}

// String returns the advice as an assignment.
func (a Advice) String() string { return a.Option + " = " + a.Value }

// Error says what was seen and expected, and what to try.
func (d *Diagnosis) Error() string {
	var b strings.Builder
	b.WriteString(d.Err.Error())
	switch {
	case len(d.Reply) > 0:
		fmt.Fprintf(&b, "; got %s", showBytes(d.Reply))
	case len(d.Seen) > 0:
		fmt.Fprintf(&b, "; got %s", showBytes(d.Seen))
	}
	if d.Expected != "" {
		fmt.Fprintf(&b, "; expected %s", d.Expected)
	}
	if d.Hint != "" {
		fmt.Fprintf(&b, "; %s", d.Hint)
	}
	for i, a := range d.Advice {
		if i == 0 {
			fmt.Fprintf(&b, "; try %v", a)
		} else {
			fmt.Fprintf(&b, ", or %v", a)
		}
	}
	return b.String()
}

// Unwrap returns Err.
func (d *Diagnosis) Unwrap() error { return d.Err }

// showBytes quotes the start of text, and gives the start of anything else in hex.
func showBytes(data []byte) string {
	more := ""
	if len(data) > shownBytes {
		data, more = data[:shownBytes], "..."
	}
	binary := 0
	for _, c := range data {
		if (c < ' ' || c > '~') && c != '\r' && c != '\n' && c != '\t' {
			binary++
		}
	}
	if 5*binary > len(data) {
		return fmt.Sprintf("% x%s", data, more)
	}
	return fmt.Sprintf("%+q%s", data, more)
}
