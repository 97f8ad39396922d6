//go:build linux

package dsmr

import (
	"slices"
	"time"
)

const (
	quickInterval   = time.Second      // of version 5
	slowInterval    = 10 * time.Second // of those before it
	longestInterval = time.Minute

	// gapsToAgree is how many gaps in a row it takes to change the interval.
	gapsToAgree = 4
)

// cadence is how often a meter sends. Its version says that, but some meters and bridges keep
// another pace. So the interval follows the gaps between telegrams, once they are steadily
// twice or half as long. It must not follow jitter, since a history starts a new layout for it.
type cadence struct {
	interval    time.Duration // zero before the first telegram
	latest      time.Time
	gaps        []time.Duration // the latest, in whole seconds
	interrupted bool            // there has been damage since the latest telegram
}

func (c *cadence) hasBegun() bool { return c.interval != 0 }

func (c *cadence) current() time.Duration {
	if !c.hasBegun() {
		return slowInterval
	}
	return c.interval
}

// patience is how long to wait for a telegram. One that is lost does not use it up.
func (c *cadence) patience() time.Duration { return 2*c.current() + 2500*time.Millisecond }

// lateAfter is the gap after which a telegram may have been held up until the next was sent.
func (c *cadence) lateAfter() time.Duration { return 2*c.current() - burstPause }

func (c *cadence) isLate(at time.Time) bool { return c.hasBegun() && at.Sub(c.latest) > c.lateAfter() }

// interrupt keeps a gap that damage explains from being taken for the meter's own.
func (c *cadence) interrupt() { c.interrupted = true }

// note takes a telegram that states a version, or 0.
func (c *cadence) note(version int, at time.Time) {
	switch {
	case !c.hasBegun() && version >= 5:
		c.interval = quickInterval
	case !c.hasBegun():
		c.interval = slowInterval
	case !c.interrupted:
		c.follow(at.Sub(c.latest))
	}
	c.latest, c.interrupted = at, false
}

func (c *cadence) follow(gap time.Duration) {
	if len(c.gaps) == gapsToAgree {
		c.gaps = slices.Delete(c.gaps, 0, 1)
	}
	c.gaps = append(c.gaps, min(max(gap.Round(time.Second), quickInterval), longestInterval))
	switch shortest, longest := slices.Min(c.gaps), slices.Max(c.gaps); {
	case len(c.gaps) < gapsToAgree:
	case shortest >= 2*c.interval:
		c.interval = shortest
	case longest <= c.interval/2:
		c.interval = longest
	}
}
