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

// replyByName gives m to the command that it names, or counts it as a stray.
func (l *Link) replyByName(m *proto.Message, now core.Time) {
	i := l.findFlight(m)
	if i < 0 {
		l.strayReply(m, now)
		return
	}
	f := &l.window.all()[i]
	u, t := f.lane.unit, f.ticket
	mismatch := l.verify(f, m, now)
	if mismatch == nil && m.Err == nil {
		l.deliver(u, t, m, l.answered(i, false, now), now)
		return
	}
	l.failWith(u, t, l.badReplyCause(u, l.requestOf(f, now), m, cmp.Or(mismatch, m.Err)))
	l.answered(i, mismatch != nil, now)
}

// findFlight returns the index of the flight that m names, or -1.
func (l *Link) findFlight(m *proto.Message) int {
	for i := range l.window.all() {
		if f := &l.window.all()[i]; f.awaitsReply() && l.matcher.names(m, &f.ticket, f.id) {
			return i
		}
	}
	return -1
}

// verify returns why m cannot be the reply to f.
func (l *Link) verify(f *flight, m *proto.Message, now core.Time) error {
	switch {
	case m.Err != nil:
		return nil //nolint:nilerr // the codec has already judged it, and the caller reports m.Err
	case !l.isFrom(m, f.unit):
		return errWrongUnit
	case !l.describe(f, now): // it has ended, so no caller gets m
		return nil
	}
	err := l.decoder.codec.Verify(&l.request, m)
	l.forgetPayload()
	return err
}

// isFrom reports whether m can be from the given unit.
func (l *Link) isFrom(m *proto.Message, number uint8) bool {
	return m.Unit == number || m.NoUnit || l.rules.Quirks.AnyUnit
}

// answered takes flight i out of the window because a reply has come, and returns
// when it had left.
func (l *Link) answered(i int, replyMayCome bool, now core.Time) (leftAt core.Time) {
	f := &l.window.all()[i]
	if f.stage != stageSent {
		f.stage, f.leftAt = stageAnswered, now
		l.retire(f, replyMayCome, now)
		return now
	}
	leftAt = f.leftAt
	l.delivery.confirm(f.sentTo)
	l.retire(f, replyMayCome, now)
	l.window.remove(i)
	return leftAt
}

// failWith ends t, a command to u, with a reply that cannot be used.
func (l *Link) failWith(u unitIndex, t core.Ticket, cause error) {
	l.health.Failed(u, cause)
	l.giveUp(t, cause)
}

// deliver ends t with its reply m.
func (l *Link) deliver(u unitIndex, t core.Ticket, m *proto.Message, leftAt, now core.Time) {
	if m.Kind == proto.Reply {
		l.health.Delivered(u)
	}
	if !l.machineOf(t).Complete(t, m.Payload, now) {
		l.stray(t)
	}
	l.heardFrom(u, m, leftAt, now)
}

// heardFrom records what m, which has ended a request that left at leftAt, shows of
// the unit and of the connection.
func (l *Link) heardFrom(u unitIndex, m *proto.Message, leftAt, now core.Time) {
	l.noted.reset()
	if l.setup.done() {
		l.timing.answered(leftAt, now)
	}
	if m.Kind == proto.Absent {
		l.health.ConverterAnswered()
		l.unitMissed(u, errAbsent, leftAt, now)
		return
	}
	if l.setup.done() { // only then does a reply reset the back-off
		l.conn.replied = true
		l.redial.worked()
	}
	if device, ok := l.selection(u); ok {
		l.health.SelectionAnswered(device, now)
	}
	if l.health.Answered(u) {
		l.notify(Notice{Kind: UnitRevived, Unit: l.units.number(u)})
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
	if l.changes.watched() {
		l.noteChange(f)
	}
	l.rememberLatest(f, replyMayCome)
	if l.echo.state != echoIgnored {
		l.settleEcho(f, l.decoder.raw != nil, now)
	}
	l.conn.used = l.rules.Quirks.ConnectionPerCommand && l.setup.done() && f.leftAt >= l.conn.openedAt
	l.pacer.ExchangeEnded(f.noReply, now)
}

// rememberLatest keeps what is needed to name a stray reply to f. An ordered link frees
// the wire id at once, since it does not rely on ids to recognise a late reply.
func (l *Link) rememberLatest(f *flight, replyMayCome bool) {
	var command core.Ticket
	if f.ticket.ID != 0 { // a fence is no command
		l.units.entries[f.lane.unit].last = f.ticket
		if f.ticket.Instance == l.rules.Instance { // and a setup command is no caller's
			command = f.ticket
		}
	}
	if replyMayCome && l.matcher.naming == byID && !l.rules.ordered {
		l.matcher.ids.owe(f.id, command)
	}
}

// idsInUse counts the wire ids that wait for a reply.
func (l *Link) idsInUse() int {
	if !l.matcher.hasIDs() {
		return 0
	}
	return len(l.matcher.ids.owed) + l.window.len()
}

func (l *Link) checkIDs() error {
	if l.idsInUse() > maxUnanswered+l.rules.Window {
		return errTooManyOwed
	}
	return nil
}

// meantFor returns the ticket that a reply which ends nothing was meant for, or the zero
// Ticket. latest is the latest ticket sent to the reply's unit.
func (l *Link) meantFor(m *proto.Message, latest core.Ticket) core.Ticket {
	if l.matcher.naming == byTicket {
		return m.Ticket
	}
	if l.matcher.naming != byID {
		return latest
	}
	t, owed := l.matcher.ids.settle(m.ID)
	switch {
	case !owed:
		return l.machine.Recall(m.ID)
	case t.ID != 0:
		t.Instance = l.rules.Instance
	}
	return t
}

// strayReply drops a reply that nobody was expecting.
func (l *Link) strayReply(m *proto.Message, now core.Time) {
	l.changes.addToAll() // it may be that of a write which has only now been done
	var latest core.Ticket
	u, known := l.units.find(m.Unit)
	if known {
		latest = l.units.entries[u].last
	}
	t := l.meantFor(m, latest)
	l.noteStray(m, t, now)
	if l.stray(t) == "late" && known {
		l.health.Late(u, false)
	}
}
