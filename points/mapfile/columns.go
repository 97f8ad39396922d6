package mapfile

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// requireColumns asks about the fields that have no column, or too many.
func (l *list) requireColumns() {
	for _, f := range allFields() {
		switch columns := l.columns[f]; {
		case len(columns) == 0 && (l.chosen[f] != "" || f == nameField || f == addressField && !l.queries && !l.hasOnlyFormulas()):
			l.askForColumn(f)
		case len(columns) > 1 && f != nameField && f != descriptionField:
			ranked := l.ranked(columns, f)
			l.doubt(Problem{
				Text:    fmt.Sprintf("the %s may be in column %v or in column %v", f, columns[0], columns[1]),
				Setting: "column", Choices: choicesFor(f, ranked),
			})
		}
	}
}

// hasOnlyFormulas reports whether a list with no column of addresses needs none.
func (l *list) hasOnlyFormulas() bool {
	mayHoldAddresses := func(c column) bool { return c.header != "" && l.suitability(c, addressField) > 0 }
	return l.has(formulaField) && (l.rulesOut(addressField) || !slices.ContainsFunc(l.ignored, mayHoldAddresses))
}

func (l *list) askForColumn(f field) {
	var found []string
	for _, cell := range l.row.Cells {
		found = append(found, quote(clean(cell)))
	}
	p := Problem{Text: fmt.Sprintf("no column is known to hold the %s; row %d has %s", f, l.row.Number, few(found))}
	switch {
	case l.chosen[f] != "":
		text := fmt.Sprintf("no column is headed %s; the headers are %s", quote(l.chosen[f]), cmp.Or(few(found), "missing"))
		l.doubts = append(l.doubts, Problem{Text: text, Mistaken: "column"})
		return
	case l.row.Number == 0:
		p.Text = fmt.Sprintf("the list has no header, so the column of the %s must be chosen by its letter", f)
	}
	candidates := slices.DeleteFunc(slices.Clone(l.ignored), func(c column) bool { return l.suitability(c, f) <= 0 })
	if len(candidates) > 0 {
		p.Setting, p.Choices = "column", choicesFor(f, l.ranked(candidates, f))
	}
	l.doubts = append(l.doubts, p)
}

func choicesFor(f field, columns []column) (choices []string) {
	const most = 4
	for _, c := range columns[:min(most, len(columns))] {
		choices = append(choices, string(f)+"="+c.letter())
	}
	return choices
}

// ranked sorts columns by how well their cells suit a field. Of two columns of addresses, that
// with the lower numbers is likelier to have those on the wire.
func (l *list) ranked(columns []column, f field) []column {
	scores, lowest := map[int]int{}, map[int]int{}
	for _, c := range columns {
		scores[c.index] = l.suitability(c, f)
		if cells := l.sample(c); f == addressField && len(cells) > 0 {
			lowest[c.index], _, _ = conventions{hexDigits: c.says("hex")}.parseNumeral(strings.ToLower(cells[0]))
		}
	}
	return slices.SortedStableFunc(slices.Values(columns), func(a, b column) int {
		return cmp.Or(scores[b.index]-scores[a.index], lowest[a.index]-lowest[b.index])
	})
}

// suitability is the higher, the more a column's cells are like a field's. Names and addresses
// should also differ from row to row.
func (l *list) suitability(c column, f field) int {
	if f != nameField && f != addressField {
		_, fitting := lookalikeOf(f).count(l.sample(c), c)
		return fitting
	}
	cells := sampleOf(l.rows[:min(len(l.rows), sampleSize)], c) // so that blanks count against it
	distinct, counts := vocabulary{}, len(cells) > 2
	for i, cell := range cells {
		_, notType := parseKind(cell)
		isName := notType != nil && !isNumeral(cell) && strings.ContainsFunc(cell, unicode.IsLetter)
		if f == addressField && isNumeral(cell) && !isFraction(cell) || f == nameField && isName {
			distinct[cell] = true
		}
		counts = counts && cell == strconv.Itoa(i+1)
	}
	switch n := len(distinct); {
	case n > 0 && c.says(headerStems[f]...):
		return 4 * n
	case counts, inertHeaders[word(c.header)]: // it may only number the rows
		return n
	default:
		return 2 * n
	}
}

// headerStems are what a header that is not known, or is in another language, may have in it.
var headerStems = map[field][]string{
	nameField:    {"name", "nom", "naam", "nazwa", "bezeichnung", "名称"},
	addressField: {"addr", "adr", "regist", "direcci", "indirizz", "endereço", "адрес", "地址"},
}

const sampleSize = 200

// sample returns the first cells of a column that are not blank.
func (l *list) sample(c column) []string { return sampleOf(l.rows, c) }

func sampleOf(rows []sheet.Row, c column) (cells []string) {
	const longest = 200
	for _, r := range rows {
		if cell := r.Cell(c.index); cell != "" && !isPlaceholder(clean(cell)) {
			cells = append(cells, fmt.Sprintf("%.*s", longest, clean(cell)))
		}
		if len(cells) == sampleSize {
			break
		}
	}
	return cells
}

// hasCanonicalColumns reports whether the list scales its values as the canonical form does.
func (l *list) hasCanonicalColumns() bool {
	isOwn := func(f field) bool { return !l.has(f) || word(l.column(f).header) == string(f) }
	return !l.has(divisorField) && !l.has(decimalsField) && !l.export.formulaReplaces && isOwn(multiplierField) && isOwn(formulaField)
}

// isCanonical reports whether the list begins as one in the canonical form does.
func (l *list) isCanonical() bool {
	return l.hasCanonicalColumns() && (len(l.rows) == 0 || l.queries || strings.Contains(l.text(l.rows[0], addressField), ":"))
}
