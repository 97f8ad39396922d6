//go:build linux

package sitefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/internal/app/report"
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
		ps.list = append(ps.list, problem{line, strings.Replace(advice.Keys.Describe(err), core.ErrInvalid.Error()+": ", "", 1)})
	}
}

func (ps *problems) lines(path string) (lines []string) {
	slices.SortStableFunc(ps.list, func(a, b problem) int { return a.line - b.line })
	for _, p := range ps.list {
		lines = append(lines, report.Escape(fmt.Sprintf("%s:%d: %s", path, p.line, p.text)))
	}
	return lines
}

func (d *document) mistakef(line int, format string, args ...any) {
	d.mistakes.add(line, fmt.Errorf(format, args...))
}

// warn records something that does not keep the site from running.
func (d *document) warn(line int, text string) { d.warnings.add(line, fmt.Errorf("warning: %s", text)) }

// err returns an [*Error] if there are mistakes.
func (d *document) err() error {
	lines := d.mistakes.lines(d.path)
	if len(lines) == 0 {
		return nil
	}
	if d.mistakes.overflowed {
		lines = append(lines, report.Escape(fmt.Sprintf("%s: there are more mistakes than these %d", d.path, maxProblems)))
	}
	return &Error{lines}
}

// Error is the mistakes in a file.
type Error struct {
	// Lines have the form FILE:LINE: TEXT, and are safe for a terminal.
	Lines []string
}

func (e *Error) Error() string { return strings.Join(e.Lines, "\n") }
