package link

import (
	"math"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto"
)

// This file is the short path. Most parts of a link have something to say only after a
// fault, or for an odd device. While none has, the link is healthy, and a command passes
// through the functions here, which do what the general ones would do without asking
// those parts. They decline anything but a plain command and its reply in turn.
//
// Whatever may give such a part something to say clears Link.healthy, and only Tick sets
// it again. The simulator runs each seed with and without the short path, and compares
// all that happens.

// canBeHealthy reports whether a link's settings leave the cold parts nothing to do.
func (r *Rules) canBeHealthy() bool {
	pacedBatches := r.Window > 1 && r.Medium.CharTime > 0 // each request of a write leaves at another time
	return !r.NoShortPath && !r.Datagrams && r.Heartbeat == "" && !r.Quirks.ConnectionPerCommand && !pacedBatches
}

// isHealthy asks each cold part whether it has nothing to say.
func (l *Link) isHealthy() bool {
	c, book := &l.conn, l.accounts.book
	up := c.phase == phaseUp && l.machine.State() == core.StateReady && c.replied && !c.used && c.firstLine == firstLineWhole
	onlyCommands := l.setup.done() && l.exclusive.running == 0 && l.mending == noUnit && l.unencodable == nil && !l.body.busy()
	whole := l.output.state == outputIdle && !l.input.partial && (l.echo.state == echoIgnored || l.echo.state == echoAbsent)
	nothingOwed := book.Counts.InDoubt == 0 && !book.AnyTimed() && l.delivery.pending == 0
	return up && onlyCommands && whole && nothingOwed && l.rules.canBeHealthy() && l.health.AllAnswer()
}

// encodeShort is encodeAny for a healthy link. It may leave the link unhealthy, for
// encodeAny to go on.
func (l *Link) encodeShort(now core.Time) (more bool) {
	if l.machine.Slots().Closed() {
		return false
	}
	for l.queue.waiting > 0 && l.window.len() < l.rules.Window {
		from := lane{urgent: l.queue.urgent > 0}
		if len(l.queue.units) > 1 {
			var ok bool
			if from, ok = l.queue.next(math.MaxUint64, l.standingOf); !ok {
				break
			}
		}
		id := l.queue.pop(from)
		c := l.machine.Wanted(id, now)
		if c == nil {
			continue
		}
		if c.NoReply() {
			l.queue.pushFront(from, id)
			l.healthy = false
			return true
		}
		if l.rules.proved {
			l.accounts.of(from.unit).PlanWithoutDoubt()
		}
		l.queue.passTurn(from, false)
		l.loadCommand(l.ticket(id), c)
		if !l.encode(c, from, outgoing{c.Deadline(), c.ReplyTimeout()}) || !l.batchGoesOn() {
			break
		}
	}
	return false
}

// wroteShort is Wrote for a healthy link whose write the kernel has taken whole.
func (l *Link) wroteShort(now core.Time) {
	size := len(l.output.buf)
	start := l.delivery.taken
	l.delivery.taken += offset(size)
	l.output.taken, l.output.state = size, outputIdle

	sent := l.window.all()[l.window.len()-l.output.requests:]
	leftAt := l.pacer.Sent(size, l.window.bytes, now)
	replyFrom := leftAt.Add(l.pacer.WireTime(int(sent[0].replySize)))
	for i := range sent {
		f := &sent[i]
		f.stage, f.leftAt, f.sentTo = stageSent, leftAt, start+offset(f.end)
		l.window.setDue(f, replyFrom.Add(f.timeout))
	}
}

// replyShort is takeMessage for a healthy link. It reports false, and changes nothing, unless
// m is the good reply to the oldest request, and somebody waits for it.
func (l *Link) replyShort(m *proto.Message, now core.Time) bool {
	if m.Kind != proto.Reply || m.Err != nil || m.Interim || l.window.len() == 0 {
		return false
	}
	f := l.window.oldest()
	u := f.lane.unit
	unit := &l.units.entries[u]
	if f.stage != stageSent || f.noReply || m.Unit != unit.number || !l.matcher.names(m, &f.ticket, f.id) {
		return false
	}
	c := l.machine.Wanted(f.ticket.ID, now)
	if c == nil {
		return false
	}
	if l.rules.proved {
		a := l.accounts.of(u)
		if a.aborted || !a.accepts(l.input.position) || !a.ProveWithoutDoubt(m, l.decoder.codec, now) {
			return false
		}
		l.body.end(u)
	} else {
		r := &l.request
		r.Ticket, r.ID, r.Unit, r.NoReply, r.InDoubt = f.ticket, f.id, unit.number, false, false
		r.Payload, r.Body = c.Payload(), nil
		err := l.decoder.codec.Verify(r, m)
		r.Payload = nil // as forgetPayload says
		if err != nil {
			return false
		}
	}

	if l.changes.watched() {
		l.noteChange(f)
	}
	unit.last = f.ticket
	l.delivery.confirm(f.sentTo)
	l.timing.answered(f.leftAt, now)
	l.window.removeOldest()
	l.health.DeliveredInStep(u)
	l.news.add(u)
	l.machine.CompleteWanted(c, m.Payload, now)

	l.decoder.gathered = 0
	l.echo.watched = nil
	l.evidence.reset()
	l.pacer.ExchangeEnded(false, now)
	l.pacer.Pause(now, l.decoder.pause())
	return true
}
