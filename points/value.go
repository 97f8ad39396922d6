package points

import (
	"math"
	"math/big"
	"strconv"
)

// Kind is what a [Value] holds.
type Kind uint8

// The kinds of value.
const (
	KindNone Kind = iota // no value
	KindNumber
	KindBool
	KindText
	KindHex // a register that is shown as 0x001f, and is otherwise a number
	KindMAC // a MAC address, which is no number
)

// Value is a number, a truth value, a text or a MAC address. The zero Value is none of them.
//
// A number is exact: it has up to 38 decimal digits, and may be a fraction such as 1/60.
// A device's float becomes the shortest decimal that identifies it among the floats of
// its size, so the float16 -0.509765625 is -0.51.
// Two values of one kind are equal under == if they mean the same.
type Value struct {
	text string

	// A number is ±digits × 10^exponent ÷ divisor. To give each number one form, digits
	// does not end in 0, and divisor has no factor in common with it or with 10.
	digits   uint128
	divisor  uint32
	exponent int16
	negative bool

	kind Kind
}

var (
	zero = Value{kind: KindNumber, divisor: 1}
	one  = IntValue(1)
)

// IntValue returns n as a Value.
func IntValue(n int64) Value {
	if n < 0 {
		return number(true, uint128{lo: -uint64(n)}, 0, 1)
	}
	return UintValue(uint64(n))
}

// UintValue returns n as a Value.
func UintValue(n uint64) Value { return number(false, uint128{lo: n}, 0, 1) }

// FloatValue returns the shortest decimal that stands for f, so 0.1 is exactly a tenth.
// NaN and the infinities give no value.
func FloatValue(f float64) Value { return fromFloat(f, -1, 64) }

// BoolValue returns a truth value. As a number it is 1 or 0.
func BoolValue(on bool) Value {
	v := zero
	if on {
		v = one
	}
	return v.as(KindBool)
}

// TextValue returns a text.
func TextValue(s string) Value { return Value{kind: KindText, text: s} }

// Kind returns what v holds.
func (v Value) Kind() Kind { return v.kind }

// IsNone reports whether v is the zero Value, which holds nothing. The number 0 is a value.
func (v Value) IsNone() bool { return v.kind == KindNone }

func (v Value) isNumeric() bool { return v.divisor != 0 }

func (v Value) as(k Kind) Value {
	v.kind = k
	return v
}

// Bool reports whether v is true, or a number other than 0.
func (v Value) Bool() bool { return !v.digits.isZero() }

// Float64 returns the float64 that is nearest to v, or NaN if v is not a number or a truth value.
func (v Value) Float64() float64 {
	if !v.isNumeric() {
		return math.NaN()
	}
	// Within these limits both operands are exact, so the result is rounded only once.
	if v.divisor == 1 && v.digits.less(uint128{lo: 1 << 53}) && -22 <= v.exponent && v.exponent <= 22 {
		f := float64(v.digits.lo)
		if v.negative {
			f = -f
		}
		if v.exponent < 0 {
			return f / math.Pow10(int(-v.exponent))
		}
		return f * math.Pow10(int(v.exponent))
	}
	var buffer [64]byte
	f, _ := strconv.ParseFloat(string(v.rounded(floatDigits).appendDecimal(buffer[:0])), 64) // out of range gives an infinity
	return f
}

// Uint64 returns v, if it is a whole number that fits.
func (v Value) Uint64() (n uint64, ok bool) {
	n, ok = v.magnitude()
	if !ok || v.negative {
		return 0, false
	}
	return n, true
}

// Int64 returns v, if it is a whole number that fits.
func (v Value) Int64() (n int64, ok bool) {
	switch m, ok := v.magnitude(); {
	case ok && v.negative && m <= 1<<63:
		return int64(-m), true
	case ok && m <= math.MaxInt64:
		return int64(m), true
	}
	return 0, false
}

func (v Value) magnitude() (n uint64, ok bool) {
	whole, fits := v.digits.shift(int(v.exponent))
	return whole.lo, v.divisor == 1 && v.exponent >= 0 && fits && whole.hi == 0
}

// Rat returns v exactly, or nil if v is not a number or a truth value.
func (v Value) Rat() *big.Rat {
	if !v.isNumeric() {
		return nil
	}
	num, den := v.digits.big(), big.NewInt(int64(v.divisor))
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(v.exponent, -v.exponent))), nil)
	if v.exponent < 0 {
		den.Mul(den, power)
	} else {
		num.Mul(num, power)
	}
	if v.negative {
		num.Neg(num)
	}
	return new(big.Rat).SetFrac(num, den)
}
