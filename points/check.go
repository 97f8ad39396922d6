package points

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// The limits of a map.
const (
	MaxPoints = 1 << 18 // as many as the four tables have addresses
	MaxName   = 1024    // bytes in a point's name
	MaxLabels = 4096    // labels of one point, and also its invalid values
)

// PointError is a fault in the definition of a point.
type PointError struct {
	Index int // in the list given to [NewMap]
	Name  string

	// Field is where the fault is: name, address, query, field, set, type, order, multiplier,
	// offset, scalefactor, formula, access, writeaddress, every, values, invalid, min, max,
	// counter, group or landmarks.
	Field string

	Err error
}

func (e *PointError) Error() string {
	return fmt.Sprintf("point %.80q: %s: %v", e.Name, e.Field, e.Err)
}

// Unwrap returns Err.
func (e *PointError) Unwrap() error { return e.Err }

var checks = []struct {
	field string
	check func(*Point) error
}{
	{"name", (*Point).checkName},
	{"type", (*Point).checkType},
	{"address", (*Point).checkAddress},
	{"query", (*Point).checkQuery},
	{"field", (*Point).checkField},
	{"set", (*Point).checkSet},
	{"order", func(p *Point) error { return refuseIf(p.Order > modbus.DCBA, "there is no such order") }},
	{"multiplier", (*Point).checkMultiplier},
	{"offset", func(p *Point) error { return p.checkScaling(p.Offset, zero) }},
	{"scalefactor", (*Point).checkScaleFactor},
	{"formula", (*Point).checkFormula},
	{"access", (*Point).checkAccess},
	{"writeaddress", (*Point).checkWriteAddress},
	{"every", func(p *Point) error { return refuseIf(p.Every < 0, "a period cannot be negative") }},
	{"values", (*Point).checkLabels},
	{"invalid", (*Point).checkInvalid},
	{"min", func(p *Point) error { return p.checkBound(p.Min) }},
	{"max", (*Point).checkMax},
	{"counter", func(p *Point) error { return refuseIf(p.Counter && !p.isScalable(), "only a number can be a counter") }},
	{"group", (*Point).checkGroup},
	{"landmarks", (*Point).checkLandmarks},
}

// Check returns the first fault that p has on its own, as a [*PointError], or nil.
// [NewMap] also checks the points against each other.
func (p *Point) Check() error {
	if fault := p.fault(0); fault != nil {
		return fault
	}
	return nil
}

func (p *Point) fault(index int) *PointError {
	for _, c := range checks {
		if err := c.check(p); err != nil {
			return &PointError{index, p.Name, c.field, err}
		}
	}
	return nil
}

func refuseIf(bad bool, why string) error {
	if bad {
		return errors.New(why)
	}
	return nil
}

func (p *Point) checkName() error {
	if len(p.Name) > MaxName {
		return fmt.Errorf("%d bytes are over the limit of %d", len(p.Name), MaxName)
	}
	return refuseIf(p.Name == "" && p.Access != Reserved, "a point needs a name")
}

func (p *Point) checkType() error {
	switch {
	case !p.Type.exists():
		return fmt.Errorf("there is no %v", p.Type)
	case p.Address.Table.HasBits() && p.Type != Bool && p.Type != Uint16:
		return fmt.Errorf("the %v table holds single bits, so the type must be bool, not %v", p.Address.Table, p.Type)
	case p.Length < 0:
		return errors.New("a length cannot be negative")
	case p.Access == Reserved, p.HasQuery(), p.Type == MAC && p.Length == paddedMAC:
	case p.Type == String && (p.Length < 1 || p.Length > mbwire.MaxReadRegisters):
		return fmt.Errorf("a string needs a length of 1 to %d registers, as in string[10]", mbwire.MaxReadRegisters)
	case p.Type != String && p.Length != 0 && p.Length != p.Type.Registers():
		return fmt.Errorf("a %v has a length of %d, not %d", p.Type, p.Type.Registers(), p.Length)
	}
	return nil
}

func (p *Point) checkAddress() error {
	switch {
	case p.Address.Table > modbus.Discrete:
		return fmt.Errorf("there is no %v", p.Address.Table)
	case p.Length > tableSize || p.Range().End() > tableSize:
		return errors.New("it runs past address 65535")
	}
	return p.checkBits()
}

func (p *Point) checkBits() error {
	width := 16 * p.Type.Registers()
	switch class := p.Type.class(); {
	case p.Bits == Bits{}:
	case p.Bits.Count == 0:
		return errors.New("a run of bits needs a count")
	case p.Address.Table.HasBits():
		return fmt.Errorf("%v is a single bit, and has no bits to choose from", p.Address)
	case class == floating || class == textual || p.Type == MAC:
		return fmt.Errorf("a %v cannot be part of a register", p.Type)
	case int(p.Bits.First)+int(p.Bits.Count) > width:
		return fmt.Errorf("%v%v is outside bits 0 to %d, which a %v can use", p.Address, p.Bits, width-1, p.Type)
	case p.Bits.Count > types[p.Type].bits:
		return fmt.Errorf("%d bits do not fit a %v", p.Bits.Count, p.Type)
	}
	return nil
}

// isBool is also right for a point that NewMap has yet to complete.
func (p *Point) isBool() bool { return p.Type == Bool || p.Address.Table.HasBits() }

func (p *Point) isScalable() bool {
	return !p.isBool() && p.Type != Hex && p.Type != String && p.Type != MAC
}

func (p *Point) checkMultiplier() error {
	if p.Multiplier == zero {
		return errors.New("a multiplier of 0 would make every value the same")
	}
	return p.checkScaling(p.Multiplier, one)
}

// checkScaling checks a multiplier or an offset, given the one that changes nothing.
func (p *Point) checkScaling(v, neutral Value) error {
	if v.IsNone() || v == neutral {
		return nil
	}
	if v.kind != KindNumber {
		return fmt.Errorf("%.40q is not a number", v)
	}
	return refuseIf(!p.isScalable(), "a bool, a hex value, a MAC address or a string cannot be scaled")
}

func (p *Point) checkScaleFactor() error {
	if p.ScaleFactor == "" {
		return nil
	}
	if !p.isScalable() {
		return errors.New("a bool, a hex value, a MAC address or a string cannot be scaled")
	}
	return refuseIf(len(p.Labels) > 0, "a point with labels cannot have a scale factor")
}

func (p *Point) checkFormula() error {
	switch {
	case p.Formula == nil:
		return refuseIf(p.NoAddress, "a point needs an address or a formula")
	case p.Access != ReadOnly && p.Access != Hidden:
		return fmt.Errorf("a point with a formula is only read, so its access cannot be %v", p.Access)
	case !p.isScalable() && !p.isBool():
		return fmt.Errorf("a formula gives a number, and no %v", p.Type)
	case !p.NoAddress:
		return nil
	case slices.Contains(p.Formula.names, ""):
		return errors.New("x is the value at the point's address, and it has none")
	case p.ScaleFactor != "" || cmp.Or(p.Multiplier, one) != one || cmp.Or(p.Offset, zero) != zero:
		return errors.New("a multiplier and an offset apply to the value at the point's address, and it has none; put them in the formula")
	}
	return refuseIf(p.Address != modbus.Address{} || p.Bits != Bits{} || p.Landmarks != nil, "it has both an address and NoAddress")
}

func (p *Point) checkAccess() error {
	if table := p.WriteRange().Start.Table; p.Access.Writable() && !table.Writable() {
		return fmt.Errorf("the %v table cannot be written", table)
	}
	return refuseIf(p.Access > Hidden, "there is no such access")
}

func (p *Point) checkWriteAddress() error {
	switch {
	case p.WriteAddress == nil:
	case p.Access != ReadWrite:
		return fmt.Errorf("only a point whose access is rw has one, and this one's is %v", p.Access)
	case p.WriteAddress.Table.HasBits() != p.Address.Table.HasBits():
		return fmt.Errorf("%v and %v must both be registers, or both be single bits", p.Address, *p.WriteAddress)
	case p.WriteRange().End() > tableSize:
		return errors.New("it runs past address 65535")
	case p.Group != Range{}:
		return errors.New("a point in a group is written where it is read")
	}
	return nil
}

func (p *Point) checkLabels() error {
	if len(p.Labels) > MaxLabels {
		return fmt.Errorf("%d labels are over the limit of %d", len(p.Labels), MaxLabels)
	}
	seen := make(map[Value]string, len(p.Labels))
	for _, l := range p.Labels {
		if err := p.checkRaw(l.Raw); err != nil {
			return err
		}
		if l.Text == "" {
			return fmt.Errorf("the label of %.40q is empty", l.Raw)
		}
		if other, repeated := seen[l.Raw]; repeated {
			return fmt.Errorf("%.40q has two labels, %.40q and %.40q", l.Raw, other, l.Text)
		}
		seen[l.Raw] = l.Text
	}
	return nil
}

func (p *Point) checkInvalid() error {
	if n := len(p.Invalid) + len(p.InvalidRanges); n > MaxLabels {
		return fmt.Errorf("%d values are over the limit of %d", n, MaxLabels)
	}
	for _, r := range p.InvalidRanges {
		switch {
		case p.Type == String:
			return errors.New("a string has no range of invalid values")
		case r.Low.kind != KindNumber || r.High.kind != KindNumber:
			return fmt.Errorf("the range from %.40q to %.40q needs a number at each end", r.Low, r.High)
		case r.High.less(r.Low):
			return fmt.Errorf("the range from %v to %v runs backwards", r.Low, r.High)
		}
	}
	for _, raw := range p.Invalid {
		if err := p.checkRaw(raw); err != nil && !raw.IsNone() {
			return err
		}
	}
	return nil
}

// checkRaw refuses a raw value that no reading could ever equal.
func (p *Point) checkRaw(raw Value) error {
	if p.Type == String {
		return refuseIf(raw.kind != KindText, "the raw value of a string must be a text")
	}
	if raw.kind != KindNumber {
		return fmt.Errorf("the raw value %.40q is not a number", raw)
	}
	nearest, err := p.nearestRaw(raw)
	if err == nil && nearest != raw {
		return fmt.Errorf("a %v cannot hold %v; the nearest is %v", p.Type, raw, nearest)
	}
	return err
}

func (p *Point) checkBound(v Value) error {
	if !v.IsNone() && !v.isNumeric() {
		return fmt.Errorf("%.40q is not a number", v)
	}
	if !v.IsNone() && (p.Type == String || p.Type == MAC) {
		return fmt.Errorf("a %v has no min or max", p.Type)
	}
	return nil
}

func (p *Point) checkMax() error {
	if p.Min.isNumeric() && p.Max.isNumeric() && p.Max.less(p.Min) {
		return fmt.Errorf("%v is below the min, %v", p.Max, p.Min)
	}
	return p.checkBound(p.Max)
}

func (p *Point) checkGroup() error {
	switch {
	case p.Group == Range{}:
	case p.Address.Table != modbus.Holding || !p.Group.Contains(p.Range()):
		return fmt.Errorf("%v must be holding registers that include the point", p.Group)
	case p.Group.Count > mbwire.MaxWriteRegisters || p.Group.End() > tableSize:
		return fmt.Errorf("%v is more than one request can write", p.Group)
	}
	return nil
}
