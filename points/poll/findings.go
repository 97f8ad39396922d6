//go:build linux

package poll

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/points"
)

// finding is something that a device refuses, with the read that showed it.
type finding struct {
	kind     findingKind
	read     points.Range
	boundary uint16 // foundBoundary: the offset that no read may reach from below
	points   []int  // foundRefused
	err      error  // foundRefused
}

type findingKind uint8

const (
	foundRefused findingKind = iota
	foundBoundary
	foundTooLong
)

// findings are tried again now and then, since devices change and a run of lost replies
// can look like a refusal.
type findings struct {
	findings []*finding // the next to be retested first
	pace     pace
	pause    time.Duration
	retestAt time.Time
}

// pace gives the first and the longest pause between retests. Both are longer where a
// refusal is slow, as one by silence is.
type pace struct{ first, longest time.Duration }

var (
	refusedPace = pace{time.Second, 30 * time.Second}
	limitsPace  = pace{5 * time.Minute, time.Hour} // a wrong limit costs time, but no value
)

// retestShare keeps a round of retests to about a fiftieth of the pause before it.
const retestShare = 50

// record adds a finding, whose read took so long to be refused.
func (p *plans) record(f *finding, took time.Duration, now time.Time) {
	list := &p.limits
	if f.kind == foundRefused {
		list = &p.refused
	}
	for _, i := range f.points {
		p.isRefused[i] = true
	}
	list.findings = append(list.findings, f)
	list.pause = max(list.pace.first, 10*took)
	list.retestAt = now.Add(list.pause)
	p.outdate()
}

// retest begins a round of retests, if one is due.
func (j *modbusJob) retest(list *findings, now time.Time) {
	if len(list.findings) > 0 && !now.Before(list.retestAt) {
		j.extra = append(j.extra, j.retestStep(list, len(list.findings), list.pause/retestShare))
	}
}

// retestStep tries the first finding, and goes on while some are left and refusals have not
// used up the time allowed.
func (j *modbusJob) retestStep(list *findings, left int, allowed time.Duration) step {
	plans, f := &j.unit.plans, list.findings[0]
	return step{Read: points.Read{Range: f.read}, then: func(_ points.Block, refusal error, now time.Time) {
		list.findings = slices.Delete(list.findings, 0, 1)
		if refusal != nil {
			list.findings, allowed = append(list.findings, f), allowed-j.step.took
		} else {
			for _, i := range f.points {
				delete(plans.isRefused, i)
				j.unit.readSoon(i, now)
			}
			plans.outdate()
		}
		if left > 1 && allowed > 0 {
			j.extra = append(j.extra, j.retestStep(list, left-1, allowed))
			return
		}
		list.pause = min(2*list.pause, max(list.pace.longest, retestShare*j.step.took))
		list.retestAt = now.Add(list.pause)
	}}
}
