package link

import (
	"cmp"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

var (
	errWrongUnit = fmt.Errorf("%w: it has the request's id but names another unit", core.ErrBadReply)
	errAbsent    = fmt.Errorf("%w: a converter says that the unit did not answer it", core.ErrNoReply)
)

// handle acts on a message of n bytes that begins where the decoder stands.
func (l *Link) handle(m *proto.Message, n int, now core.Time) {
	switch m.Kind {
	case proto.Reply, proto.Absent:
		l.gathered = 0
		l.reply(m, now)
	case proto.Noise:
		l.saw(sawNoise)
	case proto.Part:
		if l.debtor(m.Unit) != nil {
			l.gathered = min(l.gathered+n, maxMessage)
		}
	case proto.Unsolicited:
		l.notify(Notice{Kind: Unsolicited, Payload: m.Payload})
	case proto.Prompt:
		if u := l.debtor(m.Unit); u != nil && !u.prompted {
			u.prompted, l.sequel = true, u
		}
	default:
		l.spoilOwed()
		l.fault = cmp.Or(m.Err, core.ErrBadReply)
	}
}

// reply gives m to the command that it answers, or counts it as a stray.
func (l *Link) reply(m *proto.Message, now core.Time) {
	var debtor *unit
	if l.holds {
		if debtor = l.debtor(m.Unit); debtor != nil && debtor.Held {
			l.lateReply(debtor, m, now)
			return
		}
	}
	i := l.flightOf(m, debtor)
	if i < 0 {
		l.strayReply(m)
		return
	}
	f := &l.flying[i]
	var misfit error
	if m.Err == nil {
		misfit = l.verify(f, m, now)
	}
	if misfit != nil && (l.Match == proto.ByOrder || l.holds && debtor != f.queue.unit) {
		// With no id to trust, the true reply may be still to come.
		l.misfit = misfit
		l.stray(f.queue.unit.last)
		return
	}
	l.land(f, m, misfit, now)
	if f.answered = true; !f.writing {
		l.removeFlight(i)
	}
}

// flightOf returns the place of the flight that m names, or -1.
func (l *Link) flightOf(m *proto.Message, debtor *unit) int {
	for i := range l.flying {
		f := &l.flying[i]
		var named bool
		switch l.Match {
		case proto.ByID:
			named = m.ID == f.id
		case proto.ByTicket:
			named = m.Ticket == f.ticket
		default:
			named = f.queue.unit == debtor && (m.ID == 0 || m.ID == f.id)
		}
		if named && !f.answered && !f.noReply {
			return i
		}
	}
	return -1
}

// verify returns why m cannot be the reply to f.
func (l *Link) verify(f *flight, m *proto.Message, now core.Time) error {
	switch u := f.queue.unit; {
	case m.Unit != u.Unit && !l.Quirks.AnyUnit:
		return errWrongUnit
	case u.owes:
		return l.codec.Verify(&u.request, m)
	case l.wanted(f.ticket, now):
		l.describe(f)
		return l.codec.Verify(&l.request, m)
	}
	return nil // nobody is left to mislead
}

// land ends f's time on the wire with m.
func (l *Link) land(f *flight, m *proto.Message, misfit error, now core.Time) {
	u := f.queue.unit
	if f.writing {
		f.left = now
	} else if f.left > l.kept {
		l.kept = 0 // the device has had all that went before
	}
	l.retire(f, misfit == nil && m.Kind == proto.Reply, now)
	if err := cmp.Or(misfit, m.Err); err != nil {
		u.LastError = err
		l.giveUp(f.ticket, err)
		return
	}
	l.seen = sawNothing
	if m.Kind == proto.Reply {
		l.answered(u)
	}
	if !l.complete(f.ticket, m.Payload, now) {
		l.stray(f.ticket)
	}
	if m.Kind == proto.Absent {
		if l.ids != nil {
			l.ids.giveBack(f.id)
		}
		l.strikes.count = 0 // the converter is there
		l.unanswered(f, errAbsent, now)
	}
}

// lateReply ends the hold on u if m is what it was waiting for.
func (l *Link) lateReply(u *unit, m *proto.Message, now core.Time) {
	l.stray(u.request.Ticket)
	if l.Match == proto.ByID {
		l.ids.giveBack(u.request.ID)
	}
	switch {
	case m.Kind == proto.Absent:
		l.hold(u, now) // the unit itself may answer still
	case m.Err != nil || l.codec.Verify(&u.request, m) == nil:
		u.slow = true
		l.release(u)
	}
}

func (l *Link) strayReply(m *proto.Message) {
	t, sight := m.Ticket, sawOtherReply
	switch l.Match {
	case proto.ByID:
		t = l.ids.recall(m.ID, l.Instance)
		l.ids.giveBack(m.ID)
	case proto.ByOrder:
		if place := l.places[m.Unit]; place != 0 {
			t = l.units[place-1].last
		}
		if l.written != nil && m.Unit != l.written.Unit {
			sight = sawOtherUnit
		}
	}
	l.saw(sight)
	l.stray(t)
}
