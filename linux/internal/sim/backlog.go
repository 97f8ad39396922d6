package sim

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// backlog keeps a device's replies in order, where they are ambiguous. The device gets
// to a request once it has finished with those before, and then takes as long as it
// likes. That is all that the driver may assume.
type backlog struct {
	recent  []*command // written, and unfinished or finished since the latest drain
	jobs    []job      // that wait for an earlier request
	working int        // requests that the device has got to, and is taking its time over
	spell   int        // replies that are still to be slow

	// script, if set, says how long the device takes over each request.
	script func(*command) time.Duration
}

type job struct {
	command *command
	do      func()
}

// sameOrder reports whether one command's reply can pass for the other's.
func (d *device) sameOrder(a, b *command) bool {
	return d.ambiguous() && (a.unit == b.unit || d.Quirks.AnyUnit)
}

// written notes a request that expects a reply, as its write starts.
func (d *device) written(c *command) {
	d.recent = slices.DeleteFunc(d.recent, func(o *command) bool {
		return o == c || !o.touched || o.finished && o.finishedAt < d.drainedAt
	})
	// A converter's report that came after the driver last looked may pass for one on c.
	c.contested = d.holds() && d.record(c).reportedAt >= d.drainedAt
	for _, o := range d.recent {
		if d.sameOrder(o, c) && !o.dropped {
			c.contested = true
		}
	}
	d.recent = append(d.recent, c)
}

// busyBefore reports whether the device has yet to finish a request before c.
func (d *device) busyBefore(c *command) bool {
	before := d.recent[:max(slices.Index(d.recent, c), 0)]
	return slices.ContainsFunc(before, func(o *command) bool { return o.touched && !o.finished && d.sameOrder(o, c) })
}

// inOrder runs do when the device gets to c.
func (d *device) inOrder(c *command, do func()) {
	d.jobs = append(d.jobs, job{c, do})
	d.runJobs()
}

func (d *device) runJobs() {
	for {
		i := slices.IndexFunc(d.jobs, func(j job) bool { return !d.busyBefore(j.command) })
		if i < 0 {
			return
		}
		j := d.jobs[i]
		d.jobs = slices.Delete(d.jobs, i, i+1)
		j.do()
	}
}

// finish notes that the device will send nothing more for c.
func (d *device) finish(c *command) {
	c.finished, c.finishedAt = true, d.now
	if d.stalled == towardsDriver {
		c.finishedAt = core.Never
	}
	d.after(0, d.runJobs)
}

// drop finishes c without a reply.
func (d *device) drop(c *command) {
	c.dropped = true
	d.finish(c)
}

// repliesHeldUntil dates the replies that the network has held back.
func (d *device) repliesHeldUntil(t core.Time) {
	for _, c := range d.recent {
		if c.finishedAt == core.Never {
			c.finishedAt = t
		}
	}
}

// work runs do once the device has taken its time.
func (d *device) work(takes time.Duration, do func()) {
	d.working++
	d.after(takes, func() {
		d.working--
		do()
	})
}

// delay returns how long the device takes over c. Some delays end at the very instant
// of a timeout, a hold or a deadline.
func (d *device) delay(c *command) time.Duration {
	if d.spell == 0 && d.strikes(slowSpell) {
		d.spell = 2 + d.IntN(7)
		d.logf(d.Name, "the next %d replies are slow", d.spell)
	}
	timeout := d.ReplyTimeout
	toHoldEnd := time.Duration(d.latest(c) - d.now)
	switch {
	case d.script != nil && !d.calm:
		return d.script(c)
	case d.spell > 0 && !d.calm:
		d.spell--
		return timeout*6/5 + d.upTo(pick(&d.dice, timeout/2, 2*timeout, 4*timeout))
	case d.strikes(slowReply):
		return d.upTo(pick(&d.dice, 5*timeout, 20*timeout, 200*timeout))
	case d.strikes(lateReply):
		return max(0, pick(&d.dice, d.upTo(2*timeout), c.timeout, toHoldEnd-1, toHoldEnd, time.Duration(c.deadline-d.now)))
	}
	return d.upTo(5 * ms)
}
