//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/advice"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/report"
	"github.com/devsdk/devsdk/core"
)

// A console replaces these while it is open.
var stdout, stderr io.Writer = os.Stdout, os.Stderr

// warn reports an error in one line.
func warn(err error) { note(advice.Describe(err)) }

// note writes one line to stderr.
func note(text string) { fmt.Fprintln(stderr, "devsdk:", report.Escape(text)) }

func plural(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}

// outcomeOf names the ending that an error from Do stands for.
func outcomeOf(err error) string {
	if e, ok := errors.AsType[*core.Error](err); ok {
		return e.Ending.String()
	}
	if err != nil {
		return core.Failed.String()
	}
	return core.Completed.String()
}

// printJSON writes one line to stdout.
func printJSON[T any](v T) error { return report.WriteJSON(stdout, v) }

// progress is a line that rewrites itself on stderr, if that is a terminal.
type progress struct{ columns int }

func newProgress() progress {
	size, err := unix.IoctlGetWinsize(unix.Stderr, unix.TIOCGWINSZ)
	switch {
	case err != nil:
		return progress{}
	case size.Col == 0:
		return progress{columns: 80}
	}
	return progress{columns: int(size.Col)}
}

// show replaces the line. It is cut short, since one that wraps cannot be erased.
func (p progress) show(text string) {
	if p.columns > 0 {
		fmt.Fprintf(os.Stderr, "\r\x1b[K%.*s", p.columns-1, report.Escape(text))
	}
}

func (p progress) clear() { p.show("") }
