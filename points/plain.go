package points

import (
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/proto/modbus"
)

// NewPlainMap is [NewMap] for points that are not kept in registers, and whose values come
// in engineering units. The zero Type, [Uint16], stands for any number, and becomes [Float64],
// though a value keeps all its digits. Other types limit values as usual. The fields that say
// where or how a point is kept are not used, and a scaling is refused.
//
// A point with a query may be scaled, and its values then come raw. It is truly a Uint16 if
// its Length is 1.
func NewPlainMap(list []Point) (*Map, error) {
	list = slices.Clone(list)
	for i := range list {
		p := &list[i]
		if !p.HasQuery() && (!p.Multiplier.IsNone() || !p.Offset.IsNone() || p.ScaleFactor != "") {
			return nil, &PointError{i, p.Name, "multiplier", errors.New("its values come in engineering units, and cannot be scaled")}
		}
		p.makePlain()
	}
	return NewMap(list)
}

// makePlain clears what is only about registers.
func (p *Point) makePlain() {
	p.Address, p.Bits, p.Group, p.Landmarks = modbus.Address{Table: modbus.Holding}, Bits{}, Range{}, nil
	p.WriteAddress = nil
	if p.Type == Uint16 && (!p.HasQuery() || p.Length != 1) {
		p.Type = Float64
	}
	p.Length, p.OrderStated = p.Type.Registers(), true
}

// Unscale returns the raw value that [Point.Accept] turns into v, exactly. A value that is no
// number is its own.
func (p *Point) Unscale(v Value) (Value, error) {
	if v.kind != KindNumber || !p.isScalable() {
		return v, nil
	}
	raw, ok := fromRat(p.unscale(v, 0))
	if !ok {
		return Value{}, fmt.Errorf("the raw value for %v has too many digits, or is too large or too small", v)
	}
	return raw, nil
}

// Accept is [Map.Decode] for a point of a [NewPlainMap]. It returns no value if v is none or
// is listed as invalid, and also an error if the point's type cannot hold v. A [Float16] or a
// [Float32] is rounded. If the point is scaled, v is its raw value.
func (p *Point) Accept(v Value) (_ Value, label string, err error) {
	raw := v
	switch {
	case v.IsNone():
		return v, "", nil
	case (p.Type == Bool) != (v.kind == KindBool), (p.Type == String) != (v.kind == KindText), (p.Type == MAC) != (v.kind == KindMAC):
		return Value{}, "", fmt.Errorf("%.40q is the wrong kind of value for a %v", v, p.Type)
	case p.Type == MAC:
		raw = UintValue(v.macPattern())
	case p.Type != String:
		raw = v.as(KindNumber)
	}
	if p.Type != Float64 && p.Type != String {
		raw, err = p.nearestRaw(raw)
	}
	if err != nil || p.isInvalid(raw) {
		return Value{}, "", err
	}
	return p.scale(raw, 0), p.label(raw), nil
}
