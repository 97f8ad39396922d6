package mapfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/mapfile/internal/sheet"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Some makers list a value of 32 bits as two rows, such as "Yield H" and "Yield L". Others give
// such names to an upper and a lower limit.

type side uint8

const (
	neither side = iota
	high
	low
)

var (
	sideWords = spellings(map[side]string{
		high: "h hi high higher upper msw msb hw hiword highword hoch fort alto",
		low:  "l lo low lower lsw lsb lw loword lowword niedrig faible bajo basso",
	})
	// sideMarks are the sides that are no everyday words, as "high" is in "Fan speed high".
	sideMarks = vocabularyOf("h l hi lo msb lsb hw lw")
	// sidePhrases respells the sides that are not one word.
	sidePhrases = strings.NewReplacer("高位", " high", "低位", " low", "高字节", " high", "低字节", " low", "高字", " high", "低字", " low",
		"bits 31-16", "high", "bits 16-31", "high", "bits 15-0", "low", "bits 0-15", "low")

	// sizeWords may follow the side, as in "high word" or "H16".
	sizeWords = vocabularyOf("word byte 16 bit bits part half register reg order")
	// halfWords leave no doubt that a row is half of a value.
	halfWords = vocabularyOf("word 16 half msw lsw hiword highword loword lowword")
	// totalWords are in the name or unit of a total, which outgrows one register.
	totalWords = vocabularyOf("total energy yield runtime uptime hours counter wh kwh mwh varh kvarh vah kvah ah")
	// limitWords are in the name of a limit, or of a quantity that never needs two registers.
	limitWords = vocabularyOf("limit limits alarm warning threshold setpoint level trip cutoff range band delay tariff tarif rate " +
		"price fan speed stage voltage volt frequency freq temperature temp soc humidity")
)

// half is what a name or a description says of which half of a value its row is.
type half struct {
	side    side
	stem    string // the text without that
	certain bool
	marked  bool // by one of sideMarks, at the end
}

// halfIn looks for a side at the end of a text, or at its start in "High word of ...". In the name
// of a total it may be anywhere.
func halfIn(text string) half {
	const longest = 200
	if len(text) > longest {
		return half{}
	}
	text = sidePhrases.Replace(text)
	terms := termsOf(text)
	if len(terms) > 2 && sideWords[terms[0].text] != neither && terms[1].text == "word" {
		return half{side: sideWords[terms[0].text], stem: strings.TrimPrefix(text[terms[2].start:], "of "), certain: true}
	}
	last := len(terms) - 1
	for last > 0 && sizeWords[terms[last].text] {
		last--
	}
	if last > 0 && sideWords[terms[last].text] != neither {
		t := terms[last]
		return half{sideWords[t.text], strings.TrimRight(text[:t.start], " _-.,:(["), halfWords.occursIn(text[t.start:]), sideMarks[t.text]}
	}
	for i := range last {
		if t := terms[i]; sideWords[t.text] != neither && totalWords.occursIn(text) && !limitWords.occursIn(text) {
			return half{side: sideWords[t.text], stem: text[:t.start] + text[terms[i+1].start:]}
		}
	}
	return half{}
}

// pair is two rows that are one value.
type pair struct {
	rows  [2]sheet.Row // by address
	whole points.Type
	order modbus.Order

	certain, likeLimits bool
}

// findPairs returns the pairs that are to be joined, by the index of their first row. It asks
// unless each is certain.
func (l *list) findPairs() map[int]*pair {
	pairs := map[int]*pair{}
	if l.options.Pairs == PairsApart {
		return pairs
	}
	var doubtful *pair
	limits := 0
	for i := 0; i+1 < len(l.rows); i++ {
		p := l.pairOf(l.rows[i], l.rows[i+1])
		if p == nil || i > 0 && l.sameSide(l.rows[i-1], l.rows[i]) {
			continue
		}
		if !p.certain && doubtful == nil {
			doubtful = p
		}
		if p.likeLimits {
			limits++
		}
		if !p.likeLimits || l.options.Pairs == JoinPairs {
			pairs[i] = p
		}
		i++
	}
	if doubtful != nil && l.options.Pairs == "" {
		l.askAboutPairs(doubtful, len(pairs), limits)
	}
	return pairs
}

// sameSide reports whether two rows are in a run of lows, or of highs, which halves never are.
func (l *list) sameSide(a, b sheet.Row) bool {
	x, y := halfIn(l.text(a, nameField)), halfIn(l.text(b, nameField))
	return x.side != neither && x.side == y.side && x.stem == y.stem
}

func (l *list) askAboutPairs(example *pair, halves, limits int) {
	choices := []string{string(JoinPairs), string(PairsApart)}
	switch {
	case halves == 0:
		slices.Reverse(choices)
	case limits > 0:
		choices = append([]string{string(PairsByName)}, choices...)
	}
	first := row{list: l, cells: example.rows[0]}
	l.doubt(Problem{
		Text: fmt.Sprintf("rows %d and %d (%s) may be the high and low halves of one value, or two values; such pairs: %d, named like limits: %d",
			example.rows[0].Number, example.rows[1].Number, quote(first.name()), halves+limits, limits),
		Setting: "pairs", Choices: choices,
	})
}

// pairOf returns the pair that two neighbouring rows may be, or nil.
func (l *list) pairOf(a, b sheet.Row) *pair {
	first, okA := l.numberIn(a)
	second, okB := l.numberIn(b)
	if first > second {
		a, b, first, second = b, a, second, first
	}
	if !okA || !okB || second != first+1 || l.text(a, tableField) != l.text(b, tableField) {
		return nil
	}
	for _, c := range slices.Concat(l.columns[nameField], l.columns[descriptionField]) {
		x, y := halfIn(clean(a.Cell(c.index))), halfIn(clean(b.Cell(c.index)))
		if x.side == neither || y.side == neither || x.side == y.side || word(x.stem) != word(y.stem) {
			continue
		}
		if !l.mayBeHalf(a) || !l.mayBeHalf(b) {
			return nil
		}
		p, upper, lower := &pair{rows: [2]sheet.Row{a, b}}, a, b
		if x.side == low {
			p.order = modbus.CDAB
			upper, lower = b, a
		}
		p.whole = l.wholeType(upper, p.rows)
		isTotal := totalWords.occursIn(x.stem + " " + l.text(a, unitField) + " " + l.text(b, unitField))
		// A lower half has no sign, and a list with types of 32 bits has no need to split a value.
		k, _ := parseKind(l.text(lower, typeField))
		typedApart := k.Type == points.Int16 || l.hasWideTypes && k.sized == byType && k.Registers() == 1
		isLimit := limitWords.occursIn(x.stem) || typedApart
		p.certain = x.certain || x.marked && isTotal && !isLimit
		p.likeLimits = !x.certain && isLimit && (!isTotal || !x.marked)
		return p
	}
	return nil
}

// mayBeHalf reports whether a row is a whole register, with no type or one that a half may be given.
func (l *list) mayBeHalf(cells sheet.Row) bool {
	r := row{list: l, cells: cells}
	k, err := parseKind(l.typeCell(cells))
	_, isInteger := withSign(k.Type, Signed)
	if err != nil || k.bits > 0 || k.Registers() > 2 || !isInteger && k.Type != points.Float32 || r.get(bitField) != "" || r.holdsFlags() {
		return false
	}
	if r.readAddress() != nil {
		return false
	}
	tables, _ := r.namedTables()
	switch {
	case r.place.hasTable:
		tables = []modbus.Table{r.point.Address.Table}
	case tables == nil && l.options.Table != nil:
		tables = []modbus.Table{*l.options.Table}
	}
	return !slices.ContainsFunc(tables, modbus.Table.HasBits)
}

// wholeType returns the type of 32 bits that either row has, or else that with the upper half's sign.
func (l *list) wholeType(upper sheet.Row, rows [2]sheet.Row) points.Type {
	for _, r := range rows {
		if k, _ := parseKind(l.typeCell(r)); k.Registers() == 2 {
			return k.Type
		}
	}
	if k, _ := parseKind(l.typeCell(upper)); k.Type == points.Int16 {
		return points.Int32
	}
	return points.Uint32
}

// joinCells returns one row for a pair. Makers often fill in only one of the two.
func (l *list) joinCells(p *pair) sheet.Row {
	a, b := p.rows[0], p.rows[1]
	joined := a
	joined.Cells = make([]string, max(len(a.Cells), len(b.Cells)))
	joined.Width = max(a.Width, b.Width)
	joined.Hidden = a.Hidden || b.Hidden
	joined.Struck = a.Struck || b.Struck
	for i := range joined.Cells {
		joined.Cells[i] = a.Cell(i)
		if isPlaceholder(clean(a.Cell(i))) || b.Cell(i) == sheet.NoResult {
			joined.Cells[i] = b.Cell(i)
		}
	}
	for _, c := range slices.Concat(l.columns[nameField], l.columns[descriptionField]) {
		if h := halfIn(clean(joined.Cell(c.index))); h.side != neither && c.index < len(joined.Cells) {
			joined.Cells[c.index] = h.stem
		}
	}
	return joined
}

// checkHalves refuses a pair whose rows disagree, and half of a value that has no other half.
func (r *row) checkHalves() error {
	if r.pair == nil {
		k, _ := parseKind(r.get(typeField))
		numbered := strings.HasSuffix(strings.TrimRight(word(r.name()), digits), "word") && strings.ContainsAny(r.name(), digits) // "Yield word 1"
		alone := (halfIn(r.name()).certain || numbered) && k.Registers() == 1 && r.place.bits.Count == 0
		if alone && !r.place.isCanonical && r.options.Pairs != PairsApart && r.get(unitField)+r.get(multiplierField)+r.get(divisorField) != "" {
			return errors.New("it is part of a value, and no high or low half is beside it; list the value as one row with its type")
		}
		return nil
	}
	a, b := r.pair.rows[0], r.pair.rows[1]
	for _, f := range []field{unitField, multiplierField, divisorField, decimalsField, offsetField, formulaField, scaleRegisterField, accessField} {
		if x, y := r.text(a, f), r.text(b, f); x != "" && y != "" && squeeze(x) != squeeze(y) {
			return fmt.Errorf("it is one value with row %d, but the %s is %s in one and %s in the other", b.Number, f, quote(x), quote(y))
		}
	}
	if r.get(writeAddressField) != r.text(a, writeAddressField) {
		return fmt.Errorf("it is one value with row %d, and only that half has an address to write to", b.Number)
	}
	if r.get(invalidField) != "" {
		return fmt.Errorf("it is one value with row %d, and what is invalid may be said of one half or of both", b.Number)
	}
	r.note(joinedHalves)
	return nil
}
