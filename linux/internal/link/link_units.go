package link

import (
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
)

var errDead = fmt.Errorf("%w: it keeps timing out, and is only probed now and then", core.ErrDeadUnit)

// UnitStatus mirrors linux.UnitSnapshot.
type UnitStatus struct {
	Unit      uint8
	Dead      bool
	Held      bool
	InDoubt   bool
	Belated   bool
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
		s, h, a := &dst[i], &l.health.units[i], l.awaited.of(u)
		s.Unit, s.Dead, s.Held, s.InDoubt = l.units.number(u), h.dead, a.state == stateHeld && a.unit == u, a.inDoubt()
		s.Belated = h.belated
		s.Replies, s.Timeouts, s.Late, s.LastError = h.replies, h.timeouts, h.late, h.lastError
	}
	return dst
}

// DoubtCounts tells what came of units being in doubt.
type DoubtCounts struct {
	Caught   uint64 // late replies that were dropped
	Believed uint64 // replies that were marked as doubtful
}

// Doubt returns the counts, and whether any unit is in doubt now.
func (l *Link) Doubt() (counts DoubtCounts, now bool) {
	for i := 0; l.rules.ordered && !now && i < len(l.awaited.accounts); i++ {
		now = l.awaited.accounts[i].inDoubt()
	}
	return l.doubt, now
}

// unitAnswered records a good reply from u.
func (l *Link) unitAnswered(u unitIndex) {
	l.connectionWorks()
	if l.health.answered(u) {
		l.notify(Notice{Kind: UnitRevived, Unit: l.units.number(u)})
	}
}

// unitMissed records that u did not answer a request that left at leftAt.
func (l *Link) unitMissed(u unitIndex, cause error, leftAt, now core.Time) {
	if !l.health.missed(u, cause, leftAt, now) {
		return
	}
	l.notify(Notice{Kind: UnitDied, Unit: l.units.number(u), Err: cause})
	if l.health.refuses(u, now) {
		for ordinary := (lane{unit: u}); !l.queue.empty(ordinary); {
			l.machine.Fail(l.ticket(l.queue.pop(ordinary)), errDead)
		}
	}
}

// reopenIf returns the error with which too many timeouts fail the link.
func (l *Link) reopenIf(tooMany bool) error {
	if tooMany {
		return fmt.Errorf("no good reply through %d timeouts in a row", l.health.connection.count)
	}
	return nil
}
