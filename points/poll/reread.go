//go:build linux

package poll

import (
	"slices"
	"time"
)

// rereads are the reads that a Modbus unit repeats for its formulas: see moment.go. They take
// in only the inputs, and so are shorter than the cycle's own.
type rereads map[int]*plannedRead // by the index of each point in them

// settleFormulas reports whether they need another read first, which is then the job's step.
func (j *modbusJob) settleFormulas(now time.Time) bool {
	d := j.unit
	for {
		point, again := d.formulas.settle(j.job, now)
		if !again {
			return false
		}
		if d.plans.rereads == nil {
			d.plans.rereads = d.plans.planRereads(d.formulas.neededPoints())
		}
		if r := d.plans.rereads[point]; r != nil {
			j.step = step{Read: r.Read, planned: r}
			return true
		}
		d.formulas.stopReading(j.job) // since the unit refuses it
	}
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
