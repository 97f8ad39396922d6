package mapfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
)

// This file reads a list for an instrument, which has queries in place of addresses. No maker
// publishes one, so whoever wrote it meant each cell to count, as in the canonical form.

var (
	queryFields = []field{queryField, partField, setField}

	// registerFields have no meaning without an address.
	registerFields = []field{
		addressField, tableField, bitField, lengthField, orderField, signField, groupField, writeAddressField,
		scaleRegisterField, decimalsField, deviceField, readableField,
	}
)

// recogniseQueryField is recognise for the queryFields.
func recogniseQueryField(header string) field {
	if len(header) > longestHeader {
		return ""
	}
	f := field(word(qualifier.ReplaceAllString(header, "")))
	if !slices.Contains(queryFields, f) {
		return ""
	}
	return f
}

func (h header) hasCommands() bool { return h.has(queryField) || h.has(setField) }

func (t *table) hasAddresses() bool {
	return t.has(addressField) && slices.ContainsFunc(sampleOf(t.rows, t.column(addressField)), isNumeral)
}

// holdsQueries tells a list for an instrument from one of only formulas, or of registers under
// an unknown header, that happens to have a column named query or set.
func (t *table) holdsQueries() bool {
	l := list{table: t}
	isInstruments := func(cells sheet.Row) bool {
		r := row{list: &l, cells: cells}
		needsReply := r.get(formulaField) == "" || draftOf(r.get(formulaField)).has(ownPiece)
		return needsReply && (r.get(queryField) != "" || strings.Contains(r.get(setField), points.Placeholder))
	}
	mayHoldAddresses := func(c column) bool { return c.says(headerStems[addressField]...) && l.suitability(c, addressField) > 0 }
	if t.hasAddresses() || slices.ContainsFunc(t.ignored, mayHoldAddresses) {
		return false
	}
	return t.has(queryField) && !t.has(formulaField) || slices.ContainsFunc(t.rows, isInstruments)
}

func (r *row) hasCommand() bool { return r.get(queryField) != "" || r.get(setField) != "" }

// surveyQueries takes the place of surveyColumns and survey.
func (l *list) surveyQueries() {
	l.dropNamesakes()
	l.rows = slices.DeleteFunc(l.rows, l.repeatsHeader)
	l.shape.columns = sheet.MaxColumns
	for _, r := range l.rows {
		if len(r.Cells) > 1 && len(l.rows) > 1 {
			l.shape.least = min(cmp.Or(l.shape.least, r.Width), r.Width)
		}
	}
	for _, f := range registerFields {
		if c := l.column(f); l.has(f) && l.sample(c) != nil {
			l.doubt(Problem{
				Column: c.String(), Text: "it is about Modbus registers, and a list with queries has none",
				Setting: "column", Choices: []string{unusedColumn + "=" + c.letter()},
			})
		}
	}
	l.ignored = slices.DeleteFunc(l.ignored, func(c column) bool {
		return c.header == "" && (l.sample(c) == nil || l.isText && l.row.Number > 0 && c.index >= len(l.row.Cells))
	})
	for _, c := range l.ignored {
		if f, why := l.suspect(c); f != "" && !slices.Contains(registerFields, f) {
			l.askAbout(c, f, why)
		}
	}
	l.surveyMark()
	l.surveyFactors()
	l.setComputedAside()
}

// repeatsHeader reports whether a row heads a further part of the list. That must have the same columns.
func (l *list) repeatsHeader(r sheet.Row) bool {
	isHeader := func(f field) bool {
		return slices.ContainsFunc(r.Cells, func(cell string) bool { return l.has(f) && strings.EqualFold(clean(cell), l.column(f).header) })
	}
	if l.row.Number == 0 || !isHeader(nameField) || !isHeader(queryField) {
		return false
	}
	if !slices.EqualFunc(cleanAll(r.Cells), cleanAll(l.row.Cells), strings.EqualFold) {
		l.doubt(Problem{Row: r.Number, Text: fmt.Sprintf("this header has other columns than row %d; save each part as a list of its own", l.row.Number)})
	}
	return true
}

// checkQueryShape is stricter than checkShape, since commas and semicolons are usual in commands.
func (r *row) checkQueryShape() error {
	if r.row.Number > 0 && (len(r.cells.Cells) > max(len(r.row.Cells), r.picked) || r.cells.Width > max(r.row.Width, r.picked, r.shape.least)) {
		return errMovedCells
	}
	return nil
}

var querySteps = []step{
	{nameField, (*row).readUniqueName}, {"", (*row).checkResults}, {"", (*row).checkShape},
	{queryField, (*row).readQuery}, {partField, (*row).readPart}, {setField, (*row).readSet},
	{formulaField, (*row).checkFormulaIsText}, {formulaField, (*row).checkFormulaIsWhole},
	{descriptionField, (*row).readDescription}, {typeField, (*row).readReplyType},
	{multiplierField, (*row).readMultiplier}, {divisorField, (*row).readDivisor}, {offsetField, (*row).readOffset},
	{formulaField, (*row).readFormula}, {unitField, (*row).readUnit},
	{accessField, (*row).readQueryAccess}, {accessField, (*row).checkFormulaAccess}, {everyField, (*row).readEvery},
	{minField, (*row).readMin}, {maxField, (*row).readMax}, {rangeField, (*row).readRange}, {"", (*row).applyLimits},
	{valuesField, (*row).readValues}, {invalidField, (*row).readInvalid}, {counterField, (*row).readCounter},
}

// readQueries takes the place of readRows.
func (l *list) readQueries() {
	for _, cells := range l.rows {
		r := row{list: l, cells: cells, place: place{isCanonical: true}}
		filled := slices.DeleteFunc(cleanAll(cells.Cells), isPlaceholder)
		switch {
		case len(filled) == 0:
		case len(filled) == 1 && !r.hasCommand():
			r.note(heading)
		default:
			r.readStrictly(querySteps)
		}
	}
}

func (r *row) readQuery() (err error) {
	if !r.hasCommand() {
		return errors.New("the row needs a query, a command to set it, or a formula")
	}
	r.point.Query, err = r.command(queryField)
	return err
}

func (r *row) readSet() (err error) {
	r.point.Set, err = r.command(setField)
	return err
}

func (r *row) command(f field) (string, error) {
	switch {
	case r.get(f) == "":
		return "", nil
	case slices.Contains(r.cells.Evaluated, r.column(f).index) || slices.Contains(failedFormulas, r.get(f)):
		return "", errors.New("a spreadsheet has taken the command for a formula; type it with an apostrophe first")
	}
	return parseCommand(r.raw(r.cells, f))
}

func (r *row) readPart() error {
	cell := r.get(partField)
	if cell == "" {
		return nil
	}
	// A program that has numbers and blanks in one column saves 2 as 2.0.
	whole := strings.TrimSuffix(strings.TrimSuffix(cell, ".0"), ",0")
	n, err := strconv.Atoi(whole)
	if err != nil || n < 1 || !isDigits(whole) {
		return fmt.Errorf("%s is not the number of a field, which counts from 1", quote(cell))
	}
	r.point.Field = n
	return nil
}

// parseType is parseKind, but in a list with queries a type needs no size, since no register depends on it.
func (r *row) parseType() (kind, error) {
	cell := r.get(typeField)
	if !r.queries {
		return parseKind(cell)
	}
	switch word(cell) {
	case "", "number", "float", "real":
		return kind{Type: points.Float64}, nil
	}
	k, err := parseKind(cell)
	switch {
	case err != nil:
		return k, fmt.Errorf("%s is not a type such as number, int, bool or string", quote(cell))
	case k.order != "":
		return k, fmt.Errorf("%s has an order of bytes, which a reply in text has not", quote(cell))
	case k.Type == points.Uint16 && k.sized != byType:
		k.Type = points.Uint64
	case k.Type == points.Int16 && k.sized != byType:
		k.Type = points.Int64
	}
	return k, nil
}

func (r *row) readReplyType() error {
	k, err := r.parseType()
	r.point.Type, r.point.Length = k.Type, k.Registers()
	return err
}

// readQueryAccess lets a row whose cell is blank do all that it has commands for.
func (r *row) readQueryAccess() error {
	switch p := &r.point; {
	case r.get(accessField) != "" || p.Set == "":
		return r.readAccess()
	case p.Query == "":
		p.Access = points.WriteOnly
	default:
		p.Access = points.ReadWrite
	}
	return nil
}
