package link

import (
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

var errDead = fmt.Errorf("%w: it keeps timing out, and is only probed now and then", core.ErrDeadUnit)

// UnitStatus mirrors linux.UnitSnapshot.
type UnitStatus struct {
	Unit      uint8
	Dead      bool
	Held      bool
	InDoubt   bool
	Replies   uint64
	Timeouts  uint64
	Late      uint64
	LastError error
}

// Units returns the status of every unit that has been addressed, in dst's memory
// if that is enough.
func (l *Link) Units(dst []UnitStatus) []UnitStatus {
	if !l.rules.Traits.Units {
		return nil
	}
	if len(dst) != len(l.units.entries) {
		dst = slices.Grow(dst[:0], len(l.units.entries))[:len(l.units.entries)]
	}
	for i := range dst {
		u := unitIndex(i)
		s, h, a := &dst[i], l.health.Record(u), l.accounts.of(u)
		s.Unit, s.Dead = l.units.number(u), h.Dead
		s.Held, s.InDoubt = a.State() == replies.Held && a.unit == u, a.overdue()
		s.Replies, s.Timeouts, s.Late, s.LastError = h.Replies, h.Timeouts, h.Late, h.LastError
	}
	return dst
}

// unitMissed records that u did not answer a request that left at leftAt.
func (l *Link) unitMissed(u unitIndex, cause error, leftAt, now core.Time) {
	if !l.health.Missed(u, cause, leftAt, now) {
		return
	}
	l.notify(Notice{Kind: UnitDied, Unit: l.units.number(u), Err: cause})
	if l.health.Refuses(u, now) {
		for ordinary := (lane{unit: u}); !l.queue.empty(ordinary); {
			l.machine.Fail(l.ticket(l.queue.pop(ordinary)), errDead)
		}
	}
}

// reopenIf returns the error with which too many timeouts fail the link.
func (l *Link) reopenIf(tooMany bool) error {
	if tooMany {
		return fmt.Errorf("no good reply through %d timeouts in a row", l.health.ConnectionTimeouts())
	}
	return nil
}
