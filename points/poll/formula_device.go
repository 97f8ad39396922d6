//go:build linux

package poll

import (
	"context"
	"time"
)

// formulaDevice is the [reader] of a device that has no link, and only formulas. Its cycles
// have nothing to read, and end at once.
type formulaDevice struct{ *Device }

func (d formulaDevice) begin(due jobSet, now time.Time) {
	for n := range due.all {
		d.jobs[n].start(0, now)
	}
	for n := range due.all {
		d.jobs[n].abort(now)
	}
}

func (formulaDevice) plan()                                {}
func (formulaDevice) replan()                              {}
func (formulaDevice) tendMap(time.Time) time.Time          { return time.Time{} }
func (formulaDevice) heldBack(time.Time) (bool, time.Time) { return true, time.Time{} }
func (formulaDevice) send(*job, submitFunc, time.Time)     {}
func (formulaDevice) distrust(bool, time.Time)             {}
func (formulaDevice) cancel()                              {}

func (formulaDevice) checkChange(c Config, change Change) error { return change.Check(c.Map) }

// writeChange always fails, since every point has a formula.
func (d formulaDevice) writeChange(_ context.Context, c Config, change Change) ([]Result, error) {
	return nil, d.checkChange(c, change)
}
