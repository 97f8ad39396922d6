package mapfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// This file asks about the columns that could change a value, and would not be read as such.

// unusedColumn stands for a field in the answer that a column holds none.
const unusedColumn = "unused"

// surveyColumns asks about each column that may hold something else than it would be read as.
func (l *list) surveyColumns() {
	l.dropNamesakes()
	l.rows = slices.DeleteFunc(l.rows, l.isLaterHeader)
	l.setComputedAside()
	l.surveyShape()
	l.surveyScaleRegisters()
	l.ignored = slices.DeleteFunc(l.ignored, func(c column) bool {
		return c.header == "" && (c.index >= l.shape.columns || l.sample(c) == nil)
	})
	claimed := map[field]bool{}
	for _, c := range l.ignored {
		// Once a column is offered for a job, the choices for any other depend on that answer.
		f, why := l.suspect(c)
		switch {
		case f == "" && !claimed[multiplierField]:
			claimed[multiplierField] = l.askAboutWholeFactors(c)
		case f != "" && !claimed[jobOf(f)]:
			claimed[jobOf(f)] = l.askAbout(c, f, why)
		}
	}
	if l.doubts == nil {
		l.surveyMisfits()
	}
	if l.doubts == nil {
		l.surveyStrangers()
	}
}

// dropNamesakes ignores a maker's "Group" or "Counter" that is not that of the canonical form.
func (l *list) dropNamesakes() {
	for _, f := range []field{counterField, groupField, writeAddressField} {
		c := l.column(f)
		if !l.has(f) || c.chosen {
			continue
		}
		cells, fitting := l.sample(c), 0
		for _, cell := range cells {
			_, isAnswer := yesOrNo[word(cell)]
			if f == counterField && isAnswer || f == groupField && isNumeral(cell) && strings.Contains(cell, ":") ||
				f == writeAddressField && (mayBeWriteAddress(cell, c) || c.says("addr") && l.isCanonical()) {
				fitting++
			}
		}
		if 2*fitting < len(cells) {
			delete(l.columns, f)
			l.ignored = append(l.ignored, c)
		}
	}
}

// telling returns a column's sample without 0 and 1, which a column of any kind may have.
func (l *list) telling(c column) []string {
	return slices.DeleteFunc(l.sample(c), func(cell string) bool { return cell == "0" || cell == "1" })
}

// resembles returns the field that most of a column's cells can be read as, and one of them.
func (l *list) resembles(c column) (field, string) {
	cells := l.telling(c)
	for _, like := range lookalikes {
		if example, n := like.count(cells, c); 2*n > len(cells) && (like.distinct || like.heads(c)) {
			return like.field, example
		}
	}
	return "", ""
}

// hidesFactor looks for the few cells that give a column away: a fraction among numbers, or a
// unit such as 0.1V. It returns the field, or "", and that cell.
func (l *list) hidesFactor(c column) (field, string) {
	cells := l.telling(c)
	if i := slices.IndexFunc(cells, func(cell string) bool { return isScaledUnit(cell, c) && cell[0] == '0' }); i >= 0 {
		return unitField, cells[i]
	}
	_, numbers := lookalike{fits: isNumber}.count(cells, c)
	if i := slices.IndexFunc(cells, isFraction); i >= 0 && 2*numbers > len(cells) {
		return multiplierField, cells[i]
	}
	return "", ""
}

// suspect returns the field that an ignored column may hold, or "", and the reason.
func (l *list) suspect(c column) (f field, why string) {
	named := recognise(c.header) // by a column that another has displaced
	if l.sample(c) == nil || inertHeaders[word(c.header)] || named != "" && named != unitField && !slices.Contains(valueFields, named) {
		return "", ""
	}
	if f := l.hint(c, l.sample(c)); f != "" && named == "" && !l.isCanonical() {
		if l.rulesOut(f) {
			return "", ""
		}
		return f, "with cells such as " + quote(l.sample(c)[0])
	}
	f, example := l.resembles(c)
	if f == "" {
		f, example = l.hidesFactor(c)
	}
	why = "with cells such as " + quote(example)
	if f == "" {
		why = "by its header"
		if i := slices.IndexFunc(lookalikes, func(like lookalike) bool { return like.heads(c) }); i >= 0 {
			f = lookalikes[i].field
		}
		if named != unitField {
			f = cmp.Or(named, f)
		}
	}
	neutral := "0"
	if f == multiplierField || f == divisorField {
		neutral = "1"
	}
	matters := slices.ContainsFunc(l.sample(c), func(cell string) bool { return cell != neutral })
	if l.rulesOut(f) || !matters || f == accessField && l.has(f) {
		return "", ""
	}
	return f, why
}

// askAbout asks whether an ignored column holds a field. That is the likelier answer if no other
// column does the same job, and some of its cells can be read so. It reports whether it is.
func (l *list) askAbout(c column, f field, why string) bool {
	_, fitting := lookalikeOf(f).count(l.sample(c), c)
	if f == multiplierField && fitting == 0 { // under such a header, any number will do
		_, fitting = lookalike{fits: isNumber}.count(l.sample(c), c)
	}
	likely := fitting > 0 && !l.hasJob(f)
	l.offer(c, f, why, likely)
	return likely
}

// askAboutWholeFactors asks whether a column of whole numbers holds the factors, and reports
// whether that is likely. Beside bounds, a "Step" is likelier to be that of a setting.
func (l *list) askAboutWholeFactors(c column) bool {
	telling := l.telling(c)
	if len(telling) == 0 || inertHeaders[word(c.header)] || recognise(c.header) != "" || l.rulesOut(multiplierField) || l.isCanonical() ||
		!l.mayHoldWholeFactors(c, l.sample(c)) {
		return false
	}
	likely := stepHeaders.occursIn(c.header) && !l.has(maxField) && !l.has(rangeField)
	l.offer(c, multiplierField, "with cells such as "+quote(telling[0]), likely)
	return likely
}

// offer asks whether an ignored column holds a field or none, with the likelier answer first.
func (l *list) offer(c column, f field, why string, likely bool) {
	p := Problem{
		Column: c.String(), Text: fmt.Sprintf("it would not be used, but %s it may hold the %s", why, f),
		Setting: "column", Choices: []string{string(f) + "=" + c.letter(), unusedColumn + "=" + c.letter()},
	}
	if !likely {
		slices.Reverse(p.Choices)
	}
	l.doubt(p)
}

// hasJob reports whether some column holds a field, or another that does the same job.
func (l *list) hasJob(f field) bool {
	return l.has(f) || slices.ContainsFunc(valueFields, func(other field) bool { return l.has(other) && jobOf(other) == jobOf(f) })
}

// jobOf returns the same for the fields that each give a factor.
func jobOf(f field) field {
	if f == divisorField || f == formulaField || f == decimalsField || f == scaleRegisterField {
		return multiplierField
	}
	return f
}

// surveyMisfits looks for a known header over the cells of a field that the list seems to lack,
// as with a "Size" of s16 or a "Type" of Holding.
func (l *list) surveyMisfits() {
	if l.isCanonical() {
		return
	}
	for _, own := range []field{typeField, lengthField, tableField, valuesField, rangeField, descriptionField} {
		for _, c := range l.columns[own] {
			f, example := l.misfit(c, own)
			if f == "" {
				continue
			}
			l.doubt(Problem{
				Column: c.String(), Text: fmt.Sprintf("with cells such as %s it may hold the %s, and not the %s", quote(example), f, own),
				Setting: "column", Choices: []string{string(f) + "=" + c.letter(), string(f) + "="},
			})
			return
		}
	}
}

// misfit returns the field that a column of another seems to hold, or "", and a cell that shows it.
func (l *list) misfit(c column, own field) (field, string) {
	f, example := l.resembles(c)
	if f == "" || f == own || c.chosen || l.has(f) || l.rulesOut(f) {
		return "", ""
	}
	cells := l.telling(c)
	_, fitting := lookalikeOf(f).count(cells, c)
	switch {
	case own == lengthField && f != typeField, own == typeField && isType(example, c):
	case own == descriptionField && fitting < len(cells): // the other rows would be lost
	default:
		return f, example
	}
	return "", ""
}

// surveyStrangers looks for a header that has an everyday meaning too, over cells that are not
// its field's, as with a "Function" in words or a "Quantity" of Voltage.
func (l *list) surveyStrangers() {
	for _, like := range []lookalike{{field: tableField, fits: isTable}, {field: lengthField, fits: isLength}} {
		c := l.column(like.field)
		if !l.has(like.field) || c.chosen || !everydayHeaders[word(c.header)] {
			continue
		}
		var cells []string
		for _, r := range l.rows[:min(len(l.rows), sampleSize)] {
			if cell := l.text(r, like.field); cell != "" {
				cells = append(cells, cell)
			}
		}
		if _, fitting := like.count(cells, c); len(cells) > 0 && 2*fitting <= len(cells) {
			l.doubt(Problem{
				Column: c.String(), Text: fmt.Sprintf("by its header it holds the %s, but few of its cells can be read so", like.field),
				Setting: "column", Choices: []string{unusedColumn + "=" + c.letter(), string(like.field) + "=" + c.letter()},
			})
		}
	}
}

// surveySizes looks for a column "bits" that gives each value's size, and not its place.
func (l *list) surveySizes() {
	c, sizes := l.column(bitField), false
	if !l.has(bitField) || c.chosen {
		return
	}
	for _, r := range l.rows {
		k, err := parseKind(l.text(r, typeField))
		switch n, _ := strconv.Atoi(l.text(r, bitField)); {
		case err != nil || l.text(r, bitField) == "" || n == 1:
		case n == int(k.bits) && n > 0 || n > 0 && n%16 == 0:
			sizes = sizes || n > 8 || c.says("bits")
		default:
			return
		}
	}
	if sizes {
		l.doubt(Problem{
			Column: c.String(), Text: "it may say how many bits a value has, or at which bit it begins",
			Setting: "column", Choices: []string{"length=" + c.letter(), "bit=" + c.letter()},
		})
	}
}
