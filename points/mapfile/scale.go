package mapfile

import (
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"github.com/devsdk/devsdk/points"
)

var (
	one      = points.IntValue(1)
	minusOne = points.IntValue(-1)
)

// factor reads a multiplier or a divisor, which may be written as "x10". A factor of 1 has no value.
func (r *row) factor(cell string) (points.Value, error) {
	v, err := r.mark.parse(strings.TrimLeft(cell, "xX×* "))
	switch {
	case err != nil || v == one:
		return points.Value{}, err
	case v == points.IntValue(0):
		return v, errors.New("a factor cannot be 0; if the column holds powers of ten, write 1 for 0 and 0.1 for -1")
	}
	return v, nil
}

func (r *row) readMultiplier() error {
	v, err := r.factor(r.get(multiplierField))
	if err != nil || v.IsNone() {
		return err
	}
	c, scale := r.column(multiplierField), r.options.Scale
	if v.Rat().Sign() < 0 && !c.says("multipl") {
		r.note(negated)
	}
	plain := !strings.ContainsAny(c.header, "/÷^") && !c.says("div") // unlike "Multiplier (1/x)"
	switch {
	case plain && c.says("multipl"), scale == "" && (plain && word(c.header) == "scale" || v == minusOne):
		scale = Multiply
	case scale == "":
		r.doubt(Problem{
			Column: c.String(), Setting: "scale", Choices: []string{string(Multiply), string(Divide)},
			Text: fmt.Sprintf("%v in row %d may mean raw × %[1]v or raw ÷ %[1]v", v, r.cells.Number),
		})
	}
	if scale == Divide {
		return r.divideBy(v)
	}
	r.point.Multiplier = v
	return nil
}

func (r *row) readDivisor() error {
	v, err := r.factor(r.get(divisorField))
	if err != nil || v.IsNone() {
		return err
	}
	return r.divideBy(v)
}

func (r *row) divideBy(v points.Value) (err error) {
	ratio := new(big.Rat).Inv(v.Rat())
	if !r.point.Multiplier.IsNone() {
		ratio.Mul(ratio, r.point.Multiplier.Rat())
	}
	if r.point.Multiplier, err = points.ParseNumber(ratio.String()); r.point.Multiplier == one {
		r.point.Multiplier = points.Value{}
	}
	return err
}

func (r *row) readOffset() (err error) {
	if r.point.Offset, err = r.mark.parse(r.get(offsetField)); r.point.Offset == points.IntValue(0) {
		r.point.Offset = points.Value{}
	}
	return err
}

var (
	// scaledUnit is "0.1V", "10 mA" or "1/10 °C".
	scaledUnit = regexp.MustCompile(`^(?:[x×*] ?)?([.,]?\d(?:[\d.,]| \d{3}\b)*(?:[eE]-\d+)?(?:/\d+)?) ?[*×]? ?(.*)$`)
	// garbledUnit is what is left of "01.c", "0~100" or "10^-1 V".
	garbledUnit = regexp.MustCompile(`^0\d|^[\d.,]*[.,](\D|$)|^[\d.,]+ ?[-~^–]`)
	// suffixedUnit is "V/10" or "Hz*100", which is the step in one manual and the register in the next.
	suffixedUnit = regexp.MustCompile(`[*x×/÷(] ?(10+|0[.,]0*1)\)?$`)
	// notAFactor begins "50/60 Hz", or is all of "247", which may be a device's unit on the bus.
	notAFactor = regexp.MustCompile(`^(?:[2-9]|\d\d+)(?:/\d|$)`)
	// notAUnit follows the number in "10³ Wh", "4…20 mA", "12V/24V" or "2 decimals".
	notAUnit = regexp.MustCompile(`(?i)^[^\pL\p{So}\p{Sc}%‰/(\[]|[^\pL\d^]\d|^e\d|^(?:bit|byte|word|reg|register|char|character|digit|dec|decimal|dp)s?\b`)
)

// isPlainUnit reports whether a unit cell says nothing but the unit.
func isPlainUnit(s string) bool {
	return s == "" || strings.HasPrefix(s, "1/") && !strings.ContainsAny(s[2:min(3, len(s))], "0123456789") && !suffixedUnit.MatchString(s) ||
		!isPlaceholder(s) && !scaledUnit.MatchString(s) && !suffixedUnit.MatchString(s) && !looksLikeStates(s) && !strings.EqualFold(s, "ascii")
}

func (r *row) readUnit() error {
	cell, p := r.get(unitField), &r.point
	m := scaledUnit.FindStringSubmatch(cell)
	switch {
	case strings.HasPrefix(cell, literal), isPlainUnit(cell):
		p.Unit = strings.TrimSpace(strings.TrimPrefix(cell, literal))
		return nil
	case looksLikeStates(cell):
		return r.readStates(r.raw(r.cells, unitField))
	case strings.EqualFold(cell, "ascii"):
		if p.Type != points.String {
			return fmt.Errorf("the unit is %s, but the type is %v", quote(cell), p.Type)
		}
		return nil
	case suffixedUnit.MatchString(cell), garbledUnit.MatchString(cell), notAFactor.MatchString(cell), notAUnit.MatchString(m[2]):
		return fmt.Errorf("%s has a number in it whose meaning is not clear; write a factor as in 0.1V, or put an apostrophe before mere text", quote(cell))
	}
	v, err := r.factor(m[1])
	if p.Unit = m[2]; strings.HasPrefix(p.Unit, "/") {
		p.Unit = "1" + p.Unit
	}
	switch {
	case err != nil || v.IsNone():
		return err
	case !p.Multiplier.IsNone():
		return fmt.Errorf("%s has a factor, and so has the row (%s), and one or both may apply; keep one", quote(cell), p.Multiplier.Exact())
	}
	p.Multiplier = v
	return nil
}
