//go:build linux

package scan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/config"
)

const (
	anyWord = "any"
	maxBaud = 100_000_000
)

// line is the settings of a serial line that a scan varies. It is zero for a link that has none.
type line struct {
	Baud   int            `json:"baud,omitempty"`
	Parity address.Parity `json:"parity,omitempty"`

	// Stop is 2, or zero for the usual one stop bit, which is not printed.
	Stop int `json:"stop,omitempty"`
}

func lineOf(a address.Address) line {
	return line{a.Line.Baud, a.Line.Parity, unusualStop(a.Line.Stop)}
}

func unusualStop(bits int) int {
	if bits == 1 {
		return 0
	}
	return bits
}

// on returns an address with these settings.
func (l line) on(a address.Address) address.Address {
	if a.HasLine() {
		a.Line.Baud, a.Line.Parity, a.Line.Stop = l.Baud, l.Parity, max(l.Stop, 1)
	}
	return a
}

// suffix returns the words that follow the name of a find, such as " at 9600 baud, parity even".
func (l line) suffix() string {
	switch {
	case l.Baud == 0:
		return ""
	case l.Stop != 0:
		return fmt.Sprintf(" at %d baud, parity %s, %d stop bits", l.Baud, l.Parity, l.Stop)
	}
	return fmt.Sprintf(" at %d baud, parity %s", l.Baud, l.Parity)
}

// lineFlags are the lists of settings to try, as they were typed.
type lineFlags struct{ bauds, parities, stops []string }

func (f *lineFlags) add(t *config.Table) {
	t.List(&f.bauds, "baud", "a `list` of baud rates to try, or any for the usual ones (default the address's)")
	t.List(&f.parities, "parity", "a `list` of parities to try: none, even, odd; or any, which also tries two stop bits (default the address's)")
	t.List(&f.stops, "stop", "a `list` of stop bits to try: 1, 2 (default the address's)")
}

func (f *lineFlags) hasAny() bool { return hasAny(f.bauds) || hasAny(f.parities) }

// defaultToAny puts "any" in place of the lists of baud rates and parities that were not given.
func (f *lineFlags) defaultToAny() {
	if f.bauds == nil {
		f.bauds = []string{anyWord}
	}
	if f.parities == nil {
		f.parities = []string{anyWord}
	}
}

// lines returns the settings to try. Lists keep their order, but with "any" the usual settings
// are in theirs.
func (f *lineFlags) lines(a address.Address, usual []line) ([]line, error) {
	if !a.HasLine() {
		if f.bauds != nil || f.parities != nil || f.stops != nil {
			return nil, config.Invalid("--baud, --parity and --stop are for a serial port or rfc2217://")
		}
		return []line{{}}, nil
	}
	own := lineOf(a)
	bauds, err := choices("baud", f.bauds, own, usual, func(l line) int { return l.Baud }, parseBaud)
	if err != nil {
		return nil, err
	}
	parities, err := choices("parity", f.parities, own, usual, func(l line) address.Parity { return l.Parity }, address.ParseParity)
	if err != nil {
		return nil, err
	}
	stops, err := choices("stop", f.stops, own, usual, func(l line) int { return l.Stop }, parseStop)
	if err != nil {
		return nil, err
	}
	var lines []line
	for _, baud := range bauds {
		for _, parity := range parities {
			for _, stop := range stops {
				lines = append(lines, line{baud, parity, stop})
			}
			// Modbus asks for a second stop bit in place of a parity bit.
			twin := line{baud, parity, 2}
			if hasAny(f.parities) && len(f.stops) == 0 && own.Stop == 0 && hasFraming(usual, twin) {
				lines = append(lines, twin)
			}
		}
	}
	if f.hasAny() {
		slices.SortStableFunc(lines, func(x, y line) int { return rank(usual, x) - rank(usual, y) })
	}
	return lines, nil
}

// choices reads the list for one field of a line, and drops repeats.
func choices[T comparable](flag string, list []string, own line, usual []line, field func(line) T, parse func(string) (T, error)) ([]T, error) {
	if len(list) == 0 {
		return []T{field(own)}, nil
	}
	var all []T
	add := func(value T) {
		if !slices.Contains(all, value) {
			all = append(all, value)
		}
	}
	for _, word := range list {
		if isAny(word) {
			for _, l := range usual {
				add(field(l))
			}
			continue
		}
		value, err := parse(word)
		if err != nil {
			return nil, config.Invalid("--%s: %w", flag, err)
		}
		add(value)
	}
	return all, nil
}

func parseBaud(s string) (int, error) { return config.ParseInt(s, 1, maxBaud) }

func parseStop(s string) (int, error) {
	bits, err := config.ParseInt(s, 1, 2)
	return unusualStop(bits), err
}

func isAny(word string) bool    { return strings.EqualFold(strings.TrimSpace(word), anyWord) }
func hasAny(list []string) bool { return slices.ContainsFunc(list, isAny) }

// hasFraming reports whether some line has the parity and the stop bits of l.
func hasFraming(lines []line, l line) bool {
	return slices.ContainsFunc(lines, func(other line) bool { return other.Parity == l.Parity && other.Stop == l.Stop })
}

// rank is a value's place among the usual ones. Any other comes after them.
func rank[T comparable](usual []T, value T) int {
	if i := slices.Index(usual, value); i >= 0 {
		return i
	}
	return len(usual)
}
