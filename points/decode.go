package points

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// maxScaleFactor bounds a scale factor in both directions, as SunSpec does.
const maxScaleFactor = 10

// Block is the contents of a range: its Registers or its Bits, as the table has.
type Block struct {
	Start     modbus.Address
	Registers []uint16
	Bits      []bool
}

// Range returns the addresses that b holds.
func (b Block) Range() Range {
	if b.Start.Table.HasBits() {
		return Range{b.Start, len(b.Bits)}
	}
	return Range{b.Start, len(b.Registers)}
}

// registersOf returns those of a range, which b must contain.
func (b Block) registersOf(r Range) []uint16 {
	return b.Registers[r.Start.Offset-b.Start.Offset:][:r.Count]
}

// bitAt returns the bit at an address, which b must contain.
func (b Block) bitAt(a modbus.Address) *bool { return &b.Bits[a.Offset-b.Start.Offset] }

// Decode returns the value of point i and its label, if it has one, from a block that
// contains its [Map.Span]. For a point with a formula, that is the x in it.
//
// It returns no value if the device has no reading: the raw value is listed as invalid,
// is NaN or infinite, is not BCD, or is a text of only ff bytes; or the same goes for the
// scale factor. Nor does it from a block that lacks some of the span, or for a reserved range.
//
// Previous is the point's last value, or the zero Value. Decode allocates only for a
// text that differs from it.
func (m *Map) Decode(i int, b Block, previous Value) (v Value, label string) {
	p := &m.points[i]
	if p.Access == Reserved || p.Range().Count == 0 || !b.Range().Contains(p.Range()) {
		return Value{}, ""
	}
	raw := p.decodeRaw(b, previous)
	power, ok := m.power(i, b)
	if !ok || raw.IsNone() || p.isInvalid(raw) {
		return Value{}, ""
	}
	return p.scale(raw, power), p.label(raw)
}

// isInvalid reports whether a raw value means that the device has no reading.
func (p *Point) isInvalid(raw Value) bool {
	for _, r := range p.InvalidRanges {
		if !raw.less(r.Low) && !r.High.less(raw) {
			return true
		}
	}
	return slices.Contains(p.Invalid, raw)
}

// power returns the scale factor of point i, if b has a valid one or the point needs none.
func (m *Map) power(i int, b Block) (power int, ok bool) {
	if m.factors[i] < 0 {
		return 0, true
	}
	factor, isConstant := m.constants[m.factors[i]]
	if !isConstant {
		factor, _ = m.Decode(m.factors[i], b, Value{})
	}
	n, ok := factor.Int64()
	return int(n), ok && -maxScaleFactor <= n && n <= maxScaleFactor
}

func (p *Point) decodeRaw(b Block, previous Value) Value {
	switch {
	case p.Address.Table.HasBits():
		return BoolValue(*b.bitAt(p.Address)).as(KindNumber)
	case p.Type == String:
		return p.decodeText(b.registersOf(p.Range()), previous)
	}
	return p.rawValue(p.load(b.registersOf(p.Range())))
}

func (p *Point) decodeText(registers []uint16, previous Value) Value {
	text := make([]byte, 0, 2*mbwire.MaxReadRegisters)
	for i := range registers {
		if p.Order == modbus.CDAB || p.Order == modbus.DCBA {
			i = len(registers) - 1 - i
		}
		text = binary.BigEndian.AppendUint16(text, modbus.Value[uint16](registers[i:], p.Order))
	}
	text, _, _ = bytes.Cut(text, []byte{0})
	// Flash that was never written reads as ff, which is no part of any UTF-8 text.
	erased := false
	for len(text) > 0 && (text[len(text)-1] == ' ' || text[len(text)-1] == 0xff) {
		erased = erased || text[len(text)-1] == 0xff
		text = text[:len(text)-1]
	}
	if erased && len(text) == 0 {
		return Value{}
	}
	if string(text) == previous.text {
		return TextValue(previous.text)
	}
	return TextValue(string(text))
}

// scale turns a raw value into engineering units.
func (p *Point) scale(v Value, power int) Value {
	switch p.Type {
	case Bool:
		return BoolValue(v.Bool())
	case Hex:
		return v.as(KindHex)
	case MAC:
		pattern, _ := v.Uint64()
		return macValue(pattern)
	case String:
		return v
	}
	if v != zero {
		v.exponent += int16(power)
	}
	if !p.Multiplier.IsNone() {
		v = v.times(p.Multiplier)
	}
	if !p.Offset.IsNone() {
		v = v.plus(p.Offset)
	}
	return v
}

func (p *Point) label(raw Value) string {
	for i := range p.Labels {
		if p.Labels[i].Raw == raw {
			return p.Labels[i].Text
		}
	}
	return ""
}
