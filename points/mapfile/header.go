package mapfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// field is what a column means.
type field string

const (
	nameField        field = "name"
	addressField     field = "address"
	typeField        field = "type"
	orderField       field = "order"
	multiplierField  field = "multiplier"
	offsetField      field = "offset"
	unitField        field = "unit"
	accessField      field = "access"
	everyField       field = "every"
	valuesField      field = "values"
	invalidField     field = "invalid"
	minField         field = "min"
	maxField         field = "max"
	descriptionField field = "description"

	// The canonical form has no need of these.
	tableField   field = "table"
	bitField     field = "bit"
	lengthField  field = "length"
	divisorField field = "divisor"
	rangeField   field = "range"
)

// headers holds the headers that each field goes by, as word leaves them.
var headers = map[field]string{
	nameField: "name variablename pointname tagname signalname parametername registername fieldname documentedname " +
		"tag point signal parameter variable label item",
	addressField: "address addr register reg registeraddress regaddr regaddress modbusaddress modbusregister startaddress " +
		"startregister startingaddress registernumber registerno pduaddress protocoladdress",
	typeField:        "type datatype format dataformat valuetype",
	orderField:       "order byteorder wordorder endianness endian",
	multiplierField:  "multiplier multiply scale scaling resolution gain factor scalefactor scalingfactor sf coefficient ratio",
	offsetField:      "offset",
	unitField:        "unit units uom engineeringunit engineeringunits unitofmeasure unitofmeasurement",
	accessField:      "access rw readwrite accesstype accessmode permission permissions writable writeable",
	everyField:       "every period interval pollinterval",
	valuesField:      "values states enum enumeration",
	invalidField:     "invalid invalidvalue nan nanvalue",
	minField:         "min minimum minvalue",
	maxField:         "max maximum maxvalue",
	descriptionField: "description desc comment comments note notes remark remarks meaning",
	tableField:       "table registertype regtype objecttype area function functioncode functioncodes fc",
	bitField:         "bit bits bitnumber bitposition",
	lengthField:      "length len size registers words quantity numberofregisters noofregisters registercount bytes",
	divisorField:     "divisor divider divide",
	rangeField:       "range valuerange",
}

var (
	fieldOf = spellings(headers)

	// qualifier is the end of "Address (hex)" or "Length [bytes]".
	qualifier = regexp.MustCompile(`(?i)\s*[(\[].*|[ _-](hex|dec|hexadecimal|decimal)$`)
)

// recognise returns the field that a header stands for, or "".
func recognise(header string) field {
	const longest = 200
	if len(header) > longest {
		return ""
	}
	if f, ok := fieldOf[word(header)]; ok {
		return f
	}
	if f, ok := fieldOf[word(qualifier.ReplaceAllString(header, ""))]; ok {
		return f
	}
	switch lower := strings.ToLower(header); {
	case word(header) == "hexaddress", word(header) == "decimaladdress":
		return addressField
	case strings.HasSuffix(lower, "-unit"), strings.HasSuffix(lower, "_unit"): // with a maker's prefix
		return unitField
	}
	return ""
}

// column is a column with its header.
type column struct {
	index  int
	header string
	chosen bool // by the Columns option
}

func (c column) letter() string {
	if c.index < 26 {
		return string(rune('A' + c.index))
	}
	return string([]rune{rune('A' + c.index/26 - 1), rune('A' + c.index%26)})
}

func (c column) String() string { return c.letter() + " " + quote(c.header) }

// says reports whether the header has any of these in it.
func (c column) says(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(word(c.header), part) })
}

// header is a row read as the names of the columns.
type header struct {
	row     sheet.Row
	columns map[field][]column
	ignored []column
	chosen  map[field]string // by the Columns option
}

// parseColumns checks the Columns option.
func parseColumns(option map[string]string) (map[field]string, error) {
	chosen := map[field]string{}
	for _, name := range slices.Sorted(maps.Keys(option)) {
		f, ok := fieldOf[word(name)]
		if !ok {
			return nil, refusal("column %s is not one of %v", quote(name), slices.Sorted(maps.Keys(headers)))
		}
		chosen[f] = clean(option[name])
	}
	return chosen, nil
}

func readHeader(row sheet.Row, chosen map[field]string) header {
	h := header{row: row, columns: map[field][]column{}, chosen: chosen}
	all := make([]column, len(row.Cells))
	for i, cell := range row.Cells {
		all[i] = column{index: i, header: clean(cell)}
	}
	taken := map[int]bool{}
	for f, wanted := range chosen {
		for _, c := range choose(all, wanted) {
			c.chosen, taken[c.index] = true, true
			h.columns[f] = append(h.columns[f], c)
		}
	}
	for _, c := range all {
		f := recognise(c.header)
		switch _, decided := chosen[f]; {
		case taken[c.index], c.header == "", decided:
		case f == "":
			h.ignored = append(h.ignored, c)
		default:
			h.columns[f] = append(h.columns[f], c)
		}
	}
	if descriptions := h.columns[descriptionField]; !h.has(nameField) && chosen[nameField] == "" &&
		len(descriptions) > 0 && descriptions[0].says("desc", "meaning") {
		h.columns[nameField], h.columns[descriptionField] = descriptions[:1], descriptions[1:]
	}
	// Where a row has several names, that under "name" itself comes first.
	if i := slices.IndexFunc(h.columns[nameField], func(c column) bool { return word(c.header) == "name" }); i > 0 {
		names := h.columns[nameField]
		names[0], names[i] = names[i], names[0]
	}
	return h
}

// choose returns the columns with a header, or else the one with that letter.
func choose(all []column, wanted string) []column {
	for _, matches := range []func(column) bool{
		func(c column) bool { return strings.EqualFold(c.header, wanted) },
		func(c column) bool { return word(c.header) == word(wanted) && word(wanted) != "" },
		func(c column) bool { return c.letter() == wanted },
	} {
		if found := slices.DeleteFunc(slices.Clone(all), func(c column) bool { return wanted == "" || !matches(c) }); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (h header) width() int { return len(h.row.Cells) }

func (h header) has(f field) bool { return len(h.columns[f]) > 0 }

// column returns a field's first column, or the zero column.
func (h header) column(f field) column {
	if !h.has(f) {
		return column{}
	}
	return h.columns[f][0]
}

// isUsable reports whether the two columns that a list needs are there.
func (h header) isUsable() bool { return h.has(nameField) && h.has(addressField) }

// score is the higher, the more the row looks like a header.
func (h header) score() int {
	if h.isUsable() {
		return len(headers) + len(h.columns)
	}
	return len(h.columns)
}

// problems returns the fields that have no column, or too many.
func (h header) problems(chosen map[field]string) (all []Problem) {
	var found []string
	for _, cell := range h.row.Cells {
		found = append(found, quote(clean(cell)))
	}
	for _, f := range slices.Sorted(maps.Keys(headers)) {
		p := Problem{Setting: "column", Choices: []string{string(f) + "=HEADER"}}
		switch columns := h.columns[f]; {
		case len(columns) == 0 && chosen[f] != "":
			p.Text = fmt.Sprintf("no column is headed %s; row %d has %s", quote(chosen[f]), h.row.Number, few(found))
		case len(columns) == 0 && (f == nameField || f == addressField):
			p.Text = fmt.Sprintf("no column is known to hold the %s; row %d has %s", f, h.row.Number, few(found))
		case len(columns) > 1 && f != nameField && f != descriptionField:
			p.Text = fmt.Sprintf("the %s may be in column %v or in column %v", f, columns[0], columns[1])
			p.Choices = []string{string(f) + "=" + columns[0].letter(), string(f) + "=" + columns[1].letter()}
		default:
			continue
		}
		all = append(all, p)
	}
	return all
}
