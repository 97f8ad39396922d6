package points

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/modbus"
)

// tableSize is the number of addresses in a table.
const tableSize = math.MaxUint16 + 1

// Range is a run of registers or bits in one table.
type Range struct {
	Start modbus.Address
	Count int
}

// End returns the offset after the range's last, which may be 65536.
func (r Range) End() int { return int(r.Start.Offset) + r.Count }

// Contains reports whether all of other is in r.
func (r Range) Contains(other Range) bool {
	return r.Start.Table == other.Start.Table && r.Start.Offset <= other.Start.Offset && other.End() <= r.End()
}

// String returns the form "holding:100-103", which includes both ends, or "holding:100".
func (r Range) String() string {
	if r.Count == 1 {
		return r.Start.String()
	}
	return fmt.Sprintf("%v-%d", r.Start, r.End()-1)
}

func rangeOf(t modbus.Table, start, end int) Range {
	return Range{modbus.Address{Table: t, Offset: uint16(start)}, end - start}
}

// Bits is a run of a value's bits, in which bit 0 is the least significant. The zero
// Bits means all of them.
type Bits struct{ First, Count uint8 }

// String returns the suffix of an address: ".3" for one bit, ".4-7" for a run, or "".
func (b Bits) String() string {
	switch b.Count {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf(".%d", b.First)
	}
	return fmt.Sprintf(".%d-%d", b.First, int(b.First)+int(b.Count)-1)
}

// ones returns the largest pattern that fits in the run.
func (b Bits) ones() uint64 { return 1<<b.Count - 1 }

// ParseBits reads what follows the dot in an address: a bit such as "3", a run such as
// "4-7" in either direction, or "high" or "low" for a register's bytes.
func ParseBits(s string) (Bits, error) {
	text := strings.ToLower(strings.Join(strings.Fields(s), ""))
	switch text {
	case "l", "lo", "low":
		return Bits{0, 8}, nil
	case "h", "hi", "high":
		return Bits{8, 8}, nil
	}
	from, to, isRun := strings.Cut(strings.NewReplacer("..", "-", "~", "-", "–", "-").Replace(text), "-")
	if !isRun {
		to = from
	}
	a, errFrom := strconv.ParseUint(from, 10, 6)
	b, errTo := strconv.ParseUint(to, 10, 6)
	if cmp.Or(errFrom, errTo) != nil {
		return Bits{}, fmt.Errorf("%.40q is not a bit from 0 to 63, a run such as 4-7, high or low", s)
	}
	return Bits{uint8(min(a, b)), uint8(max(a, b) - min(a, b) + 1)}, nil
}

// ParseAddress is [modbus.ParseAddress] with an optional dot and [ParseBits] after it,
// as in "holding:100.3".
func ParseAddress(s string) (modbus.Address, Bits, error) {
	place, suffix, hasBits := strings.Cut(s, ".")
	address, err := modbus.ParseAddress(place)
	if err != nil || !hasBits {
		return address, Bits{}, err
	}
	bits, err := ParseBits(suffix)
	return address, bits, err
}
