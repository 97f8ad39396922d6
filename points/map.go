package points

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/devsdk/devsdk/proto/modbus"
)

// Map is a checked list of points, which are known by their index in it. It never changes,
// so any number of goroutines and devices can share one.
type Map struct {
	points       []Point
	byName       map[string]int
	alphabetical []int32 // the indexes of the named points, by [compareFolded]

	constants map[int]Value // the scale factors that a formula fixes, by their indexes

	factors []int   // for each point, the index of its scale factor, or -1
	spans   []Range // for each point, what Span returns
	tables  [tableCount]layout

	formulas   formulas
	incomplete string
	hasQueries bool
}

const tableCount = int(modbus.Discrete) + 1

// NewMap checks a list and returns its map, in the same order. Points may overlap. They have
// either addresses or queries: see [Map.HasQueries].
// The error joins a [*PointError] for each point that has a fault.
func NewMap(list []Point) (*Map, error) {
	if len(list) > MaxPoints {
		return nil, fmt.Errorf("%d points are over the limit of %d", len(list), MaxPoints)
	}
	m := &Map{points: slices.Clone(list), byName: make(map[string]int, len(list))}
	m.hasQueries = slices.ContainsFunc(list, func(p Point) bool { return p.HasQuery() })
	if err := m.each(m.admit); err != nil {
		return nil, err
	}
	m.sortNames()
	m.tables = layOut(m.points)
	m.constants = map[int]Value{}
	m.factors, m.spans = make([]int, len(list)), make([]Range, len(list))
	if err := m.each(m.findSpan); err != nil {
		return nil, err
	}
	if err := m.linkFormulas(); err != nil {
		return nil, err
	}
	return m, nil
}

// each takes every point through a step, and joins the faults.
func (m *Map) each(step func(i int) *PointError) error {
	var faults []error
	for i := range m.points {
		if fault := step(i); fault != nil {
			faults = append(faults, fault)
		}
	}
	return errors.Join(faults...)
}

// admit checks a point, completes it, and enters its name.
func (m *Map) admit(i int) *PointError {
	p := &m.points[i]
	switch {
	case p.HasQuery():
		p.makePlain()
	case m.hasQueries && !p.NoAddress:
		return &PointError{i, p.Name, "query", errors.New("other points have queries, so this one needs one too, or else only a formula")}
	}
	if p.Address.Table.HasBits() && p.Type == Uint16 {
		p.Type = Bool
	}
	if p.NoAddress && p.isScalable() {
		p.Type, p.Length = Float64, 0
	}
	if fault := p.fault(i); fault != nil {
		return fault
	}
	p.OrderStated = p.OrderStated || p.Order != modbus.ABCD
	if p.WriteAddress != nil {
		p.WriteAddress = new(*p.WriteAddress)
	}
	p.Labels = slices.Clone(p.Labels)
	p.Invalid = slices.Clone(p.Invalid)
	if p.Type.class() != floating {
		p.Invalid = slices.DeleteFunc(p.Invalid, Value.IsNone)
	}
	p.InvalidRanges = slices.Clone(p.InvalidRanges)
	if p.Access == Reserved {
		return nil
	}
	first, repeated := m.byName[p.Name]
	switch {
	case repeated && m.hasQueries:
		return &PointError{i, p.Name, "name", errors.New("an earlier point has the same name")}
	case repeated:
		return &PointError{i, p.Name, "name", fmt.Errorf("the point at %v has the same name", m.points[first].Address)}
	}
	m.byName[p.Name] = i
	return nil
}

// findSpan finds a point's scale factor, and the range that holds them both.
func (m *Map) findSpan(i int) *PointError {
	p := &m.points[i]
	m.factors[i], m.spans[i] = -1, p.Range()
	if p.ScaleFactor == "" {
		return nil
	}
	refuse := func(why string) *PointError {
		return &PointError{i, p.Name, "scalefactor", fmt.Errorf("%.80q %s", p.ScaleFactor, why)}
	}
	at, found := m.byName[p.ScaleFactor]
	if !found {
		return refuse("is not in the map")
	}
	factor, table := &m.points[at], p.Address.Table
	span := rangeOf(table, int(min(p.Address.Offset, factor.Address.Offset)), max(p.Range().End(), factor.Range().End()))
	switch class := factor.Type.class(); {
	case class != signed && class != unsigned || factor.ScaleFactor != "" || factor.NoAddress || !factor.Access.Readable():
		return refuse("must be a readable integer with an address, and no scale factor of its own")
	case factor.Formula != nil && len(factor.Formula.names) > 0:
		return refuse("has a formula, which must then be a constant")
	case !p.Access.Readable():
		span = factor.Range()
	case factor.Address.Table != table || span.Count > table.MaxRead():
		return refuse("is too far away to be read in the same request")
	case m.tables[table].forbids(span):
		return refuse("is beyond a reserved or write-only register, so it cannot be read in the same request")
	}
	if factor.Formula != nil {
		m.constants[at] = new(Evaluator).Evaluate(factor, nil).Value
	}
	m.factors[i], m.spans[i] = at, span
	return nil
}

// Incomplete returns why the device may have points that the map lacks, or "".
func (m *Map) Incomplete() string { return m.incomplete }

// AsIncomplete returns a copy of m whose [Map.Incomplete] gives a reason.
func (m *Map) AsIncomplete(why string) *Map {
	marked := *m
	marked.incomplete = why
	return &marked
}

// Len returns the number of points, reserved ranges included.
func (m *Map) Len() int { return len(m.points) }

// Point returns point i, which must not be changed.
func (m *Map) Point(i int) *Point { return &m.points[i] }

// All yields each index and its point, which must not be changed.
func (m *Map) All() iter.Seq2[int, *Point] {
	return func(yield func(int, *Point) bool) {
		for i := range m.points {
			if !yield(i, &m.points[i]) {
				return
			}
		}
	}
}

// Span returns what one read must cover for point i: the point, its scale factor and all
// between them. For a write-only point with a scale factor, it is the scale factor alone.
// It is empty for a point with no address.
func (m *Map) Span(i int) Range { return m.spans[i] }

// Unlisted returns the parts of r that are in no point: what a read of r takes in
// without the map's word that it is safe to.
func (m *Map) Unlisted(r Range) []Range {
	var ranges []Range
	for _, in := range subtract(intervalOf(r), m.tables[r.Start.Table].listed) {
		ranges = append(ranges, rangeOf(r.Start.Table, in.start, in.end))
	}
	return ranges
}

// CheckRegisterSize refuses a device that has wide registers (see [modbus.TCP.RegisterSize])
// where the map has points, since a map counts 16 bits at each address.
func (m *Map) CheckRegisterSize(c modbus.Client) error {
	for _, p := range m.All() {
		size := c.RegisterSize(uint16(p.Range().End() - 1))
		if size != 2 && p.Access != Reserved && p.Range().Count > 0 && !p.Address.Table.HasBits() {
			return fmt.Errorf("point %.80q at %v is in registers of %d bytes, and a map needs registers of 2", p.Name, p.Address, size)
		}
	}
	return nil
}
