package mapfile

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

// This file reads the column of formulas. In a canonical row a formula stays one. In a maker's
// row it becomes a multiplier and an offset if it can, since the point can then be written.

// formulaCell returns a row's formula. Its wide signs stay wide, as they do in the names that it uses.
func (r *row) formulaCell() string {
	if _, explained := r.meaning(r.cells, formulaField); explained || r.get(formulaField) == "" {
		return r.get(formulaField)
	}
	return r.texts(formulaField)[0]
}

func (r *row) readFormula() error {
	cell := r.get(formulaField)
	switch {
	case cell == "":
		return nil
	case r.place.isCanonical && r.isOwnFormula():
		return r.keepFormula(draftOf(r.formulaCell()))
	case !r.isScaled():
		found, err := r.readFormulaAsFactor(cell)
		if found {
			return err
		}
	case !r.place.isCanonical, r.isBareFactor(cell):
		return errors.New("the row has a formula and a factor or offset, and one or both may apply; keep one")
	}
	return r.readOtherFormula()
}

// isOwnFormula reports whether the row's formula is right as it stands in the language of maps.
func (r *row) isOwnFormula() bool {
	cell := r.formulaCell()
	_, err := points.ParseFormula(cell, r.options.Params)
	_, unclearNumber := translate(cell, r.knows)
	d := draftOf(cell)
	return err == nil && unclearNumber == nil && r.knowsAll(d) && (d.has(namePiece) || !r.isBareFactor(cell))
}

// isBareFactor reports whether a cell is just a number such as 10 or x10, which beside an address
// is no constant.
func (r *row) isBareFactor(cell string) bool {
	v, err := r.mark.parseFactor(cell)
	if err != nil || v.IsNone() || r.place.isCanonical && strings.HasPrefix(squeeze(cell), "x*") {
		return false
	}
	_, isFormula := parseLinear(cell)
	return !isFormula
}

// readFormulaAsFactor reports whether the cell is no more than a factor and an offset.
func (r *row) readFormulaAsFactor(cell string) (found bool, err error) {
	if likely := likelyFactors[word(cell)]; likely != "" && !r.knows(cell) && strings.EqualFold(cell, word(cell)) && !rawNames[word(cell)] {
		return true, unclear(fmt.Errorf("%s is not a formula", quote(cell)), formulaField, cell, likely)
	}
	if !r.isBareFactor(cell) {
		return r.readWordedScaling(formulaField)
	}
	v, _ := r.mark.parseFactor(cell)
	if _, explained := r.meaning(r.cells, formulaField); explained || v == one || v == zero {
		return true, r.multiplyBy(v)
	}
	times, over := v.Rat().RatString(), new(big.Rat).Inv(v.Rat()).RatString()
	err = fmt.Errorf("%s may mean raw × %s or raw × %s", quote(cell), times, over)
	if v.Rat().IsInt() {
		return true, unclear(err, formulaField, cell, over, times)
	}
	return true, unclear(err, formulaField, cell, times, over)
}

// readOtherFormula reads a formula that may have a maker's spellings.
func (r *row) readOtherFormula() error {
	cell := r.formulaCell()
	if rest, assigns := cutAssignment(cell); assigns && r.export.formulaReplaces { // in JavaScript it has the value of its right side
		cell = rest
	}
	d, err := translate(cell, r.knows)
	if err != nil {
		return err
	}
	for i, p := range d {
		if p.kind == rowPiece {
			d[i].row, err = r.rowAt(p.target)
		}
		if err != nil {
			return err
		}
	}
	if err := r.keepFormula(d); err != nil || r.place.isCanonical {
		return err
	}
	switch {
	case slices.ContainsFunc(d, func(p piece) bool { return p.text == "=" }):
		return fmt.Errorf("%s may be an equation or a comparison; keep only its right side, or write ==", quote(cell))
	case !d.has(ownPiece):
		return fmt.Errorf("%s has no x, so it may only tell how the device works the value out", quote(cell))
	}
	return nil
}

// keepFormula gives the point a formula. The names in it are checked once all rows are read.
func (r *row) keepFormula(d draft) (err error) {
	text := d.String()
	r.point.Formula, err = points.ParseFormula(text, r.options.Params)
	rest, assigns := cutAssignment(text)
	switch {
	case assigns && draftOf(rest).has(ownPiece):
		return fmt.Errorf("%s would compare its two sides; keep only the right one, or write ==", quote(r.formulaCell()))
	case err == nil:
		r.formula = d
		r.hasFactor = true
		return nil
	case r.isText && strings.Count(text, "(")+strings.Count(text, "{") > strings.Count(text, ")")+strings.Count(text, "}"):
		return fmt.Errorf("%s: %w; a cell with the separator in it needs quotes", quote(r.formulaCell()), err)
	}
	return fmt.Errorf("%s: %w", quote(r.formulaCell()), err)
}

// cutAssignment returns what follows "x =", and whether a formula begins so.
func cutAssignment(text string) (rest string, assigns bool) {
	left, rest, found := strings.Cut(text, "=")
	return rest, found && squeeze(left) == "x" && !strings.HasPrefix(rest, "=")
}

// checkFormulaIsText refuses what a spreadsheet made of a formula that it took for its own.
// To a spreadsheet, =V1+V2 is the sum of two empty cells.
func (r *row) checkFormulaIsText() error {
	if r.get(formulaField) == "" || !r.place.isCanonical || !r.isEvaluated() {
		return nil
	}
	return errEvaluated
}

var errEvaluated = errors.New("a spreadsheet has taken the formula for one of its own; type it without the =, or with an apostrophe first")

func (r *row) isEvaluated() bool {
	return slices.Contains(r.cells.Evaluated, r.column(formulaField).index) || slices.Contains(failedFormulas, r.get(formulaField))
}

// checkFormulaIsWhole refuses a formula that an unquoted comma may have cut short. Within brackets
// that is a mistake of syntax, so only a decimal comma, as in x*0,1, would pass unseen.
func (r *row) checkFormulaIsWhole() error {
	cell := r.get(formulaField)
	if cell == "" || !r.isText || r.row.Number == 0 {
		return nil
	}
	at := r.column(formulaField).index + 1
	next, pastHeader := clean(r.cells.Cell(at)), at >= len(r.row.Cells)
	if next == "" {
		return nil
	}
	if pastHeader && r.place.isCanonical && at >= r.picked {
		return fmt.Errorf("%s follows the formula under no header; put quotes around a formula with the separator in it, and write a decimal point", quote(next))
	}
	d := draftOf(cell)
	if r.localNumbers || len(d) == 0 || !isDigits(d[len(d)-1].text) || !isDigits(next[:1]) || !parses(cell+"."+next) {
		return nil
	}
	isProse := !slices.ContainsFunc(numberFields, func(f field) bool { return r.has(f) && r.column(f).index == at })
	switch {
	case d[len(d)-1].text == "0" && !strings.ContainsAny(cell, "<>=?"), pastHeader && at >= r.picked:
	case r.cells.Width > max(r.row.Width, r.picked):
	case r.place.isCanonical && (isProse && (!isPlainUnit(next) || r.column(unitField).index != at) || r.cells.Width < r.row.Width):
	default:
		return nil
	}
	return fmt.Errorf("the formula may be %s, cut at a decimal comma; write a decimal point, or else put brackets around it", quote(cell+","+next))
}

// parses reports whether a text has the syntax of a maker's formula, or of the language of maps.
func parses(text string) bool {
	d, _ := translate(text, func(string) bool { return false })
	_, asTyped := points.ParseFormula(text, nil)
	_, translated := points.ParseFormula(d.String(), nil)
	return asTyped == nil || translated == nil
}

// numberFields are those whose cells may begin with a digit in any row.
var numberFields = []field{addressField, multiplierField, offsetField, minField, maxField, invalidField, valuesField, everyField, counterField}

// checkFormulaAccess makes a row with a formula read-only.
func (r *row) checkFormulaAccess() error {
	if r.formula == nil {
		return nil
	}
	return r.makeReadOnly(&r.point, r.cells.Number, r.place.isCanonical)
}

// makeReadOnly is for a point that gets a formula. A read of what a maker calls write-only may have effects.
func (l *list) makeReadOnly(p *points.Point, row int, isCanonical bool) error {
	switch {
	case p.Access == points.WriteOnly && !isCanonical:
		return errors.New("it is write-only, and its value needs a formula, which cannot be written")
	case p.Access.Writable():
		p.Access = points.ReadOnly
		p.WriteAddress = nil
		l.remarks.add(madeReadOnly, fmt.Sprint(row))
	}
	return nil
}
