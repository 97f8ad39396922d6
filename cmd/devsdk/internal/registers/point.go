//go:build linux

package registers

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/proto/modbus"
)

// addresses is the size of a table.
const addresses = math.MaxUint16 + 1

// point is a place in a table.
type point struct {
	modbus.Address
	count     int    // of values; zero if none was given
	span      int    // of a range, in registers or bits; zero if none was given
	reference string // as typed, if that is how the place was given
}

// hint is for a device that has no such address, when the point has another reading.
func (p point) hint(failure error) string {
	if !errors.Is(failure, modbus.IllegalDataAddress) {
		return ""
	}
	if other := p.otherMeaning(); other != "" {
		return "; " + other
	}
	meant, err := modbus.ParseReference(strconv.Itoa(int(p.Offset)))
	if err != nil || meant.Table != p.Table {
		return ""
	}
	return fmt.Sprintf("; if that is a manual's reference, write it as %d alone", p.Offset)
}

// otherMeaning says how to write a reference as the address that some makers mean by
// it. It is empty if there is no such address.
func (p point) otherMeaning() string {
	n, err := strconv.ParseUint(p.reference, 10, 16)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("the reference %s is %v; if the manual means address %d itself, write `%s:%[3]d`", p.reference, p, n, p.Table)
}

const pointHelp = `A point is TABLE:ADDRESS[:COUNT]. The table is holding, input, coil or discrete,
and the address counts from 0, in decimal or 0x hex. A manual's reference works
too: 40101 and 400101 are both holding:100, and a first digit of 0, 1 or 3 means
coil, discrete or input. COUNT counts values, or the registers of a string. A range
such as 40001-40004 or holding:0-3 includes both ends.`

var errPointForm = errors.New("want holding|input|coil|discrete:ADDRESS[:COUNT], or a reference of 5 or 6 digits such as 40101")

func parsePoint(s string) (point, error) {
	first, last, isRange := cutLastRange(s)
	p, rest, err := parsePlace(strings.Split(first, ":"))
	switch {
	case err != nil:
	case isRange && len(rest) > 0:
		err = errors.New("give a range or a count, not both")
	case isRange:
		p.span, err = p.spanTo(last)
	case len(rest) > 1:
		err = errPointForm
	case len(rest) == 1:
		p.count, err = config.ParseInt(rest[0], 1, addresses)
		if err != nil {
			err = fmt.Errorf("the count %w", err)
		}
	}
	if err != nil {
		return point{}, config.Invalid("point %q: %w", s, err)
	}
	return p, nil
}

// cutLastRange is [config.CutRange], except for a dash in the name of a table.
func cutLastRange(s string) (first, last string, found bool) {
	digit := max(0, strings.IndexAny(s, "0123456789"))
	first, last, found = config.CutRange(s[digit:])
	return s[:digit] + first, last, found
}

// spanTo returns the size of a range from p to an end, which is written as p was.
func (p point) spanTo(last string) (int, error) {
	fields := strings.Split(last, ":")
	if p.reference == "" && len(fields) == 1 {
		fields = []string{p.Table.String(), last}
	}
	end, rest, err := parsePlace(fields)
	switch {
	case err != nil || len(rest) > 0:
		return 0, errors.New("want a range such as 40001-40004 or holding:0-3")
	case end.Table != p.Table || end.Offset < p.Offset:
		return 0, fmt.Errorf("a range must rise within one table, and this runs from %v to %v", p, end)
	}
	return int(end.Offset-p.Offset) + 1, nil
}

// parsePlace reads the table and the address, and returns the fields after them.
func parsePlace(fields []string) (p point, rest []string, err error) {
	if _, notTable := modbus.ParseTable(fields[0]); notTable != nil {
		p.reference = strings.TrimSpace(fields[0])
		p.Address, err = modbus.ParseReference(p.reference)
		return p, fields[1:], err
	}
	if len(fields) == 1 {
		return p, nil, errPointForm
	}
	p.Address, err = modbus.ParseAddress(fields[0] + ":" + fields[1])
	return p, fields[2:], err
}
