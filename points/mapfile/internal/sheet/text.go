package sheet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a file's text, with "\n" at the end of each line. A byte order mark
// overrides the decoder.
func Decode(data []byte, decoder transform.Transformer) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(decoder), data)
	return lineEnds.Replace(string(text)), err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// maxSeparators is as many as a spreadsheet writes in a row, with all its empty cells.
// Package csv would take 50 bytes for each before the row could be measured.
const maxSeparators = 16384

// Split returns the rows of a text whose cells are divided by a separator, up to
// the row numbered last. With an error it returns the rows before the fault.
func Split(text string, separator rune, last int) (rows []Row, err error) {
	for line := range strings.Lines(text) {
		if strings.Count(line, string(separator)) > maxSeparators {
			return nil, fmt.Errorf("a row is over the limit of %d columns", MaxColumns)
		}
	}
	var used budget
	r := newReader(text, separator)
	breaks := 0 // inside cells, where they begin a line but no row
	for {
		start := r.InputOffset()
		cells, err := r.Read()
		line := 0
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			line = fault.StartLine
		} else if err == nil {
			line, _ = r.FieldPos(0)
		}
		if errors.Is(err, csv.ErrBareQuote) {
			// Such as 5" for inches. Only this row is read leniently, since a lenient
			// reader takes the rest of the file into a quote that is never closed.
			lenient := newReader(text[start:r.InputOffset()], separator)
			lenient.LazyQuotes = true
			cells, err = lenient.Read()
		}
		number := line - breaks
		switch {
		case errors.Is(err, io.EOF), number > last:
			return rows, nil
		case err != nil:
			return rows, fmt.Errorf("row %d: a cell begins with a quote and does not end with one", number)
		}
		for _, cell := range cells {
			breaks += strings.Count(cell, "\n")
		}
		rows, err = used.appendRow(rows, number, cells)
		if err != nil {
			return rows, err
		}
	}
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	r.TrimLeadingSpace = separator != '\t' // which would swallow empty cells
	return r
}
