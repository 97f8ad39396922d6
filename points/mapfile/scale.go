package mapfile

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/points"
)

var (
	zero = points.IntValue(0)
	one  = points.IntValue(1)
)

// What may come before a factor.
const (
	timesMarks = "xX×* "
	overMarks  = "/÷"
	powerMark  = "10^"
)

var (
	// formatFactors are the formats that have one meaning as a factor.
	formatFactors = map[string]string{"fix0": "1", "fix1": "0.1", "fix2": "0.01", "fix3": "0.001", "fix4": "0.0001"}

	// likelyFactors are the other words in such a column, with what they most often mean.
	likelyFactors = spellings(map[string]string{"0.1": "temp", "1": "raw enum taglist dt tm fw utf8 ip4 duration dauer none"})
)

// parseFactor reads a number, which may be written as "x10" or "10^-1".
func (m decimalMark) parseFactor(cell string) (points.Value, error) {
	number := strings.TrimLeft(cell, timesMarks)
	if exponent, ok := strings.CutPrefix(number, powerMark); ok {
		return tenToThe(exponent)
	}
	return m.parse(number)
}

var errZeroFactor = errors.New("a factor cannot be 0")

func (r *row) multiplyBy(v points.Value) (err error) {
	if v == zero {
		return errZeroFactor
	}
	r.hasFactor = true
	r.point.Multiplier, err = valueOf(new(big.Rat).Mul(v.Rat(), ratOr(r.point.Multiplier, 1)))
	if r.point.Multiplier == one {
		r.point.Multiplier = points.Value{}
	}
	return err
}

func (r *row) divideBy(v points.Value) error {
	if v == zero {
		return errZeroFactor
	}
	inverse, err := valueOf(new(big.Rat).Inv(v.Rat()))
	if err != nil {
		return err
	}
	return r.multiplyBy(inverse)
}

// formulaRules reports whether the row has a formula that replaces its factor and offset.
func (r *row) formulaRules() bool { return r.export.formulaReplaces && r.get(formulaField) != "" }

func (r *row) readMultiplier() error {
	cell := r.get(multiplierField)
	if cell == "" || r.formulaRules() {
		return nil
	}
	if found, err := r.readScaleFactor(); found {
		return err
	}
	v, err := r.mark.parseFactor(cell)
	if err != nil || v.IsNone() {
		return r.readWordedFactor(multiplierField, err)
	}
	scale := r.scaleOf(v)
	if scale == Power {
		v, err = tenToThe(cell)
		if err != nil {
			return err
		}
		return r.multiplyBy(v)
	}
	if err := r.checkFactor(cell, v, scale); err != nil {
		return err
	}
	if scale == Divide {
		return r.divideBy(v)
	}
	return r.multiplyBy(v)
}

// readWordedFactor reads a factor that is no plain number, or asks what it means.
func (r *row) readWordedFactor(f field, notNumber error) error {
	if found, err := r.readWordedScaling(f); found {
		return err
	}
	cell := r.get(f)
	return unclear(cmp.Or(notNumber, fmt.Errorf("%s is not a number", quote(cell))), f, cell, likelyFactors[word(cell)])
}

// readWordedScaling reads a cell that says itself what it does, and reports whether it is one:
// "/10", "FIX2", "0.1 V" or a linear formula.
func (r *row) readWordedScaling(f field) (found bool, err error) {
	cell := r.get(f)
	if divisor := strings.TrimLeft(cell, overMarks); divisor != cell {
		if v, err := r.mark.parse(strings.TrimSpace(divisor)); err == nil && !v.IsNone() {
			return true, r.divideBy(v)
		}
	}
	if l, ok := r.linearIn(cell); ok {
		return true, r.applyLinear(l)
	}
	factor := formatFactors[word(cell)]
	if number, unit, ok := splitUnit(cell); ok && unit != "" && !strings.ContainsAny(unit, digits) && slices.Contains([]string{"", unit}, r.get(unitField)) && unit != "%" {
		factor, r.point.Unit = number, unit
	}
	if v, err := likelyPoint.parse(factor); err == nil && !v.IsNone() {
		return true, r.multiplyBy(v)
	}
	return false, nil
}

// typeFactorMark comes before the factor in the meaning of a type, as in "type:2=int16*0.1". Some
// makers number their types, and give each number a scale.
const typeFactorMark = "*"

func (r *row) readTypeFactor() error {
	meant, _ := r.meaning(r.cells, typeField)
	_, factor, found := strings.Cut(meant, typeFactorMark)
	if !found {
		return nil
	}
	v, err := points.ParseNumber(factor)
	if err != nil {
		return err
	}
	return r.multiplyBy(v)
}

func (r *row) readDivisor() error {
	cell := r.get(divisorField)
	if cell == "" {
		return nil
	}
	v, err := r.mark.parseFactor(cell)
	if err != nil || v.IsNone() {
		return r.readWordedFactor(divisorField, err)
	}
	return r.divideBy(v)
}

// readDecimals reads how many of a whole number's digits are after the point.
func (r *row) readDecimals() error {
	cell := r.get(decimalsField)
	if cell == "" || isFloat(r.point.Type) {
		return nil
	}
	v, err := tenToThe(cell)
	if err != nil {
		return err
	}
	return r.divideBy(v)
}

func (r *row) readOffset() error {
	if r.formulaRules() || r.get(offsetField) == "" {
		return nil
	}
	v, err := r.mark.parse(r.get(offsetField))
	if err != nil {
		return err
	}
	return r.add(v)
}

func (r *row) add(offset points.Value) error {
	switch {
	case offset == zero:
	case r.point.Offset.IsNone():
		r.point.Offset = offset
	default:
		return errors.New("the row has two offsets, and one or both may apply; keep one")
	}
	return nil
}
