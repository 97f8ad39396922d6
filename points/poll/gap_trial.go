//go:build linux

package poll

import (
	"time"

	"github.com/devsdk/devsdk/points"
)

// longestLook is the most addresses behind a gap that a trial compares.
const longestLook = 32

// gapTrial reads what is behind a crossing several times, with and without crossing.
//
// It begins with just the two ranges beside the gap, since no plan can cross if that read is
// refused. If the one behind would not show a slip, it looks further.
type gapTrial struct {
	job      *modbusJob
	crossing *crossing

	end   int // of its reads
	reads int // that have been answered
	seen  comparison
	took  time.Duration
}

// tryGaps puts the next trial ahead of the cycle's other work. When that ends
// it calls tryGaps again.
func (j *modbusJob) tryGaps() {
	d := j.unit
	g := &d.plans.gaps
	// The trials that follow a cycle must not make its readings overdue.
	if len(g.wanted) == 0 || j.faulted || j.busy-j.lastBusy > max(d.grace/2, j.lastBusy) {
		return
	}
	c := g.wanted[len(g.wanted)-1]
	t := &gapTrial{job: j, crossing: c, end: c.behind[0].End()}
	for _, r := range c.gaps {
		t.seen.unlisted += r.Count
		t.seen.lively = t.seen.lively || g.known[r].lively
	}
	t.next()
}

// next adds the trial's next read to the cycle.
func (t *gapTrial) next() {
	first := t.crossing.behind[0].Start
	if crossingReads[t.reads] {
		first = t.crossing.before.Start
	}
	read := points.Read{Range: rangeFrom(first.Table, int(first.Offset), t.end)}
	t.job.extra = append(t.job.extra, step{Read: read, then: t.answered, orElse: t.failed})
}

func (t *gapTrial) answered(reply points.Block, refusal error, now time.Time) {
	if refusal != nil {
		t.failed(now)
		return
	}
	t.took += t.job.step.took
	t.seen.add(reply, crossingReads[t.reads])
	t.reads++
	if t.reads == 1 {
		t.next()
		return
	}
	switch agree := t.seen.rulesOutSlips(); {
	case agree && t.reads < len(crossingReads):
		t.next()
	case !agree && t.furthest() > t.end:
		t.end, t.reads, t.seen.crossing, t.seen.plain = t.furthest(), 0, nil, nil
		t.next()
	default:
		t.decide(agree && !t.seen.disagrees(), now)
	}
}

func (t *gapTrial) failed(now time.Time) {
	t.took += t.job.step.took
	t.decide(false, now)
}

// furthest returns where a read of what is behind the gap may end, without crossing
// another that is not proved.
func (t *gapTrial) furthest() int {
	plans, first, end := &t.job.unit.plans, t.crossing.behind[0].Start, t.end
	for _, r := range t.crossing.behind {
		look := rangeFrom(first.Table, int(first.Offset), r.End())
		if look.Count > longestLook || len(plans.gaps.unproved(plans.m, look)) > 0 {
			break
		}
		end = max(end, r.End())
	}
	return end
}

func (t *gapTrial) decide(proved bool, now time.Time) {
	plans := &t.job.unit.plans
	plans.gaps.decide(t.crossing, proved, t.seen.lively, t.took, now)
	plans.outdate()
	t.job.tryGaps()
}
