package points

import (
	"errors"
	"fmt"
	"math"
	"strings"
)

// Input is a value that a formula needs.
type Input struct {
	// Point is an index in the map, which for x is that of the formula's own point. It is -1
	// for a point of another device.
	Point int

	// Name is as the formula has it, such as "grid/power". It is empty for x.
	Name string
}

// formulas is what a map knows of its formulas. It is empty if there are none.
type formulas struct {
	order  []int
	linked map[int]*linkedFormula // by the index of the point
}

type linkedFormula struct {
	inputs  []Input
	joining Joining

	// These are the [weight] of its result. A map that kept a NaN as a float would never equal
	// another, and a reload would take it for changed.
	stepBits uint64
	constant bool

	// hull is the least range that has all the registers which the formula needs, also by way
	// of other formulas. It is empty if there are none, and means nothing if they are scattered.
	hull      Range
	scattered bool // over several tables
}

// Formulas returns the indexes of the points that have one, each after those that it needs.
// They must not be changed.
func (m *Map) Formulas() []int { return m.formulas.order }

// Inputs returns what the formula of point i needs, in the order that [Evaluator.Evaluate]
// takes. They must not be changed.
func (m *Map) Inputs(i int) []Input { return m.formulas.linked[i].inputs }

// linker finds the points that formulas name, and puts the formulas in order.
type linker struct {
	*Map
	visits map[int]visit
}

type visit uint8

const (
	notVisited visit = iota
	beingVisited
	visited
)

func (m *Map) linkFormulas() error {
	l := linker{Map: m}
	if err := m.each(l.findInputs); err != nil || m.formulas.linked == nil {
		return err
	}
	l.visits = make(map[int]visit, len(m.formulas.linked))
	return m.each(l.place)
}

func (l *linker) findInputs(i int) *PointError {
	p := &l.points[i]
	if p.Formula == nil {
		return nil
	}
	if l.formulas.linked == nil {
		l.formulas.linked = map[int]*linkedFormula{}
	}
	for _, name := range p.Formula.params {
		if len(l.namedLike(name)) > 0 {
			return &PointError{i, p.Name, "formula", fmt.Errorf("%.80q is both a parameter and a point", name)}
		}
	}
	f := &linkedFormula{}
	for _, name := range p.Formula.names {
		at, err := l.find(name, i)
		if err != nil {
			return &PointError{i, p.Name, "formula", err}
		}
		f.inputs = append(f.inputs, Input{at, name})
	}
	l.formulas.linked[i] = f
	return nil
}

// find returns the point that a name in the formula of point own stands for, as in [Input].
func (l *linker) find(name string, own int) (int, error) {
	if name == "" {
		return own, nil
	}
	at, err := l.lookUp(name)
	device, point, _ := strings.Cut(name, "/")
	switch {
	case err != nil:
		return 0, err
	case at < 0 && device != "" && point != "":
		return -1, nil
	case at < 0:
		return 0, fmt.Errorf("no point or parameter has the name %.80q", name)
	case at == own:
		return 0, errors.New("it depends on itself; write x for the value in its own registers")
	}
	return at, l.points[at].CheckInput()
}

// CheckInput returns why no formula can use the point, or nil.
func (p *Point) CheckInput() error {
	switch {
	case !p.Access.Readable():
		return fmt.Errorf("point %.80q cannot be read", p.Name)
	case p.Type == String || p.Type == MAC:
		return fmt.Errorf("point %.80q is a %v, and no number", p.Name, p.Type)
	}
	return nil
}

// place puts the formula of point i in the order, after all that it needs.
func (l *linker) place(i int) *PointError {
	f := l.formulas.linked[i]
	if f == nil || l.visits[i] == visited {
		return nil
	}
	l.visits[i] = beingVisited
	defer func() { l.visits[i] = visited }()
	for _, in := range f.inputs {
		if in.Point == i {
			continue
		}
		if l.visits[in.Point] == beingVisited {
			return &PointError{i, l.points[i].Name, "formula", fmt.Errorf("it depends on itself, by way of %.80q", in.Name)}
		}
		if fault := l.place(in.Point); fault != nil {
			return fault
		}
	}
	l.describe(i, f)
	l.formulas.order = append(l.formulas.order, i)
	return nil
}

// describe completes the formula of point i from its inputs.
func (l *linker) describe(i int, f *linkedFormula) {
	weights := make([]weight, len(f.inputs))
	for k, in := range f.inputs {
		switch other := l.formulas.linked[in.Point]; {
		case in.Point < 0:
			weights[k] = weight{step: 1}
		case other == nil || in.Point == i:
			weights[k] = l.points[in.Point].weight()
			f.takeIn(l.spans[in.Point])
		default:
			weights[k] = l.weight(in.Point)
			f.takeIn(other.hull)
			f.scattered = f.scattered || other.scattered
		}
	}
	result, joining := l.points[i].Formula.weigh(weights)
	f.stepBits, f.constant, f.joining = math.Float64bits(result.step), result.constant, joining
}

func (f *linkedFormula) takeIn(r Range) {
	switch {
	case r.Count == 0:
	case f.hull.Count == 0:
		f.hull = r
	case f.hull.Start.Table != r.Start.Table:
		f.scattered = true
	default:
		f.hull = rangeOf(r.Start.Table, int(min(f.hull.Start.Offset, r.Start.Offset)), max(f.hull.End(), r.End()))
	}
}
