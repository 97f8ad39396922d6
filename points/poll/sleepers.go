//go:build linux

package poll

import (
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// This file keeps writes to a unit that has stopped answering from disturbing its neighbours.
// Writes are urgent, so the driver sends them even to a dead unit, and each costs the whole link
// a timeout. A controller does not know that its inverters sleep, and goes on sending.

const (
	// asleepAfter is how many requests in a row a unit has left unanswered, when it counts as
	// asleep. One may just have been lost.
	asleepAfter = 2

	// knockEvery is how many reply timeouts lie between two writes to a link's sleeping units.
	knockEvery = 8
)

var errAsleep = fmt.Errorf("%w: it has stopped answering, and is written only now and then, to spare the other units", core.ErrDeadUnit)

// admit reports whether the unit has left its latest request unanswered, beside one that has not.
// It fails if the unit is asleep, and it is too soon for another write.
func (d *modbusDevice) admit(insist bool) (suspect bool, _ error) {
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	awake := func(other *Device) bool { return other.presence.answering && other.config.Unit != d.config.Unit }
	suspect = d.presence.silences > 0 && slices.ContainsFunc(s.devices, awake)
	if !suspect || d.presence.silences < asleepAfter {
		return suspect, nil
	}
	now := time.Now()
	if now.Before(s.knockAt) && !insist {
		return true, errAsleep
	}
	s.knockAt = now.Add(knockEvery * s.link.ReplyTimeout())
	return true, nil
}

// learnFrom takes what a write's latest requests have shown of the unit.
func (d *modbusDevice) learnFrom(u *unitReader) {
	s := d.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	if u.answered {
		if d.presence.silences >= asleepAfter { // and the units beside it may have woken too
			s.knockAt = time.Time{}
			d.startNow(time.Now())
		}
		d.presence.silences = 0
	}
	d.presence.silences += u.silences
	u.answered, u.silences = false, 0
}
