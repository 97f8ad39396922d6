package points

import (
	"cmp"
	"slices"
	"time"

	"github.com/devsdk/devsdk/proto/modbus"
)

// Read is one request of a plan.
type Read struct {
	Range
	Points []int // the indexes of the due points that it is for
}

// Planner chooses the reads for a map's points. It reuses its memory, so it is not safe
// for concurrent use, and allocates nothing once it has made a plan as large.
type Planner struct {
	m      *Map
	cost   Cost
	bounds [tableCount]bounds
	ties   [tableCount][]interval // where a read that starts would part the inputs of a formula

	reads   []Read
	due     []int  // sorted by span; the reads' Points are slices of it
	misfits []int  // the due points of one table whose own spans break the limits
	steps   []step // of one table
	starts  []int  // the steps at which the next read could start, cheapest first
}

// step is a span that no other contains. The spans within it cost nothing more to read.
// Steps rise in both start and end, so some best plan reads them in consecutive runs.
type step struct {
	interval
	first  int           // its first point, in the table's sorted points
	before time.Duration // the least cost of all earlier steps, and of parting it from them
	from   int           // the step at which the read starts, in the best plan that ends here
}

// NewPlanner returns a planner for a map on a link. It does not keep the limits' slices.
func NewPlanner(m *Map, cost Cost, limits Limits) *Planner {
	p := &Planner{m: m, cost: cost}
	for t := range p.bounds {
		p.bounds[t].set(modbus.Table(t), &m.tables[t], &limits)
	}
	p.findTies()
	return p
}

// findTies leaves out the formulas whose inputs no read could hold.
func (p *Planner) findTies() {
	for _, f := range p.m.formulas.linked {
		t, hull := f.hull.Start.Table, intervalOf(f.hull)
		if !f.scattered && f.hull.Count > 1 && hull.start >= p.bounds[t].lowestStart(hull.end) {
			p.ties[t] = append(p.ties[t], interval{hull.start + 1, hull.end})
		}
	}
	for t := range p.ties {
		p.ties[t] = merge(p.ties[t])
	}
}

// Plan returns the reads that fetch the due points in the least time, by table and
// address. They are valid until the next call. Due has indexes in any order; repeats, and
// points that cannot be read, are left out. It takes time in O(n log n).
//
// Each point is in one read, which contains its [Map.Span]. A span is never divided, so
// one that itself breaks the limits gets a read of just that span. The inputs of a formula
// share a read if the limits allow it, even where that takes longer.
func (p *Planner) Plan(due []int) []Read {
	p.reads, p.due = p.reads[:0], p.due[:0]
	for _, i := range due {
		if point := &p.m.points[i]; point.Access.Readable() && point.Range().Count > 0 {
			p.due = append(p.due, i)
		}
	}
	spans := p.m.spans
	slices.SortFunc(p.due, func(i, j int) int {
		return cmp.Or(compareStarts(spans[i], spans[j]), spans[j].Count-spans[i].Count, i-j)
	})
	for rest := slices.Compact(p.due); len(rest) > 0; {
		table, n := spans[rest[0]].Start.Table, 1
		for n < len(rest) && spans[rest[n]].Start.Table == table {
			n++
		}
		p.planTable(table, rest[:n])
		rest = rest[n:]
	}
	slices.SortFunc(p.reads, func(a, b Read) int { return cmp.Or(compareStarts(a.Range, b.Range), a.Count-b.Count) })
	return p.reads
}

// Widen returns a range that holds a read and also a landmark of its points just before it,
// if the limits allow that and it is quicker than another request. Otherwise it returns the
// read's own range.
func (p *Planner) Widen(r Read) Range {
	t := r.Start.Table
	for _, l := range p.m.points[r.Points[0]].Landmarks {
		mark := l.Range()
		wide := rangeOf(t, int(mark.Start.Offset), max(r.End(), mark.End()))
		if mark.Start.Table != t || mark.Start.Offset > r.Start.Offset || wide.Count > p.bounds[t].maxRead {
			continue
		}
		if p.bounds[t].lowestStart(wide.End()) <= mark.End() && p.cost.Of(wide) <= p.cost.Of(r.Range)+p.cost.Of(mark) {
			return wide
		}
	}
	return r.Range
}

func compareStarts(a, b Range) int {
	return cmp.Or(int(a.Start.Table)-int(b.Start.Table), int(a.Start.Offset)-int(b.Start.Offset))
}

func (p *Planner) planTable(t modbus.Table, due []int) {
	fitting := p.findSteps(t, due)
	p.findCheapest(t)
	for last, end := len(p.steps)-1, fitting; last >= 0; {
		from := p.steps[last].from
		first := &p.steps[from]
		p.reads = append(p.reads, Read{rangeOf(t, first.start, p.steps[last].end), due[first.first:end:end]})
		last, end = from-1, first.first
	}
	for rest := due[fitting:]; len(rest) > 0; {
		span, n := p.m.spans[rest[0]], 1
		for n < len(rest) && p.m.spans[rest[n]] == span {
			n++
		}
		p.reads = append(p.reads, Read{span, rest[:n:n]})
		rest = rest[n:]
	}
}

// findSteps moves the points that break the limits to the end of due, makes steps of the
// others, and returns how many those are.
func (p *Planner) findSteps(t modbus.Table, due []int) (fitting int) {
	p.steps, p.misfits = p.steps[:0], p.misfits[:0]
	for _, i := range due {
		span := intervalOf(p.m.spans[i])
		if span.start < p.bounds[t].lowestStart(span.end) {
			p.misfits = append(p.misfits, i)
			continue
		}
		if len(p.steps) == 0 || span.end > p.steps[len(p.steps)-1].end {
			p.steps = append(p.steps, step{interval: span, first: fitting})
		}
		due[fitting] = i
		fitting++
	}
	copy(due[fitting:], p.misfits)
	return fitting
}

// findCheapest sets each step's from. A read from step i to step j costs a part that
// depends only on i plus a part that depends only on j, and the lowest i that the limits
// allow rises with j. So the best i is the minimum of a sliding window, which a queue of
// rising costs gives in constant time on average.
func (p *Planner) findCheapest(t modbus.Table) {
	each := p.cost.each(t)
	startCost := func(i int) time.Duration { return p.steps[i].before - each*time.Duration(p.steps[i].start) }
	var total time.Duration
	queue, head := p.starts[:0], 0
	for j := range p.steps {
		s := &p.steps[j]
		s.before = total
		if j > 0 && len(overlapping(interval{s.start, s.start + 1}, p.ties[t])) > 0 {
			s.before += p.cost.Request + each*time.Duration(t.MaxRead()) // more than parting can save
		}
		for len(queue) > head && startCost(queue[len(queue)-1]) > startCost(j) {
			queue = queue[:len(queue)-1]
		}
		queue = append(queue, j)
		for lowest := p.bounds[t].lowestStart(s.end); p.steps[queue[head]].start < lowest; {
			head++
		}
		s.from = queue[head]
		total = startCost(s.from) + p.cost.Request + each*time.Duration(s.end)
	}
	p.starts = queue
}
