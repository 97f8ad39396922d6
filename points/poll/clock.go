//go:build linux

package poll

import "time"

// This file is about the time of day. All else runs on the monotonic clock.

// leastOnTheClock is the shortest period that [Options.OnTheClock] is about.
const leastOnTheClock = time.Minute

// clockSlack is how far the two clocks may differ without that counting. A cycle that starts so
// much before a multiple of its period is the one for that multiple.
const clockSlack = 100 * time.Millisecond

func (j *job) isOnTheClock() bool {
	return j.period >= leastOnTheClock && j.device.poller.options.OnTheClock
}

// nextOnTheClock returns the next multiple of the job's period, with a monotonic reading.
func (j *job) nextOnTheClock(now time.Time) time.Time {
	wall := timeOfDay(now)
	return now.Add(wall.Add(clockSlack).Truncate(j.period).Add(j.period).Sub(wall))
}

// timeOfDay is a variable so that a test can step the clock.
var timeOfDay = func(t time.Time) time.Time { return t.Round(0) }

// clockWatch notices when the time of day is set.
type clockWatch struct{ monotonic, wall time.Time }

func (w *clockWatch) stepped(now time.Time) bool {
	wall := timeOfDay(now)
	if (wall.Sub(w.wall) - now.Sub(w.monotonic)).Abs() <= clockSlack {
		return false
	}
	w.monotonic, w.wall = now, wall
	return true
}

// followClock is for a time of day that has been set. It puts off no cycle, since one may have
// been brought forward for another reason.
func (s *scheduler) followClock(now time.Time) {
	for _, d := range s.devices {
		for n := range d.jobs {
			if j := &d.jobs[n]; j.isOnTheClock() && j.nextOnTheClock(now).Before(j.due) {
				j.due = j.nextOnTheClock(now)
				s.alarms.set(&s.alarm, now)
			}
		}
	}
}

// Due reports whether some cycle that was due by a time has not yet ended. Polls that run back
// to back, and points that take every cycle of a source that talks by itself, are never due.
// The cycles of the devices that its formulas name count too, until their readings have reached those formulas.
func (d *Device) Due(by time.Time) bool { return d.awaits(by, map[*Device]bool{}) }

// awaits asks in the order in which readings travel, so that it misses none on their way.
func (d *Device) awaits(by time.Time, asked map[*Device]bool) bool {
	asked[d] = true
	for _, sender := range d.poller.switchboard.sendersOf(d) {
		if !asked[sender] && sender.awaits(by, asked) {
			return true
		}
	}
	return d.poller.switchboard.hasMail(d) || d.hasCycleDue(by)
}

func (d *Device) hasCycleDue(by time.Time) bool {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	if d.stage != devicePolling {
		return false
	}
	source, isSource := d.reader.(*sourceDevice)
	for n := range d.jobs {
		j := &d.jobs[n]
		if isSource && source.takesEveryCycle(j) {
			continue
		}
		if j.period > 0 && (!j.due.After(by) || j.state == jobReading && !j.wasDue.After(by)) {
			return true
		}
	}
	return false
}
