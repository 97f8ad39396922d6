package points_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/internal/testalloc"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// problem is something to plan. Its methods state the rules address by address, and share
// nothing with the planner.
type problem struct {
	m      *points.Map
	cost   points.Cost
	limits points.Limits
	due    []int
}

const problemSize = 40 // addresses

func drawProblem(t *rapid.T) problem {
	base := rapid.SampledFrom([]int{0, 65536 - problemSize}).Draw(t, "base")
	address := func() modbus.Address {
		table := rapid.SampledFrom([]modbus.Table{modbus.Holding, modbus.Holding, modbus.Holding, modbus.Coil}).Draw(t, "table")
		return modbus.Address{Table: table, Offset: uint16(base + rapid.IntRange(0, problemSize-6).Draw(t, "offset"))}
	}
	list := make([]points.Point, rapid.IntRange(4, 11).Draw(t, "points"))
	for i := range list {
		p := &list[i]
		p.Name, p.Address = strconv.Itoa(i), address()
		p.Access = rapid.SampledFrom([]points.Access{0, 0, 0, 0, 0, points.ReadWrite, points.WriteOnly, points.Reserved}).Draw(t, "access")
		if p.Address.Table == modbus.Holding {
			p.Type = rapid.SampledFrom([]points.Type{points.Int16, points.Int32, points.Int64}).Draw(t, "type")
		}
	}
	for range 3 {
		p := &list[rapid.IntRange(0, len(list)-1).Draw(t, "scaled")]
		p.ScaleFactor = strconv.Itoa(rapid.IntRange(0, len(list)-1).Draw(t, "factor"))
		if _, err := points.NewMap(list); err != nil {
			p.ScaleFactor = ""
		}
	}
	duration := func(name string, most int) time.Duration { return time.Duration(rapid.IntRange(0, most).Draw(t, name)) }
	p := problem{
		m:      newMap(t, list...),
		cost:   points.Cost{Request: duration("request", 60), Register: duration("register", 6), Bit: duration("bit", 6)},
		limits: points.Limits{MaxRead: rapid.IntRange(0, 30).Draw(t, "max read"), MaxGap: rapid.IntRange(-1, 12).Draw(t, "max gap")},
		due:    rapid.SliceOfN(rapid.IntRange(0, len(list)-1), 0, 30).Draw(t, "due"),
	}
	p.limits.Tables[modbus.Holding].MaxRead = rapid.IntRange(0, 30).Draw(t, "learned max read")
	for range rapid.IntRange(0, 2).Draw(t, "learned") {
		a := address()
		if own := &p.limits.Tables[a.Table]; rapid.Bool().Draw(t, "hole") {
			own.Holes = append(own.Holes, points.Range{Start: a, Count: rapid.IntRange(1, 3).Draw(t, "size")})
		} else {
			own.Boundaries = append(own.Boundaries, a.Offset)
		}
	}
	return p
}

// at reports whether any point, and whether a readable one, is at an address.
func (p problem) at(t modbus.Table, offset int) (listed, readable bool) {
	for _, point := range p.m.All() {
		if r := point.Range(); r.Start.Table == t && int(r.Start.Offset) <= offset && offset < r.End() {
			listed, readable = true, readable || point.Access.Readable()
		}
	}
	return listed, readable
}

func (p problem) allows(r points.Range) bool {
	own, gap := p.limits.Tables[r.Start.Table], 0
	if p.limits.MaxRead > 0 && r.Count > p.limits.MaxRead || own.MaxRead > 0 && r.Count > own.MaxRead {
		return false
	}
	for offset := int(r.Start.Offset); offset < r.End(); offset++ {
		listed, readable := p.at(r.Start.Table, offset)
		if gap++; listed {
			gap = 0
		}
		inHole := slices.ContainsFunc(own.Holes, func(h points.Range) bool { return int(h.Start.Offset) <= offset && offset < h.End() })
		crosses := offset > int(r.Start.Offset) && slices.Contains(own.Boundaries, uint16(offset))
		if inHole || crosses || listed && !readable || p.limits.MaxGap >= 0 && gap > p.limits.MaxGap {
			return false
		}
	}
	return true
}

// optimum tries every way to share out the spans among reads.
func (p problem) optimum(spans []points.Range) time.Duration {
	const never = time.Duration(math.MaxInt32)
	one := make([]time.Duration, 1<<len(spans)) // the cost of one read for a subset
	best := slices.Clone(one)
	for set := 1; set < len(one); set++ {
		start, end, tables := math.MaxInt, 0, map[modbus.Table]bool{}
		var r points.Range
		for i, s := range spans {
			if set>>i&1 != 0 {
				start, end, tables[s.Start.Table] = min(start, int(s.Start.Offset)), max(end, s.End()), true
				r = points.Range{Start: modbus.Address{Table: s.Start.Table, Offset: uint16(start)}, Count: end - start}
			}
		}
		if one[set], best[set] = never, never; len(tables) == 1 && p.allows(r) {
			one[set] = p.cost.Of(r)
		}
		for part := set; part > 0; part = (part - 1) & set {
			best[set] = min(best[set], one[part]+best[set&^part])
		}
	}
	return best[len(best)-1]
}

func TestThePlanEqualsABruteForceOptimum(t *testing.T) {
	for range 10 {
		rapid.Check(t, checkPlan)
	}
}

func checkPlan(t *rapid.T) {
	p := drawProblem(t)
	var (
		wanted, got []int
		fitting     []points.Range
		want, total time.Duration
	)
	misfits := map[points.Range]bool{}
	for i, point := range p.m.All() {
		if !slices.Contains(p.due, i) || !point.Access.Readable() {
			continue
		}
		wanted = append(wanted, i)
		if span := p.m.Span(i); p.allows(span) {
			fitting = append(fitting, span)
		} else if !misfits[span] {
			misfits[span], want = true, want+p.cost.Of(span)
		}
	}
	planner := points.NewPlanner(p.m, p.cost, p.limits)
	planner.Plan(wanted) // so that the plan below reuses memory
	for _, read := range planner.Plan(p.due) {
		for _, i := range read.Points {
			require.True(t, read.Contains(p.m.Span(i)))
			require.True(t, p.allows(read.Range) || read.Range == p.m.Span(i), "%v breaks the limits", read.Range)
		}
		got, total = append(got, read.Points...), total+p.cost.Of(read.Range)
	}
	require.ElementsMatch(t, wanted, got)
	require.Equal(t, want+p.optimum(fitting), total)
}

// spread returns a map of n points, and their indexes out of order.
func spread(t testing.TB, n, stride int, table modbus.Table) (*points.Map, []int) {
	list, due := make([]points.Point, n), make([]int, n)
	for i := range list {
		list[i] = points.Point{Name: strconv.Itoa(i), Address: modbus.Address{Table: table, Offset: uint16(i * stride)}}
		due[i] = i * 7919 % n
	}
	return newMap(t, list...), due
}

var serial = points.SerialCost(9600, 11, 10*time.Millisecond)

func TestAWholeTableTakesTheLongestReads(t *testing.T) {
	for table, most := range map[modbus.Table]int{modbus.Input: 125, modbus.Discrete: 2000} {
		m, due := spread(t, 65536, 1, table)
		reads := points.NewPlanner(m, serial, points.Limits{MaxRead: 5000}).Plan(due)
		assert.Len(t, reads, 65536/most+1)
		assert.Equal(t, 65536, reads[len(reads)-1].End())
	}
}

func TestSerialCostIsTheTimeOnTheWire(t *testing.T) {
	// Ten registers: 8 + 25 characters and two gaps, at 10 bits each.
	ten := points.Range{Count: 10}
	assert.Equal(t, (33+7)*time.Millisecond+time.Second, points.SerialCost(10000, 10, time.Second).Of(ten))
	assert.Equal(t, (3300+3500)*time.Microsecond, points.SerialCost(100000, 10, 0).Of(ten))
}

func TestPlanningAgainAllocatesNothing(t *testing.T) {
	m, due := spread(t, 1000, 3, modbus.Holding)
	limits := points.Limits{MaxGap: 2}
	limits.Tables[modbus.Holding].Holes = []points.Range{{Start: holding(30), Count: 5}}
	planner := points.NewPlanner(m, serial, limits)
	testalloc.None(t, 5, "Plan", func() {
		planner.Plan(due)
		planner.Plan(due[:100])
	})
}

func BenchmarkPlan(b *testing.B) {
	for _, n := range []int{1000, 10000, 65536} {
		m, due := spread(b, n, 1, modbus.Holding)
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				points.NewPlanner(m, serial, points.Limits{}).Plan(due)
			}
		})
	}
}
