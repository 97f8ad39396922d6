//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/modbus"
)

// table is one of a Modbus unit's four.
type table string

const (
	holding  table = "holding"
	input    table = "input"
	coil     table = "coil"
	discrete table = "discrete"
)

func (t table) hasBits() bool { return t == coil || t == discrete }

// tableNames holds the names that manuals use, as word leaves them.
var tableNames = map[string]table{
	"holding": holding, "holdingregister": holding, "hr": holding,
	"input": input, "inputregister": input, "ir": input,
	"coil": coil, "co": coil,
	"discrete": discrete, "discreteinput": discrete, "di": discrete,
}

// point is a place in a table.
type point struct {
	table   table
	address uint16
	count   int // of values; zero if none was given
}

func (p point) String() string { return fmt.Sprintf("%s:%d", p.table, p.address) }

// hint is for a device that has no such address, when it reads like a reference.
func (p point) hint(failure error) string {
	meant, err := parseReference(strconv.Itoa(int(p.address)))
	if err != nil || meant.table != p.table || !errors.Is(failure, modbus.IllegalDataAddress) {
		return ""
	}
	return fmt.Sprintf("; if that is a manual's reference, write it as %d alone", p.address)
}

const pointHelp = `A point is TABLE:ADDRESS[:COUNT]. The table is holding, input, coil or discrete,
and the address counts from 0, in decimal or 0x hex. A manual's reference works
too: 40101 and 400101 are both holding:100, and a first digit of 0, 1 or 3 means
coil, discrete or input. COUNT counts values, or the registers of a string.`

var errPointForm = errors.New("want holding|input|coil|discrete:ADDRESS[:COUNT], or a reference of 5 or 6 digits such as 40101")

func parsePoint(s string) (point, error) {
	p, rest, err := parsePlace(strings.Split(s, ":"))
	switch {
	case err != nil:
	case len(rest) > 1:
		err = errPointForm
	case len(rest) == 1:
		if p.count, err = parseInt(rest[0], 1, math.MaxUint16+1); err != nil {
			err = fmt.Errorf("the count %q is not from 1 to 125 registers or 2000 bits", rest[0])
		}
	}
	if err != nil {
		return point{}, usagef("point %q: %w", s, err)
	}
	return p, nil
}

// parsePlace reads the table and the address, and returns the fields after them.
func parsePlace(fields []string) (p point, rest []string, err error) {
	t, named := tableNames[strings.TrimSuffix(word(fields[0]), "s")]
	switch {
	case !named:
		p, err = parseReference(strings.TrimSpace(fields[0]))
		return p, fields[1:], err
	case len(fields) == 1:
		return p, nil, errPointForm
	}
	address, err := parseInt[uint16](fields[1], 0, math.MaxUint16)
	if err != nil {
		return p, nil, fmt.Errorf("the address %w", err)
	}
	return point{table: t, address: address}, fields[2:], nil
}

func parseReference(s string) (point, error) {
	if len(s) < 5 || len(s) > 6 || strings.Trim(s, "0123456789") != "" {
		return point{}, errPointForm
	}
	t, ok := map[byte]table{'0': coil, '1': discrete, '3': input, '4': holding}[s[0]]
	if !ok {
		return point{}, errors.New("a reference begins with 0 (coil), 1 (discrete), 3 (input) or 4 (holding)")
	}
	n, err := parseInt(s[1:], 1, math.MaxUint16+1)
	if err != nil {
		return point{}, fmt.Errorf("references count from 1, and run from %c0001 to %[1]c65536", s[0])
	}
	return point{table: t, address: uint16(n - 1)}, nil
}
