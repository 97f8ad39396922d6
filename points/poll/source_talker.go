//go:build linux

package poll

import "time"

// talker is what is known of a source that talks by itself. Such a source stays in Read and
// ends its own cycles. A job that takes every one of them is never waited for. A slower job
// starts when it is due, as any does, and ends with the source's next cycle.
type talker struct {
	talks    bool            // it has called [Sink.Talks]
	interval time.Duration   // between its cycles
	asked    []time.Duration // by job, the period that it would have with no interval
}

func (t *talker) takesEveryCycle(j *job) bool {
	return t.talks && j.period <= t.interval
}

// listen is [Sink.Talks].
func (d *sourceDevice) listen(interval time.Duration, now time.Time) {
	d.talks, d.interval = true, interval
	d.setPeriods()
	for n := range d.jobs { // a longer period may have set the time of the next cycle
		j := &d.jobs[n]
		if !j.isOnTheClock() {
			j.due = earlier(j.due, now.Add(j.period))
		}
	}
	d.endTurn(now)
}

func (d *sourceDevice) setPeriods() {
	for n, asked := range d.asked {
		d.jobs[n].period = max(asked, d.interval)
	}
}

// takeCycle stores the entries that some job waits for, and ends the cycles of those jobs.
func (d *sourceDevice) takeCycle(to *Sink, entries []Entry, now time.Time) {
	if d.changed || d.stage != devicePolling {
		return
	}
	d.sourceErr = d.remap.outdated // which is set if its points cannot be used
	var jobs jobSet
	for n := range d.jobs {
		j := &d.jobs[n]
		if j.missed || d.takesEveryCycle(j) {
			j.state, j.missed = jobReading, false
		}
		if j.state == jobReading {
			jobs |= 1 << n
		}
	}
	if jobs == 0 {
		return
	}
	for _, e := range entries {
		if to.takes(e.Point) && d.points[e.Point].job != notPolled && d.jobsOf(e.Point)&jobs != 0 {
			to.enter(e, now)
		}
	}
	clear(to.given)
	d.endCycles(jobs, now)
	if d.stage != devicePolling {
		d.cancel()
	}
	d.scheduler.serve(now) // which sets the alarm for the slower jobs
}
