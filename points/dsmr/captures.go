//go:build linux

package dsmr

import (
	"errors"
	"time"
)

// oldestCapture is six of the hourly readings that older gas meters give.
const oldestCapture = 6 * time.Hour

var errLostContact = errors.New("its reading is over 6 hours old, so the electricity meter has lost contact with it")

// captures finds the totals that a meter only repeats, since their own meter no longer reports.
type captures struct {
	first map[string]sighting // by point, of the captures in the latest telegram
}

type sighting struct{ captured, at time.Time }

// judge gives such fields an error. clock is the telegram's own time. Versions 2 and 3 have none,
// and any clock may be wrong, so a capture also ages from when it was first seen.
func (c *captures) judge(fields []field, clock, now time.Time) {
	first := map[string]sighting{}
	for i := range fields {
		f := &fields[i]
		if f.captured.IsZero() || f.err != nil {
			continue
		}
		seen := c.first[f.name]
		if !seen.captured.Equal(f.captured) {
			seen = sighting{f.captured, now}
		}
		first[f.name] = seen
		age := now.Sub(seen.at)
		if !clock.IsZero() {
			age = max(age, clock.Sub(f.captured))
		}
		if age > oldestCapture {
			f.err = errLostContact
		}
	}
	c.first = first
}
