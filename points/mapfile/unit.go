package mapfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/devsdk/devsdk/points"
)

var (
	// scaledUnit is "0.1V", "10 mA" or "1/10 °C".
	scaledUnit = regexp.MustCompile(`^(?:[x×*] ?)?([.,]?\d(?:[\d.,]| \d{3}\b)*(?:[eE]-\d+)?(?:/\d+)?) ?[*×]? ?(.*)$`)
	// garbledUnit is what is left of "01.c", "0~100" or "10^-1 V".
	garbledUnit = regexp.MustCompile(`^0\d|^[\d.,]*[.,](\D|$)|^[\d.,]+ ?[-~^–]`)
	// suffixedUnit is "V/10" or "Hz*100", which is the step in one manual and the register in the next.
	suffixedUnit = regexp.MustCompile(`[*x×/÷(] ?(10+|0[.,]0*1)\)?$`)
	// notAFactor begins "50/60 Hz", or is all of "247", which may be a device's unit on the bus.
	notAFactor = regexp.MustCompile(`^(?:[2-9]|\d\d+)(?:/\d|$)`)
	// notAUnit follows the number in "10³ Wh", "4…20 mA", "12V/24V" or "2 decimals". A question mark is
	// what is left of a ° or an Ω that was saved in the wrong encoding.
	notAUnit = regexp.MustCompile(`(?i)^[^\pL\p{So}\p{Sc}%‰/(\[?]|[^\pL\d^]\d|^e\d|^(?:bit|byte|word|reg|register|char|character|digit|dec|decimal|dp)s?\b`)
)

// isPlainUnit reports whether a unit cell says nothing but the unit.
func isPlainUnit(s string) bool {
	return s == "" || strings.HasPrefix(s, "1/") && !strings.ContainsAny(s[2:min(3, len(s))], "0123456789") && !suffixedUnit.MatchString(s) ||
		!isPlaceholder(s) && !scaledUnit.MatchString(s) && !suffixedUnit.MatchString(s) && !looksLikeStates(s) && !strings.EqualFold(s, "ascii")
}

// unitHasStates reports whether the unit's cell holds labels, understood or not, and so no unit.
func (r *row) unitHasStates() bool {
	cell := r.get(unitField)
	if r.place.isCanonical {
		return looksLikeStates(cell)
	}
	key, _, hasDash := strings.Cut(cell, " - ")
	return looksLikeStates(undash(cell)) || hasDash && isDigits(key) && strings.Contains(cell, ";")
}

func (r *row) readUnit() error {
	cell, p := r.get(unitField), &r.point
	switch {
	case strings.HasPrefix(cell, literal):
		p.Unit = strings.TrimSpace(strings.TrimPrefix(cell, literal))
	case cell == "", cell == "0", r.unitHasStates():
	case strings.EqualFold(cell, "ascii"):
		if p.Type != points.String {
			return fmt.Errorf("the unit is %s, but the type is %v", quote(cell), p.Type)
		}
	case isPlainUnit(cell) && (r.place.isCanonical || !hasSignedFactor(cell) && likelyUnits(cell) == nil):
		p.Unit = cell
	default:
		return r.readScaledUnit(cell)
	}
	return nil
}

// numberedUnits look as if they began with a factor, and seldom do.
var numberedUnits = vocabularyOf("12h 24h 100% 0/1 1/0")

// signMarks may come before the factor in a unit. Most makers mean that the value has a sign.
const signMarks = "-+±−– "

func hasSignedFactor(unit string) bool {
	return scaledUnit.MatchString(strings.TrimLeft(unit, signMarks))
}

// splitUnit takes "0.1V" apart, if it can mean only one thing.
func splitUnit(cell string) (factor, unit string, ok bool) {
	m := scaledUnit.FindStringSubmatch(cell)
	if m == nil || suffixedUnit.MatchString(cell) || garbledUnit.MatchString(cell) || notAFactor.MatchString(cell) || notAUnit.MatchString(m[2]) {
		return "", "", false
	}
	if strings.HasPrefix(m[2], "/") {
		return m[1], "1" + m[2], true
	}
	return m[1], m[2], true
}

func (r *row) readScaledUnit(cell string) error {
	_, explained := r.meaning(r.cells, unitField)
	text, negative := cell, explained && strings.HasPrefix(cell, "-")
	if negative {
		text = cell[1:]
	}
	factor, unit, ok := splitUnit(text)
	// To a program 10E-2 is a tenth, and to many makers a hundredth.
	doubtful := numberedUnits[squeeze(cell)] || strings.HasPrefix(squeeze(factor), "10e")
	if !ok || doubtful && !explained && !r.place.isCanonical {
		return r.unclearUnit(cell)
	}
	if negative {
		factor = "-" + factor
	}
	v, err := r.mark.parse(factor)
	if err == nil && v != one && (!r.point.Multiplier.IsNone() || r.scaleVaries()) {
		err = fmt.Errorf("%s has a factor, and so has the row, and one or both may apply; keep one", quote(cell))
		if v == r.point.Multiplier {
			return unclear(err, unitField, cell, cmp.Or(unit, "1"))
		}
	}
	if err != nil {
		return err
	}
	r.point.Unit = unit
	return r.multiplyBy(v)
}

// unclearUnit is the fault of a unit with a number that is not plainly its factor.
func (r *row) unclearUnit(cell string) error {
	err := fmt.Errorf("%s has a number in it whose meaning is not clear; write a factor as in 0.1V, or put an apostrophe before mere text", quote(cell))
	meanings := likelyUnits(cell)
	_, isRange := r.parseRange(cell)
	switch {
	case numberedUnits[squeeze(cell)]:
		meanings = []string{literal + cell, cell}
	case meanings == nil && isRange:
		meanings = []string{literal + cell}
	}
	return unclear(err, unitField, cell, meanings...)
}

// likelyUnits returns what a unit with an unclear number may mean, the likeliest first.
func likelyUnits(cell string) []string {
	if plain := withoutPower(cell); plain != "" && !strings.Contains(cell, "/"+powerMark) {
		return []string{plain}
	}
	unsigned := strings.TrimLeft(cell, signMarks)
	if _, _, ok := splitUnit(unsigned); ok {
		return []string{unsigned, "-" + unsigned}
	}
	if number, unit, _ := strings.Cut(cell, "."); strings.HasPrefix(number, "0") && isPowerOfTen("0."+number[1:]) {
		return []string{"0." + number[1:] + unit} // "01.c" has its point in the wrong place
	}
	unit, factor := splitSuffix(cell)
	switch {
	case factor.IsNone():
		return nil
	case factor.Rat().Cmp(one.Rat()) < 0:
		return []string{factor.Exact() + " " + unit}
	}
	return []string{"1/" + factor.Exact() + " " + unit, factor.Exact() + " " + unit}
}

// suffixMarks come between a unit and a factor after it.
const suffixMarks = "*x×·/÷("

// splitSuffix takes "V/16" or "A (x 0.5)" apart. The factor has no value if there is none.
func splitSuffix(cell string) (unit string, factor points.Value) {
	text := strings.TrimSuffix(cell, ")")
	unit = strings.TrimRight(text, digits+".,^- ")
	factor, err := likelyPoint.parseFactor(text[len(unit):])
	bare := strings.TrimRight(unit, suffixMarks+" ")
	if err != nil || bare == unit || ratOr(factor, 0).Sign() <= 0 {
		return cell, points.Value{}
	}
	return bare, factor
}
