//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
)

// A console replaces these while it is open.
var stdout, stderr io.Writer = os.Stdout, os.Stderr

// escape makes any bytes safe for a terminal, and leaves printable text alone.
func escape(s string) string {
	var b strings.Builder
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		if strconv.IsPrint(r) && r != utf8.RuneError {
			b.WriteRune(r)
		} else {
			quoted := strconv.QuoteToASCII(s[:n])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[n:]
	}
	return b.String()
}

// warn reports an error in one line.
func warn(err error) { note(describe(err)) }

// note writes one line to stderr.
func note(text string) { fmt.Fprintln(stderr, "devsdk:", escape(text)) }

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
func printJSON[T any](v T) error { return writeJSON(stdout, v) }

// writeJSON writes one line. JSON allows some characters that a terminal acts on, so those
// are escaped too.
func writeJSON[T any](w io.Writer, v T) error {
	text, err := json.Marshal(v)
	if err != nil {
		return err
	}
	var line []byte
	for _, r := range string(text) {
		if strconv.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, half := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, half)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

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
		fmt.Fprintf(os.Stderr, "\r\x1b[K%.*s", p.columns-1, escape(text))
	}
}

func (p progress) clear() { p.show("") }
