package mapfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// A scale register is another point, which scales this one. A row refers to that point's row, and
// linkScaleRegisters gives it the name once every row has one. A power of ten that can be read in
// the same request becomes the point's scale factor. Any other becomes a formula.

// scaleRegister is a row's reference to one.
type scaleRegister struct {
	row  int   // 0 if there is none
	does Scale // empty means Power

	// doubt is the question to ask if it needs a formula. A bare name among the multipliers is a
	// power of ten only where it can be a scale factor, as it is in SunSpec.
	doubt error
}

// What a key of list.targets begins with.
const (
	nameTarget    = "name "
	addressTarget = "address "
)

// indexTargets finds the row of each name and address. One that is repeated gets -1.
func (l *list) indexTargets() {
	l.targets = map[string]int{}
	for _, cells := range l.rows {
		r := row{list: l, cells: cells}
		if r.isReserved() {
			continue
		}
		keys := []string{addressTarget + r.get(addressField)}
		for _, name := range r.texts(nameField) {
			keys = append(keys, nameTarget+strings.TrimSpace(strings.TrimPrefix(name, literal)))
		}
		for _, key := range keys {
			if other := l.targets[key]; other != 0 && other != cells.Number {
				l.targets[key] = -1
			} else {
				l.targets[key] = cells.Number
			}
		}
	}
}

// rowAt returns the row with an address, as the list writes it.
func (l *list) rowAt(address string) (int, error) {
	if at := l.targets[addressTarget+address]; at > 0 && address != "" {
		return at, nil
	}
	return 0, fmt.Errorf("%s is not the address of one row", quote(address))
}

// referringCell returns a field's cell as a name is read, or else what it is said to mean.
func (r *row) referringCell(f field) string {
	if meant, explained := r.meaning(r.cells, f); explained {
		return meant
	}
	return unguard(clean(r.cells.Cell(r.column(f).index)))
}

// scaleMarks come before a scale register, and say what it does.
var scaleMarks = []struct {
	mark string
	does Scale
}{{powerMark, Power}, {"*", Multiply}, {"/", Divide}}

// cutScaleMark returns what a cell such as "*CT" says that the register does, or "", and the rest.
func cutScaleMark(cell string) (Scale, string) {
	for _, m := range scaleMarks {
		if rest, found := strings.CutPrefix(cell, m.mark); found {
			return m.does, strings.TrimSpace(rest)
		}
	}
	return "", cell
}

// readScaleFactor reads a multiplier such as "10^W_SF" or "0.001*10^W_SF", or a maker's "W_SF" or
// "*CT". It reports whether the cell names a point.
func (r *row) readScaleFactor() (found bool, err error) {
	cell := r.referringCell(multiplierField)
	times, name, marked := strings.Cut(cell, powerMark)
	does := Power
	if !marked {
		times, name, does = "", cell, ""
	}
	if !marked && r.targets[nameTarget+name] == 0 {
		does, name = cutScaleMark(cell)
	}
	at := r.targets[nameTarget+name]
	_, notNumber := r.mark.parseFactor(cell)
	isName := notNumber != nil && (does != Divide || !r.isBareFactor(name)) || marked && r.place.isCanonical // where a point may be named 3
	if at == 0 || !isName {
		return false, nil
	}
	if at < 0 {
		return true, fmt.Errorf("several rows are named %s", quote(name))
	}
	v, err := decimalPoint.parse(cmp.Or(strings.TrimRight(times, timesMarks), "1"))
	if err != nil {
		return true, err
	}
	r.factor = scaleRegister{row: at, does: does}
	if does == "" {
		r.factor.doubt = r.doubtOf(multiplierField, cell, at)
	}
	return true, r.multiplyBy(v)
}

// readScaleRegister reads a column that holds only the names or addresses of scale registers.
func (r *row) readScaleRegister() error {
	if r.get(scaleRegisterField) == "" || r.formulaRules() {
		return nil
	}
	cell := r.referringCell(scaleRegisterField)
	does, target := cutScaleMark(cell)
	at := r.targets[addressTarget+target]
	if !isNumeral(target) || at == 0 {
		at = r.targets[nameTarget+target]
	}
	switch {
	case cell == "0", cell == "1":
		err := fmt.Errorf("%s may be the address of a scale register, or say that there is none", quote(cell))
		return unclear(err, scaleRegisterField, cell, "-", powerMark+cell, "*"+cell)
	case at <= 0:
		return fmt.Errorf("%s is not the name or the address of one row", quote(target))
	case r.factor.row != 0:
		return errors.New("the row has two scale registers, and one or both may apply; keep one")
	case does == "":
		if err := r.doubtOf(scaleRegisterField, cell, at); err != nil {
			return err
		}
	}
	r.factor = scaleRegister{row: at, does: does}
	r.hasFactor = true
	return nil
}

// doubtOf asks what the scale register in row at does, unless the list says that it is a power of ten.
func (r *row) doubtOf(f field, cell string, at int) error {
	i, _ := slices.BinarySearchFunc(r.rows, at, func(cells sheet.Row, number int) int { return cells.Number - number })
	register := row{list: r.list, cells: r.rows[i]}
	k, _ := parseKind(register.get(typeField))
	isSunSpec := word(register.get(typeField)) == "sunssf" || k.Type == points.Int16 && strings.HasSuffix(register.name(), "_SF")
	if isSunSpec || r.column(f).says("exponent", "poweroften") {
		return nil
	}
	err := fmt.Errorf("the scale register %s may hold a power of ten, a factor or a divisor", quote(cell))
	if k.Type == points.Int16 {
		return unclear(err, f, cell, powerMark+cell, "*"+cell, "/"+cell)
	}
	return unclear(err, f, cell, "*"+cell, powerMark+cell, "/"+cell)
}

// surveyScaleRegisters looks for a column of factors whose numbers are the addresses of other rows.
func (l *list) surveyScaleRegisters() {
	c := l.column(multiplierField)
	if !l.has(multiplierField) || c.chosen || c.says("multipl") || l.options.Scale != "" || l.has(scaleRegisterField) || l.rulesOut(scaleRegisterField) {
		return
	}
	addresses := vocabulary{}
	for _, r := range l.rows {
		addresses[l.text(r, addressField)] = true
	}
	cells := l.telling(c)
	isOther := func(cell string) bool { return !addresses[cell] || !isNumeral(cell) }
	isUnusual := func(cell string) bool { return !usualFactors[cell] && !isPowerOfTen(cell) && len(cell) > 1 }
	if slices.ContainsFunc(cells, isUnusual) && !slices.ContainsFunc(cells, isOther) && !slices.ContainsFunc(l.rows, l.explainsFactor) {
		l.doubt(Problem{
			Column: c.String(), Text: fmt.Sprintf("%s may be the address of a scale register, or itself a factor", quote(cells[0])),
			Setting: "column", Choices: []string{string(scaleRegisterField) + "=" + c.letter(), string(multiplierField) + "=" + c.letter()},
		})
	}
}

func (l *list) explainsFactor(r sheet.Row) bool {
	_, explained := l.meaning(r, multiplierField)
	return explained
}

// linkScaleRegisters gives each point that has one a scale factor, or else a formula.
func (l *list) linkScaleRegisters() {
	if !slices.ContainsFunc(l.entries, func(e entry) bool { return e.factor.row != 0 }) {
		return
	}
	found, byRow := faults{}, l.values()
	for i := range l.entries {
		if e := &l.entries[i]; e.factor.row != 0 {
			found[i] = l.linkScaleRegister(e, byRow[e.factor.row])
		}
	}
	l.reject(found)

	// Only the map as a whole tells whether two points can be read in one request.
	_, err := l.newMap()
	found = faultsIn(err)
	for i, fault := range found {
		e := &l.entries[i]
		switch bad, _ := errors.AsType[*points.PointError](fault); {
		case bad.Field != "scalefactor":
			delete(found, i) // the formulas are not ready to be judged
		case e.factor.doubt != nil:
			found[i] = e.factor.doubt
		default:
			found[i] = l.scaleByFormula(e)
		}
	}
	l.reject(found)
}

func (l *list) linkScaleRegister(e, register *entry) error {
	switch {
	case register == nil || register.factor.row != 0:
		return fmt.Errorf("its scale factor, in row %d, is a bad row or has a scale factor itself", e.factor.row)
	case e.factor.does == Multiply, e.factor.does == Divide:
		return l.scaleByFormula(e)
	}
	e.ScaleFactor = register.Name
	return e.Check()
}

// scaleByFormula replaces a point's scale register by a formula. The offset goes into that too,
// since it is added last.
func (l *list) scaleByFormula(e *entry) error {
	if e.formula != nil {
		return errors.New("its scale register needs a formula, and it has one already; put the register in that")
	}
	if err := l.makeReadOnly(&e.Point, e.row, false); err != nil {
		return err
	}
	before, after := "x * pow(10, ", ")"
	switch e.factor.does {
	case Multiply:
		before, after = "x * ", ""
	case Divide:
		before, after = "x / ", ""
	}
	if !e.Offset.IsNone() {
		after += strings.Replace(" + "+e.Offset.Exact(), "+ -", "- ", 1)
	}
	e.formula = slices.Concat(draftOf(before), draft{{kind: rowPiece, row: e.factor.row}}, draftOf(after))
	e.ScaleFactor, e.Offset = "", points.Value{}
	return nil
}
