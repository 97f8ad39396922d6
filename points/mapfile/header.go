package mapfile

import (
	"cmp"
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
	nameField         field = "name"
	addressField      field = "address"
	typeField         field = "type"
	orderField        field = "order"
	multiplierField   field = "multiplier"
	offsetField       field = "offset"
	unitField         field = "unit"
	accessField       field = "access"
	everyField        field = "every"
	valuesField       field = "values"
	invalidField      field = "invalid"
	minField          field = "min"
	maxField          field = "max"
	descriptionField  field = "description"
	counterField      field = "counter"
	groupField        field = "group"
	formulaField      field = "formula"
	writeAddressField field = "writeaddress"

	// These are only looked for in a list with no addresses.
	queryField field = "query"
	partField  field = "field"
	setField   field = "set"

	// The canonical form has no need of these.
	tableField         field = "table"
	bitField           field = "bit"
	lengthField        field = "length"
	divisorField       field = "divisor"
	rangeField         field = "range"
	scaleRegisterField field = "scaleregister"
	decimalsField      field = "decimals"
	signField          field = "sign"
	deviceField        field = "device"
	readableField      field = "readable"
)

// headers holds the headers that each field goes by, as word leaves them.
var headers = map[field]string{
	nameField: "name variablename pointname tagname signalname parametername registername fieldname documentedname " +
		"tag point signal parameter variable label item title",
	addressField: "address addr register reg registeraddress regaddr regaddress modbusaddress modbusregister startaddress " +
		"startregister startingaddress registernumber registerno pduaddress protocoladdress",
	typeField:  "type datatype format dataformat valuetype variabletype sizeofvariable",
	orderField: "order byteorder wordorder endianness endian",
	multiplierField: "multiplier multiply multiplicationfactor scale scaling resolution gain factor scalefactor scalingfactor sf " +
		"coefficient ratio exponent poweroften",
	offsetField:       "offset",
	unitField:         "unit units uom engineeringunit engineeringunits unitofmeasure unitofmeasurement einheit unité unidad unità unidade eenheid enhet jednostka 单位",
	accessField:       "access rw readwrite accesstype accessmode permission permissions writable writeable 读写",
	everyField:        "every period interval pollinterval",
	valuesField:       "values states enum enumeration",
	invalidField:      "invalid invalidvalue nan nanvalue",
	minField:          "min minimum minvalue minimumvalue lowerlimit lowlimit lowerbound minwert minimo mínimo 最小值",
	maxField:          "max maximum maxvalue maximumvalue upperlimit highlimit upperbound maxwert massimo máximo 最大值",
	descriptionField:  "description desc comment comments note notes remark remarks meaning info information",
	tableField:        "table registertype regtype objecttype area function functioncode functioncodes fc",
	bitField:          "bit bits bitnumber bitposition",
	lengthField:       "length len size registers words quantity numberofregisters noofregisters registercount bytes",
	divisorField:      "divisor divider divide divisionfactor divideby",
	rangeField:        "range valuerange settingrange datarange limits wertebereich plage rango 范围",
	counterField:      "counter",
	groupField:        "group",
	formulaField:      "formula transform expression",
	writeAddressField: "writeaddress writeaddr writeregister writeregisteraddress",
	scaleRegisterField: "scaleregister scalereg scalingregister scalefactorregister sfregister exponentregister " +
		"scaleaddress scalefactoraddress sfaddress",
	decimalsField: "", // which may only say how to display a value, so it is always asked about
	signField:     "sign signed signedness signedunsigned",
	deviceField:   "deviceid slaveid unitid slave slaveaddress slaveaddr",
	readableField: "readable canread canberead lesbar 可读 writeonly",
}

var (
	fieldOf = spellings(headers)

	// qualifier is the end of "Address (hex)" or "Length [bytes]".
	qualifier = regexp.MustCompile(`(?i)\s*[(\[].*|[ _-](hex|dec|hexadecimal|decimal)$`)
)

// longestHeader keeps the work small when the wrong separator makes one cell of a whole line.
const longestHeader = 200

// recognise returns the field that a header stands for, or "".
func recognise(header string) field {
	if len(header) > longestHeader {
		return ""
	}
	for _, name := range []string{word(header), word(qualifier.ReplaceAllString(header, ""))} {
		if f := cmp.Or(fieldOf[name], fieldOf[strings.TrimPrefix(name, "modbus")]); f != "" {
			return f
		}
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

// indexOfLetter returns the index of the column with a letter, or -1.
func indexOfLetter(letter string) int {
	n := 0
	for _, r := range letter {
		if r < 'A' || r > 'Z' || len(letter) > 2 {
			return -1
		}
		n = 26*n + int(r-'A') + 1
	}
	return n - 1
}

func (c column) String() string {
	if c.header == "" {
		return c.letter()
	}
	return c.letter() + " " + quote(c.header)
}

// says reports whether the header has any of these in it.
func (c column) says(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(word(c.header), part) })
}

// parseField returns the field that an option names, by its own name or by a header's.
func parseField(name string) (field, error) {
	if _, ok := headers[field(word(name))]; ok {
		return field(word(name)), nil
	}
	if f := cmp.Or(fieldOf[word(name)], recogniseQueryField(name)); f != "" {
		return f, nil
	}
	return "", fmt.Errorf("%s is not one of %v", quote(name), allFields())
}

// allFields returns the fields in the order of the alphabet.
func allFields() []field {
	all := slices.AppendSeq(slices.Clone(queryFields), maps.Keys(headers))
	slices.Sort(all)
	return all
}

// picks is what the options say of the columns, each of which is a header or a letter.
type picks struct {
	chosen map[field]string
	unused []string

	queries bool // the list is read as one with queries
}

func picksOf(o Options) (picks, error) {
	p := picks{chosen: map[field]string{}, unused: cleanAll(o.Unused)}
	for _, name := range slices.Sorted(maps.Keys(o.Columns)) {
		f, err := parseField(name)
		if err != nil {
			return p, mistake("column", "column %v", err)
		}
		p.chosen[f] = clean(o.Columns[name])
	}
	return p, nil
}

// rulesOut reports whether the options say that no column holds a field.
func (p picks) rulesOut(f field) bool {
	wanted, decided := p.chosen[f]
	return decided && wanted == ""
}

// header is a row read as the names of the columns. A list with no header has an empty row.
type header struct {
	picks
	row     sheet.Row
	columns map[field][]column
	ignored []column // which hold no field, and of which the options say nothing
	picked  int      // the number of columns up to the last that the options name
}

// readHeader reads a row as the header of so many columns.
func readHeader(row sheet.Row, width int, p picks) header {
	h := header{picks: p, row: row, columns: map[field][]column{}}
	all := make([]column, max(width, len(row.Cells)))
	for i := range all {
		all[i] = column{index: i, header: clean(row.Cell(i))}
	}
	taken := map[int]bool{}
	for f, wanted := range p.chosen {
		for _, c := range choose(all, wanted) {
			c.chosen = true
			taken[c.index] = true
			h.columns[f] = append(h.columns[f], c)
		}
	}
	for _, wanted := range p.unused {
		for _, c := range choose(all, wanted) {
			taken[c.index] = true
		}
	}
	for _, c := range all {
		f := recognise(c.header)
		if p.queries {
			f = cmp.Or(recogniseQueryField(c.header), f)
		}
		switch _, decided := p.chosen[f]; {
		case taken[c.index]:
			h.picked = c.index + 1
		case p.rulesOut(f):
		case f == "", decided:
			h.ignored = append(h.ignored, c)
		default:
			h.columns[f] = append(h.columns[f], c)
		}
	}
	if descriptions := h.columns[descriptionField]; !h.has(nameField) && p.chosen[nameField] == "" &&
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

// choose returns the column with a letter, or else those with that header. The letter comes first
// since questions offer letters, and a cell may be the unit A.
func choose(all []column, wanted string) []column {
	if i := indexOfLetter(wanted); i >= 0 && i < len(all) {
		return all[i : i+1]
	}
	if wanted == "" {
		return nil
	}
	exact := slices.DeleteFunc(slices.Clone(all), func(c column) bool { return !strings.EqualFold(c.header, wanted) })
	if len(exact) > 0 || word(wanted) == "" {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(all), func(c column) bool { return len(c.header) > longestHeader || word(c.header) != word(wanted) })
}

func (h header) has(f field) bool { return len(h.columns[f]) > 0 }

// column returns a field's first column, or the zero column.
func (h header) column(f field) column {
	if !h.has(f) {
		return column{}
	}
	return h.columns[f][0]
}

// isUsable reports whether the two columns that a list needs are there.
func (h header) isUsable() bool { return h.has(nameField) && (h.has(addressField) || h.hasCommands()) }

// worded returns the number of fields whose column is known by its header, and not just by its letter.
func (h header) worded() (n int) {
	for f := range h.columns {
		if c := h.column(f); h.has(f) && (recognise(c.header) != "" || h.chosen[f] != c.letter()) {
			n++
		}
	}
	return n
}
