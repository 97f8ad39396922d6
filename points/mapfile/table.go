package mapfile

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/ianaindex"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// lastHeaderRow is how far down a header is looked for.
const lastHeaderRow = 100

// table is the part of a file that holds the list.
type table struct {
	header
	rows    []sheet.Row // below the header
	section section     // of the row that is being read

	// localNumbers is set for text that is not divided by commas, which is how a
	// spreadsheet saves it where the decimal mark is a comma.
	localNumbers bool
	isText       bool // and so a stray separator can move cells
	warnings     []Problem
}

// findTable finds the list in a file.
func findTable(data []byte, o Options) (t *table, err error) {
	chosen, err := parseColumns(o.Columns)
	if err != nil {
		return nil, err
	}
	if sheet.IsWorkbook(data) {
		t, err = workbookTable(data, o.Sheet, chosen)
	} else {
		t, err = textTable(data, o.Encoding, chosen)
	}
	switch {
	case err != nil:
		return nil, err
	case len(t.rows) == 0:
		return nil, refusal("the list is empty")
	}
	if problems := t.problems(chosen); problems != nil {
		return nil, &Error{problems}
	}
	for _, title := range t.rows {
		if title.Number < t.row.Number {
			t.section.enter(clean(strings.Join(title.Cells, " ")))
		}
	}
	t.rows = slices.DeleteFunc(t.rows, func(r sheet.Row) bool { return r.Number <= t.row.Number })
	return t, nil
}

// findHeader returns the first of the rows that look most like a header.
func findHeader(rows []sheet.Row, chosen map[field]string) (best header) {
	for i, row := range rows {
		if h := readHeader(row, chosen); i == 0 || h.score() > best.score() {
			best = h
		}
		if best.isUsable() && len(best.columns) > 2 {
			break // a later one heads a later section
		}
	}
	return best
}

func textTable(data []byte, encoding string, chosen map[field]string) (*table, error) {
	t, name := new(table), encoding
	if name == "" {
		name = "utf-8"
		if !utf8.Valid(data) {
			name = "windows-1252"
		}
	}
	e, err := ianaindex.IANA.Encoding(name)
	if err != nil || e == nil {
		return nil, refusal("encoding %s is not known; try a name such as windows-1250, cp850, macintosh or gbk", quote(name))
	}
	text, err := sheet.Decode(data, e)
	if err != nil || strings.Contains(text, "\x00") {
		return nil, refusal("it is not CSV, TSV or XLSX")
	}
	if encoding == "" && name != "utf-8" && !bytes.HasPrefix(data, []byte("\xff\xfe")) && !bytes.HasPrefix(data, []byte("\xfe\xff")) {
		t.warnings = append(t.warnings, Problem{
			Text:    "the text is not Unicode, and was read as Windows-1252, which may be wrong for signs such as °",
			Setting: "encoding", Choices: []string{"windows-1252", "cp850", "macintosh", "gbk"},
		})
	}
	separator := ','
	for _, s := range ",;\t" {
		// A fault shows again below, if this is the right separator.
		head, _ := sheet.Split(text, s, lastHeaderRow)
		if h := findHeader(head, chosen); s == ',' || h.score() > t.score() || h.score() == t.score() && h.width() > t.width() {
			t.header, separator = h, s
		}
	}
	t.isText, t.localNumbers = true, separator != ','
	if t.rows, err = sheet.Split(text, separator, math.MaxInt); err != nil {
		return nil, refusal("%v", err)
	}
	return t, nil
}

func workbookTable(data []byte, wanted string, chosen map[field]string) (*table, error) {
	book, err := sheet.Open(data)
	if err != nil {
		return nil, refusal("%v", err)
	}
	names := book.Names()
	if wanted != "" {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(clean(name), clean(wanted)) })
		if i < 0 {
			return nil, whichSheet("no sheet is named "+quote(wanted), names)
		}
		names = names[i : i+1]
	}
	t, best := new(table), names[0]
	var lists []string
	for i, name := range names {
		head, err := book.Head(name, lastHeaderRow)
		if err != nil {
			return nil, refusal("sheet %s: %v", quote(name), err)
		}
		h := findHeader(head, chosen)
		if h.isUsable() {
			lists = append(lists, name)
		}
		if i == 0 || h.score() > t.score() {
			t.header, best = h, name
		}
	}
	if len(lists) > 1 {
		return nil, whichSheet(fmt.Sprintf("%d sheets hold a list", len(lists)), lists)
	}
	t.section.enter(clean(best))
	if t.rows, err = book.Rows(best); err != nil {
		return nil, refusal("sheet %s: %v", quote(best), err)
	}
	return t, nil
}

func whichSheet(text string, names []string) *Error {
	p := Problem{Text: text, Setting: "sheet"}
	for _, name := range names {
		p.Choices = append(p.Choices, clean(name))
	}
	return &Error{[]Problem{p}}
}
