package sim

import (
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// clock is the virtual time, and all that is going to happen outside the owner.
type clock struct {
	now    core.Time
	agenda []appointment // the next one last
}

type appointment struct {
	at core.Time
	do func()
}

// at schedules do, after everything already due by then.
func (c *clock) at(t core.Time, do func()) {
	t = max(t, c.now)
	i := len(c.agenda)
	for i > 0 && c.agenda[i-1].at <= t {
		i--
	}
	c.agenda = slices.Insert(c.agenda, i, appointment{t, do})
}

func (c *clock) after(d time.Duration, do func()) { c.at(c.now.Add(d), do) }

// step does the next thing that is due by limit, and reports whether there was one.
func (c *clock) step(limit core.Time) bool {
	last := len(c.agenda) - 1
	if last < 0 || c.agenda[last].at > limit {
		return false
	}
	next := c.agenda[last]
	c.agenda, c.now = c.agenda[:last], next.at
	next.do()
	return true
}

// pass lets the world go on for d without the owner.
func (c *clock) pass(d time.Duration) {
	end := c.now.Add(d)
	for c.step(end) {
	}
	c.now = end
}
