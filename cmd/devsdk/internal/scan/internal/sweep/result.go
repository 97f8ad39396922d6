//go:build linux

package sweep

import (
	"time"

	"github.com/devsdk/devsdk/proto/modbus"
)

// leastMirrored is how many values, other than zero, two tables must share to count as one.
const leastMirrored = 3

// Result is what a sweep has found.
type Result struct {
	// SunSpec says that the unit has SunSpec's marker, and was not swept.
	SunSpec bool

	Values   []Value
	Tables   []Coverage
	Requests int

	// MaxRead, unless zero, is a length to which reads of registers should be kept.
	MaxRead int

	// Quickest is the least time that the unit has taken to reply.
	Quickest time.Duration
}

// Value is a register or a bit that exists.
type Value struct {
	modbus.Address

	// Seen is nil if the reply could not be proved to be this address's.
	Seen *uint16
}

// Coverage accounts for every address that was wanted of a table.
type Coverage struct {
	Table modbus.Table `json:"table"`

	Found   []Area `json:"found,omitempty"`
	Blank   []Area `json:"blank,omitempty"`    // answered with padding, and not listed
	Copies  []Area `json:"mirrored,omitempty"` // the same as in the writable table, and not listed
	Refused []Area `json:"refused,omitempty"`
	Silent  []Area `json:"silent,omitempty"`
	Untried []Area `json:"untried,omitempty"`

	// Unsupported says that the unit lacks the function that reads the table.
	Unsupported bool `json:"unsupported,omitempty"`

	// Full says that the table has more values than a sweep takes.
	Full bool `json:"full,omitempty"`
}

func (s *sweep) result() Result {
	r := Result{SunSpec: s.sunSpec, Requests: s.reader.requests, Quickest: s.reader.quickest}
	if s.sunSpec {
		return r
	}
	for _, e := range s.tables {
		r.add(e.table, s.originalOf(e.table))
		if limit := e.readLimit(); limit > 0 && (r.MaxRead == 0 || limit < r.MaxRead) {
			r.MaxRead = limit
		}
	}
	return r
}

// add lists a table. The original, unless nil, is a table that it mirrors.
func (r *Result) add(t, original *table) {
	c := Coverage{Table: t.name, Unsupported: t.isUnsupported()}
	c.Full = t.contents >= mostContents || t.whole && t.contents >= mostSampled
	blank := t.blanks()
	for at, cell := range t.cells {
		switch {
		case !cell.wanted:
		case cell.verdict == untried:
			c.Untried = extend(c.Untried, t.name, at)
		case cell.verdict == ignored:
			c.Silent = extend(c.Silent, t.name, at)
		case cell.verdict != answered:
			c.Refused = extend(c.Refused, t.name, at)
		case blank[at]:
			c.Blank = extend(c.Blank, t.name, at)
		case original != nil && t.copies(original, at):
			c.Copies = extend(c.Copies, t.name, at)
		default:
			c.Found = extend(c.Found, t.name, at)
			v := Value{Address: modbus.Address{Table: t.name, Offset: uint16(at)}}
			if cell.proved {
				v.Seen = new(cell.value)
			}
			r.Values = append(r.Values, v)
		}
	}
	r.Tables = append(r.Tables, c)
}

// extend adds an address to a rising list of areas.
func extend(list []Area, t modbus.Table, at int) []Area {
	if n := len(list); n > 0 && list[n-1].end() == at {
		list[n-1].Count++
		return list
	}
	return append(list, Area{t, at, 1})
}

// blanks marks the padding that is left out: all but short stretches whose ends are known.
func (t *table) blanks() []bool {
	blank := make([]bool, tableSize)
	pads := func(at int) bool { return t.cell(at).verdict == answered && t.cell(at).value == t.padding }
	for first := 0; t.padded && first < tableSize; first++ {
		end := first
		for pads(end) {
			end++
		}
		if end-first >= blankRun || t.isNew(end) || t.isNew(first-1) {
			for at := first; at < end; at++ {
				blank[at] = true
			}
		}
		first = end
	}
	if t.pairs {
		t.keepPairs(blank)
	}
	return blank
}

// keepPairs lists the blank half of a pair whose other half is listed.
func (t *table) keepPairs(blank []bool) {
	for at := 0; at+1 < tableSize; at++ {
		if t.cells[at].leads && blank[at] != blank[at+1] {
			blank[at], blank[at+1] = false, false
		}
	}
}

// originalOf returns the writable table that a read-only one mirrors, or nil.
func (s *sweep) originalOf(t *table) *table {
	var original *explorer
	switch t.name {
	case modbus.Input:
		original = s.table(modbus.Holding)
	case modbus.Discrete:
		original = s.table(modbus.Coil)
	default:
	}
	if original == nil || !t.mirrors(original.table) {
		return nil
	}
	return original.table
}

// mirrors reports whether two tables have the same addresses, as far as both were tried, and
// mostly the same values. Some will have changed between the reads.
func (t *table) mirrors(other *table) bool {
	same, different := 0, 0
	for at, c := range t.cells {
		o := other.cells[at]
		switch {
		case c.verdict == untried || o.verdict == untried:
		case (c.verdict == answered) != (o.verdict == answered):
			return false
		case c.value != o.value:
			different++
		case c.value != 0 && (!t.padded || c.value != t.padding):
			same++
		}
	}
	return same >= leastMirrored && same >= 3*different
}

// copies reports whether an address adds nothing to the original. A value that differs may be a
// register of its own, so it stays, and with it the other half of its pair.
func (t *table) copies(original *table, at int) bool {
	same := func(at int) bool {
		return original.cell(at).verdict == answered && original.cell(at).value == t.cell(at).value
	}
	return same(at) && (!t.cell(at).leads || same(at+1)) && (!t.cell(at-1).leads || same(at-1))
}

// readLimit returns the longest read that a poller should make of a table of registers, or zero
// if the table has shown no limit.
func (t *table) readLimit() int {
	limit := t.maxRead
	if t.pairs {
		limit -= limit % 2
	}
	if t.name.HasBits() || limit == t.name.MaxRead() {
		return 0
	}
	return limit
}
