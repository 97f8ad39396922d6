//go:build linux

package sweep

import "github.com/devsdk/devsdk/proto/modbus"

const (
	// paddingRun is how many equal values in a row show that a table answers addresses that it
	// lacks. Fewer may well be real: most registers of a machine that is off are zero.
	paddingRun = 256

	// blankRun is how many of that value in a row are then taken for padding.
	blankRun = 32
)

// cell is what is known of one address.
type cell struct {
	wanted  bool // the sweep may read it
	named   bool // and must, since it is in a range
	verdict verdict
	proved  bool
	leads   bool // it is the first of two that are read only together
	value   uint16
}

// table is what is known of one of the unit's tables. It does no I/O.
type table struct {
	name  modbus.Table
	whole bool // it was asked for by name, and so is only sampled
	cells [tableSize]cell

	// How many addresses have had each verdict
	counts [ignored + 1]int

	singles bool // it has answered a read of one item
	pairs   bool // it has answered a read of two, of which it did not answer the first alone

	longest  int // read that it has answered
	tooLong  int // times that it has refused a longer one, and then answered all its parts
	maxRead  int
	padded   bool // it has shown a run of padding
	padding  uint16
	contents int // values that are not padding
}

func newTable(name modbus.Table) *table { return &table{name: name, maxRead: name.MaxRead()} }

// want lets the sweep read an area.
func (t *table) want(a Area, named bool) {
	for at := a.First; at < a.end(); at++ {
		t.cells[at].wanted = true
		t.cells[at].named = t.cells[at].named || named
	}
}

func (t *table) area(first, count int) Area { return Area{t.name, first, count} }

// cell returns one that is not wanted for an address outside the table.
func (t *table) cell(at int) cell {
	if at < 0 || at >= tableSize {
		return cell{}
	}
	return t.cells[at]
}

func (t *table) isNew(at int) bool { return t.cell(at).wanted && t.cell(at).verdict == untried }

// room counts the wanted addresses with no value, from one in a direction, up to most.
func (t *table) room(from int, d direction, most int) (n int) {
	for at := from; n < most && t.cell(at).wanted && t.cell(at).verdict != answered; at += int(d) {
		n++
	}
	return n
}

// record keeps the values of an area.
func (t *table) record(a Area, got answer) {
	t.longest = max(t.longest, a.Count)
	for i, value := range got.values {
		if t.cells[a.First+i].verdict != answered && (!t.padded || value != t.padding) {
			t.contents++
		}
		t.judge(a.First+i, answered)
		t.cells[a.First+i].value = value
		t.cells[a.First+i].proved = got.proved
		t.cells[a.First+i].leads = i%2 == 0 && (t.width() == 2 || t.pairs && a.Count == 2)
	}
}

func (t *table) judge(at int, v verdict) {
	if old := t.cells[at].verdict; old != untried {
		t.counts[old]--
	}
	t.cells[at].verdict = v
	if v != untried {
		t.counts[v]++
	}
}

// endsBlank reports whether the values that lead up to an address, in a direction, are a blank
// run. It learns the padding from the first.
func (t *table) endsBlank(next int, d direction) bool {
	last := t.cell(next - int(d))
	length := paddingRun
	if t.padded && last.value == t.padding {
		length = blankRun
	}
	for i := 1; i <= length; i++ {
		if c := t.cell(next - i*int(d)); c.verdict != answered || c.value != last.value {
			return false
		}
	}
	if !t.padded {
		t.padded, t.padding = true, last.value
	}
	return true
}

func (t *table) isPadding(values []uint16) bool {
	for _, v := range values {
		if v != t.padding {
			return false
		}
	}
	return t.padded
}

// refusedForLength notes a read that failed though all its addresses exist. Once may be a
// border between two blocks of the unit's, so it takes twice to make a limit.
func (t *table) refusedForLength(count int) {
	if count <= t.longest {
		return
	}
	t.tooLong++
	if t.tooLong >= 2 {
		t.maxRead = t.longest
	}
}

// width is the size of the smallest read that is expected to work.
func (t *table) width() int {
	if t.pairs && !t.singles {
		return 2
	}
	return 1
}

// isUnsupported reports whether the unit seems to lack the function that reads the table. Some
// units give the same exception for a bad address, so the usual beginnings are still tried.
func (t *table) isUnsupported() bool {
	return t.counts[unsupported] >= 3 && t.counts[answered] == 0
}

// isSilent reports whether a bad address costs a timeout.
func (t *table) isSilent() bool { return t.counts[ignored] > t.counts[refused] }
