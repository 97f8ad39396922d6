package link

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
)

var errUnencodable = fmt.Errorf("%w: the protocol's Encode appended no bytes", core.ErrInvalid)

// enqueue queues a command that was admitted, unless its unit is dead.
func (l *Link) enqueue(a *core.Admission, now core.Time) {
	u := l.unit(a.Unit)
	if !l.health.admit(u, a.Urgent, now) {
		l.machine.Fail(a.Ticket, errDead)
		return
	}
	if a.Sequence != 0 {
		l.enqueueInSequence(a, u)
		return
	}
	l.makeRoomInQueue(now)
	l.queue.pushBack(lane{unit: u, urgent: a.Urgent}, a.Ticket.ID)
}

func (l *Link) makeRoomInQueue(now core.Time) {
	if l.queue.full() {
		l.queue.sweep(func(id uint64) bool { return l.machine.Wanted(l.ticket(id), now, nil) })
	}
}

// sendAt returns when something new can be written.
func (l *Link) sendAt() core.Time {
	if l.conn.phase != phaseUp || l.output.state == outputWriting {
		return core.Never
	}
	if l.body.state != bodyDue {
		if _, ok := l.nextLane(); !ok {
			return core.Never
		}
	}
	if l.awaitsRecord() { // which is when it is given up
		return max(l.pacer.notBefore(), l.input.partialAt.Add(l.rules.ReplyTimeout))
	}
	return l.pacer.notBefore()
}

// awaitsRecord reports whether no request may be written, because the port has the
// start of a record. Its bytes would be read after the write, and pass for the reply.
func (l *Link) awaitsRecord() bool {
	return l.input.partial && l.rules.ordered && l.body.state != bodyDue
}

// nextLane returns where the next command comes from, if one may be written.
// Setup commands go first, each on a wire that is otherwise quiet.
func (l *Link) nextLane() (lane, bool) {
	switch {
	case l.window.len() >= l.rules.Window || l.conn.used:
		return lane{}, false
	case l.window.len() > 0 && l.source.spent(l.matcher): // its replies must come first
		return lane{}, false
	case l.machine.Slots().Closed(): // even if the owner has yet to act on the stop
		return lane{}, false
	case l.setup.done():
		return l.nextQueued()
	case l.window.len() > 0 || l.awaited.anyWaiting():
		return lane{}, false
	}
	return lane{unit: l.unit(l.setup.running.Unit), urgent: true}, true
}

func (l *Link) standingOf(u unitIndex) standing {
	switch {
	case l.awaited.of(u).waiting():
		return standingBlocked
	case l.health.suspect(u):
		return standingSuspect
	}
	return standingNormal
}

func (l *Link) write(now core.Time) {
	switch {
	case l.output.state == outputWriting:
	case l.output.state == outputPartial:
		l.startWrite(now, l.output.finishBy)
	case now < l.pacer.notBefore():
	case l.body.state == bodyDue:
		l.writeBody(now)
	case l.awaitsRecord():
	case l.source.spent(l.matcher): // until Listen has renewed it
	case l.drained || !l.rules.ordered:
		l.discardUnfinishedGreeting(now)
		l.writeBatch(now)
	}
}

func (l *Link) startWrite(now, deadline core.Time) {
	l.port.Write(l.output.startWrite(now, deadline), deadline)
}

// writeBatch writes every command that is ready, to the earliest of their deadlines.
func (l *Link) writeBatch(now core.Time) {
	before, deadline := l.window.len(), core.Never
	for from, ok := l.nextLane(); ok; from, ok = l.nextLane() {
		t := l.take(from)
		if !l.machineOf(t).Wanted(t, now, &l.outgoing) {
			continue // it has ended, or the next Tick ends it
		}
		if l.window.len() == before {
			l.output.reset()
		}
		if !l.setup.done() { // its ticket has no deadline
			l.outgoing.Deadline = now.Add(l.outgoing.ReplyTimeout)
		}
		l.queue.passTurn(from, l.health.suspect(from.unit))
		if !l.encode(t, from) {
			break
		}
		deadline = min(deadline, l.outgoing.Deadline)
		if l.output.full() || !l.pacer.batches() {
			break
		}
	}
	if l.window.len() == before {
		return
	}
	if before == 0 {
		l.evidence.reset()
		l.pacer.forgetTail()
		l.decoder.gathered = 0
	}
	if l.rules.Quirks.Echo {
		// A write's echo can be the very image of its reply, so nothing counts as
		// the reply until the echo has come.
		l.input.expectEcho(l.output.buf)
		l.awaited.of(l.written).from = nowhere
	}
	l.startWrite(now, deadline)
}

// take removes the next command from a lane that nextLane returned.
func (l *Link) take(from lane) core.Ticket {
	switch {
	case !l.setup.done():
		return l.setup.running.Ticket
	case from.exclusive:
		return l.ticket(l.exclusive.pop())
	}
	return l.ticket(l.queue.pop(from))
}

// encode appends l.outgoing to the output and puts it in the window. It reports
// false if the codec made nothing of it that can be sent; the next Tick then fails it.
func (l *Link) encode(t core.Ticket, from lane) bool {
	f := l.window.add()
	f.ticket, f.lane, f.id = t, from, l.matcher.newID()
	f.timeout, f.noReply = l.outgoing.ReplyTimeout, l.outgoing.NoReply
	l.describe(f)

	start := len(l.output.buf)
	out, replySize := l.decoder.codec.Encode(l.output.buf, &l.request)
	if err := l.checkEncoded(len(out) - start); err != nil {
		l.matcher.free(l.window.removeNewest().id)
		l.unencodable, l.encodeErr = t, err
		return false
	}
	if l.changes.watched() {
		f.plainRead = l.rules.isPlainRead(l.request.Payload)
		l.noteChange(f)
	}
	l.source.requests++
	l.output.buf, f.replySize = out, int32(replySize)
	l.window.place(f, start, len(out))

	l.machineOf(t).MarkSent(t, true)
	l.written, l.health.units[from.unit].timeout = from.unit, f.timeout
	if l.rules.ordered && !f.noReply {
		l.awaited.expect(&l.request, exchange{
			unit: from.unit, timeout: f.timeout, deadline: l.outgoing.Deadline, replySize: replySize, from: l.input.end(),
		}, l.pacer.wireTime(replySize))
		l.body.begin(from.unit)
	} else if f.noReply {
		l.awaited.of(from.unit).unanswerable(f.timeout)
	}
	return true
}

func (l *Link) checkEncoded(size int) error {
	switch {
	case size <= 0:
		return errUnencodable
	case l.rules.Datagrams && max(size, len(l.request.Body)+len(l.rules.Traits.BodyEnd)) > maxDatagram:
		return errOverDatagram
	}
	return nil
}

// describe fills l.request from f and l.outgoing.
func (l *Link) describe(f *flight) {
	r := &l.request
	r.Ticket, r.ID, r.Unit, r.NoReply = f.ticket, f.id, l.units.number(f.lane.unit), f.noReply
	r.Payload, r.Body = l.outgoing.Payload, l.outgoing.Body
	r.InDoubt = l.awaited.of(f.lane.unit).state != stateClear
}

// writeBody answers a prompt with the body, or with the abort if the command is
// over or has none. Either way the device gets its time again for the final line.
func (l *Link) writeBody(now core.Time) {
	a, o := l.awaited.of(l.body.unit), &l.output
	o.reset()
	switch r := &a.request.Request; {
	case r.Body != nil && l.rules.countsBody(r):
		// The device takes whatever follows its prompt for the body, so there is no abort.
		if l.body.prompted && !l.body.again {
			o.buf = append(o.buf, r.Body...)
		}
	case r.Body != nil && !l.body.again && l.machineOf(r.Ticket).Wanted(r.Ticket, now, nil):
		o.buf = append(append(o.buf, r.Body...), l.rules.Traits.BodyEnd...)
	default:
		o.buf = append(o.buf, l.rules.Traits.BodyAbort...)
	}
	if len(o.buf) == 0 {
		l.body.written()
		return
	}
	l.body.startWrite()
	if a.state == stateOnWire {
		// A start before the buffer says that the flight cannot be taken back.
		l.window.place(l.window.newest(), -1, len(o.buf))
	}
	o.commit(now.Add(a.timeout))
	l.startWrite(now, o.finishBy)
}
