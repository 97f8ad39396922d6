// Package setting makes errors that know which settings they are about.
//
// The library calls a setting by its Go field, the command line by a flag and the site file
// by a key. So an error keeps its settings apart from its sentence, and each front end
// words it again in its own spelling, and finds the line that is at fault.
package setting

import (
	"errors"
	"fmt"
)

// Name is a setting: the Go field that holds it, such as MaxReply or Quirks.Gap, or else
// its key in the site file.
type Name string

// Error is a mistake in some settings, or a failure that they may cure.
type Error struct {
	Names []Name // the likeliest to be at fault first

	// Format and Args are what the text was made from.
	Format string
	Args   []any

	made error
}

func (e *Error) Error() string { return e.made.Error() }

// Unwrap returns an error that wraps whatever the format does.
func (e *Error) Unwrap() error { return e.made }

// Errorf is [fmt.Errorf] for an error that mentions settings, each by a [Name] or a
// core.Advice among its arguments.
func Errorf(format string, args ...any) error {
	e := &Error{Format: format, Args: args, made: fmt.Errorf(format, args...)}
	for _, arg := range args {
		switch a := arg.(type) {
		case Name:
			e.Names = append(e.Names, a)
		case Heading:
			e.Names = append(e.Names, Name(a))
		case error:
			e.Names = append(e.Names, Of(a)...)
		}
	}
	return e
}

// Heading is a [Name] that stands before a colon, and not in a sentence.
type Heading Name

// About puts a setting's name before an error, unless that is nil.
func About(name Name, err error) error {
	if err == nil {
		return nil
	}
	return Errorf("%s: %w", Heading(name), err)
}

// Blame says which settings an error is about, unless it is nil, and leaves its text as it is.
func Blame(err error, names ...Name) error {
	if err == nil {
		return nil
	}
	return &Error{Names: append(names, Of(err)...), Format: "%w", Args: []any{err}, made: err}
}

// Of returns the settings that an error is about.
func Of(err error) []Name {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Names
	}
	return nil
}
