package points

import "math"

// An IEEE 754 half has a sign, five bits of exponent and ten of fraction.
const (
	halfSign     = 0x8000
	halfInfinity = 0x7c00
	maxHalf      = halfInfinity - 1
	halfDigits   = 5 // enough decimal digits to tell any two apart
)

// halfFloat returns the value of a finite half.
func halfFloat(bits uint16) float64 {
	exponent, fraction := int(bits&halfInfinity>>10), float64(bits&0x3ff)
	if exponent > 0 {
		fraction += 0x400
	}
	if bits&halfSign != 0 {
		fraction = -fraction
	}
	return math.Ldexp(fraction, max(exponent, 1)-25)
}

// halfBits returns the half that is nearest to f.
func halfBits(f float64) uint16 {
	if f < 0 {
		return halfSign | halfBits(-f)
	}
	if f >= 0x1p16 {
		return halfInfinity
	}
	_, exponent := math.Frexp(max(f, 0x1p-14))
	// The leading bit of the rounded fraction carries into the exponent.
	bits := (exponent+13)<<10 + int(math.RoundToEven(math.Ldexp(f, 11-exponent)))
	return uint16(bits)
}

// fromHalf returns a short decimal that stands for a half, or no value if it is not finite.
// From 1024 up every half is a whole number, and keeps all its digits.
func fromHalf(bits uint16) Value {
	if bits&halfInfinity == halfInfinity {
		return Value{}
	}
	f := halfFloat(bits)
	if f == math.Trunc(f) {
		return IntValue(int64(f))
	}
	for precision := range halfDigits - 1 {
		if v := fromFloat(f, precision, 64); halfBits(v.Float64()) == bits {
			return v
		}
	}
	return fromFloat(f, halfDigits-1, 64)
}
