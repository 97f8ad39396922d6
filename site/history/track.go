//go:build linux

package history

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

// track is what has been recorded of one device.
type track struct {
	layout *Layout
	points []trackedPoint
}

type trackedPoint struct {
	point    *points.Point
	period   time.Duration
	basis    uint64
	recorded time.Time // when its latest reading that is in a record was made
	result   *result   // nil unless it has a formula

	// A counter's level changes whenever its total starts afresh.
	level int64
}

// result is what a formula gave in its latest record. Its time is that of its oldest input, so
// it can change while that stays, and its time can go back.
type result struct {
	time  time.Time
	value points.Value
}

// The levels other than [poll.Reading.Resets].
const (
	noLevel    = -1 // no total has been recorded
	labelLevel = -2 // the latest had a label, such as "overflow", so it may be no total
)

// newTrack starts one that leaves out what was read before a time.
func newTrack(device string, readings []poll.Reading, since time.Time) *track {
	t := &track{layout: layoutOf(device, readings), points: make([]trackedPoint, len(readings))}
	for i, r := range readings {
		t.points[i] = trackedPoint{point: r.Point, period: r.Period, basis: r.Basis, recorded: since, level: noLevel}
		if r.Point.Formula != nil {
			t.points[i].result = &result{}
		}
	}
	return t
}

// goOnFrom takes over from the track of the device's earlier map, since the poller keeps the
// readings and the totals of the points that stay.
func (t *track) goOnFrom(old *track) {
	byName := make(map[string]trackedPoint, len(old.points))
	for _, p := range old.points {
		byName[p.point.Name] = p
	}
	for i := range t.points {
		p := &t.points[i]
		if was, stays := byName[p.point.Name]; stays {
			p.recorded, p.level = was.recorded, was.level
			if p.result != nil && was.result != nil {
				p.result = was.result
			}
		}
	}
}

// leaveOutBefore keeps what was read before now out of all later records.
func (t *track) leaveOutBefore(now time.Time) {
	for i := range t.points {
		t.points[i].recorded = now
		if last := t.points[i].result; last != nil {
			*last = result{}
		}
	}
}

// fits reports whether the device still has the same points, with the same periods and bases.
func (t *track) fits(readings []poll.Reading) bool {
	return slices.EqualFunc(t.points, readings, func(p trackedPoint, r poll.Reading) bool {
		return p.point == r.Point && p.period == r.Period && (p.basis == r.Basis || !r.Point.Counter)
	})
}

// appendData appends the data of a record for a moment, and reports whether it has any reading.
func (t *track) appendData(dst []byte, readings []poll.Reading, moment time.Time) (_ []byte, news bool) {
	dst = append(dst, '[')
	for i := range readings {
		r, p := &readings[i], &t.points[i]
		if i > 0 {
			dst = append(dst, ',')
		}
		if !p.takes(r) {
			dst = append(dst, "null"...)
			continue
		}
		news = true
		dst = appendEntry(dst, r, r.Time.Sub(moment), p.mark(r))
	}
	return append(dst, ']'), news
}

// takes reports whether a reading is new, and then counts it as recorded.
func (p *trackedPoint) takes(r *poll.Reading) bool {
	switch last := p.result; {
	case r.Time.After(p.recorded):
		p.recorded = r.Time
	case last == nil || last.time.IsZero() || last.time.Equal(r.Time) && last.value == r.Value:
		return false
	}
	if p.result != nil {
		*p.result = result{r.Time, r.Value}
	}
	return true
}

// mark returns that of a reading which is about to be recorded.
func (p *trackedPoint) mark(r *poll.Reading) Mark {
	if !r.Point.Counter || r.Quality != poll.Good {
		return ""
	}
	before := p.level
	p.level = int64(r.Resets)
	switch {
	case r.Label != "":
		p.level = labelLevel
		return Reset
	case before == noLevel:
		return First
	case before != p.level:
		return Reset
	}
	return ""
}
