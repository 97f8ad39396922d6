package mapfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/width"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// list turns the rows of a table into points.
type list struct {
	*table
	conventions
	options Options

	entries []entry
	names   names

	doubts  []Problem // which only an option can settle
	badRows []Problem
	remarks remarks
}

// entry is a point and the row that it came from.
type entry struct {
	points.Point
	row int
}

func (e entry) isValue() bool { return e.Access != points.Reserved }

func (l *list) read() (*points.Map, []Problem, error) {
	l.rows = slices.DeleteFunc(l.rows, l.isLaterHeader)
	l.survey()
	for _, cells := range l.rows {
		r := row{list: l, cells: cells}
		if fault := r.read(); fault != nil {
			l.badRows = append(l.badRows, *fault)
		}
	}
	switch skipping := l.options.SkipBadRows; {
	case l.doubts != nil && skipping:
		return nil, nil, &Error{l.doubts}
	case l.doubts != nil, l.badRows != nil && (!skipping || !slices.ContainsFunc(l.entries, entry.isValue)):
		return nil, nil, &Error{slices.Concat(l.doubts, l.badRows)}
	case l.entries == nil:
		return nil, nil, refusal("the list has no rows with an address")
	}
	l.noteOverlaps()
	all := make([]points.Point, len(l.entries))
	for i, e := range l.entries {
		all[i] = e.Point
	}
	m, err := points.NewMap(all)
	if err != nil {
		return nil, nil, refusal("%v", err)
	}
	return m, l.allWarnings(), nil
}

// doubt records a question that a setting must answer, unless it has been asked.
func (l *list) doubt(p Problem) {
	if !slices.ContainsFunc(l.doubts, func(other Problem) bool { return other.Setting == p.Setting }) {
		l.doubts = append(l.doubts, p)
	}
}

func (l *list) allWarnings() []Problem {
	all := l.warnings
	if len(l.ignored) > 0 {
		var headers []string
		for _, c := range l.ignored {
			headers = append(headers, c.String())
		}
		all = append(all, Problem{Text: "columns that were not used: " + few(headers)})
	}
	all = append(all, l.remarks.problems()...)
	for _, bad := range l.badRows {
		bad.Text = "skipped: " + bad.Text
		all = append(all, bad)
	}
	return all
}

// noteOverlaps looks for numbers and strings that share a register, which is how a wrong
// type or length shows. Bits of a register that is also listed whole are usual.
func (l *list) noteOverlaps() {
	var whole []*entry
	for i := range l.entries {
		if e := &l.entries[i]; !e.Partial() && e.Access.Readable() {
			whole = append(whole, e)
		}
	}
	slices.SortStableFunc(whole, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.Address.Table, b.Address.Table), cmp.Compare(a.Address.Offset, b.Address.Offset))
	})
	for i := 1; i < len(whole); i++ {
		if a, b := whole[i-1], whole[i]; a.Address.Table == b.Address.Table && int(b.Address.Offset) < a.Range().End() {
			l.remarks.add(overlap, fmt.Sprintf("%d and %d", a.row, b.row))
		}
	}
}

// row is a row on its way to becoming a point.
type row struct {
	*list
	cells sheet.Row
	place place
	point points.Point
}

// raw returns a field's cell, with its line breaks. The wide digits and signs of an East
// Asian keyboard become the usual ones.
func (l *list) raw(r sheet.Row, f field) string {
	if !l.has(f) {
		return ""
	}
	return unguard(strings.TrimSpace(width.Fold.String(r.Cell(l.column(f).index))))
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

// noteOfMaker is note, for a default that the canonical form defines and a maker may not mean.
func (r *row) noteOfMaker(about *Problem) {
	if !r.place.isCanonical {
		r.note(about)
	}
}

// step reads one field of a point.
type step struct {
	field field
	read  func(*row) error
}

var (
	placeSteps    = []step{{addressField, (*row).readAddress}, {tableField, (*row).readTable}, {bitField, (*row).readBit}}
	reservedSteps = []step{{lengthField, (*row).readLength}, {typeField, (*row).readReserved}, {descriptionField, (*row).readDescription}}
	valueSteps    = []step{
		{nameField, (*row).readName}, {descriptionField, (*row).readDescription},
		{lengthField, (*row).readLength}, {typeField, (*row).readType}, {orderField, (*row).readOrder},
		{multiplierField, (*row).readMultiplier}, {divisorField, (*row).readDivisor}, {offsetField, (*row).readOffset},
		{unitField, (*row).readUnit}, {accessField, (*row).readAccess}, {everyField, (*row).readEvery},
		{minField, (*row).readMin}, {maxField, (*row).readMax}, {rangeField, (*row).readRange},
		{valuesField, (*row).readValues}, {invalidField, (*row).readInvalid},
	}
)

// read adds the row's point to the list, if it has one.
func (r *row) read() *Problem {
	if r.isHeading() {
		return nil
	}
	if fault := r.run(placeSteps); fault != nil {
		r.names.take(r.name(), modbus.Address{}) // so that skipping this row renames no other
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
	if bad, ok := errors.AsType[*points.PointError](r.point.Check()); fault == nil && ok {
		fault = r.fault(field(bad.Field), bad.Err)
	}
	if fault != nil {
		// Skipping a row must not let a read cross what the list says not to read.
		keepAway := r.isReserved() || accessWords[word(r.get(accessField))] == points.WriteOnly
		if r.reserve(); !keepAway || r.point.Check() != nil {
			return fault
		}
	}
	r.entries = append(r.entries, entry{r.point, r.cells.Number})
	return fault
}

func (r *row) run(steps []step) *Problem {
	for _, s := range steps {
		if err := s.read(r); err != nil {
			return r.fault(s.field, err)
		}
	}
	return nil
}

func (r *row) fault(f field, err error) *Problem {
	p := &Problem{Row: r.cells.Number, Text: err.Error()}
	if r.has(f) && !errors.Is(err, errExtraCells) {
		p.Column = r.column(f).String()
	}
	return p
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
