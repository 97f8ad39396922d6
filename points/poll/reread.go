//go:build linux

package poll

import (
	"slices"
	"time"
)

// rereads are the reads that a Modbus unit repeats for its formulas: see moment.go. They take
// in only the inputs, and so are shorter than the cycle's own.
type rereads map[int]*plannedRead // by the index of each point in them

// settleFormulas reports whether it has added a read to the cycle, which must come first.
func (j *modbusJob) settleFormulas(now time.Time) bool {
	d := j.unit
	point, again := d.formulas.settle(j.job, now)
	if !again {
		return false
	}
	if d.plans.rereads == nil {
		d.plans.rereads = d.plans.planRereads(d.formulas.neededPoints())
	}
	if r := d.plans.rereads[point]; r != nil {
		j.extra = append(j.extra, step{Read: r.Read, planned: r})
	} else { // the unit refuses it
		d.formulas.stopReading(j.job)
	}
	return true
}

func (p *plans) planRereads(inputs []int) rereads {
	all := rereads{}
	for _, r := range p.forPoints(inputs) {
		planned := new(p.prepare(r))
		planned.trust = fullTrust // since its points have just been read
		for _, i := range r.Points {
			all[i] = planned
		}
	}
	return all
}

// neededPoints returns the points that some formula needs, directly or not.
func (fs *formulas) neededPoints() []int {
	return slices.DeleteFunc(slices.Clone(fs.device.polled), func(i int) bool { return fs.needs[i] == 0 })
}
