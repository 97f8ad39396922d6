//go:build linux

package registers

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/points"
)

// formulasOf returns the map that the site works out for a table: its formulas, under their names.
//
// A row's type, scale and invalid values are about its registers. Its bounds, labels, period and
// counter are advice to whoever polls it, and the inputs have been judged by their own maps. So
// none of these comes along, except from a row with no address, where they are about the result.
func formulasOf(m *points.Map) (*points.Map, error) {
	if m == nil {
		return nil, errors.New("a server needs a map")
	}
	if m.HasQueries() {
		return nil, errors.New("the map has queries, and no registers to serve")
	}
	var list []points.Point
	var faults []error
	for _, i := range m.Formulas() {
		p := m.Point(i)
		faults = append(faults, checkInputs(m, i))
		result := points.Point{Name: p.Name, Formula: p.Formula, NoAddress: true}
		if p.NoAddress {
			result = *p
			result.Every = 0
		}
		list = append(list, result)
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}
	return points.NewMap(list)
}

// checkInputs refuses what would stand for the registers of a device, since there is none.
func checkInputs(m *points.Map, i int) error {
	for _, in := range m.Inputs(i) {
		switch {
		case in.Name == "":
			return fault(m, i, "formula", "a served row has no x; name a device's point, as in {meter/power}")
		case in.Point >= 0 && m.Point(in.Point).Formula == nil:
			return fault(m, i, "formula", "%.80q has no formula, and so no value", in.Name)
		}
	}
	return nil
}

// powerOf returns the scale factor of row i, which is 0 if it has none. It must be a constant,
// since many clients read it only once, or in another request than the value.
func powerOf(m *points.Map, i int) (int, error) {
	const limit = 10 // beyond which a client takes it for no scale factor
	name := m.Point(i).ScaleFactor
	if name == "" {
		return 0, nil
	}
	at, _ := m.Index(name) // a map has each that it names
	factor := m.Point(at)
	if factor.Formula == nil || len(m.Inputs(at)) > 0 {
		return 0, fault(m, i, "scalefactor", "%.80q needs a formula that is a constant, such as -1", name)
	}
	v := new(points.Evaluator).Evaluate(factor, nil).Value
	registers, _ := new(points.Packer).Append(nil, factor, v, 0) // without which nothing is decoded
	served, _ := m.Decode(at, points.Block{Start: factor.Address, Registers: registers}, points.Value{})
	power, whole := v.Int64()
	if !whole || served != v || power < -limit || power > limit {
		return 0, fault(m, i, "scalefactor", "%.80q must be a whole number from %d to %d that its type holds", name, -limit, limit)
	}
	return int(power), nil
}

func fault(m *points.Map, i int, field, format string, args ...any) error {
	return &points.PointError{Index: i, Name: m.Point(i).Name, Field: field, Err: fmt.Errorf(format, args...)}
}
