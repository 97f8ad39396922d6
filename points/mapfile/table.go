package mapfile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/ianaindex"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// lastHeaderRow is how far down a header is looked for.
const lastHeaderRow = 100

// deviceTitles say what kind of device a list is for, though among its rows they may name a table.
var deviceTitles = vocabularyOf("digitalinputs digitaloutputs")

// table is the part of a file that holds the list.
type table struct {
	header
	rows    []sheet.Row // below the header
	section section     // of the row that is being read

	// localNumbers is set for text that is not divided by commas, which is how a
	// spreadsheet saves it where the decimal mark is a comma.
	localNumbers bool
	isText       bool     // and so a stray separator can move cells
	titles       []string // above the header
}

// findTable finds the list in a file.
func findTable(data []byte, o Options) (*table, error) {
	p, err := picksOf(o)
	if err != nil {
		return nil, err
	}
	p.queries = slices.ContainsFunc(queryFields, func(f field) bool { return p.chosen[f] != "" })
	t, err := readTable(data, o, p)
	if err != nil || t.isUsable() && t.hasAddresses() || p.queries {
		return t, err
	}
	// Only now, so that a register list may have a column named query for any purpose.
	p.queries = true
	asQueries, err := readTable(data, o, p)
	if err != nil || asQueries.holdsQueries() {
		return asQueries, err
	}
	return t, nil
}

func readTable(data []byte, o Options, p picks) (t *table, err error) {
	if sheet.IsWorkbook(data) {
		t, err = workbookTable(data, o.Sheet, p)
	} else {
		t, err = textTable(data, o.Encoding, p)
	}
	switch {
	case err != nil:
		return nil, err
	case len(t.rows) == 0:
		return nil, refusal("the list is empty")
	}
	t.header = readHeader(t.row, widest(t.rows), p) // a column may begin far down
	for _, r := range t.rows {
		if r.Number < t.row.Number {
			title := clean(strings.Join(r.Cells, " "))
			t.titles = append(t.titles, title)
			if !deviceTitles[word(title)] {
				t.section.enter(title)
			}
		}
	}
	t.rows = slices.DeleteFunc(t.rows, func(r sheet.Row) bool { return r.Number <= t.row.Number })
	return t, nil
}

// decode returns the text of a file, which must be Unicode unless its encoding is named.
func decode(data []byte, name string) (string, error) {
	decoder := encoding.UTF8Validator
	if name != "" {
		e, err := ianaindex.IANA.Encoding(name)
		if err != nil || e == nil {
			return "", mistake("encoding", "encoding %s is not known; try a name such as windows-1250, cp850, macintosh or gbk", quote(name))
		}
		decoder = e.NewDecoder()
	}
	text, err := sheet.Decode(data, decoder)
	switch {
	case strings.Contains(text, "\x00"):
		return "", refusal("it is not CSV, TSV or XLSX")
	case err != nil:
		return "", &Error{Problems: []Problem{{
			Text:    "the text is not Unicode, and signs such as ° and µ differ between the other encodings",
			Setting: "encoding", Choices: []string{"windows-1252", "windows-1250", "cp850", "macintosh", "gbk"},
		}}}
	}
	return text, nil
}

func textTable(data []byte, encodingName string, p picks) (*table, error) {
	text, err := decode(data, encodingName)
	if err != nil {
		return nil, err
	}
	t, separator, most := new(table), ',', 0
	for _, s := range ",;\t" {
		// A fault shows again below, if this is the right separator.
		head, _ := sheet.Split(text, s, lastHeaderRow)
		h, cells := findHeader(head, p), 0
		for _, r := range head {
			cells += len(r.Cells)
		}
		if s == ',' || cmp.Or(h.score()-t.score(), cells-most) > 0 {
			t.header, separator, most = h, s, cells
		}
	}
	t.isText, t.localNumbers = true, separator != ','
	t.rows, err = sheet.Split(text, separator, math.MaxInt)
	if err != nil {
		return nil, refusal("%v", err)
	}
	return t, nil
}

func workbookTable(data []byte, wanted string, p picks) (*table, error) {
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
		h := findHeader(head, p)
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
	t.rows, err = book.Rows(best)
	if err != nil {
		return nil, refusal("sheet %s: %v", quote(best), err)
	}
	return t, nil
}

func whichSheet(text string, names []string) *Error {
	return &Error{Problems: []Problem{{Text: text, Setting: "sheet", Choices: cleanAll(names)}}}
}
