//go:build linux

package report

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/devsdk/devsdk/points"
)

// Escape makes any bytes safe for a terminal, and leaves printable text alone.
func Escape(s string) string {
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

// WithUnit returns a value as a person reads it, such as "230.1 V" or "512 (running)".
func WithUnit(v points.Value, unit, label string) string {
	text := strings.TrimSuffix(v.String()+" "+unit, " ")
	if label != "" {
		text += " (" + label + ")"
	}
	return Escape(text)
}

// Rounded keeps about three digits of a time.
func Rounded(d time.Duration) time.Duration {
	unit := time.Microsecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}

// Plural returns a count with its noun, such as "1 link" or "2 links".
func Plural(n int, thing string) string {
	if n == 1 {
		return "1 " + thing
	}
	return fmt.Sprintf("%d %ss", n, thing)
}
