//go:build linux

package poll

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
)

// A refused read is split until its parts are answered, so that the same cycle still reads
// every point that can be read. Trials then find out why it was refused. A refusal by
// silence costs about three timeouts, so the trials are chosen to be refused seldom.

// How many refusals in a row of a point by itself take it out of the plan.
const (
	exceptionsToIsolate = 2
	silencesToIsolate   = 3
	slipsToIsolate      = 4 // a value that changes between two reads can look like one
)

// refused ends a step that the device has refused. A point that is refused so many times
// is isolated.
func (j *modbusJob) refused(err error, times int, now time.Time) {
	d, s := j.unit, j.step
	switch {
	case s.then != nil:
		s.then(points.Block{}, err, now)
	case j.canSplit():
		j.split(s.Read)
	case s.refusals+1 < times:
		j.extra = append(j.extra, step{Read: s.Read, refusals: s.refusals + 1})
	default:
		d.plans.record(&finding{kind: foundRefused, read: s.Range, points: s.Points, err: err}, s.took, now)
		for _, i := range s.Points {
			d.fail(i, Refused, err, now)
		}
		d.announceChanges()
	}
	j.advance(now)
}

// canSplit reports whether some of the step's points could have a shorter read.
func (j *modbusJob) canSplit() bool {
	m, s := j.unit.config.Map, &j.step
	return s.then == nil && slices.ContainsFunc(s.Points, func(i int) bool { return m.Span(i) != s.Range })
}

// split replaces a refused read by its halves. The search for the cause follows them, since
// a limit on length would spare the cycle's other reads.
func (j *modbusJob) split(r points.Read) {
	plans, half := &j.unit.plans, len(r.Points)/2
	j.extra = append(j.extra, j.searchPrefixes(r.Points, 1, len(r.Points)))
	j.push(plans.hull(r.Points[:half]), plans.hull(r.Points[half:]))
}

// searchPrefixes returns the next trial in a binary search for the shortest refused read
// that begins as a refused read of all did. The first good points can be read together, and
// the first bad cannot. The search is dropped if another finding already parts them.
func (j *modbusJob) searchPrefixes(all []int, good, bad int) step {
	n := (good + bad + 1) / 2
	read := points.Read{Range: j.unit.plans.hull(all[:n]).Range, Points: all[:bad]}
	return step{Read: read, then: func(_ points.Block, refusal error, now time.Time) {
		switch {
		case n < bad && refusal == nil:
			j.extra = append(j.extra, j.searchPrefixes(all, n, bad))
		case n < bad:
			j.extra = append(j.extra, j.searchPrefixes(all, good, n))
		case refusal != nil: // for the second time, so it was no passing fault
			j.explain(read.Range, all[n-2:n], now)
		}
	}}
}

// explain decides why a read is refused that would be answered without its last point. It
// is too long, unless a read as long has worked or its last two points are refused too.
func (j *modbusJob) explain(r points.Range, lastTwo []int, now time.Time) {
	plans := &j.unit.plans
	pair := plans.hull(lastTwo)
	if pair.Range == r || r.Count <= plans.longest[r.Start.Table] {
		j.recordBoundary(r, lastTwo[1], now)
		return
	}
	took := j.step.took
	j.extra = append(j.extra, step{Read: pair, then: func(_ points.Block, refusal error, now time.Time) {
		if refusal != nil {
			j.recordBoundary(pair.Range, lastTwo[1], now)
		} else {
			plans.record(&finding{kind: foundTooLong, read: r}, took, now)
		}
	}})
}

// recordBoundary keeps reads from reaching point i from below, as the refused read did.
func (j *modbusJob) recordBoundary(refused points.Range, i int, now time.Time) {
	plans := &j.unit.plans
	plans.record(&finding{kind: foundBoundary, read: refused, boundary: plans.m.Span(i).Start.Offset}, j.step.took, now)
}
