package sheet

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// findings are what a sheet's XML tells that excelize's rows do not.
type findings struct {
	merges []merge
	rows   map[int]rowMarks // by number

	row, column int // of the last cell, from 1, since a cell need not state its place
}

// merge is the first column of a merged range, from 0, and its rows.
type merge struct{ column, top, bottom int }

type rowMarks struct {
	hidden, struck bool
	noResult       []int // the columns, from 0
	evaluated      []int // likewise
}

// withNoResults puts [NoResult] in a row's cells, where a multiplier would pass for an empty cell.
func (m rowMarks) withNoResults(cells []string) []string {
	for _, column := range m.noResult {
		for len(cells) <= column {
			cells = append(cells, "")
		}
		cells[column] = NoResult
	}
	return cells
}

// cell is as much of a cell's XML as the findings need.
type cell struct {
	Name    string    `xml:"r,attr"`
	Type    string    `xml:"t,attr"`
	Style   int       `xml:"s,attr"`
	Formula *struct{} `xml:"f"`
	Value   *string   `xml:"v"`
}

// lacksResult is false for a formula whose result is an empty text.
func (c cell) lacksResult() bool {
	return c.Formula != nil && (c.Value == nil || *c.Value == "" && c.Type != "str")
}

// inspect goes through a sheet's XML, and checks that it is whole.
func (w *Workbook) inspect(name string) (*findings, error) {
	data := w.sheetPart(name)
	if len(data) == 0 {
		return nil, errNotXLSX
	}
	found, struck := &findings{rows: map[int]rowMarks{}}, w.struckStyles()
	for decoder := xml.NewDecoder(bytes.NewReader(data)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		switch e, _ := token.(xml.StartElement); e.Name.Local {
		case "row":
			found.beginRow(e)
		case "c":
			var c cell
			err = decoder.DecodeElement(&c, &e)
			found.addCell(c, struck[c.Style])
		case "mergeCell":
			var m merge
			m, err = parseMerge(attribute(e, "ref"))
			found.merges = append(found.merges, m)
		}
		if err != nil {
			return nil, errNotXLSX
		}
	}
}

func (f *findings) beginRow(e xml.StartElement) {
	number, _ := strconv.Atoi(attribute(e, "r"))
	f.row, f.column = cmp.Or(number, f.row+1), 0
	if hidden, _ := strconv.ParseBool(attribute(e, "hidden")); hidden && f.row <= MaxRows {
		f.rows[f.row] = rowMarks{hidden: true}
	}
}

func (f *findings) addCell(c cell, struck bool) {
	f.column++
	if column, _, err := excelize.CellNameToCoordinates(c.Name); err == nil {
		f.column = column
	}
	struck = struck && (c.Value != nil || c.Type == "inlineStr")
	evaluated := c.Formula != nil && c.Type != "str"
	if !struck && !evaluated && !c.lacksResult() || f.row > MaxRows || f.column > MaxColumns {
		return
	}
	marks := f.rows[f.row]
	marks.struck = marks.struck || struck
	if c.lacksResult() && len(marks.noResult) < MaxColumns {
		marks.noResult = append(marks.noResult, f.column-1)
	}
	if evaluated && len(marks.evaluated) < MaxColumns {
		marks.evaluated = append(marks.evaluated, f.column-1)
	}
	f.rows[f.row] = marks
}

// struckStyles returns the numbers of the styles whose font strikes text out.
func (w *Workbook) struckStyles() map[int]bool {
	var styles struct {
		Fonts []struct {
			Strike *struct {
				Value string `xml:"val,attr"`
			} `xml:"strike"`
		} `xml:"fonts>font"`
		Formats []struct {
			Font uint `xml:"fontId,attr"`
		} `xml:"cellXfs>xf"`
	}
	if xml.Unmarshal(w.part("xl/styles.xml"), &styles) != nil {
		return nil // a workbook need have no styles
	}
	struck := map[int]bool{}
	for i, format := range styles.Formats {
		if format.Font < uint(len(styles.Fonts)) && styles.Fonts[format.Font].Strike != nil {
			struck[i], _ = strconv.ParseBool(cmp.Or(styles.Fonts[format.Font].Strike.Value, "true"))
		}
	}
	return struck
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}

func parseMerge(ref string) (merge, error) {
	first, last, _ := strings.Cut(ref, ":")
	column, top, err := excelize.CellNameToCoordinates(first)
	_, bottom, err2 := excelize.CellNameToCoordinates(cmp.Or(last, first))
	return merge{column - 1, top, bottom}, cmp.Or(err, err2)
}
