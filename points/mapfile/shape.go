package mapfile

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// In text, a separator that lacks its quotes moves the cells after it to the right. This file
// tells such rows from those that only have more columns than the header names.

// shape is how many cells the rows of a text have.
type shape struct {
	columns int // that the list has, with or without a header
	usual   int // the commonest number in a row, with the blank ones at its end
	least   int // the lowest such number
}

func (l *list) surveyShape() {
	counts, rows, narrowest := map[int]int{}, 0, math.MaxInt
	for _, r := range l.rows {
		if !isNumeral(l.text(r, addressField)) {
			continue
		}
		counts[r.Width]++
		rows++
		l.shape.least = min(cmp.Or(l.shape.least, r.Width), r.Width)
		narrowest = min(narrowest, len(r.Cells))
		if counts[r.Width] > counts[l.shape.usual] {
			l.shape.usual = r.Width
		}
	}
	l.shape.columns = max(l.row.Width, l.picked)
	switch {
	case !l.isText, l.row.Number == 0:
		l.shape.columns = sheet.MaxColumns
	case rows > 1:
		l.shape.columns = max(l.shape.columns, narrowest)
	}
}

// takesRunOver reports whether a column is past the last header, and that is of a description.
func (l *list) takesRunOver(c column) bool {
	last := len(l.row.Cells) - 1
	return c.index > last && c.index >= l.picked &&
		slices.ContainsFunc(l.columns[descriptionField], func(d column) bool { return d.index == last })
}

// runOver returns the prose that has run over from the last column.
func (r *row) runOver() (all []string) {
	for i, cell := range r.cells.Cells {
		if r.takesRunOver(column{index: i}) && !isPlaceholder(clean(cell)) {
			all = append(all, clean(cell))
		}
	}
	return all
}

// followsProse reports whether a description stands to the left of a field's column.
func (l *list) followsProse(f field) bool {
	return l.has(f) && slices.ContainsFunc(l.columns[descriptionField], func(c column) bool { return c.index < l.column(f).index })
}

var errMovedCells = errors.New("the row has more cells than the header or the other rows, so some have moved; a cell with the separator in it needs quotes")

// checkShape refuses a row whose cells may have moved. Prose in the last column may run over,
// unless earlier prose could be what did.
func (r *row) checkShape() error {
	if !r.isText {
		return nil
	}
	if r.queries {
		return r.checkQueryShape()
	}
	exposed := slices.ContainsFunc(append([]field{unitField, minField, maxField}, valueFields...), r.followsProse)
	endsInProse := r.takesRunOver(column{index: sheet.MaxColumns}) ||
		slices.ContainsFunc(r.ignored, func(c column) bool { return c.index == len(r.row.Cells)-1 })
	switch {
	case len(r.cells.Cells) > r.shape.columns && (exposed || !endsInProse):
	case exposed && r.cells.Width > max(r.shape.columns, r.shape.usual):
	case exposed && r.cells.Width > r.shape.least && r.hasProseForBound():
	default:
		return nil
	}
	return errMovedCells
}

// hasProseForBound reports whether words stand where the min or max belongs, right after a description.
func (r *row) hasProseForBound() bool {
	return slices.ContainsFunc([]field{minField, maxField}, func(f field) bool {
		isBefore := func(c column) bool { return c.index == r.column(f).index-1 }
		return strings.ContainsFunc(r.get(f), unicode.IsLetter) && !isNumeral(r.get(f)) && slices.ContainsFunc(r.columns[descriptionField], isBefore)
	})
}
