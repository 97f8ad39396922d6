// Package sheet reads the rows of a spreadsheet, saved as text or as an XLSX
// workbook. It knows nothing of what the cells mean.
package sheet

import (
	"fmt"
	"slices"
	"strings"
)

// The limits on a file.
const (
	MaxBytes    = 16 << 20  // of the file, and of the text in its cells
	MaxUnpacked = 64 << 20  // of a workbook's parts together
	MaxRows     = 100_000   // the number of the last row that may hold anything
	MaxColumns  = 256       // likewise
	MaxCell     = 256 << 10 // bytes in a cell: twice what the 32,767 characters of Excel can take
	MaxCells    = 4 << 20   // counting the empty ones to the left of a full one
)

var errLongCell = fmt.Errorf("a cell is over the limit of %d KiB", MaxCell>>10)

// Row is a row that is not empty.
type Row struct {
	Number int      // as a spreadsheet shows it, from 1
	Cells  []string // the last is not blank
	Width  int      // the number of cells in the file, with the blank ones at the end

	// Merged holds the text of the cells that are merged with the one above, by
	// column. They are empty in Cells.
	Merged map[int]string

	// Shown holds, by column, how a workbook displays a number, if not as it is in Cells.
	Shown map[int]string

	// Evaluated lists the columns where a workbook has a formula whose result is no text.
	Evaluated []int

	Hidden bool // in a workbook
	Struck bool // some of its text is struck out
}

// NoResult is the text of a cell whose formula was saved without its result.
const NoResult = "#NO RESULT"

// Cell returns the text in a column, which may be past the end of the row.
func (r Row) Cell(column int) string {
	if column < len(r.Cells) && r.Cells[column] != "" {
		return r.Cells[column]
	}
	return r.Merged[column]
}

// budget counts what has been read from one file.
type budget struct{ cells, bytes int }

// appendRow adds a row to rows, unless it is empty or over a limit.
func (b *budget) appendRow(rows []Row, number int, cells []string) ([]Row, error) {
	width := len(cells)
	for len(cells) > 0 && strings.TrimSpace(cells[len(cells)-1]) == "" {
		cells = cells[:len(cells)-1]
	}
	switch {
	case len(cells) == 0:
		return rows, nil
	case number > MaxRows:
		return rows, fmt.Errorf("row %d is past the limit of %d rows", number, MaxRows)
	case len(cells) > MaxColumns:
		return rows, fmt.Errorf("row %d is over the limit of %d columns", number, MaxColumns)
	}
	for _, cell := range cells {
		if len(cell) > MaxCell {
			return rows, fmt.Errorf("row %d: %w", number, errLongCell)
		}
		b.bytes += len(cell)
	}
	if err := b.addCells(len(cells)); err != nil {
		return rows, err
	}
	return append(rows, Row{Number: number, Cells: slices.Clone(cells), Width: width}), nil
}

func (b *budget) addCells(n int) error {
	b.cells += n
	if b.cells > MaxCells || b.bytes > MaxBytes {
		return fmt.Errorf("it is over the limit of %d cells, or of %d MiB of text in them", MaxCells, MaxBytes>>20)
	}
	return nil
}
