package sheet

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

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
func (w *Workbook) Head(name string, last int) (rows []Row, err error) {
	stored, err := w.file.Rows(name)
	if err != nil {
		return nil, errNotXLSX
	}
	shown, err := w.file.Rows(name)
	if err != nil {
		return nil, errNotXLSX
	}
	for number := 1; number <= last && stored.Next() && shown.Next(); number++ {
		cells, err := stored.Columns(excelize.Options{RawCellValue: true})
		formatted, err2 := shown.Columns()
		if err != nil || err2 != nil {
			return nil, errNotXLSX
		}
		for i := range min(len(cells), len(formatted)) {
			cells[i] = cellText(cells[i], formatted[i])
		}
		if rows, err = w.used.appendRow(rows, number, cells); err != nil {
			return nil, err
		}
	}
	if stored.Error() != nil {
		return nil, errNotXLSX
	}
	return rows, nil
}

// Rows returns all of a sheet.
func (w *Workbook) Rows(name string) ([]Row, error) {
	merges, err := w.inspect(name)
	if err != nil {
		return nil, err
	}
	w.used = budget{}
	rows, err := w.Head(name, excelize.TotalRows)
	if err != nil {
		return nil, err
	}
	return rows, w.fillMerged(rows, merges)
}

var dateOrTime = regexp.MustCompile(`\d[-/:]\d|\d\.\d+\.\d|\d[-/ .]+\pL{3}|\pL{3}[-/ .]+\d`)

// cellText chooses between a cell's value and the way that it is shown. A format
// may round a multiplier of 0.001 to 0.00, so the value is the rule.
func cellText(stored, shown string) string {
	if stored == shown {
		return stored
	}
	n, err := strconv.ParseFloat(stored, 64)
	switch {
	case err != nil:
		return stored
	case strings.TrimLeft(shown, "0") == stored: // the reference 00001
		return shown
	case strings.HasSuffix(shown, "%"): // 10% is stored as 0.1
		return strconv.FormatFloat(100*n, 'g', 15, 64) + "%"
	case dateOrTime.MatchString(shown): // what a spreadsheet made of 1/60 or 3-4; its count of days would pass for a number
		return "date " + shown
	case !strings.ContainsAny(stored, ".eE"):
		return stored
	}
	return strconv.FormatFloat(n, 'g', 15, 64) // 0.1 is stored as 0.10000000000000001
}
