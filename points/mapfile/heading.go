package mapfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// This file is about the rows that hold no point: titles, headings and later headers.

// section is the last sheet name, title or heading that named a table.
type section struct {
	heading string
	tables  []modbus.Table
	bare    bool // the heading may only be a topic, as "Inputs" may
	follows bool // the heading names no table, and comes after a bare one
}

var (
	tableHeading    = regexp.MustCompile(`\b(holding|input)[ _-]?reg|^coils?\b|\bdiscrete[ _-]?input`)
	functionHeading = regexp.MustCompile(`\b(?:function(?: codes?)?|fc)[ :=]*((?:0x)?\d\w*(?:(?:[ ,/&]|or|and)+(?:0x)?\d\w*)*)`)
	registerHeading = regexp.MustCompile(`\b(?:holding|input)(?:[ ,/&]|or|and)+(?:holding|input) reg`)

	// tablePhrases name a table in other languages, as word leaves them.
	tablePhrases = spellings(map[modbus.Table]string{
		modbus.Holding: "halteregister registresdemaintien registrosderetención 保持寄存器",
		modbus.Input:   "eingangsregister eingaberegister registresdentrée registrosdeentrada registridiingresso 输入寄存器",
	})
	// tableMarks name a table as a word of their own.
	tableMarks = spellings(map[modbus.Table]string{modbus.Holding: "holding 4x 4xxxx 4xxxxx", modbus.Input: "3x 3xxxx 3xxxxx"})
	// bareHeadings may name a table when they are a whole heading, as word leaves it.
	bareHeadings = []struct {
		words  vocabulary
		tables []modbus.Table
	}{
		{vocabularyOf("input inputs inputvalues inputdata eingänge entrées entradas ingressi 输入"), []modbus.Table{modbus.Input, modbus.Discrete}},
		{vocabularyOf("output outputs outputvalues outputdata ausgänge sorties salidas uscite 输出"), []modbus.Table{modbus.Holding, modbus.Coil}},
		{vocabularyOf("analoginputs analogueinputs analogeingänge inputregs"), []modbus.Table{modbus.Input}},
		{vocabularyOf("analogoutputs analogueoutputs analogausgänge holdings"), []modbus.Table{modbus.Holding}},
		{vocabularyOf("digitalinputs binaryinputs digitaleingänge inputstatus discretes"), []modbus.Table{modbus.Discrete}},
		{vocabularyOf("digitaloutputs binaryoutputs discreteoutputs digitalausgänge"), []modbus.Table{modbus.Coil}},
	}
)

// enter begins a new section, if the heading names a table or a function.
func (s *section) enter(heading string) {
	var tables []modbus.Table
	lower := strings.ToLower(heading)
	for _, m := range tableHeading.FindAllStringSubmatch(lower, -1) {
		if t, err := modbus.ParseTable(cmp.Or(m[1], m[0])); err == nil {
			tables = append(tables, t)
		}
	}
	for phrase, t := range tablePhrases {
		if strings.Contains(word(heading), phrase) {
			tables = append(tables, t)
		}
	}
	for w := range strings.FieldsSeq(lower) {
		if t, ok := tableMarks[strings.Trim(w, "()[]:,")]; ok {
			tables = append(tables, t)
		}
	}
	if registerHeading.MatchString(lower) {
		tables = append(tables, modbus.Holding, modbus.Input)
	}
	for _, m := range functionHeading.FindAllStringSubmatch(lower, -1) {
		tables = append(tables, tablesOfFunctions(m[1])...)
	}
	slices.Sort(tables)
	if tables != nil {
		*s = section{heading: heading, tables: slices.Compact(tables)}
		return
	}
	topic, _, _ := strings.Cut(heading, "(")
	for _, bare := range bareHeadings {
		if bare.words[strings.Trim(word(topic), digits)] {
			*s = section{heading: heading, tables: bare.tables, bare: true}
		}
	}
}

// passHeading moves on to the rows under a heading. The answer about a bare heading ends there.
// If it was another table than the one that is set, this heading is asked about in turn.
func (l *list) passHeading(heading string) {
	if last := l.section; last.bare {
		l.section = section{}
		meant, err := modbus.ParseTable(l.meanings[spellingOf(tableField, last.label())])
		if err == nil && l.options.Table != nil && meant != *l.options.Table {
			l.section = section{heading: heading, tables: []modbus.Table{meant}, bare: true, follows: true}
		}
	}
	l.section.enter(heading)
	l.lastHeading = heading
}

// readHeadingsTable gives a row the table that is set, unless its heading names another. The
// heading alone does not decide, since its section may have ended at one that names no table.
func (r *row) readHeadingsTable(set modbus.Table) error {
	s := r.section
	if s.tables == nil || slices.Contains(s.tables, set) {
		r.point.Address.Table = set
		return nil
	}
	err := fmt.Errorf("it is under the heading %s, but the table is set to %v", quote(s.heading), set)
	var choices []string
	for _, t := range s.tables {
		choices = append(choices, t.String())
	}
	choices = append(choices, set.String())
	if s.follows {
		err = fmt.Errorf("the heading %s may continue the %v table, or return to %v", quote(s.heading), s.tables[0], set)
		slices.Reverse(choices)
	}
	return unclear(err, tableField, s.label(), choices...)
}

// label is the heading as a meaning refers to it, which must suit a command line.
func (s *section) label() string {
	const longest = 60 // bytes
	if len(s.heading) <= longest {
		return s.heading
	}
	return strings.TrimSpace(strings.ToValidUTF8(s.heading[:longest], ""))
}

// isHeading reports whether the row is a title, a footnote or a blank line of a form.
func (r *row) isHeading() bool {
	filled := slices.DeleteFunc(cleanAll(r.cells.Cells), isPlaceholder)
	address := r.get(addressField)
	switch {
	case len(filled) == 0:
		return true
	case len(filled) == 1 && r.name() == "" && address != "" && !strings.ContainsAny(address[:1], "0123456789") && !strings.Contains(address, ":"):
	case address != "":
		return false
	case len(filled) > 1 && r.describesValue():
		return false
	}
	// The heading may follow a number. Later cells are remarks, which may mention any table.
	if i := slices.IndexFunc(filled, func(s string) bool { return !isNumeral(s) || isProse(s) }); i >= 0 {
		r.passHeading(filled[i])
	}
	r.note(heading)
	return true
}

// describesValue reports whether the row has a cell that no heading would.
func (r *row) describesValue() bool {
	return slices.ContainsFunc([]field{typeField, multiplierField, divisorField, unitField, accessField, bitField}, func(f field) bool {
		return r.get(f) != ""
	})
}

// isLaterHeader reports whether a row heads a further part of the list. If that part has
// other columns, its cells would be misread, and the list is refused.
func (l *list) isLaterHeader(r sheet.Row) bool {
	c := l.column(addressField)
	cell := clean(r.Cell(c.index))
	repeats := c.header != "" && strings.EqualFold(cell, c.header)
	if !repeats && strings.ContainsAny(cell, "0123456789") && recognise(cell) == "" {
		return false
	}
	later := readHeader(r, 0, l.picks)
	if !repeats && (!later.isUsable() || later.worded() < 2) {
		return false
	}
	for f, columns := range later.columns {
		if f != nameField && f != descriptionField && !l.hasColumn(f, columns[0]) && !slices.Contains(l.ignored, columns[0]) {
			l.doubt(Problem{Row: r.Number, Text: fmt.Sprintf("this header has other columns than row %d; save each part as a list of its own", l.row.Number)})
		}
	}
	return true
}

// hasColumn reports whether a field is in a column like c. The wording of some headers says
// how to read their cells, and so must be the same.
func (h header) hasColumn(f field, c column) bool {
	own := h.column(f)
	worded := f == addressField || f == multiplierField || f == lengthField
	return h.has(f) && own.index == c.index && (!worded || word(own.header) == word(c.header))
}
