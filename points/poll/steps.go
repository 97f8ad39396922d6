//go:build linux

package poll

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
)

// modbusJob takes a job's cycle through its reads.
type modbusJob struct {
	*job
	unit *modbusDevice

	// The cycle's work is taken from the end of extra, and then from planned.
	step    step // the read in progress
	planned []plannedRead
	extra   []step // the parts of refused reads, and trials
	faulted bool   // some read of the cycle failed, so a trial would show little
}

// step is one read, either for its points or as a trial.
type step struct {
	points.Read
	planned *plannedRead // unless it was made up during the cycle

	narrow bool // it is not widened this time

	// then makes the step a trial, which stores no value. It is given the reply, or the
	// device's refusal. If neither comes, orElse is called instead, unless it is nil.
	then   func(reply points.Block, refusal error, now time.Time)
	orElse func(now time.Time)

	refusals int           // so far, if it is being repeated
	took     time.Duration // with its retries and checks
}

// asked returns the range of the step's request, which may also take in a landmark.
func (s *step) asked() points.Range {
	if s.planned == nil || s.planned.widenings == 0 || s.narrow {
		return s.Range
	}
	return s.planned.widened
}

// advance moves on to the next read, or ends the cycle.
func (j *modbusJob) advance(now time.Time) {
	for j.state != jobIdle {
		switch {
		case len(j.extra) > 0:
			j.step, j.extra = j.extra[len(j.extra)-1], j.extra[:len(j.extra)-1]
		case len(j.planned) > 0:
			j.step, j.planned = step{Read: j.planned[0].Read, planned: &j.planned[0]}, j.planned[1:]
		case j.state == jobReading && j.settleFormulas(now):
			return
		case j.state == jobReading:
			j.reportRefused(now)
			j.endReading(now)
			j.beginTrials(now)
			continue
		default:
			j.rest(now)
			return
		}
		if j.stillFits() {
			return
		}
	}
}

// stillFits checks the step against what has been learned since it was made. A read of
// points that no longer fits is replaced, and such a trial has nothing left to show.
func (j *modbusJob) stillFits() bool {
	plans, s := &j.unit.plans, &j.step
	if s.planned != nil && s.planned.version == plans.version || len(s.Points) == 0 {
		return true
	}
	reads := plans.forPoints(s.Points)
	if len(reads) == 1 && len(reads[0].Points) == len(s.Points) {
		return true
	}
	if s.then == nil {
		j.push(reads...)
	}
	return false
}

// push puts reads ahead of the cycle's other work, in their order.
func (j *modbusJob) push(reads ...points.Read) {
	for _, r := range slices.Backward(reads) {
		j.extra = append(j.extra, step{Read: r})
	}
}

// reportRefused gives the job's refused points their reading for this cycle.
func (j *modbusJob) reportRefused(now time.Time) {
	d := j.unit
	for _, f := range d.plans.refused.findings {
		for _, i := range f.points {
			if int(d.points[i].job) == j.number {
				d.fail(i, Refused, f.err, now)
			}
		}
	}
}

func (j *modbusJob) beginTrials(now time.Time) {
	if j.unit.stage == devicePolling && j.number == 0 {
		j.tryGaps()
		j.retest(&j.unit.plans.refused, now)
		j.retest(&j.unit.plans.limits, now)
	}
}

// succeeded ends the step with the device's reply, which came at readAt.
func (j *modbusJob) succeeded(b points.Block, readAt, now time.Time) {
	d, s := j.unit, &j.step
	d.plans.wasRead(s.Range)
	if s.planned != nil {
		s.planned.trust = fullTrust
	}
	if s.asked() != s.Range {
		s.planned.widenings = fullTrust
	}
	if s.then != nil {
		s.then(b, nil, now)
	} else {
		for _, i := range s.Points {
			d.decode(i, b, readAt)
		}
		d.formulas.replied(s.Points)
		d.announceChanges()
	}
	j.advance(now)
}

// failed ends the step with a fault that says nothing about the read.
func (j *modbusJob) failed(err error, now time.Time) {
	j.faulted = true
	if j.step.orElse != nil {
		j.step.orElse(now)
	}
	if d := j.unit; j.step.then == nil {
		for _, i := range j.step.Points {
			d.miss(i, err, now)
		}
		d.announceChanges()
	}
	j.advance(now)
}
