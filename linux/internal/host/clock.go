//go:build linux

package host

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
)

// Clock counts from one moment whose time is known both to Go and as a [core.Time].
type Clock struct {
	epoch   time.Time
	atEpoch core.Time
}

// Monotonic is CLOCK_MONOTONIC. So is Go's monotonic clock, but Go gives only differences.
// With one moment read on both, the kernel's time can be computed without a system call.
var Monotonic = calibrate()

// InBubble is the clock of any synctest bubble, whose time begins with the year 2000. It
// reads a day by then, since the owner takes a time of zero for long ago.
var InBubble = Clock{epoch: time.Date(1999, time.December, 31, 0, 0, 0, 0, time.UTC)}

// calibrate keeps the closest of a few pairs of readings. The kernel's is taken
// second, so what error remains puts Now ahead by some nanoseconds.
func calibrate() (c Clock) {
	closest := time.Duration(core.Never)
	for range 8 {
		var ts unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // this clock always exists
		if apart := time.Since(before); apart < closest {
			closest, c = apart, Clock{before, core.Time(ts.Nano())}
		}
	}
	return c
}

// Now reads CLOCK_MONOTONIC.
func Now() core.Time { return Monotonic.Now() }

// Now reads the clock.
func (c *Clock) Now() core.Time { return c.atEpoch + core.Time(time.Since(c.epoch)) }

// At returns Now, and where t falls on the same clock.
func (c *Clock) At(t time.Time) (now, then core.Time) {
	if t != t.Round(0) { // it has a monotonic reading, which Round strips
		return c.Now(), max(c.atEpoch.Add(t.Sub(c.epoch)), 0)
	}
	// Only the wall clock places t, and it may have been set since the epoch.
	wall := time.Now()
	now = c.atEpoch + core.Time(wall.Sub(c.epoch))
	return now, max(now.Add(t.Sub(wall)), 0)
}
