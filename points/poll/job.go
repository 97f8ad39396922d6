//go:build linux

package poll

import (
	"math/bits"
	"time"
)

// idlePause follows a cycle that reached no device, so that a short period does not spin.
const idlePause = 100 * time.Millisecond

// job reads those points of a device that have one period. A cycle gives each of them one
// reading.
type job struct {
	device *Device
	number int           // among the device's jobs
	period time.Duration // zero for back to back

	state  jobState
	due    time.Time // of the next cycle
	wasDue time.Time // of the latest that started
	missed bool      // some point should not wait for that
	turn             // its place in the link's order

	midRead bool // a read is under way, so the device's other jobs must wait
	reached bool // the cycle has reached the device

	cycles     uint64
	startedAt  time.Time
	endedAt    time.Time
	busy       time.Duration // how long this cycle's reads have taken
	lastBusy   time.Duration // and the last cycle's
	realPeriod time.Duration // from the end of one cycle to that of the next
	stretched  time.Duration // as much of that as its readings may age by
}

type jobState uint8

const (
	jobIdle    jobState = iota
	jobReading          // its points
	jobTrying           // the trials that can wait until the readings are out
)

// jobSet has a bit for each of a device's jobs.
type jobSet uint64

func (s jobSet) has(n int) bool { return s>>n&1 != 0 }

func (s jobSet) first() int { return bits.TrailingZeros64(uint64(s)) }

// all yields the numbers of the jobs in s, in order.
func (s jobSet) all(yield func(int) bool) {
	for s != 0 && yield(s.first()) {
		s &= s - 1
	}
}

func (j *job) start(reads int, now time.Time) {
	j.device.scheduler.enter(j, reads)
	j.wasDue = earlier(j.due, now)
	switch late := now.Sub(j.due); {
	case late < 0 || j.period == 0:
	case j.isOnTheClock():
		j.due = j.nextOnTheClock(now)
	default:
		j.due = j.due.Add((late/j.period + 1) * j.period)
	}
	j.state, j.missed, j.reached, j.startedAt, j.busy = jobReading, false, false, now, 0
}

func (j *job) endReading(now time.Time) {
	d := j.device
	j.cycles++
	if j.endedAt.IsZero() { // it is the first cycle with this map
		j.endedAt = j.startedAt
	}
	j.state, j.realPeriod, j.endedAt, j.lastBusy = jobTrying, now.Sub(j.endedAt), now, j.busy
	j.stretched = j.realPeriod
	if limit := d.poller.options.Cycles; j.number == 0 && limit > 0 && j.cycles >= uint64(limit) {
		d.stage = deviceFinishing
	}
	d.formulas.finish(j, now)
	d.announce()
	if d.config.CycleEnded != nil {
		d.config.CycleEnded()
	}
}

// abort ends a cycle, whatever it has left to do.
func (j *job) abort(now time.Time) {
	if j.state == jobReading {
		j.endReading(now)
	}
	if j.state != jobIdle {
		j.rest(now)
	}
}

func (j *job) rest(now time.Time) {
	j.state = jobIdle
	if pause := now.Add(idlePause); !j.reached && j.number == 0 && j.due.Before(pause) {
		j.due = pause
	}
	j.device.jobEnded()
}
