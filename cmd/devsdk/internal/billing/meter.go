//go:build linux

package billing

import (
	"time"

	"github.com/devsdk/devsdk/internal/counting"
	"github.com/devsdk/devsdk/site/history"
)

// All that a meter remembers expires. So its verdicts are the same wherever the reading of a
// history began, if that was at least lookBack earlier.
const (
	// A level that did not follow from the total before is in doubt while it stands still.
	// The poller accepts one after the same time. Zero is what a sleeping device shows, so
	// that stays in doubt for as long as the total before is remembered.
	levelDoubted = 15 * time.Minute
	memory       = day

	// lookBack adds the two hours that teach the pace, and the intervals that give the spacing.
	lookBack = memory + 2*time.Hour + 4*longestInterval
)

// meter holds each good total of a counter against the one before.
type meter struct {
	last sample // its point is nil before the first

	// What the meter has been seen to count in the hour of last, and in the hour before.
	pace, earlierPace counting.Pace

	// These are for the level of last. If the total came to it by a fall or a reset, the step
	// away is checked for longer than the level itself is in doubt.
	doubtedUntil, unprovenUntil time.Time
}

// follow takes the next good reading, and returns why it does not continue the one before.
func (m *meter) follow(s *sample, spacing time.Duration) hole {
	if m.last.point == nil {
		m.moveTo(s)
		return ""
	}
	elapsed := s.newest().Sub(m.last.at)
	resumed := s.mark == history.First || s.at.Sub(m.last.at) > spacing+spacing/2
	fault := m.judge(s, resumed)
	if s.total != m.last.total {
		m.doubtedUntil, m.unprovenUntil = time.Time{}, time.Time{}
	}
	if fault == holeFell || fault == holeReset {
		m.unprovenUntil = m.last.at.Add(memory)
	}
	if resumed && (fault == holeFell || fault == holeJumped) {
		m.doubtedUntil = m.last.at.Add(memory)
		if s.total != 0 {
			m.doubtedUntil = earlier(m.doubtedUntil, s.at.Add(levelDoubted))
		}
	}
	rise := counting.Rise(m.last.total, s.total)
	ordinary := !resumed && s.mark == "" && m.last.mark == "" && elapsed > 0 && sameScale(m.last.point, s.point) && fault != holeOtherBasis
	m.moveTo(s)
	if ordinary {
		m.pace.Saw(rise / elapsed.Seconds())
	}
	return fault
}

func (m *meter) judge(s *sample, resumed bool) hole {
	// The poller accepts any first total, and any that stays. It is then generous with the step
	// away from it.
	unproven := m.last.mark == history.First || m.last.total == 0 || s.at.Before(m.unprovenUntil)
	switch {
	case s.id < m.last.id:
		return holeDisorder
	case m.last.point.Origin != s.point.Origin:
		return holeOtherMeter
	case !sameScale(m.last.point, s.point):
		return holeRedefined
	case m.last.point.Basis != s.point.Basis:
		return holeOtherBasis
	case s.mark == history.Reset:
		return holeReset
	case counting.Rise(m.last.total, s.total) < 0:
		return holeFell
	case (resumed || unproven) && !m.allows(s):
		return holeJumped
	}
	return ""
}

func (m *meter) allows(s *sample) bool {
	elapsed := max(s.newest().Sub(m.last.at), time.Second)
	return m.pace.Allows(m.last.total, s.total, elapsed) || m.earlierPace.Allows(m.last.total, s.total, elapsed)
}

// moveTo makes a reading the last, and forgets any pace that is too old for it.
func (m *meter) moveTo(s *sample) {
	hours := s.recorded.Truncate(time.Hour).Sub(m.last.recorded.Truncate(time.Hour))
	switch {
	case m.last.point == nil || !sameScale(m.last.point, s.point) || hours > time.Hour:
		m.pace = counting.NewPace(s.point.Units, s.point.Resolution)
		m.earlierPace = m.pace
	case hours == time.Hour:
		m.earlierPace = m.pace
		m.pace = counting.NewPace(s.point.Units, s.point.Resolution)
	}
	m.last = *s
}

// doubted reports whether the last total may be garbage.
func (m *meter) doubted() bool { return m.last.at.Before(m.doubtedUntil) }

func sameScale(a, b *history.Point) bool {
	return a.Counter == b.Counter && a.Units == b.Units && a.Resolution == b.Resolution && a.Origin == b.Origin
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
