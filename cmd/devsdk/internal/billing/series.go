//go:build linux

package billing

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site/history"
)

// series follows one point of one device, and chooses its reading for each boundary.
type series struct {
	device string
	point  *history.Point // as its newest layout has it

	spacing spacing
	meter   meter
	period  stretch   // which the latest reading is in
	latest  time.Time // of a good reading
	faults  faults

	// The highest ID of a recent record, and that record's time.
	highestID int64
	highestAt time.Time

	// edges are for the boundaries whose periods are not yet printed, which are a few at most.
	edges []edge
}

// faults counts the totals that did not continue the one before. Two totals can be subtracted
// if the count is the same at both.
type faults struct {
	count  int
	latest hole
}

// edge is the reading that stands for a boundary.
type edge struct {
	sample
	boundary  time.Time
	tolerance time.Duration
	faults    faults // up to and including this reading
	doubted   bool
	twice     bool // the clock was put back, and showed its time in two runs

	// A first total awaits the next reading, which must confirm it by this time.
	awaiting  bool
	confirmBy time.Time
}

func (e *edge) distance() time.Duration { return e.distanceFrom(e.boundary) }

func (e *edge) trusted() bool { return !e.doubted && !e.awaiting }

// add takes the next reading. Boundaries before first are of no interest.
func (s *series) add(c calendar, first time.Time, r *sample) {
	s.spacing.add(r)
	twice := s.checkOrder(r)
	var fault hole
	if r.good() {
		s.latest = later(s.latest, r.at)
		fault = s.meter.follow(r, s.spacing.current())
	}
	if fault != "" {
		s.faults = faults{s.faults.count + 1, fault}
	}
	if r.good() || r.quality == poll.Invalid { // which is what the poller makes of a total that does not follow
		s.confirm(r, r.good() && fault == "")
	}

	if r.at.Before(s.period.from) || !r.at.Before(s.period.to) {
		s.period = c.periodAt(r.at)
	}
	boundary := s.period.from
	if s.period.to.Sub(r.at) < r.at.Sub(boundary) {
		boundary = s.period.to
	}
	tolerance := c.tolerance(s.spacing.current())
	if boundary.Before(first) || r.distanceFrom(boundary) > tolerance || r.recorded.Sub(r.at).Abs() > c.longestOffset() {
		return
	}
	s.offer(edge{
		sample: *r, boundary: boundary, tolerance: tolerance, faults: s.faults,
		doubted: r.point.Counter && s.meter.doubted(), twice: twice,
		awaiting: r.mark == history.First, confirmBy: r.recorded.Add(c.patience()),
	})
}

// checkOrder reports whether a record was taken before a recent one with an earlier time. The
// two runs then overlap, and neither has a reading that can stand for a boundary.
func (s *series) checkOrder(r *sample) (twice bool) {
	if r.id > s.highestID || r.recorded.Sub(s.highestAt) > longestInterval {
		s.highestID, s.highestAt = r.id, r.recorded
		return false
	}
	for i := range s.edges {
		e := &s.edges[i]
		if e.id > r.id && !r.recorded.After(e.confirmBy) {
			e.twice = true
		}
	}
	return true
}

// confirm decides on a first total by the reading after it.
func (s *series) confirm(next *sample, follows bool) {
	for i := range s.edges {
		e := &s.edges[i]
		if e.awaiting {
			e.awaiting = false
			e.doubted = e.doubted || !follows || next.recorded.After(e.confirmBy)
		}
	}
}

// offer keeps a reading if it is the best so far for its boundary. Of two that are equally
// near, the earlier stays.
func (s *series) offer(e edge) {
	old := s.edgeAt(e.boundary)
	switch {
	case old == nil:
		s.edges = append(s.edges, e)
	case e.good() && !old.good(), e.good() == old.good() && e.distance() < old.distance():
		*old = e
	}
}

// edgeAt returns nil if no reading is near enough.
func (s *series) edgeAt(boundary time.Time) *edge {
	i := slices.IndexFunc(s.edges, func(e edge) bool { return e.boundary.Equal(boundary) })
	if i < 0 {
		return nil
	}
	return &s.edges[i]
}

func (s *series) dropEdgesBefore(boundary time.Time) {
	s.edges = slices.DeleteFunc(s.edges, func(e edge) bool { return e.boundary.Before(boundary) })
}
