package mapfile

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
)

// This file asks about an offset that only a text gives, as in "offset -40" or "value - 1000".

// shift is a text that implies an offset, and the number that it most likely adds.
type shift struct {
	text   string
	likely *big.Rat
	scaled bool // a factor comes first, so that number is in the point's units
}

var (
	// offsetWords stand beside an offset. The device has most often added it, so it is taken off.
	offsetWords = vocabularyOf("offset offsets bias biased versatz nullpunkt décalage 偏移 偏移量 偏置")
	// addWords and subtractWords come before a number that is added or taken off.
	addWords      = vocabularyOf("add addiere")
	subtractWords = vocabularyOf("subtract subtracting deduct subtrahiere abzüglich excess")
	// quantityWords stand for the true value.
	quantityWords = vocabularyOf("temp temperature temperatur actual real")
	// offsetLinks may come between such a word and its number.
	offsetLinks = vocabularyOf("of by is von um value")
	// placeWords make an offset that of an address.
	placeWords = vocabularyOf("address addresses addr adresse register registers byte bit word base block")
	// rangeWords make the number before them the start of a range.
	rangeWords = vocabularyOf("to bis")
)

// highestChannel is the greatest number that is taken to count channels, as in "Sensor offset 2".
const highestChannel = 16

func (r *row) readProseOffset() error {
	p := &r.point
	if _, isInteger := withSign(p.Type, Signed); r.place.isCanonical || r.formula != nil || !p.Offset.IsNone() || !isInteger && !isFloat(p.Type) {
		return nil
	}
	s, where := r.offsetMentioned()
	if s.text == "" {
		return nil
	}
	// One text may stand for another offset with each factor, so each gets its own answer.
	phrase := s.text
	if !p.Multiplier.IsNone() {
		phrase += " at " + p.Multiplier.Exact()
	}
	meant, explained := r.meanings[spellingOf(offsetField, phrase)]
	if !explained {
		err := fmt.Errorf("the row has no offset, but %s has %s", where, quote(s.text))
		return unclear(err, offsetField, phrase, s.choices(ratOr(p.Multiplier, 1))...)
	}
	v, err := decimalPoint.parse(cmp.Or(meant, "0"))
	if err != nil {
		return err
	}
	return r.add(v)
}

// choices returns the offsets that a shift may stand for, in the point's units.
func (s shift) choices(multiplier *big.Rat) (all []string) {
	sizes := []*big.Rat{new(big.Rat).Mul(s.likely, multiplier), s.likely}
	if s.scaled {
		slices.Reverse(sizes)
	}
	for _, n := range []*big.Rat{sizes[0], sizes[1], new(big.Rat).Neg(sizes[0]), new(big.Rat).Neg(sizes[1])} {
		if v, err := valueOf(n); err == nil && !slices.Contains(all, v.Exact()) {
			all = append(all, v.Exact())
		}
	}
	all = append(all, "0")
	if new(big.Rat).Abs(s.likely).Cmp(one.Rat()) == 0 { // "plus 1" is more often about counting
		return prefer(all, "0")
	}
	return all
}

// offsetMentioned returns the first shift that applies to the row, and where it is.
func (r *row) offsetMentioned() (s shift, where string) {
	for _, text := range append(r.prose(), r.get(rangeField)) {
		s := offsetIn(text)
		numbersName := text == r.name() && s.isSmall() && strings.HasSuffix(text, s.text)
		if s.text != "" && !numbersName && !looksLikeStates(text) {
			return s, "its text"
		}
	}
	unit := r.point.Unit
	if unit == "" {
		return shift{}, ""
	}
	// As in "°C+40", but not "min-1".
	if i := strings.LastIndexAny(unit, "+-"); i > 0 {
		if s := shiftOf(unit, strings.TrimSpace(unit[i+1:]), false); s.text != "" && !s.isSmall() {
			return s, "its unit"
		}
	}
	return r.notedOffset, "a header or a note"
}

func (s shift) isSmall() bool {
	return s.text != "" && new(big.Rat).Abs(s.likely).Cmp(big.NewRat(highestChannel, 1)) <= 0
}

// shiftOf returns the shift that adds a number or takes it off, or the zero shift.
func shiftOf(text, number string, adds bool) shift {
	v, err := decimalPoint.parse(number)
	if err != nil || v.IsNone() || v == zero {
		return shift{}
	}
	if adds {
		return shift{text: text, likely: v.Rat()}
	}
	return shift{text: text, likely: new(big.Rat).Neg(v.Rat())}
}

// offsetIn returns the first shift in a text, or the zero shift.
func offsetIn(text string) shift {
	if len(text) > longestProse || !strings.ContainsAny(text, digits) {
		return shift{}
	}
	if written, f := formulaIn(text); written != "" && f.plus.Sign() != 0 {
		return shift{written, f.plus, f.times.Cmp(one.Rat()) != 0}
	}
	terms := termsOf(text)
	for i, t := range terms {
		if s := shiftOfQuantity(text, terms[i:]); s.text != "" {
			return s
		}
		if !offsetWords[t.text] && !addWords[t.text] && !subtractWords[t.text] || i > 0 && placeWords[terms[i-1].text] {
			continue
		}
		if s := cmp.Or(shiftAfter(text, terms[i:], addWords[t.text]), shiftBefore(text, terms[:i+1])); s.text != "" {
			return s
		}
	}
	return shift{}
}

// shiftOfQuantity reads "value minus 40", and "temp + 40", which says what the device has added.
func shiftOfQuantity(text string, terms []term) shift {
	switch first := terms[0]; {
	case len(terms) < 2:
	case terms[1].text == "minus" && valueWords[first.text]:
		return shiftAfter(text, terms[1:], false)
	case terms[1].text == "plus" && (valueWords[first.text] || quantityWords[first.text]):
		return shiftAfter(text, terms[1:], valueWords[first.text])
	case quantityWords[first.text] && strings.HasSuffix(text[:terms[1].start], " + "):
		return shiftAfter(text, terms, false)
	}
	return shift{}
}

// shiftAfter reads "offset of -40", given the terms from its first word on.
func shiftAfter(text string, terms []term, adds bool) shift {
	i := slices.IndexFunc(terms[1:], func(t term) bool { return !offsetLinks[t.text] }) + 1
	if i == 0 || !isDigits(terms[i].text) {
		return shift{}
	}
	from := text[terms[i].start:]
	number := strings.TrimRight(from[:len(from)-len(strings.TrimLeft(from, digits+".,"))], ".,")
	if terms[i].text == "0" && strings.HasPrefix(from, "0x") {
		number = from[:len(from)-len(strings.TrimLeft(from[2:], digits+"abcdefABCDEF"))]
	}
	if continuesRange(from[len(number):]) || strings.HasSuffix(text[:terms[i].start], "±") {
		return shift{}
	}
	return shiftOf(text[terms[0].start:terms[i].start+len(number)], number, adds)
}

// continuesRange reports whether the text after a number is like " to 10" or "~+10".
func continuesRange(rest string) bool {
	terms := termsOf(rest)
	if len(terms) == 0 {
		return false
	}
	return rangeWords[terms[0].text] && len(terms) > 1 && isDigits(terms[1].text) ||
		isDigits(terms[0].text) && slices.Contains(rangeMarks, strings.Trim(rest[:terms[0].start], " +"))
}

// shiftBefore reads "-40 offset" or "40°C offset", given the terms up to its last word. The number
// needs a sign or a unit, or to come first, since "Zone 20 offset" is a name.
func shiftBefore(text string, terms []term) shift {
	const longestUnit = 3
	last := terms[len(terms)-1]
	i := len(terms) - 2
	hasUnit := i > 0 && !isDigits(terms[i].text) && len(terms[i].text) <= longestUnit
	if hasUnit {
		i--
	}
	if i < 0 || !offsetWords[last.text] || !isDigits(terms[i].text) {
		return shift{}
	}
	before := strings.TrimRight(text[:terms[i].start], digits+".")
	hasSign := strings.TrimRight(before, "+-−") != before
	number := text[len(before) : terms[i].start+len(terms[i].text)]
	s := shiftOf(text[len(before):min(len(text), last.start+len(last.text))], number, false)
	if s.isSmall() || !hasUnit && !hasSign && i > 0 {
		return shift{}
	}
	return s
}

// notedShift returns the first shift in the notes on a list that is not about its addresses.
func notedShift(notes []string) shift {
	for _, note := range notes {
		if s := offsetIn(note); s.text != "" && !s.isSmall() && !placeWords.occursIn(note) {
			return s
		}
	}
	return shift{}
}
