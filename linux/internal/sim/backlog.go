package sim

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// backlog keeps a device's replies in order, where they are ambiguous.
//
// A request is contested if the reply to an earlier one could still reach the
// driver after it was written. The device gets to it once it has finished with those
// before, and then answers within the reply timeout; or it drops it at once. Any
// other request may take as long as the device likes.
type backlog struct {
	dropsWhenBusy bool

	recent []*command // written, and unfinished or finished since the latest drain
	jobs   []job      // that wait for an earlier request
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
	c.contestedBy = nil
	for _, o := range d.recent {
		if d.sameOrder(o, c) && !o.dropped {
			c.contestedBy = o
		}
	}
	d.recent = append(d.recent, c)
}

func (c *command) contested() bool { return c.contestedBy != nil }

func (d *device) anyContested() bool {
	return slices.ContainsFunc(d.recent, func(c *command) bool { return c.contested() && !c.finished && (c.lent || c.touched) })
}

// busyBefore reports whether the device has yet to finish a request before c.
func (d *device) busyBefore(c *command) bool {
	before := d.recent[:max(slices.Index(d.recent, c), 0)]
	return slices.ContainsFunc(before, func(o *command) bool { return !o.finished && d.sameOrder(o, c) })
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

// delay returns how long the device takes over c, and by when it will have sent all
// of the reply.
func (d *device) delay(c *command) (takes time.Duration, by core.Time) {
	by = d.latest(c)
	if c.contested() || by <= d.now {
		by = d.now.Add(c.timeout)
	}
	room := time.Duration(by - d.now)
	switch {
	case !c.contested() && d.strikes(slowReply):
		takes = d.upTo(pick(&d.dice, 3*room, 10*room, 100*room))
		return takes, d.now.Add(takes)
	case !d.strikes(lateReply):
		return d.upTo(min(5*ms, room)), by - 1
	case d.ambiguous():
		return pick(&d.dice, d.upTo(room), room-1, min(c.timeout, room-1)), by - 1
	}
	return pick(&d.dice, d.upTo(10*room), c.timeout, time.Duration(max(c.deadline-d.now, 0))), by - 1
}
