package points

import (
	"fmt"
	"math"
	"math/big"
	"strconv"

	"github.com/devsdk/devsdk/proto/modbus"
)

// This file turns registers into a pattern of bits, that into a raw value, and both back.

// load returns the point's bits from its registers, with the lowest as bit 0.
func (p *Point) load(registers []uint16) uint64 {
	var whole uint64
	switch len(registers) {
	case 1:
		whole = uint64(modbus.Value[uint16](registers, p.Order))
	case 2:
		whole = uint64(modbus.Value[uint32](registers, p.Order))
	case 3:
		var four [4]uint16
		copy(lowRegisters(four[:], p.Order), registers)
		whole = modbus.Value[uint64](four[:], p.Order)
	default:
		whole = modbus.Value[uint64](registers, p.Order)
	}
	field := p.field()
	return whole >> field.First & field.ones()
}

// registers is the inverse of load. The bits that are not the point's are 0.
func (p *Point) registers(pattern uint64) []uint16 { return p.appendPattern(nil, pattern) }

// appendPattern appends what registers returns. It allocates only for a MAC address.
func (p *Point) appendPattern(dst []uint16, pattern uint64) []uint16 {
	whole := pattern << p.field().First
	switch p.Range().Count {
	case 1:
		return modbus.AppendValue(dst, uint16(whole), p.Order)
	case 2:
		return modbus.AppendValue(dst, uint32(whole), p.Order)
	case 3:
		return append(dst, lowRegisters(modbus.AppendValue(nil, whole, p.Order), p.Order)...)
	}
	return modbus.AppendValue(dst, whole, p.Order)
}

// rawValue returns the number that a pattern stands for, or no value if there is none.
func (p *Point) rawValue(pattern uint64) Value {
	switch p.Type {
	case Int8, Int16, Int32, Int64:
		spare := 64 - p.field().Count
		return IntValue(int64(pattern<<spare) >> spare)
	case Float16:
		return fromHalf(uint16(pattern))
	case Float32:
		return fromFloat(float64(math.Float32frombits(uint32(pattern))), -1, 32)
	case Float64:
		return FloatValue(math.Float64frombits(pattern))
	case BCD16, BCD32, BCD64:
		return fromBCD(pattern)
	}
	return UintValue(pattern)
}

func fromBCD(pattern uint64) Value {
	var n uint64
	for weight := uint64(1); pattern != 0; pattern, weight = pattern>>4, weight*10 {
		if pattern&15 > 9 {
			return Value{}
		}
		n += pattern & 15 * weight
	}
	return UintValue(n)
}

// patternOf returns the pattern whose raw value is nearest to r, and whether it is r
// exactly. If r is beyond the type's range, it is the pattern at that end.
func (p *Point) patternOf(r *big.Rat) (pattern uint64, exact bool) {
	least, most := p.extremes()
	switch {
	case r.Cmp(p.exactRaw(least)) < 0:
		return least, false
	case r.Cmp(p.exactRaw(most)) > 0:
		return most, false
	}
	switch p.Type.class() {
	case floating:
		pattern = p.floatPattern(r)
	case bcd:
		pattern, _ = strconv.ParseUint(r.FloatString(0), 16, 64)
	case signed:
		n, _ := strconv.ParseInt(r.FloatString(0), 10, 64)
		pattern = uint64(n) & p.field().ones()
	default:
		pattern, _ = strconv.ParseUint(r.FloatString(0), 10, 64)
	}
	return pattern, r.Cmp(p.exactRaw(pattern)) == 0
}

func (p *Point) floatPattern(r *big.Rat) uint64 {
	if p.Type == Float32 {
		f, _ := r.Float32()
		return uint64(math.Float32bits(f))
	}
	f, _ := r.Float64()
	if p.Type == Float16 {
		return uint64(halfBits(f))
	}
	return math.Float64bits(f)
}

// exactRaw differs from rawValue in giving all the digits of a float, and not the fewest
// that identify it.
func (p *Point) exactRaw(pattern uint64) *big.Rat {
	switch p.Type {
	case Float16:
		return new(big.Rat).SetFloat64(halfFloat(uint16(pattern)))
	case Float32:
		return new(big.Rat).SetFloat64(float64(math.Float32frombits(uint32(pattern))))
	case Float64:
		return new(big.Rat).SetFloat64(math.Float64frombits(pattern))
	}
	return p.rawValue(pattern).Rat()
}

// extremes returns the patterns of the least and the greatest raw value.
func (p *Point) extremes() (least, most uint64) {
	field := p.field()
	sign := uint64(1) << (field.Count - 1)
	switch p.Type {
	case Int8, Int16, Int32, Int64:
		return sign, sign - 1
	case Float16:
		most = maxHalf
	case Float32:
		most = uint64(math.Float32bits(math.MaxFloat32))
	case Float64:
		most = math.Float64bits(math.MaxFloat64)
	case BCD16, BCD32, BCD64:
		nines := Bits{Count: field.Count &^ 3}.ones()
		return 0, 0x9999_9999_9999_9999&nines | field.ones()&^nines
	default:
		return 0, field.ones()
	}
	return sign | most, most
}

// nearestRaw returns v as a reading would give it: a float is rounded to its type, and
// any other number must be one that the type holds.
func (p *Point) nearestRaw(v Value) (Value, error) {
	if n, ok := v.Uint64(); ok && p.Type.class() == unsigned && n <= p.field().ones() {
		return v, nil // the usual case, without the cost of exact arithmetic
	}
	if p.Type.class() == floating {
		if raw := p.rawValue(p.floatPattern(v.Rat())); !raw.IsNone() {
			return raw, nil
		}
	} else if _, exact := p.patternOf(v.Rat()); exact {
		return v, nil
	}
	least, most := p.extremes()
	return Value{}, fmt.Errorf("%v is not a raw value of this %v, which holds %v to %v", v, p.Type, p.rawValue(least), p.rawValue(most))
}
