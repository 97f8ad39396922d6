package mapfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// A computed row has a name and a formula, and no address. Such rows are set aside before the list
// is surveyed, and are read last. So they raise no question, and change how no other row is read.

// setComputedAside moves the computed rows from rows to computed.
func (l *list) setComputedAside() {
	if !l.has(formulaField) {
		return
	}
	if l.formulaBytes() > maxFormulaBytes {
		l.doubt(Problem{Text: fmt.Sprintf("its formulas are over the limit of %d MiB together", maxFormulaBytes>>20)})
		return
	}
	l.known = vocabulary{}
	isMakers := !l.hasCanonicalColumns() && !l.queries
	for _, cells := range l.rows {
		r := row{list: l, cells: cells}
		l.known[strings.ToLower(r.literalName())] = true
		address := r.get(addressField)
		isMakers = isMakers || isNumeral(address) && !strings.Contains(address, ":")
	}
	l.rows = slices.DeleteFunc(l.rows, func(cells sheet.Row) bool {
		r := row{list: l, cells: cells}
		if r.get(addressField) != "" || r.hasCommand() || r.get(formulaField) == "" || r.name() == "" || isMakers && !r.looksComputed() {
			return false
		}
		l.computed = append(l.computed, cells)
		return true
	})
}

// maxFormulaBytes bounds the memory for a list's formulas, which is many times their text.
const maxFormulaBytes = 4 << 20

func (l *list) formulaBytes() (n int) {
	for _, cells := range l.rows {
		n += len(l.raw(cells, formulaField))
	}
	return n
}

// looksComputed tells a computed row in a maker's list from a heading with a remark in the
// column of formulas, and from a row that has lost its address.
func (r *row) looksComputed() bool {
	if r.isEvaluated() {
		return true
	}
	d, own := draftOf(r.formulaCell()), r.literalName()
	isKnown := func(p piece) bool {
		return p.kind == rowPiece || p.kind == namePiece && r.knows(p.target) && !strings.EqualFold(p.target, own)
	}
	if r.describesValue() {
		return d.has(namePiece) || d.has(rowPiece)
	}
	// Words in a row are prose, unless there is arithmetic among them.
	return slices.ContainsFunc(d, isKnown) && !d.has(ownPiece) && (parses(d.String()) || strings.ContainsAny(d.String(), "+*{") || d.has(functionPiece))
}

// knows reports whether a name in a formula may be that of a row, a parameter or another device's point.
func (l *list) knows(name string) bool {
	return l.known[strings.ToLower(name)] || l.isParam(name) || isOnOtherDevice(name)
}

func (l *list) knowsAll(d draft) bool {
	return !slices.ContainsFunc(d, func(p piece) bool { return p.kind == namePiece && !l.knows(p.target) })
}

func (l *list) isParam(name string) bool {
	for param := range l.options.Params {
		if strings.EqualFold(param, name) {
			return true
		}
	}
	return false
}

func isOnOtherDevice(name string) bool {
	device, point, _ := strings.Cut(name, "/")
	return device != "" && point != ""
}

var computedSteps = []step{
	{nameField, (*row).readUniqueName}, {formulaField, (*row).checkFormulaIsText}, {"", (*row).checkResults},
	{formulaField, (*row).checkFormulaIsWhole}, {formulaField, (*row).readOtherFormula}, {"", (*row).checkShape},
	{"", (*row).checkNoRegisters}, {descriptionField, (*row).readDescription}, {typeField, (*row).readComputedType},
	{unitField, (*row).readUnit}, {accessField, (*row).readAccess}, {accessField, (*row).checkFormulaAccess}, {everyField, (*row).readEvery},
	{minField, (*row).readMin}, {maxField, (*row).readMax}, {rangeField, (*row).readRange}, {"", (*row).applyLimits},
	{valuesField, (*row).readValues}, {invalidField, (*row).readInvalid}, {counterField, (*row).readCounter},
}

// readComputed adds the points of the computed rows, each at its place in the file.
func (l *list) readComputed() {
	if l.options.RegistersOnly {
		return
	}
	for _, cells := range l.computed {
		r := row{list: l, cells: cells, place: place{isCanonical: true}, point: points.Point{NoAddress: true}}
		r.readStrictly(computedSteps)
	}
	slices.SortStableFunc(l.entries, func(a, b entry) int { return a.row - b.row })
}

// readStrictly makes a row that has no address an entry, or else a bad row.
func (r *row) readStrictly(steps []step) {
	r.noteMarks()
	fault := r.run(steps)
	if fault == nil {
		fault = r.check()
	}
	if fault != nil {
		r.badRows = append(r.badRows, *fault)
	} else {
		r.entries = append(r.entries, r.entry())
	}
}

func (r *row) readUniqueName() error {
	name := r.literalName()
	if name == "" {
		return errors.New("there is no name")
	}
	r.point.Name = r.names.take(name, r.point.Address, r.cells.Number)
	if r.point.Name != name {
		return errors.New("another row has this name, and this one has no address to tell them apart")
	}
	return nil
}

// checkNoRegisters refuses the cells that only make sense with an address.
func (r *row) checkNoRegisters() error {
	neutral := map[field]string{multiplierField: "1", divisorField: "1", decimalsField: "0", offsetField: "0"}
	for _, f := range []field{multiplierField, divisorField, decimalsField, offsetField, scaleRegisterField, bitField, groupField, writeAddressField, partField} {
		if cell := r.get(f); cell != "" && cell != neutral[f] {
			return fmt.Errorf("a row with no address has only its formula, so %s in column %v cannot apply", quote(cell), r.column(f))
		}
	}
	return nil
}

func (r *row) readComputedType() error {
	k, err := r.parseType()
	switch k.Type {
	case points.Hex, points.String, points.MAC:
		return fmt.Errorf("a formula gives a number or a bool, and no %v", k.Type)
	case points.Bool:
		r.point.Type = points.Bool
	default:
		r.point.Type = points.Float64
	}
	return err
}
