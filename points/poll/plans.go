//go:build linux

package poll

import (
	"math/bits"
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	// maxCachedPlans bounds the sets of jobs, due together, whose plans are kept.
	maxCachedPlans = 32

	// fullTrust is how many cycles in a row a read that has worked may go unanswered before
	// the read itself is suspected.
	fullTrust = 2
)

// plans chooses a device's reads, within the limits that were stated and those that have
// been found.
type plans struct {
	m      *points.Map
	stated points.Limits
	cost   costModel

	refused   findings // of points
	limits    findings // of boundaries and lengths
	isRefused map[int]bool
	gaps      gaps
	longest   [modbus.Discrete + 1]int // good read in each table

	version uint32 // rises when earlier plans may no longer do
	cache   []cachedPlan
	planner *points.Planner // for this version, or nil
	rereads rereads         // likewise
}

type cachedPlan struct {
	jobs  jobSet
	reads [][]plannedRead // by job
}

type plannedRead struct {
	points.Read
	version uint32
	trust   int8
	far     farSide

	// widened also takes in a landmark. It is asked for until it has been refused so many
	// times in a row.
	widened   points.Range
	widenings int8
}

// suspect reports whether silence may be the device's way of refusing r, which is nil for
// a read outside the plan.
func (r *plannedRead) suspect() bool { return r == nil || r.trust == 0 }

func newPlans(c *Config, cost costModel) plans {
	p := plans{m: c.Map, stated: points.Limits{MaxGap: points.AnyGap}, cost: cost, isRefused: map[int]bool{}}
	p.gaps.known = map[points.Range]gap{}
	p.refused.pace, p.limits.pace = refusedPace, limitsPace
	if c.Limits != nil {
		p.stated = cloneLimits(*c.Limits)
	}
	return p
}

func cloneLimits(l points.Limits) points.Limits {
	for t := range l.Tables {
		own := &l.Tables[t]
		own.Holes, own.Boundaries = slices.Clone(own.Holes), slices.Clone(own.Boundaries)
	}
	return l
}

// forJobs returns the best reads for all the points of some jobs. Each read is given to
// the quickest job that has a point in it.
func (p *plans) forJobs(jobs jobSet, d *Device, now time.Time) [][]plannedRead {
	p.review(now)
	for i := range p.cache {
		if p.cache[i].jobs == jobs {
			return p.cache[i].reads
		}
	}
	due := d.pointsOf(jobs)
	for _, r := range p.newPlanner(true).Plan(p.unrefused(due)) {
		p.gaps.want(p.m, r)
	}
	reads := make([][]plannedRead, bits.Len64(uint64(jobs)))
	for _, r := range p.forPoints(due) {
		quickest := maxPeriods
		for _, i := range r.Points {
			quickest = min(quickest, (d.jobsOf(i) & jobs).first())
		}
		reads[quickest] = append(reads[quickest], p.prepare(r))
	}
	if len(p.cache) == maxCachedPlans {
		p.cache = slices.Delete(p.cache, 0, 1)
	}
	p.cache, p.planner = append(p.cache, cachedPlan{jobs, reads}), nil // a steady poll needs no planner
	return reads
}

// prepare takes a read that forPoints has just given.
func (p *plans) prepare(r points.Read) plannedRead {
	return plannedRead{Read: r, version: p.version, far: p.findFarSide(r), widened: p.planner.Widen(r), widenings: fullTrust}
}

// review drops the plans if what they rest on has changed with time.
func (p *plans) review(now time.Time) {
	g := &p.gaps
	forgot := g.doubted && !now.Before(g.forgetAt) && g.forget(now)
	if forgot || g.retry(now) || p.cost.adjust() {
		p.outdate()
	}
}

// forPoints returns the best reads for those of the points that are not refused.
func (p *plans) forPoints(due []int) []points.Read {
	if p.planner == nil {
		p.planner = p.newPlanner(false)
	}
	reads := slices.Clone(p.planner.Plan(p.unrefused(due)))
	for i := range reads {
		reads[i].Points = slices.Clone(reads[i].Points)
	}
	return reads
}

// farSideOf returns what must confirm a step, if its read crosses a gap that is not proved.
func (p *plans) farSideOf(s *step) farSide {
	if s.planned != nil && s.planned.version == p.version {
		return s.planned.far
	}
	return p.findFarSide(s.Read)
}

// findFarSide relies on the planner: a read that has such a gap is just one span.
func (p *plans) findFarSide(r points.Read) farSide {
	return farSideOf(p.m, r.Points[0], p.gaps.unproved(p.m, p.m.Span(r.Points[0])))
}

func (p *plans) unrefused(due []int) []int {
	return slices.DeleteFunc(slices.Clone(due), func(i int) bool { return p.isRefused[i] })
}

// newPlanner returns one for the limits that are known. A hopeful one also crosses the gaps
// that have yet to be tried, which shows the trials that are worth making.
func (p *plans) newPlanner(hopeful bool) *points.Planner {
	limits := cloneLimits(p.stated)
	p.gaps.closed(&limits, p.m, hopeful)
	for _, f := range p.refused.findings {
		own := &limits.Tables[f.read.Start.Table]
		own.Holes = append(own.Holes, p.m.Point(f.points[0]).Range())
	}
	for _, f := range p.limits.findings {
		switch own := &limits.Tables[f.read.Start.Table]; {
		case f.kind == foundBoundary:
			own.Boundaries = append(own.Boundaries, f.boundary)
		case own.MaxRead == 0 || f.read.Count <= own.MaxRead:
			own.MaxRead = f.read.Count - 1
		}
	}
	return points.NewPlanner(p.m, p.cost.Cost, limits)
}

func (p *plans) outdate() {
	p.version++
	p.cache, p.planner, p.rereads = nil, nil, nil
}

func (p *plans) wasRead(r points.Range) {
	p.longest[r.Start.Table] = max(p.longest[r.Start.Table], r.Count)
}

// hull returns the one read that holds some points, which are in order of address.
func (p *plans) hull(due []int) points.Read {
	r := points.Read{Range: p.m.Span(due[0]), Points: due}
	for _, i := range due[1:] {
		r.Count = max(r.Count, p.m.Span(i).End()-int(r.Start.Offset))
	}
	return r
}
