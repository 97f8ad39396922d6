//go:build linux

package registers

import (
	"errors"
	"iter"
	"slices"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// table is a map, laid out by address. It never changes, so all clients share it.
type table struct {
	formulas *points.Map
	unfilled []string

	listed [modbus.Discrete + 1][1 << 16]bool // a reserved address is listed, and needs no cell
	cells  map[modbus.Address]cell
}

// row is a point that is served, and has a formula.
type row struct {
	*points.Point
	result  int      // its index among the formulas
	power   int      // of its scale factor
	mask    []uint16 // its bits, in each of its registers
	invalid []uint16 // nil if it has no such pattern
}

// cell is one register, or one bit of a table of bits.
type cell struct {
	rows     []*row // whose bits do not overlap, so there are at most 16
	computed uint16 // their bits

	// These are for the rows that have no formula.
	fixed, fixedMask uint16 // their invalid patterns, and the bits of those
	refused          bool   // one has no pattern that could be shown
}

func newTable(m *points.Map) (*table, error) {
	formulas, err := formulasOf(m)
	if err != nil {
		return nil, err
	}
	t := &table{formulas: formulas, cells: map[modbus.Address]cell{}}
	var faults []error
	for i, p := range m.All() {
		if isServed(p) && p.Formula != nil {
			faults = append(faults, t.addRow(m, i))
		}
	}
	if len(faults) == 0 {
		return nil, errors.New("no row has both an address and a formula, such as {meter/power}, so there is nothing to serve")
	}
	for _, p := range m.All() {
		if isServed(p) && p.Formula == nil {
			t.addUnfilled(p)
		}
		if isServed(p) || p.Access == points.Reserved {
			t.list(p.Range())
		}
	}
	return t, errors.Join(faults...)
}

func isServed(p *points.Point) bool {
	return !p.NoAddress && p.Access.Readable() && p.Access != points.Hidden
}

// addresses yields each of a range, with its index in it.
func addresses(r points.Range) iter.Seq2[int, modbus.Address] {
	return func(yield func(int, modbus.Address) bool) {
		for n := range r.Count {
			if !yield(n, modbus.Address{Table: r.Start.Table, Offset: r.Start.Offset + uint16(n)}) {
				return
			}
		}
	}
}

func (t *table) list(r points.Range) {
	for _, a := range addresses(r) {
		t.listed[a.Table][a.Offset] = true
	}
}

func (t *table) lists(r points.Range) bool {
	return !slices.Contains(t.listed[r.Start.Table][r.Start.Offset:r.End()], false)
}

func (t *table) addRow(m *points.Map, i int) error {
	power, err := powerOf(m, i)
	if err != nil {
		return err
	}
	p := m.Point(i)
	result, _ := t.formulas.Index(p.Name) // which has every formula
	r := &row{Point: p, result: result, power: power, mask: p.Mask(), invalid: p.InvalidRegisters()}
	for n, a := range addresses(p.Range()) {
		c := t.cells[a]
		for _, other := range c.rows {
			if other.mask[other.indexOf(a)]&r.mask[n] != 0 {
				return fault(m, i, "address", "it overlaps %.80q at %v, and both have a formula", other.Name, a)
			}
		}
		c.rows = append(c.rows, r)
		c.computed |= r.mask[n]
		t.cells[a] = c
	}
	return nil
}

// indexOf returns which of the row's registers is at an address.
func (r *row) indexOf(a modbus.Address) int { return int(a.Offset - r.Address.Offset) }

// addUnfilled comes after all rows that have a formula. A row whose bits are all theirs is just
// another view of them, such as one flag of a status word.
func (t *table) addUnfilled(p *points.Point) {
	mask, invalid := p.Mask(), p.InvalidRegisters()
	if !t.canShow(p.Range(), mask, invalid) {
		invalid = nil
	}
	isView := true
	for n, a := range addresses(p.Range()) {
		c := t.cells[a]
		switch {
		case mask[n]&^c.computed == 0:
			continue
		case invalid == nil:
			c.refused = true
		default:
			c.fixed |= invalid[n]
			c.fixedMask |= mask[n]
		}
		t.cells[a] = c
		isView = false
	}
	if !isView {
		t.unfilled = append(t.unfilled, p.Name)
	}
}

// canShow reports whether other rows leave room for all of a pattern. A part of it would read
// as a good value.
func (t *table) canShow(r points.Range, mask, pattern []uint16) bool {
	if pattern == nil {
		return false
	}
	for n, a := range addresses(r) {
		c := t.cells[a]
		differing := (c.fixed ^ pattern[n]) & c.fixedMask
		if (c.computed|differing)&mask[n] != 0 {
			return false
		}
	}
	return true
}
