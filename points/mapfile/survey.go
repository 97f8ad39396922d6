package mapfile

import (
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// conventions are what only the list as a whole can tell of how to read a cell.
type conventions struct {
	addresses       Addresses
	hexDigits       bool // in an address with nothing to mark it as hex
	prefixed        bool // some address is like 4x0001
	dottedBits      bool // some address is like 100.3, so 100.0 is a bit and not a number with a decimal
	mark            decimalMark
	shortReferences bool // some reference is like 40001, and not like 400001
	twoApart        bool // most addresses are two above the one before
	hasTypes        bool // some row states its type
	hasWideTypes    bool // and some type takes several registers
	factors         factorTally
	lengthBits      int // in the unit of the length column; 0 if that is unknown

	notes         string  // the titles, headings and footnotes, and the headers that may have a factor
	notedLowFirst bool    // they speak against the order abcd
	notedFactor   mention // in them; may be empty
	notedOffset   shift   // likewise
}

func (l *list) survey() {
	l.surveyDevices()
	l.surveyNotes()
	l.surveyAddresses()
	l.surveyBits()
	l.surveyTypes()
	l.surveyOffsets()
	l.surveyMark()
	l.surveyFactors()
	l.surveyLengths()
	l.surveySizes()
}

// surveyNotes reads the text that is in no point's row, and so may be about all of them.
func (l *list) surveyNotes() {
	all := append(slices.Clone(l.titles), l.column(unitField).header, l.column(valuesField).header)
	for _, r := range l.rows {
		if address := l.text(r, addressField); address == "" || len(r.Cells) == 1 && !isNumeral(address) {
			all = append(all, clean(strings.Join(r.Cells, " ")))
		}
	}
	l.notes = strings.Join(all, "; ")
	l.notedOffset = notedShift(all)
	l.notedLowFirst = suggestsLowFirst(l.notes)
	// A bare 0.1 in a title is likelier to be the list's version.
	if m := factorIn(l.notes); strings.Trim(m.text, digits+".,") != "" {
		l.notedFactor = m
	}
}

// surveyDevices keeps the rows of one device. Those of another would be read from the wrong one.
func (l *list) surveyDevices() {
	const most = 8 // choices
	var ids []string
	wanted, found := clean(l.options.DeviceID), false
	for _, r := range slices.Concat(l.rows, l.computed) {
		id := l.text(r, deviceField)
		found = found || id == wanted
		if isNumeral(id) && len(ids) < most && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	p := Problem{Column: l.column(deviceField).String(), Setting: "device-id", Choices: ids}
	switch {
	case wanted == "" && len(ids) > 1:
		p.Text = "the rows are for several devices, and a map is for one"
		l.doubt(p)
	case wanted != "" && !found && ids != nil:
		p.Text = "no row is for device " + quote(wanted)
		l.doubt(p)
	case wanted != "":
		isForOther := func(r sheet.Row) bool {
			id := l.text(r, deviceField)
			return isNumeral(id) && id != wanted
		}
		l.rows = slices.DeleteFunc(l.rows, isForOther)
		l.computed = slices.DeleteFunc(l.computed, isForOther)
	}
}

func (l *list) surveyBits() {
	l.dottedBits = slices.ContainsFunc(l.rows, func(r sheet.Row) bool {
		p, _ := splitAddress(strings.ToLower(l.text(r, addressField)))
		return len(p.bitMark) == 1 && p.bits != "0"
	})
}

// surveyOffsets looks for an "offset" column that is the address over again, as it is in
// many manuals, and no term of the value.
func (l *list) surveyOffsets() {
	c := l.column(offsetField)
	if !l.has(offsetField) || c.chosen {
		return
	}
	distances, offsets := map[int]int{}, map[int]bool{}
	for _, r := range l.rows {
		p, err := splitAddress(strings.ToLower(l.text(r, addressField)))
		address, _, err2 := l.parseNumeral(p.first)
		offset, _, err3 := l.parseNumeral(strings.ToLower(l.text(r, offsetField)))
		if err == nil && err2 == nil && err3 == nil && p.table == "" && !offsets[offset] {
			offsets[offset] = true
			distances[address-offset]++
		}
	}
	for _, n := range distances {
		if n > 1 && 2*n >= len(offsets) {
			l.doubt(Problem{
				Column: c.String(), Text: "it rises with the address, so it may be an address and not a number to add to the value",
				Setting: "column", Choices: []string{"offset=", "offset=" + c.letter()},
			})
		}
	}
}

func (l *list) surveyMark() {
	seen := map[decimalMark]bool{}
	for _, r := range l.rows {
		for _, f := range []field{multiplierField, divisorField, offsetField, minField, maxField} {
			seen[markOf(l.text(r, f))] = true
		}
	}
	switch {
	case seen[decimalComma] && !seen[decimalPoint]:
		l.mark = decimalComma
	case seen[decimalComma]:
	case seen[decimalPoint]:
		l.mark = decimalPoint
	case !l.localNumbers:
		l.mark = likelyPoint
	}
}
