package points

import (
	"bytes"
	"math"
	"math/big"
	"strconv"
)

// number returns a number in its one form. The divisor has no factor in common with 10.
func number(negative bool, digits uint128, exponent int, divisor uint32) Value {
	if digits.isZero() {
		return Value{kind: KindNumber, divisor: 1}
	}
	if divisor != 1 {
		_, remainder := digits.div(uint64(divisor))
		common := gcd(uint64(divisor), remainder)
		digits, _ = digits.div(common)
		divisor /= uint32(common)
	}
	for {
		tenth, last := digits.div(10)
		if last != 0 {
			return Value{kind: KindNumber, negative: negative, digits: digits, exponent: int16(exponent), divisor: divisor}
		}
		digits, exponent = tenth, exponent+1
	}
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// fromFloat takes its precision and size as strconv.AppendFloat does.
func fromFloat(f float64, precision, size int) Value {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return Value{}
	}
	var buffer [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', precision, size), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	var digits uint64
	for _, c := range mantissa {
		if c != '.' {
			digits, exponent = 10*digits+uint64(c-'0'), exponent-1
		}
	}
	return number(f < 0, uint128{lo: digits}, exponent+1, 1)
}

// maxExponent bounds the numbers that are parsed. It is above that of any float64.
const maxExponent = 400

// fromRat returns r exactly, if a Value can hold it.
func fromRat(r *big.Rat) (v Value, ok bool) {
	var f fraction
	f.num.Set(r.Num())
	f.den.Set(r.Denom())
	v, ok = new(calculator).exactly(&f)
	if !ok || max(v.exponent, -v.exponent) > maxExponent {
		return Value{}, false
	}
	return v, true
}

// times returns v × w. A product with too many digits has a float64's precision.
func (v Value) times(w Value) Value {
	digits, fits := v.digits.mul(w.digits)
	divisor := uint64(v.divisor) * uint64(w.divisor)
	if !fits || divisor > math.MaxUint32 {
		return FloatValue(v.Float64() * w.Float64())
	}
	return number(v.negative != w.negative, digits, int(v.exponent)+int(w.exponent), uint32(divisor))
}

// plus returns v + w. A sum with too many digits has a float64's precision.
func (v Value) plus(w Value) Value {
	if !v.isNumeric() {
		return Value{}
	}
	exponent := min(v.exponent, w.exponent)
	divisor := uint64(v.divisor) / gcd(uint64(v.divisor), uint64(w.divisor)) * uint64(w.divisor)
	a, aFits := v.digitsOver(exponent, divisor)
	b, bFits := w.digitsOver(exponent, divisor)
	sum, fits := a.add(b)
	negative := v.negative
	switch {
	case !aFits || !bFits || !fits || divisor > math.MaxUint32:
		return FloatValue(v.Float64() + w.Float64())
	case v.negative == w.negative:
	case a.less(b):
		sum, negative = b.sub(a), w.negative
	default:
		sum = a.sub(b)
	}
	return number(negative, sum, int(exponent), uint32(divisor))
}

// minus returns v − w, as precisely as plus would.
func (v Value) minus(w Value) Value {
	w.negative = !w.negative && w.Bool()
	return v.plus(w)
}

// less reports whether the number v is below the number w.
func (v Value) less(w Value) bool { return v.minus(w).negative }

// digitsOver returns the digits that v has with a lower exponent and a multiple of its divisor.
func (v Value) digitsOver(exponent int16, divisor uint64) (digits uint128, fits bool) {
	digits, fits = v.digits.shift(int(v.exponent - exponent))
	if !fits {
		return digits, false
	}
	return digits.mul(uint128{lo: divisor / uint64(v.divisor)})
}

// The significant digits to which a fraction that never ends is rounded, at least.
const (
	shownDigits = 15
	floatDigits = 24 // well beyond a float64's 17, since it is rounded once more
)

// rounded returns v as a decimal that ends. It keeps more than the least number of digits
// if neighbouring values of a large counter would otherwise look alike.
func (v Value) rounded(least int) Value {
	if v.divisor == 1 {
		return v
	}
	divisor, exponent := uint64(v.divisor), int(v.exponent)
	want := min(maxDigits-2, max(least, v.digits.countDigits()+max(0, exponent+2)+1))
	digits, remainder := v.digits.div(divisor)
	for limit, _ := (uint128{lo: 1}).shift(want - 1); digits.less(limit); exponent-- {
		digits, _ = digits.shift(1)
		digits, _ = digits.add(uint128{lo: 10 * remainder / divisor})
		remainder = 10 * remainder % divisor
	}
	if 2*remainder > divisor {
		digits, _ = digits.add(uint128{lo: 1})
	}
	return number(v.negative, digits, exponent, 1)
}
