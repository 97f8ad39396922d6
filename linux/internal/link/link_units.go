package link

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
)

var errDead = fmt.Errorf("%w: it keeps timing out, and is only probed now and then", core.ErrDeadUnit)

// UnitStatus mirrors linux.UnitSnapshot.
type UnitStatus struct {
	Unit      uint8
	Dead      bool
	Held      bool
	Replies   uint64
	Timeouts  uint64
	LastError error
}

// AppendUnits appends the status of every unit that has been addressed.
func (l *Link) AppendUnits(dst []UnitStatus) []UnitStatus {
	if !l.rules.Traits.Units {
		return dst
	}
	for u := range unitIndex(len(l.units.entries)) {
		h, a := &l.health.units[u], l.awaited.of(u)
		dst = append(dst, UnitStatus{
			Unit: l.units.number(u), Dead: h.dead, Held: a.state == stateHeld && a.unit == u,
			Replies: h.replies, Timeouts: h.timeouts, LastError: h.lastError,
		})
	}
	return dst
}

// unitAnswered records a good reply from u.
func (l *Link) unitAnswered(u unitIndex) {
	if l.setup.done() {
		l.redial.worked()
	}
	if l.health.answered(u) {
		l.notify(Notice{Kind: UnitRevived, Unit: l.units.number(u)})
	}
}

// unitMissed records that u did not answer a request that left at leftAt.
func (l *Link) unitMissed(u unitIndex, cause error, leftAt, now core.Time) {
	if l.health.missed(u, cause, leftAt, now) {
		l.notify(Notice{Kind: UnitDied, Unit: l.units.number(u), Err: cause})
		for ordinary := (lane{unit: u}); !l.queue.empty(ordinary); {
			l.machine.Fail(l.ticket(l.queue.pop(ordinary)), errDead)
		}
	}
	if l.health.units[u].dead {
		l.health.scheduleProbe(u, l.health.allDead(l.queue.hasAny), now)
	}
}

// blameConnection counts a timeout against the connection, and returns an error
// once there have been too many.
func (l *Link) blameConnection(leftAt, now core.Time) error {
	if l.health.connectionMissed(leftAt, now) {
		return fmt.Errorf("no good reply through %d timeouts in a row", l.health.connection.count)
	}
	return nil
}
