package sheet

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"

	"github.com/xuri/excelize/v2"
)

// IsWorkbook reports whether a file is for [Open] rather than for [Decode].
func IsWorkbook(data []byte) bool {
	return bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xd0\xcf\x11\xe0"))
}

// Workbook is an XLSX file, held in memory.
type Workbook struct {
	file *excelize.File
	used budget
}

var errNotXLSX = errors.New("it is damaged, has a password, or is in another format such as XLS or ODS; save it as XLSX or CSV")

// Open reads a workbook.
func Open(data []byte) (*Workbook, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errNotXLSX
	}
	// Package zip fails a part that is longer than it claims, so the claims will do.
	left := uint64(MaxUnpacked)
	for _, part := range archive.File {
		if part.UncompressedSize64 > left {
			return nil, fmt.Errorf("the workbook unpacks to more than the limit of %d MiB", MaxUnpacked>>20)
		}
		left -= part.UncompressedSize64
	}
	// With the two limits equal, no part goes to a temporary file, and there is nothing to close.
	file, err := excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: MaxUnpacked, UnzipXMLSizeLimit: MaxUnpacked})
	if err != nil || len(file.GetSheetList()) == 0 {
		return nil, errNotXLSX
	}
	w := &Workbook{file: file}
	return w, w.checkParts()
}

// Names returns the names of the sheets.
func (w *Workbook) Names() []string { return w.file.GetSheetList() }

// Head returns a sheet's rows up to the one numbered last, ignoring merged cells.
func (w *Workbook) Head(name string, last int) ([]Row, error) {
	return w.read(name, last, nil)
}

func (w *Workbook) read(name string, last int, marks map[int]rowMarks) (rows []Row, err error) {
	stored, err := w.file.Rows(name)
	shown, err2 := w.file.Rows(name)
	if err != nil || err2 != nil {
		return nil, errNotXLSX
	}
	for number := 1; number <= last && stored.Next() && shown.Next(); number++ {
		cells, err := stored.Columns(excelize.Options{RawCellValue: true})
		formatted, err2 := shown.Columns()
		if err != nil || err2 != nil {
			return nil, errNotXLSX
		}
		differing := settle(cells, formatted)
		mark, before := marks[number], len(rows)
		rows, err = w.used.appendRow(rows, number, mark.withNoResults(cells))
		if err != nil {
			return nil, err
		}
		if len(rows) > before {
			row := &rows[before]
			row.Shown, row.Hidden, row.Struck = differing, mark.hidden, mark.struck
			row.Evaluated = mark.evaluated
		}
	}
	if stored.Error() != nil {
		return nil, errNotXLSX
	}
	return rows, nil
}

// Rows returns all of a sheet.
func (w *Workbook) Rows(name string) ([]Row, error) {
	found, err := w.inspect(name)
	if err != nil {
		return nil, err
	}
	w.used = budget{}
	rows, err := w.read(name, excelize.TotalRows, found.rows)
	if err != nil {
		return nil, err
	}
	return rows, w.fillMerged(rows, found.merges)
}
