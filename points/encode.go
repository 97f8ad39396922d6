package points

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Write is a value in the form that a device keeps it.
type Write struct {
	// Block is the point's registers, or its one bit.
	Block

	// Mask is nil, unless the point is [Point.Partial]. It then has the point's bits set,
	// for each register. The other bits of Registers are 0, and the device's must be left
	// as they are: by [Write.Merge], or by function 22 with an AND mask of ^Mask.
	Mask []uint16

	// Value is what a read will give, once the write has taken effect.
	Value Value
}

// Merge returns the registers to write, with the bits outside the mask taken from a block
// that was just read. If there is a mask, the block must contain the write's range.
func (w Write) Merge(current Block) []uint16 {
	merged := slices.Clone(w.Registers)
	for i, mask := range w.Mask {
		merged[i] |= current.registersOf(w.Range())[i] &^ mask
	}
	return merged
}

// CheckWritable returns why no value at all can be written to the point, or nil.
func (p *Point) CheckWritable() error {
	if !p.Access.Writable() {
		return fmt.Errorf("its access is %v, so it cannot be written", p.Access)
	}
	if p.Type.Registers() > 1 && !p.OrderStated && p.Order == modbus.ABCD {
		return fmt.Errorf("a %v is written only if its order is stated, since a wrong order would read back as right", p.Type)
	}
	if p.Length > mbwire.MaxWriteRegisters {
		return fmt.Errorf("its %d registers are over the %d that one request can write", p.Length, mbwire.MaxWriteRegisters)
	}
	return nil
}

// CheckWrite makes the checks of [Map.Encode] that need nothing from the device: those of
// [Point.CheckWritable], and that v is of the point's kind and, but for a float's noise,
// within Min and Max. For a point with a query, a text must suit [Point.Command].
func (p *Point) CheckWrite(v Value) error {
	if err := cmp.Or(p.CheckWritable(), p.checkKind(v)); err != nil {
		return err
	}
	if p.HasQuery() && p.Type == String {
		_, err := p.Command(v)
		return err
	}
	return p.checkBounds(p.snapToBound(v))
}

func (p *Point) checkBounds(v Value) error {
	switch {
	case p.Min.isNumeric() && v.Rat().Cmp(p.Min.Rat()) < 0:
		return fmt.Errorf("%v is below the min, %v", v, p.Min)
	case p.Max.isNumeric() && v.Rat().Cmp(p.Max.Rat()) > 0:
		return fmt.Errorf("%v is above the max, %v", v, p.Max)
	}
	return nil
}

func (p *Point) checkKind(v Value) error {
	switch {
	case v.IsNone():
		return errors.New("there is no value to write")
	case p.Type == String && v.kind != KindText:
		return fmt.Errorf("%v is not a text", v)
	case p.Type == MAC && v.kind != KindMAC:
		return fmt.Errorf("%.40q is not a MAC address", v)
	case p.Type != String && p.Type != MAC && !v.isNumeric():
		return fmt.Errorf("%.40q is not a number", v)
	case p.isBool() && v.as(KindNumber) != zero && v.as(KindNumber) != one:
		return fmt.Errorf("%v is not true, false, 1 or 0", v)
	}
	return nil
}

// Encode checks a value for point i, in engineering units, and returns what to write.
// It never rounds: a value that would not read back as it was given is refused, and the
// error names the nearest that would. It overlooks only the noise of arithmetic with floats,
// as in 30.000000000000004.
//
// If the point has a scale factor, current must hold a fresh read of its [Map.Span].
// Otherwise current is not used. For a point with a query, the Write has only its Value.
func (m *Map) Encode(i int, v Value, current Block) (Write, error) {
	if err := m.points[i].CheckWrite(v); err != nil {
		return Write{}, err
	}
	return m.encode(i, m.points[i].snapToBound(v), current)
}

// Store puts a value for point i in a block that contains the point and its scale factor,
// as a simulated device would. Of the checks in [Map.Encode], it makes only the one that
// the type can hold the value.
func (m *Map) Store(i int, v Value, b Block) error {
	p := &m.points[i]
	if p.Access == Reserved {
		return fmt.Errorf("%v is reserved, and holds no value", p.Range())
	}
	if p.HasQuery() {
		return errors.New("a point with a query is in no register")
	}
	if !b.Range().Contains(p.Range()) {
		return fmt.Errorf("%v is not in the block %v", p.Range(), b.Range())
	}
	if err := p.checkKind(v); err != nil {
		return err
	}
	w, err := m.encode(i, v, b)
	switch {
	case err != nil:
	case p.Address.Table.HasBits():
		*b.bitAt(p.Address) = w.Bits[0]
	default:
		copy(b.registersOf(p.Range()), w.Merge(b))
	}
	return err
}

func (m *Map) encode(i int, v Value, current Block) (Write, error) {
	p := &m.points[i]
	power, ok := m.power(i, current)
	switch {
	case !ok:
		return Write{}, fmt.Errorf("its scale factor, %.80q, has no valid value", p.ScaleFactor)
	case p.Address.Table.HasBits():
		return Write{Block: Block{Start: p.Address, Bits: []bool{v.Bool()}}, Value: BoolValue(v.Bool())}, nil
	case p.HasQuery() && p.Type == String:
		return Write{Value: v}, nil
	case p.Type == String:
		return p.encodeText(v.text)
	case p.Type == MAC:
		return p.encodeMAC(v)
	}
	return p.encodeNumber(v, power)
}

func (p *Point) encodeText(s string) (Write, error) {
	w := Write{Block: Block{Start: p.Address, Registers: make([]uint16, p.Range().Count)}}
	switch {
	case strings.Contains(s, "\x00"):
		return Write{}, errors.New("a NUL would end the text early")
	case modbus.PutText(w.Registers, s, p.Order) != nil:
		return Write{}, fmt.Errorf("a text of %d bytes is over the %d that the point holds", len(s), 2*len(w.Registers))
	}
	w.Value = p.decodeText(w.Registers, Value{})
	return w, nil
}

func (p *Point) encodeNumber(v Value, power int) (Write, error) {
	pattern, exact := p.patternOf(p.unscale(v, power))
	if !exact && p.Type.class() == floating {
		pattern = p.floatPrintedAs(v, pattern, power)
	}
	raw := p.rawValue(pattern)
	w := Write{Block: Block{Start: p.Address, Registers: p.registers(pattern)}, Value: p.scale(raw, power)}
	// A value is also taken as it is printed, which for a float or a fraction is not exact.
	given, held := v.as(KindNumber), w.Value.as(KindNumber)
	if !exact && held.String() != given.String() && !isNoisy(given, held, p.step(power)) {
		return Write{}, p.refuseInexact(given, w.Value, power)
	}
	if p.isInvalid(raw) {
		return Write{}, fmt.Errorf("%v is how the device says that it has no value", v)
	}
	if p.HasQuery() {
		return Write{Value: w.Value}, nil
	}
	if p.Partial() {
		w.Mask = p.Mask()
	}
	return w, nil
}

// floatPrintedAs returns a float that is printed as v, or else nearest. A printed fraction
// is rounded, which can put it closer to another float than to the one that it came from.
// That one's digits are among the roundings of v unscaled.
func (p *Point) floatPrintedAs(v Value, nearest uint64, power int) uint64 {
	const mostDigits = 17 // of a float64
	printed := v.as(KindNumber).String()
	isPrinted := func(pattern uint64) bool {
		return p.scale(p.rawValue(pattern), power).as(KindNumber).String() == printed
	}
	if isPrinted(nearest) {
		return nearest
	}
	unscaled := new(big.Float).SetPrec(128).SetRat(p.unscale(v, power))
	for digits := mostDigits; digits > 0; digits-- {
		rounded, _ := new(big.Rat).SetString(unscaled.Text('e', digits-1))
		if pattern, _ := p.patternOf(rounded); isPrinted(pattern) {
			return pattern
		}
	}
	return nearest
}

// unscale is the inverse of scale.
func (p *Point) unscale(v Value, power int) *big.Rat {
	r := v.Rat()
	if !p.Offset.IsNone() {
		r.Sub(r, p.Offset.Rat())
	}
	return r.Quo(r, p.step(power))
}

func (p *Point) refuseInexact(given, nearest Value, power int) error {
	least, most := p.extremes()
	if raw := p.unscale(given, power); raw.Cmp(p.exactRaw(least)) >= 0 && raw.Cmp(p.exactRaw(most)) <= 0 {
		return fmt.Errorf("the point cannot hold %v exactly; the nearest that it can is %v", given, nearest)
	}
	if p.Multiplier.negative {
		least, most = most, least
	}
	return fmt.Errorf("%v is outside what the point can hold, %v to %v", given, p.scale(p.rawValue(least), power), p.scale(p.rawValue(most), power))
}
