package link

import (
	"fmt"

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

// Units returns how many units have been addressed, if the protocol has any.
func (l *Link) Units() int {
	if !l.rules.Traits.Units {
		return 0
	}
	return len(l.units.entries)
}

// Unit returns the status of a unit, by the order in which they were first addressed.
func (l *Link) Unit(index int) UnitStatus {
	u := unitIndex(index)
	h, a := l.health.Record(u), l.accounts.of(u)
	return UnitStatus{
		Unit: l.units.number(u), Dead: h.Dead, Held: a.State() == replies.Held && a.unit == u, InDoubt: a.overdue(),
		Replies: h.Replies, Timeouts: h.Timeouts, Late: h.Late, LastError: h.LastError,
	}
}

// Replies returns Unit(index).Replies.
func (l *Link) Replies(index int) uint64 { return l.health.Record(unitIndex(index)).Replies }

// selection returns the device that the latest request to u selects, if it selects one.
func (l *Link) selection(u unitIndex) (device uint64, ok bool) {
	if l.rules.selector == nil || !l.rules.proved {
		return 0, false
	}
	return l.rules.selector.Selection(l.accounts.of(u).Latest().Payload)
}

// hasAnswered reports whether the device that the latest request to u was for has replied before.
func (l *Link) hasAnswered(u unitIndex) bool {
	if device, ok := l.selection(u); ok {
		return l.health.IsSelectable(device)
	}
	return l.health.Record(u).Replies > 0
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
