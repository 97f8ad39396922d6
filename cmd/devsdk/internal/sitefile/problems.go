//go:build linux

package sitefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/report"
	"github.com/devsdk/devsdk/core"
)

// maxProblems bounds the mistakes that are listed, and also the warnings.
const maxProblems = 1000

type problem struct {
	line int
	text string
}

// problems are in the order of finding. One in an anchor is found at each use, and listed once.
type problems struct {
	list       []problem
	seen       map[problem]bool // before their wording, which takes time
	count      int              // with repeats
	overflowed bool
	closed     bool // any further ones would only follow from the last
}

func (ps *problems) add(line int, err error) {
	ps.count++
	switch found := (problem{line, err.Error()}); {
	case ps.closed || ps.seen[found]:
	case len(ps.list) == maxProblems:
		ps.overflowed = true
	default:
		if ps.seen == nil {
			ps.seen = map[problem]bool{}
		}
		ps.seen[found] = true
		ps.list = append(ps.list, problem{line, strings.Replace(advice.DescribeKeys(err), core.ErrInvalid.Error()+": ", "", 1)})
	}
}

func (ps *problems) lines(path string) (lines []string) {
	slices.SortStableFunc(ps.list, func(a, b problem) int { return a.line - b.line })
	for _, p := range ps.list {
		lines = append(lines, report.Escape(fmt.Sprintf("%s:%d: %s", path, p.line, p.text)))
	}
	return lines
}

// Mistake records a mistake. Flags in its message become keys.
func (f *File) Mistake(line int, err error) { f.mistakes.add(line, err) }

// Mistakef is [File.Mistake] with the arguments of [fmt.Errorf].
func (f *File) Mistakef(line int, format string, args ...any) {
	f.mistakes.add(line, fmt.Errorf(format, args...))
}

// Warn records something that does not keep the site from running.
func (f *File) Warn(line int, text string) { f.warnings.add(line, fmt.Errorf("warning: %s", text)) }

// Warnings returns a line for each warning.
func (f *File) Warnings() []string { return f.warnings.lines(f.path) }

// Err returns an [*Error] if there are mistakes.
func (f *File) Err() error {
	lines := f.mistakes.lines(f.path)
	if len(lines) == 0 {
		return nil
	}
	if f.mistakes.overflowed {
		lines = append(lines, report.Escape(fmt.Sprintf("%s: there are more mistakes than these %d", f.path, maxProblems)))
	}
	return &Error{lines}
}

// Error is the mistakes in a file.
type Error struct {
	// Lines have the form FILE:LINE: TEXT, and are safe for a terminal.
	Lines []string
}

func (e *Error) Error() string { return strings.Join(e.Lines, "\n") }
