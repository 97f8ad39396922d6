//go:build linux

package host

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
)

// Go's monotonic clock is CLOCK_MONOTONIC, but Go gives only differences. With one
// moment read on both, Now can compute the kernel's time without a system call.
var epoch, kernelEpoch = calibrate()

// calibrate keeps the closest of a few pairs of readings. The kernel's is taken
// second, so what error remains puts Now ahead by some nanoseconds.
func calibrate() (at time.Time, kernel core.Time) {
	closest := time.Duration(core.Never)
	for range 8 {
		var ts unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &ts) // this clock always exists
		if apart := time.Since(before); apart < closest {
			closest, at, kernel = apart, before, core.Time(ts.Nano())
		}
	}
	return at, kernel
}

// Now reads CLOCK_MONOTONIC.
func Now() core.Time { return kernelEpoch + core.Time(time.Since(epoch)) }

// At returns Now, and where t falls on the same clock.
func At(t time.Time) (now, then core.Time) {
	if t != t.Round(0) { // it has a monotonic reading, which Round strips
		return Now(), max(kernelEpoch.Add(t.Sub(epoch)), 0)
	}
	// Only the wall clock places t, and it may have been set since the epoch.
	wall := time.Now()
	now = kernelEpoch + core.Time(wall.Sub(epoch))
	return now, max(now.Add(t.Sub(wall)), 0)
}
