//go:build linux

package poll

import (
	"cmp"
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// A gap is a run of addresses that the map does not list. Reading across one saves a request,
// but the device may refuse that, or leave out the addresses that it lacks, so that the
// values behind them move up. So a gap is crossed only once a trial has proved it harmless.

var gapsPace = pace{10 * time.Second, time.Hour}

// gaps is what is known of a device's gaps.
type gaps struct {
	known  map[points.Range]gap
	wanted []*crossing // which await a trial; the last goes first

	// A round of trials ends when none is wanted. Those that failed are in the next.
	wasted  time.Duration // on such trials in this round
	pause   time.Duration
	retryAt time.Time // zero unless one has failed

	// After a short break the proofs are doubted. They are made again as soon as that keeps to
	// a fiftieth of the time.
	doubted  bool
	proving  time.Duration // how long they took
	forgetAt time.Time
}

type gap struct {
	state  gapState
	lively bool // as in a comparison
}

type gapState uint8

const (
	gapUntried gapState = iota
	gapWanted
	gapProved
	gapFailed
)

// crossing is the place between two ranges that a better plan would read together.
type crossing struct {
	before points.Range
	behind []points.Range // the rest of that read, in order
	gaps   []points.Range // those between them that are not proved
}

// closed adds to some limits the gaps that no read may cross, unless all goes well with
// those that have yet to be tried.
func (g *gaps) closed(limits *points.Limits, m *points.Map, hopeful bool) {
	for t := range limits.Tables {
		own, table := &limits.Tables[t], points.Range{Start: modbus.Address{Table: modbus.Table(t)}, Count: 1 << 16}
		for _, r := range m.Unlisted(table) {
			if state := g.known[r].state; state == gapFailed || state != gapProved && !hopeful {
				own.Holes = append(own.Holes, r)
			}
		}
	}
}

// want queues the trials that a read would need.
func (g *gaps) want(m *points.Map, read points.Read) {
	if len(m.Unlisted(read.Range)) == 0 {
		return
	}
	needed := rangesOf(m, read.Points)
	before := needed[0]
	for k, r := range needed {
		between := rangeFrom(before.Start.Table, before.End(), int(r.Start.Offset))
		if c := g.newCrossing(m, between); c != nil {
			c.before, c.behind = before, needed[k:]
			g.wanted = append(g.wanted, c)
		}
		if r.End() > before.End() {
			before = r
		}
	}
}

// newCrossing returns nil if none of the gaps in a range is untried.
func (g *gaps) newCrossing(m *points.Map, between points.Range) *crossing {
	if between.Count <= 0 {
		return nil
	}
	unproved := g.unproved(m, between)
	if !slices.ContainsFunc(unproved, func(r points.Range) bool { return g.known[r].state == gapUntried }) {
		return nil
	}
	for _, r := range unproved {
		g.known[r] = gap{gapWanted, g.known[r].lively}
	}
	return &crossing{gaps: unproved}
}

func (g *gaps) unproved(m *points.Map, within points.Range) []points.Range {
	return slices.DeleteFunc(m.Unlisted(within), func(r points.Range) bool { return g.known[r].state == gapProved })
}

// decide records the end of a trial.
func (g *gaps) decide(c *crossing, proved, lively bool, took time.Duration, now time.Time) {
	g.wanted = slices.DeleteFunc(g.wanted, func(other *crossing) bool { return other == c })
	state := gapProved
	if proved {
		g.proving += took
	} else {
		state = gapFailed
		g.wasted += took
		g.retryAt = now.Add(max(g.pause, gapsPace.first, retestShare*g.wasted))
	}
	for _, r := range c.gaps {
		g.known[r] = gap{state, lively}
	}
}

// retry begins another round if it is time, and reports whether it did.
func (g *gaps) retry(now time.Time) bool {
	if g.retryAt.IsZero() || now.Before(g.retryAt) {
		return false
	}
	g.pause = min(2*max(g.pause, gapsPace.first), gapsPace.longest)
	g.wasted, g.retryAt = 0, time.Time{}
	return g.reopen(gapFailed)
}

// forget drops the proofs, for a device that may be another one now. It reports whether
// there were any.
func (g *gaps) forget(now time.Time) bool {
	g.doubted = false
	if !g.reopen(gapProved) {
		return false
	}
	g.forgetAt, g.proving = now.Add(retestShare*g.proving), 0
	return true
}

// reopen makes the gaps in some state untried, and reports whether there were any.
func (g *gaps) reopen(state gapState) (some bool) {
	for r, known := range g.known {
		if known.state == state {
			g.known[r], some = gap{gapUntried, known.lively}, true
		}
	}
	return some
}

// rangesOf returns those of some points and their scale factors, in order of address.
func rangesOf(m *points.Map, indexes []int) (ranges []points.Range) {
	for _, i := range indexes {
		ranges = append(ranges, m.Point(i).Range())
		if factor := factorOf(m, i); factor != nil {
			ranges = append(ranges, factor.Range())
		}
	}
	slices.SortFunc(ranges, func(a, b points.Range) int { return cmp.Compare(a.Start.Offset, b.Start.Offset) })
	return ranges
}

// factorOf returns the scale factor of point i, or nil.
func factorOf(m *points.Map, i int) *points.Point {
	name := m.Point(i).ScaleFactor
	if name == "" {
		return nil
	}
	factor, _ := m.Index(name) // the map has checked it
	return m.Point(factor)
}

func rangeFrom(t modbus.Table, start, end int) points.Range {
	return points.Range{Start: modbus.Address{Table: t, Offset: uint16(start)}, Count: end - start}
}
