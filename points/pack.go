package points

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"slices"
)

// This file is the device's side of a point: what its registers hold for a value, or for none.

var (
	errNoNumber        = errors.New("it is no number")
	errNeitherState    = errors.New("it is neither 0 nor 1")
	errOutOfRange      = errors.New("it is out of the type's range")
	errListedAsInvalid = errors.New("it is listed as invalid")
)

// Packer puts values in registers, as a device does. It reuses its memory, so it is not safe
// for concurrent use. The zero value works.
type Packer struct {
	calculator   calculator
	raw, operand fraction
}

// Append appends the registers for the step of a point that is nearest to v. An integer is
// rounded half away from zero. Power is the value of the point's scale factor, or 0. A single
// bit takes one register, and the bits outside [Point.Mask] are 0.
//
// It fails, and never clamps, if that step is beyond the type's range or is listed as invalid.
// The point's access, formula, Min and Max play no part.
func (k *Packer) Append(dst []uint16, p *Point, v Value, power int) ([]uint16, error) {
	switch {
	case !v.isNumeric() || p.Type == String || p.Type == MAC:
		return dst, errNoNumber
	case p.isBool() && v.as(KindNumber) != zero && v.as(KindNumber) != one:
		return dst, errNeitherState
	case k.unscale(p, v, power) != nil:
		return dst, errOutOfRange
	}
	pattern, fits := k.nearest(p)
	if !fits {
		return dst, errOutOfRange
	}
	raw := p.rawValue(pattern)
	switch {
	case raw.IsNone(): // a float has overflowed
		return dst, errOutOfRange
	case p.isInvalid(raw):
		return dst, errListedAsInvalid
	}
	return p.appendPattern(dst, pattern), nil
}

// unscale sets k.raw as [Point.unscale] would, without allocating.
func (k *Packer) unscale(p *Point, v Value, power int) error {
	c := &k.calculator
	apply := func(op operation, operand Value) error {
		if operand.IsNone() {
			return nil
		}
		return cmp.Or(c.load(&k.operand, operand), c.operate(op, &k.raw, &k.operand))
	}
	err := cmp.Or(c.load(&k.raw, v), apply(opSubtract, p.Offset), apply(opDivide, p.Multiplier))
	c.shift(&k.raw.den, power)
	c.shift(&k.raw.num, -power)
	return err
}

// nearest returns the pattern for k.raw, which for a float may be an infinity.
func (k *Packer) nearest(p *Point) (pattern uint64, fits bool) {
	if p.Type.class() == floating {
		return k.nearestFloat(p), true
	}
	n, field := k.nearestInteger(), p.field()
	switch p.Type.class() {
	case signed:
		spare := 64 - field.Count
		return uint64(n.Int64()) & field.ones(), n.IsInt64() && n.Int64()<<spare>>spare == n.Int64()
	case bcd:
		pattern, fits = toBCD(n.Uint64())
		return pattern, fits && n.IsUint64() && pattern <= field.ones()
	}
	return n.Uint64(), n.IsUint64() && n.Uint64() <= field.ones()
}

func (k *Packer) nearestInteger() *big.Int {
	c := &k.calculator
	c.divide(&k.raw.num, &k.raw.den)
	if c.a.Lsh(&c.remainder, 1).CmpAbs(&k.raw.den) >= 0 {
		c.quotient.Add(&c.quotient, c.a.SetInt64(int64(k.raw.num.Sign())))
	}
	return &c.quotient
}

func toBCD(n uint64) (pattern uint64, fits bool) {
	for shift := 0; shift < 64; shift += 4 {
		pattern |= n % 10 << shift
		n /= 10
	}
	return pattern, n == 0
}

func (k *Packer) nearestFloat(p *Point) uint64 {
	// Up to so many bits, the two parts are exact in a float64, and their quotient is the nearest.
	const exactBits = 53
	// A float64 has 29 more bits than a float32. Rounding twice errs only if they are a half.
	const extraBits, half = 1<<29 - 1, 1 << 28
	if k.raw.bits() <= exactBits {
		f := float64(k.raw.num.Int64()) / float64(k.raw.den.Int64())
		switch {
		case p.Type == Float64:
			return math.Float64bits(f)
		case p.Type == Float16:
			return uint64(halfBits(f))
		case math.Float64bits(f)&extraBits != half:
			return uint64(math.Float32bits(float32(f)))
		}
	}
	return p.floatPattern(new(big.Rat).SetFrac(&k.raw.num, &k.raw.den))
}

// Mask returns the point's registers, with the bits set that are its own.
func (p *Point) Mask() []uint16 {
	if p.Partial() {
		return p.appendPattern(nil, p.field().ones())
	}
	return slices.Repeat([]uint16{math.MaxUint16}, p.Range().Count)
}

// quietNaN has the usual one for each float.
var quietNaN = map[Type]uint64{Float16: 0x7e00, Float32: 0x7fc0_0000, Float64: 0x7ff8 << 48}

// InvalidRegisters returns the registers by which the point says that it has no value, or nil
// if it has no way to. They hold the first of its Invalid values, or else the end of one of its
// InvalidRanges that is farther from zero.
func (p *Point) InvalidRegisters() []uint16 {
	for _, raw := range p.Invalid {
		if registers := p.registersOfRaw(raw); registers != nil {
			return registers
		}
	}
	for _, r := range p.InvalidRanges {
		end := r.High.Rat()
		if end.Cmp(new(big.Rat).Neg(r.Low.Rat())) < 0 && p.Type.class() != unsigned {
			end = r.Low.Rat()
		}
		// A range may reach beyond the type, or lie wholly outside it.
		if pattern, _ := p.patternOf(end); p.isInvalid(p.rawValue(pattern)) {
			return p.appendPattern(nil, pattern)
		}
	}
	return nil
}

func (p *Point) registersOfRaw(raw Value) []uint16 {
	switch {
	case p.Type == String:
		w, _ := p.encodeText(raw.text) // which gives no registers for a text that is too long
		return w.Registers
	case !raw.IsNone():
		pattern, _ := p.patternOf(raw.Rat())
		return p.appendPattern(nil, pattern)
	case p.Type.class() == floating:
		return p.appendPattern(nil, quietNaN[p.Type])
	}
	return nil
}
