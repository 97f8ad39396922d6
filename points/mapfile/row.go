package mapfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// row is a row on its way to becoming a point.
type row struct {
	*list
	cells sheet.Row
	pair  *pair // unless nil, the cells are those of two rows

	place     place
	kind      kind
	limits    limits
	hasFactor bool // some cell states one, even if that is 1
	factor    scaleRegister
	formula   draft
	point     points.Point
}

// written returns a field's cell, with its line breaks. The wide digits and signs of an East
// Asian keyboard become the usual ones.
func (l *list) written(r sheet.Row, f field) string {
	if !l.has(f) {
		return ""
	}
	cell := r.Cell(l.column(f).index)
	if !isPrintableASCII(cell) {
		cell = width.Fold.String(cell)
	}
	return unguard(strings.TrimSpace(cell))
}

// meaning returns what the options say that a field's cell means.
func (l *list) meaning(r sheet.Row, f field) (string, bool) {
	if len(l.meanings) == 0 {
		return "", false
	}
	cell := l.written(r, f)
	meant, ok := l.meanings[spellingOf(f, cell)]
	return meant, ok && cell != ""
}

// raw returns a field's cell as it is meant.
func (l *list) raw(r sheet.Row, f field) string {
	meant, ok := l.meaning(r, f)
	if !ok {
		return l.written(r, f)
	}
	if f == typeField {
		meant, _, _ = strings.Cut(meant, typeFactorMark)
	}
	return meant
}

// text returns a field's cell, or "" if that only holds a dash or the like.
func (l *list) text(r sheet.Row, f field) string {
	if s := clean(l.raw(r, f)); !isPlaceholder(s) {
		return s
	}
	return ""
}

func (r *row) get(f field) string { return r.text(r.cells, f) }

// texts returns the cells of a field that may have several columns.
func (r *row) texts(f field) (all []string) {
	for _, c := range r.columns[f] {
		if s := strings.TrimSpace(unguard(clean(r.cells.Cell(c.index)))); s != "" {
			all = append(all, s)
		}
	}
	return all
}

// note records a remark about this row.
func (r *row) note(about *Problem) { r.remarks.add(about, fmt.Sprint(r.cells.Number)) }

// excuse moves a text that cannot change a value to the description, and so drops its fault. The
// canonical form is strict, since whoever wrote it meant each cell to count.
func (r *row) excuse(text string, fault error) error {
	if r.place.isCanonical {
		return fault
	}
	r.describe(text)
	return nil
}

// step reads one field of a point.
type step struct {
	field field
	read  func(*row) error
}

var (
	placeSteps = []step{
		{"", (*row).checkResults}, {addressField, (*row).readAddress}, {tableField, (*row).readTable}, {bitField, (*row).readBit},
	}
	reservedSteps = []step{{lengthField, (*row).readLength}, {typeField, (*row).readReserved}, {descriptionField, (*row).readDescription}}
	valueSteps    = []step{
		{nameField, (*row).readName}, {formulaField, (*row).checkFormulaIsText}, {formulaField, (*row).checkFormulaIsWhole},
		{"", (*row).checkShape}, {"", (*row).checkHalves}, {descriptionField, (*row).readDescription},
		{lengthField, (*row).readLength}, {typeField, (*row).readType}, {orderField, (*row).readOrder},
		{typeField, (*row).readTypeFactor}, {multiplierField, (*row).readMultiplier}, {divisorField, (*row).readDivisor}, {decimalsField, (*row).readDecimals},
		{scaleRegisterField, (*row).readScaleRegister}, {offsetField, (*row).readOffset}, {formulaField, (*row).readFormula}, {unitField, (*row).readUnit},
		{"", (*row).readProse}, {"", (*row).readProseOffset}, {"", (*row).readProseBCD},
		{accessField, (*row).readAccess}, {readableField, (*row).checkReadable}, {everyField, (*row).readEvery},
		{minField, (*row).readMin}, {maxField, (*row).readMax}, {rangeField, (*row).readRange},
		{signField, (*row).readSign}, {typeField, (*row).checkByte}, {"", (*row).applyLimits},
		{valuesField, (*row).readValues}, {invalidField, (*row).readInvalid},
		{counterField, (*row).readCounter}, {groupField, (*row).readGroup},
		{writeAddressField, (*row).readWriteAddress}, {accessField, (*row).checkFormulaAccess},
	}
)

// read adds the row's point to the list, if it has one.
func (r *row) read() *Problem {
	if r.isHeading() {
		return nil
	}
	r.noteMarks()
	if fault := r.run(placeSteps); fault != nil {
		r.names.take(r.literalName(), modbus.Address{}, r.cells.Number) // so that skipping this row renames no other
		return fault
	}
	steps := valueSteps
	switch {
	case r.isReserved():
		steps = reservedSteps
	case r.continuesLast():
		return nil
	}
	fault := r.run(steps)
	if fault == nil {
		fault = r.check()
	}
	if fault != nil {
		// Skipping a row must not let a read cross what the list says not to read.
		access, _ := r.access()
		r.reserve()
		if !r.isReserved() && access != points.WriteOnly || r.point.Check() != nil {
			return fault
		}
	}
	r.entries = append(r.entries, r.entry())
	return fault
}

func (r *row) entry() entry { return entry{r.point, r.cells.Number, r.factor, r.formula} }

// noteMarks warns of a row that a workbook shows as if it did not count.
func (r *row) noteMarks() {
	if r.cells.Hidden {
		r.note(hiddenRows)
	}
	if r.cells.Struck {
		r.note(struckRows)
	}
}

// check returns the fault that the finished point has on its own, or nil.
func (r *row) check() *Problem {
	if bad, ok := errors.AsType[*points.PointError](r.point.Check()); ok {
		return r.fault(field(bad.Field), bad.Err)
	}
	return nil
}

func (r *row) run(steps []step) *Problem {
	for _, s := range steps {
		if err := s.read(r); err != nil {
			return r.fault(s.field, err)
		}
	}
	return nil
}

func (r *row) fault(f field, err error) *Problem { return new(r.problem(r.cells.Number, f, err)) }

// problem returns the fault of a row. The field may be empty.
func (l *list) problem(row int, f field, err error) Problem {
	p := Problem{Row: row, Text: err.Error()}
	if l.has(f) {
		p.Column = l.column(f).String()
	}
	if u, ok := errors.AsType[unknownName](err); ok {
		p.Unknown = string(u)
	}
	if u, ok := errors.AsType[unclearCell](err); ok && u.choices != nil {
		p.Setting, p.Choices = "means", u.choices
	}
	return p
}

// failedFormulas are what a spreadsheet shows in place of a result.
var failedFormulas = []string{sheet.NoResult, "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!"}

// checkResults refuses a formula with no result, unless it only describes the point.
func (r *row) checkResults() error {
	for i, cell := range r.cells.Cells {
		isHere := func(c column) bool { return c.index == i }
		if r.isText || !slices.Contains(failedFormulas, cell) || slices.ContainsFunc(r.columns[descriptionField], isHere) {
			continue
		}
		if slices.ContainsFunc(r.columns[formulaField], isHere) {
			return errEvaluated
		}
		return fmt.Errorf("cell %s%d has a formula and no result; open the workbook in a spreadsheet and save it", column{index: i}, r.cells.Number)
	}
	return nil
}

// continuesLast reports whether the row has no name of its own, and only lists a further
// register of the point before it.
func (r *row) continuesLast() bool {
	if len(r.entries) == 0 || r.place.bits.Count > 0 {
		return false
	}
	for _, c := range r.columns[nameField] {
		if c.index < len(r.cells.Cells) && clean(r.cells.Cells[c.index]) != "" {
			return false
		}
	}
	last := &r.entries[len(r.entries)-1]
	_, mergedType := r.cells.Merged[r.column(typeField).index]
	return (r.get(typeField) == "" || mergedType) && last.Range().Contains(points.Range{Start: r.point.Address, Count: 1})
}
