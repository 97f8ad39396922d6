//go:build linux

package sitefile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/report"
	"github.com/devsdk/devsdk/core"
)

// maxProblems bounds the mistakes that are listed, and also the warnings.
const maxProblems = 1000

// problem is a message about a line. One in an anchor is found at each use, and listed once.
type problem struct {
	line int
	text string
}

type problems struct {
	mistakes, warnings map[problem]int // each with its place in the order of finding
	count              int             // of mistakes, with repeats
	overflowed         bool
	closed             bool // any further ones would only follow from the last
}

// Mistake records a mistake. Flags in its message become keys.
func (f *File) Mistake(line int, err error) {
	if p := &f.problems; !p.closed {
		p.count++
		text := strings.Replace(advice.DescribeKeys(err), core.ErrInvalid.Error()+": ", "", 1)
		p.overflowed = !add(&p.mistakes, problem{line, text}) || p.overflowed
	}
}

// Mistakef is [File.Mistake] with the arguments of [fmt.Errorf].
func (f *File) Mistakef(line int, format string, args ...any) {
	f.Mistake(line, fmt.Errorf(format, args...))
}

// Warn records something that does not keep the site from running.
func (f *File) Warn(line int, doubt error) {
	add(&f.problems.warnings, problem{line, "warning: " + advice.DescribeKeys(doubt)})
}

// add reports whether p is in the set afterwards.
func add(set *map[problem]int, p problem) bool {
	if *set == nil {
		*set = map[problem]int{}
	}
	_, known := (*set)[p]
	if !known && len(*set) < maxProblems {
		(*set)[p], known = len(*set), true
	}
	return known
}

// Warnings returns a line for each warning.
func (f *File) Warnings() []string { return f.lines(f.problems.warnings) }

// Err returns an [*Error] if there are mistakes.
func (f *File) Err() error {
	lines := f.lines(f.problems.mistakes)
	if len(lines) == 0 {
		return nil
	}
	if f.problems.overflowed {
		lines = append(lines, report.Escape(fmt.Sprintf("%s: there are more mistakes than these %d", f.path, maxProblems)))
	}
	return &Error{lines}
}

func (f *File) lines(set map[problem]int) (lines []string) {
	inOrder := func(a, b problem) int { return cmp.Or(a.line-b.line, set[a]-set[b]) }
	for _, p := range slices.SortedFunc(maps.Keys(set), inOrder) {
		lines = append(lines, report.Escape(fmt.Sprintf("%s:%d: %s", f.path, p.line, p.text)))
	}
	return lines
}

// Error is the mistakes in a file.
type Error struct {
	// Lines have the form FILE:LINE: TEXT, and are safe for a terminal.
	Lines []string
}

func (e *Error) Error() string { return strings.Join(e.Lines, "\n") }
