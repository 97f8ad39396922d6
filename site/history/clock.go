//go:build linux

package history

import (
	"time"
)

// ClockStep says that the time of day was set while a history ran.
type ClockStep struct {
	// Since and Until bound the times that are in doubt. A step within a day of the start,
	// or of another step, is taken to show that the clock was wrong all that while.
	Since, Until time.Time

	Size time.Duration // negative if the clock was put back
}

// leastStep is far above what scheduling could put between the readings of the two clocks.
const leastStep = time.Second

// clock holds the time of day against the monotonic clock.
type clock struct {
	timeOfDay func(time.Time) time.Time // which a test replaces

	// Both clocks at the start or at the latest step, and at the latest look.
	set, seen instant
}

type instant struct{ steady, wall time.Time }

func systemTimeOfDay(t time.Time) time.Time { return t.Round(0) }

func newClock(timeOfDay func(time.Time) time.Time) clock {
	now := time.Now()
	start := instant{now, timeOfDay(now)}
	return clock{timeOfDay: timeOfDay, set: start, seen: start}
}

// look reads both clocks. The step's size is zero unless there was one since the last look.
func (c *clock) look() (now instant, step ClockStep) {
	now.steady = time.Now()
	now.wall = c.timeOfDay(now.steady)
	expected := c.seen.wall.Add(now.steady.Sub(c.seen.steady))
	c.seen = now
	size := now.wall.Sub(expected)
	if size.Abs() < leastStep {
		return now, ClockStep{}
	}
	step = ClockStep{Since: expected, Until: expected, Size: size}
	if now.steady.Sub(c.set.steady) < day {
		step.Since = c.set.wall
	}
	if now.wall.Before(step.Since) { // these times will come twice
		step.Since = now.wall
	}
	c.set = now
	return now, step
}
