//go:build linux

package poll

import (
	"slices"
	"time"
)

// Answering reports whether the device is there, as far as its polls show: its link is up, and
// it has answered since it last left a read unanswered. A source must have a reading that is
// not unreachable.
func (d *Device) Answering() bool {
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.link != nil && !s.link.Up():
		return false
	case d.config.Source == nil:
		return d.presence.answering && s.silenceErr == nil
	}
	now := time.Now()
	return slices.ContainsFunc(d.polled, func(i int) bool {
		return d.points[i].quality == Refused || d.expiry(i).After(now)
	})
}

// Silences returns how many requests in a row a Modbus unit has left unanswered.
func (d *Device) Silences() int {
	d.scheduler.mu.Lock()
	defer d.scheduler.mu.Unlock()
	return d.presence.silences
}
