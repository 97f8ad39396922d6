package link

import (
	"cmp"

	"github.com/devsdk/devsdk/core"
)

// runTimers acts on the reply timeouts, holds and pauses that have passed. After
// an error the connection cannot go on.
func (l *Link) runTimers(now core.Time) error {
	err := l.expireFlights(now)
	l.endHolds(now)
	if err != nil {
		return err
	}
	if paused := l.input.noteSilence(); (paused || l.decoder.stale) && l.conn.phase == phaseUp {
		return l.decode(now)
	}
	return nil
}

// expireFlights ends the flights whose time is up. The device is blamed only for
// a time up to which its input has been read.
func (l *Link) expireFlights(now core.Time) (err error) {
	known := l.input.caughtUpAt
	if l.conn.phase != phaseUp {
		known = now
	}
	if known < l.window.earliest {
		return nil
	}
	l.window.expire(known, l.dueOf, func(f *flight) {
		if f.noReply {
			l.completeWithoutReply(f, now)
		} else {
			err = cmp.Or(err, l.timedOut(f, now))
		}
	})
	return cmp.Or(l.continueSetup(now), l.checkIDs(), err)
}

// dueOf allows a reply of unknown size the time on the line of what has come
// of it, for as long as it keeps coming.
func (l *Link) dueOf(f *flight) core.Time {
	if f.replySize != 0 || f.noReply || l.pacer.charTime == 0 {
		return f.due
	}
	heard := min(l.decoder.gathered+l.input.len(), l.rules.Traits.MaxMessage)
	return max(f.due, min(f.due.Add(l.pacer.wireTime(heard)), l.input.lastAt.Add(f.timeout)))
}

// timedOut ends f at its reply timeout. It returns an error if the connection
// should be reopened.
func (l *Link) timedOut(f *flight, now core.Time) error {
	u := f.lane.unit
	cause := l.timeoutCause(u)
	l.giveUp(f.ticket, cause)
	l.retire(f, true, now)
	l.notify(Notice{Kind: WentUnanswered, Unit: l.units.number(u), Ticket: f.ticket})
	l.decoder.stale = true
	if a := l.awaited.of(u); a.waiting() && a.request.Body != nil {
		l.body.timedOut()
	}
	if l.conn.phase != phaseUp || f.leftAt < l.conn.openedAt {
		return nil // the silence of another connection says nothing of this one
	}
	// A dead unit's timeout counts towards ReopenAfter only when every unit is dead.
	counts := !l.health.units[u].dead || l.health.allDead(l.queue.hasAny)
	l.unitMissed(u, cause, f.leftAt, now)
	if counts {
		return l.blameConnection(f.leftAt, now)
	}
	return nil
}

func (l *Link) timeoutCause(u unitIndex) error {
	if h := &l.health.units[u]; h.slow {
		h.slow = false
		l.evidence.saw(sawNothingYet)
	}
	switch {
	case l.input.echo != nil:
		return l.evidence.cause(sawNoEcho)
	case l.midReply():
		return l.evidence.cause(sawPart)
	}
	return l.evidence.cause(sawNothing)
}

// hold keeps requests from a's unit while its reply may still come.
func (l *Link) hold(a *account, now core.Time) {
	l.awaited.hold(a, now.Add(l.rules.holdAfter(a.timeout)))
}

// release stops waiting for a's reply.
func (l *Link) release(a *account) {
	if !a.waiting() {
		return
	}
	if a.state == stateHeld {
		l.notify(Notice{Kind: HoldEnded, Unit: a.request.Unit})
	}
	l.awaited.clear(a)
	l.body.end(a.unit)
	l.decoder.stale = true
}

// holdEnd returns when a's hold ends. One that waits for an abort to be written
// has yet to begin, since the device will answer that.
func (l *Link) holdEnd(a *account) core.Time {
	if a.state != stateHeld || l.body.busy() && l.body.unit == a.unit {
		return core.Never
	}
	return a.until
}

func (l *Link) endHolds(now core.Time) {
	for i := 0; l.awaited.anyTimed() && i < len(l.awaited.accounts); i++ {
		if a := &l.awaited.accounts[i]; now >= l.holdEnd(a) {
			l.release(a)
		}
	}
}

func (l *Link) holdsEnd() core.Time {
	first := core.Never
	for i := 0; l.awaited.anyTimed() && i < len(l.awaited.accounts); i++ {
		first = min(first, l.holdEnd(&l.awaited.accounts[i]))
	}
	return first
}
