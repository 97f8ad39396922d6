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
func NewPlainMap(list []Point) (*Map, error) {
	list = slices.Clone(list)
	for i := range list {
		p := &list[i]
		if !p.Multiplier.IsNone() || !p.Offset.IsNone() || p.ScaleFactor != "" {
			return nil, &PointError{i, p.Name, "multiplier", errors.New("its values come in engineering units, and cannot be scaled")}
		}
		p.Address, p.Bits, p.Group, p.Landmarks = modbus.Address{Table: modbus.Holding}, Bits{}, Range{}, nil
		p.WriteAddress = nil
		if p.Type == Uint16 {
			p.Type = Float64
		}
		p.Length, p.OrderStated = p.Type.Registers(), true
	}
	return NewMap(list)
}

// Accept is [Map.Decode] for a point of a [NewPlainMap]. It returns no value if v is none or
// is listed as invalid, and also an error if the point's type cannot hold v. A [Float16] or a
// [Float32] is rounded.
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
