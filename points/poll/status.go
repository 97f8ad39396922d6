//go:build linux

package poll

import (
	"cmp"
	"time"
)

// Status is how the polling of a device is going.
type Status struct {
	// Cycles counts those of the device's shortest period that have ended.
	Cycles uint64

	// Periods has an entry for each period that its points have, shortest first.
	Periods []Period

	// Load is the share of the link's time that the polls of all its devices ask for, going
	// by their latest cycles. Above 1 the link cannot keep up, and periods stretch.
	Load float64

	// LinkErr is set while the link has several devices, and none of them answers.
	LinkErr error

	// SourceErr is why the latest Read of a [Source] failed, until it next gives a value.
	// While a source has no points, nothing else shows that.
	SourceErr error
}

// Period compares how often points should be read with how often they are.
type Period struct {
	Asked time.Duration // zero for back to back
	Real  time.Duration // between the ends of the last two cycles; zero before the second
}

// Status returns the device's periods and its link's load.
func (d *Device) Status() Status {
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	status := Status{Cycles: d.jobs[0].cycles, Periods: make([]Period, len(d.jobs)), Load: s.load(), LinkErr: s.silenceErr, SourceErr: d.sourceErr}
	for n := range d.jobs {
		j := &d.jobs[n]
		status.Periods[n].Asked = j.period
		if j.cycles > 1 {
			status.Periods[n].Real = j.realPeriod
		}
	}
	return status
}

func (s *scheduler) load() (load float64) {
	for _, d := range s.devices {
		for n := range d.jobs {
			j := &d.jobs[n]
			if period := cmp.Or(j.period, j.realPeriod); period > 0 {
				load += j.lastBusy.Seconds() / period.Seconds()
			}
		}
	}
	return load / float64(max(min(s.window, len(s.devices)), 1))
}
