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
	pacedBatches := r.Window > 1 && r.pauses().CharTime > 0 // each request of a write leaves at another time
	return !r.NoShortPath && !r.Datagrams && r.Heartbeat == "" && !r.Quirks.ConnectionPerCommand && !pacedBatches && r.selector == nil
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

// writeShort is write for a healthy link with no input pending. A command that is not plain
// leaves the rest of the batch to encodeAny.
func (l *Link) writeShort(now core.Time) {
	q, r := &l.queue, &l.request
	if q.waiting == 0 || l.output.state != outputIdle || l.machine.Slots().Closed() {
		return
	}
	if now < l.pacer.NotBefore() || l.rules.ordered && !l.drained {
		return
	}
	before := l.window.len()
	l.output.reset()
	r.Ticket, r.NoReply, r.InDoubt = l.ticket(0), false, false
	for q.waiting > 0 && l.window.len() < l.rules.Window {
		from := lane{urgent: q.urgent > 0}
		if len(q.units) > 1 {
			var ok bool
			if from, ok = q.next(math.MaxUint64, l.standingOf); !ok {
				break
			}
		}
		id := q.pop(from)
		c := l.machine.Wanted(id, now)
		if c == nil {
			continue
		}
		if !c.Plain() {
			q.pushFront(from, id)
			l.encodeAny(now)
			break
		}
		if l.rules.proved {
			l.accounts.of(from.unit).PlanWithoutDoubt()
		}
		q.passTurn(from, false)
		r.Ticket.ID, r.Payload = id, c.Payload()
		if !l.encode(c, l.addFlight(from, c.ReplyTimeout()), c.Deadline()) || !l.batchGoesOn() {
			break
		}
	}
	l.startBatch(before, now)
}

// wroteShort is Wrote for a healthy link whose write the kernel has taken whole. That write's
// requests are the newest in the window: a reply to one of them would have cleared healthy,
// and Tick does not set it during a write.
func (l *Link) wroteShort(now core.Time) {
	w, size, start := &l.window, len(l.output.buf), l.delivery.taken
	l.delivery.taken += offset(size)
	l.output.taken, l.output.state = size, outputIdle

	leftAt, replyFrom := now, now
	if l.pacer.Paces() {
		leftAt = l.pacer.Sent(size, w.bytes, now)
		replyFrom = leftAt.Add(l.pacer.WireTime(int(w.newest().replySize)))
	}
	earliest := w.earliest
	for i := w.end - l.output.requests; i < w.end; i++ {
		f := &w.store[i]
		f.stage, f.leftAt, f.sentTo = stageSent, leftAt, start+offset(f.end)
		f.due = replyFrom.Add(f.timeout)
		earliest = min(earliest, f.due)
	}
	w.earliest = earliest
}

// takeRepliesShort decodes the input of a healthy link, and is takeMessage for as long as each
// message is the good reply to the oldest request, and somebody waits for it. It returns what
// decodeNext did for the first that it leaves, which is then in l.message, or 0 at the end of the input.
func (l *Link) takeRepliesShort(now core.Time) (n int) {
	m := &l.message
	var sentTo offset
	for ; l.input.len() > 0; n = 0 {
		n = l.decodeNext(l.input.pending())
		if n == 0 || m.Kind != proto.Reply || m.Err != nil || m.Interim || l.window.len() == 0 {
			break
		}
		f := l.window.oldest()
		u := f.lane.unit
		if f.stage != stageSent || f.noReply || m.Unit != f.unit || !l.matcher.names(m, &f.ticket, f.id) {
			break
		}
		c := l.machine.Wanted(f.ticket.ID, now)
		if c == nil {
			break
		}
		if l.rules.proved {
			a := l.accounts.of(u)
			if a.aborted || l.input.position < a.from || !a.ProveWithoutDoubt(m, l.decoder.codec, now) {
				break
			}
			l.units.entries[u].last = f.ticket
			l.body.end(u)
		} else {
			r := &l.request
			r.Ticket, r.ID, r.Unit, r.NoReply, r.InDoubt = f.ticket, f.id, m.Unit, false, false
			r.Payload = c.Payload()
			if l.decoder.codec.Verify(r, m) != nil {
				break
			}
		}

		if l.changes.watched() {
			l.noteChange(f)
		}
		sentTo = f.sentTo
		l.timing.answered(f.leftAt, now)
		l.window.removeOldest()
		l.health.DeliveredInStep(u)
		l.news.add(u)
		l.machine.CompleteWanted(c, m.Payload, now)
		if l.decoder.pauser != nil {
			l.pacer.Pause(now, l.decoder.pause())
		}
		l.input.consume(n)
	}
	l.request.Payload = nil // as forgetPayload says
	if sentTo > 0 {
		l.delivery.confirm(sentTo)
		l.decoder.gathered, l.echo.watched = 0, nil
		l.noted.reset()
		l.pacer.ExchangeEnded(false, now)
	}
	return n
}
