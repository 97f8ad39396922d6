package link

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// maxUnanswered is how many wire ids may be in use, beyond the window, before the
// link is reopened to free them.
const maxUnanswered = 4096

var (
	errWrongUnit   = fmt.Errorf("%w: it has the request's id but names another unit", core.ErrBadReply)
	errAbsent      = fmt.Errorf("%w: a converter says that the unit did not answer it", core.ErrNoReply)
	errTooManyOwed = errors.New("too many transaction ids were never answered")
)

// reply gives m to the command that it answers, or counts it as a stray.
func (l *Link) reply(m *proto.Message, now core.Time) {
	var a *account
	if l.rules.ordered {
		if a = l.awaiting(m.Unit); a != nil && a.state == stateHeld {
			l.lateReply(a, m, now)
			return
		}
	}
	i := l.findFlight(m)
	if i < 0 || a == nil && l.rules.Match == proto.ByOrder {
		l.strayReply(m)
		return
	}
	f := &l.window.flights[i]
	var mismatch error
	if m.Err == nil {
		mismatch = l.verify(f, m, now)
	}
	if mismatch != nil && (l.rules.Match == proto.ByOrder || l.rules.ordered && a == nil) {
		// With no id to trust, the true reply may be still to come.
		l.evidence.mismatch = mismatch
		l.stray(l.units.entries[f.lane.unit].last)
		return
	}
	l.answer(f, m, mismatch, now)
	if f.stage == stageSent {
		l.window.remove(i)
	} else {
		f.stage = stageAnswered
	}
}

// findFlight returns the index of the flight that m names, or -1.
func (l *Link) findFlight(m *proto.Message) int {
	for i := range l.window.flights {
		if f := &l.window.flights[i]; f.awaitsReply() && l.matcher.names(m, f.ticket, f.id) {
			return i
		}
	}
	return -1
}

// verify returns why m cannot be the reply to f.
func (l *Link) verify(f *flight, m *proto.Message, now core.Time) error {
	switch {
	case m.Unit != l.units.number(f.lane.unit) && !l.rules.Quirks.AnyUnit:
		return errWrongUnit
	case l.rules.ordered:
		return l.decoder.codec.Verify(&l.awaited.of(f.lane.unit).request.Request, m)
	case l.machineOf(f.ticket).Wanted(f.ticket, now, &l.outgoing):
		defer l.forgetPayload()
		l.describe(f)
		return l.decoder.codec.Verify(&l.request, m)
	}
	return nil // nobody is left to mislead
}

// answer ends f's time on the wire with m.
func (l *Link) answer(f *flight, m *proto.Message, mismatch error, now core.Time) {
	u := f.lane.unit
	if f.stage != stageSent {
		f.leftAt = now
	} else if f.leftAt > l.conn.unconfirmedAt {
		l.conn.unconfirmed = false // the device has had all that went before
	}
	l.retire(f, mismatch != nil || m.Kind != proto.Reply, now)
	if err := cmp.Or(mismatch, m.Err); err != nil {
		l.health.units[u].lastError = err
		l.giveUp(f.ticket, err)
		return
	}
	l.evidence.seen = sawNothing
	if m.Kind == proto.Reply {
		l.unitAnswered(u)
	}
	if !l.machineOf(f.ticket).Complete(f.ticket, m.Payload, now) {
		l.stray(f.ticket)
	}
	if m.Kind == proto.Absent {
		l.matcher.free(f.id)
		l.health.connection.count = 0 // the converter is there
		l.unitMissed(u, errAbsent, f.leftAt, now)
	}
}

// giveUp ends t, if it is live, without a reply.
func (l *Link) giveUp(t core.Ticket, cause error) {
	if errors.Is(cause, core.ErrNoReply) {
		l.machineOf(t).TimeOut(t, cause)
	} else {
		l.machineOf(t).Fail(t, cause)
	}
}

// retire is called once for each flight, as it leaves the window.
func (l *Link) retire(f *flight, replyMayCome bool, now core.Time) {
	l.rememberLatest(f, replyMayCome)
	l.input.echo = nil
	l.conn.used = l.rules.Quirks.ConnectionPerCommand && l.machineOf(f.ticket) == l.machine && f.leftAt >= l.conn.openedAt
	l.pacer.exchangeEnded(f.noReply, now)

	switch a := l.awaited.of(f.lane.unit); {
	case !replyMayCome:
		l.release(a)
	case a.waiting():
		l.hold(a, now)
	}
}

// rememberLatest keeps what is needed to name a stray reply to f.
func (l *Link) rememberLatest(f *flight, replyMayCome bool) {
	l.units.entries[f.lane.unit].last = f.ticket
	l.matcher.retire(f.ticket, f.id, replyMayCome)
}

func (l *Link) checkIDs() error {
	if l.matcher.idsInUse() > maxUnanswered+l.rules.Window {
		return errTooManyOwed
	}
	return nil
}

// lateReply ends a hold if m is what it was waiting for.
func (l *Link) lateReply(a *account, m *proto.Message, now core.Time) {
	l.stray(a.request.Ticket)
	l.matcher.free(a.request.ID)
	switch {
	case m.Kind == proto.Absent:
		l.hold(a, now) // the unit itself may answer still
	case m.Err != nil || l.decoder.codec.Verify(&a.request.Request, m) == nil:
		l.health.units[a.unit].slow = true
		l.release(a)
	}
}

func (l *Link) strayReply(m *proto.Message) {
	var latest core.Ticket
	if u, ok := l.units.find(m.Unit); ok {
		latest = l.units.entries[u].last
	}
	l.evidence.saw(sawOtherReply)
	if l.rules.Match == proto.ByOrder && len(l.units.entries) > 0 && m.Unit != l.units.number(l.written) {
		l.evidence.saw(sawOtherUnit)
	}
	l.stray(l.matcher.stray(m, latest))
}
