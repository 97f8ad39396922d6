//go:build linux

package dsmr

import "time"

// lag finds the telegrams that were held up, by the meter's own clock. A bridge that loses its
// network keeps the first few and drops the rest, so even the last that it hands over is old.
type lag struct {
	sent, came time.Time // of the telegram that later ones are held against
	oldSince   time.Time // when the first of a run of old ones came, or zero
}

// isOld reports whether the meter must have sent a newer telegram by the time that one came. sent
// is zero if the telegram has no time. A clock that stands still or goes back says nothing.
func (l *lag) isOld(sent, came time.Time, pace *cadence) bool {
	const clockStep = time.Second
	passed := came.Sub(l.came)
	heldUp := passed - sent.Sub(l.sent)
	switch {
	case l.sent.IsZero(), !sent.After(l.sent), passed <= pace.lateAfter(), heldUp <= pace.current()+clockStep:
		*l = lag{sent: sent, came: came}
		return false
	case l.oldSince.IsZero():
		l.oldSince = came
	case came.Sub(l.oldSince) >= pace.patience(): // the clock may have been set meanwhile
		*l = lag{sent: sent, came: came}
	}
	return true
}
