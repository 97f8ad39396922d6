//go:build linux

package sweep

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/internal/app/config"
	"github.com/devsdk/devsdk/proto/modbus"
)

const tableSize = math.MaxUint16 + 1

// Area is a run of addresses in a table.
type Area struct {
	Table        modbus.Table
	First, Count int
}

// ParseArea reads holding:100, holding:100:4 or holding:100-103, or the same by references,
// such as 40101-40104.
func ParseArea(s string) (Area, error) {
	// A dash before the first digit is part of the table's name.
	digit := max(0, strings.IndexAny(s, "0123456789"))
	from, to, isRange := config.CutRange(s[digit:])
	from = s[:digit] + from

	count := "1"
	first, err := modbus.ParseAddress(from)
	if colon := strings.LastIndex(from, ":"); err != nil && colon > digit && !isRange {
		count = from[colon+1:]
		first, err = modbus.ParseAddress(from[:colon])
	}
	if err != nil {
		return Area{}, err
	}
	a := Area{Table: first.Table, First: int(first.Offset)}
	if !isRange {
		a.Count, err = config.ParseInt(count, 1, tableSize-a.First)
		return a, err
	}
	if table, _, named := strings.Cut(from, ":"); named && !strings.Contains(to, ":") {
		to = table + ":" + to
	}
	last, err := modbus.ParseAddress(to)
	if err != nil || last.Table != first.Table || last.Offset < first.Offset {
		return Area{}, errors.New("want a range that rises within one table, such as holding:0-99 or 40001-40100")
	}
	a.Count = int(last.Offset) - a.First + 1
	return a, nil
}

// String returns the form holding:100 or holding:100-103.
func (a Area) String() string { return a.Table.String() + ":" + a.Addresses() }

// Addresses is String without the table.
func (a Area) Addresses() string {
	if a.Count == 1 {
		return strconv.Itoa(a.First)
	}
	return fmt.Sprintf("%d-%d", a.First, a.end()-1)
}

// MarshalText returns what String does.
func (a Area) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// Request returns the PDU that reads the area, unless that is too long for one.
func (a Area) Request() ([]byte, error) {
	return modbus.AppendRead(nil, modbus.Address{Table: a.Table, Offset: uint16(a.First)}, a.Count)
}

func (a Area) end() int { return a.First + a.Count }
