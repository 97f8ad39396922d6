//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux"
)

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

func oneLine(s string) string {
	return strings.Join(strings.Fields(s), " ")
}

// warn reports an error in one line.
func warn(err error) {
	fmt.Fprintln(os.Stderr, "devsdk:", escape(err.Error()))
}

// printJSON writes one line to stdout.
func printJSON[T any](v T) error {
	out := json.NewEncoder(os.Stdout)
	out.SetEscapeHTML(false)
	return out.Encode(v)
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

// traceLogger writes bytes and tickets to stderr.
func traceLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{
		Level: linux.LevelTrace,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			switch {
			case a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime:
				return slog.String(a.Key, a.Value.Time().Format("15:04:05.000000"))
			case a.Key == slog.LevelKey && a.Value.Any() == linux.LevelTrace:
				return slog.String(a.Key, "TRACE")
			}
			return a
		},
	}))
}
