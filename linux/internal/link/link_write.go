package link

import (
	"cmp"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

var errUnencodable = fmt.Errorf("%w: the protocol's Encode appended no bytes", core.ErrInvalid)

// enqueue queues a command that was admitted, unless its unit is dead.
func (l *Link) enqueue(a *core.Admission, now core.Time) {
	u := l.unit(a.Unit)
	if !l.health.Admit(u, a.Urgent, now) {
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
	if l.awaitsRecord() { // Tick fails the link if the record is still unfinished then
		return max(l.pacer.NotBefore(), l.input.partialAt.Add(l.rules.ReplyTimeout))
	}
	return l.pacer.NotBefore()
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
	case !l.setup.done():
		u := l.unit(l.setup.running.Unit)
		return lane{unit: u, urgent: true}, l.window.len() == 0 && !l.accounts.anyAwaited() && l.standingOf(u) != standingBlocked
	case l.mending != noUnit && l.standingOf(l.mending) != standingBlocked:
		return lane{unit: l.mending, urgent: true, mend: true}, true
	}
	return l.nextQueued()
}

func (l *Link) standingOf(u unitIndex) standing {
	switch {
	case l.accounts.of(u).State() != replies.Idle:
		return standingBlocked
	case l.health.Suspect(u):
		return standingSuspect
	}
	return standingNormal
}

func (l *Link) write(now core.Time) {
	switch {
	case l.output.state == outputWriting:
	case l.output.state == outputPartial:
		l.startWrite(now, l.output.finishBy)
	case now < l.pacer.NotBefore():
	case l.body.state == bodyDue:
		l.writeBody(now)
	case l.awaitsRecord():
	case l.source.spent(l.matcher): // until Listen has renewed it
	case l.drained || !l.rules.ordered:
		if l.input.len() > 0 {
			l.discardUnfinishedGreeting(now)
		}
		l.writeBatch(now)
	}
}

func (l *Link) startWrite(now, deadline core.Time) {
	l.port.Write(l.output.startWrite(now, deadline), deadline)
}

// writeBatch writes every command that is ready, to the earliest of their deadlines.
func (l *Link) writeBatch(now core.Time) {
	before := l.window.len()
	deadline := core.Never
	for from, ok := l.nextLane(); ok; from, ok = l.nextLane() {
		t, loaded := l.load(from, now)
		if !loaded {
			continue
		}
		if l.window.len() == before {
			l.output.reset()
		}
		l.queue.passTurn(from, l.health.Suspect(from.unit))
		if !l.encode(t, from, now) {
			break
		}
		deadline = min(deadline, l.outgoing.Deadline)
		if l.output.full() || !l.pacer.Batches() || l.rules.Datagrams {
			break
		}
	}
	if l.window.len() == before {
		return
	}
	if before == 0 {
		l.evidence.reset()
		l.decoder.gathered = 0
	}
	l.expectEcho()
	l.startWrite(now, deadline)
}

// load fills l.outgoing with what to write for a lane that nextLane returned: its next
// command, or a fence. It reports false if there is nothing to write for that command.
func (l *Link) load(from lane, now core.Time) (t core.Ticket, loaded bool) {
	switch {
	case from.mend:
		return l.loadMend(now)
	case !l.setup.done():
		t = l.setup.running.Ticket
	case from.exclusive:
		t = l.ticket(l.exclusive.pop())
	default:
		t = l.ticket(l.queue.pop(from))
	}
	if !l.machineOf(t).Wanted(t, now, &l.outgoing) {
		return t, false // it has ended, or the next Tick ends it
	}
	if !l.setup.done() { // its ticket has no deadline
		l.outgoing.Deadline = now.Add(l.outgoing.ReplyTimeout)
	}
	if !l.rules.proved || l.outgoing.NoReply {
		return t, true
	}
	return l.loadProved(t, from, now)
}

// putBack returns a command that load has taken to the head of its lane.
func (l *Link) putBack(t core.Ticket, from lane) {
	switch {
	case !l.setup.done():
	case from.exclusive:
		l.exclusive.push(t.ID, from.unit)
	default:
		l.queue.pushFront(from, t.ID)
	}
}

// encode appends l.outgoing to the output and puts it in the window. It reports
// false if the codec made nothing of it that can be sent; the next Tick then fails it.
func (l *Link) encode(t core.Ticket, from lane, now core.Time) bool {
	f := l.window.add()
	f.ticket = t
	f.lane = from
	f.id = l.matcher.newID()
	f.timeout, f.noReply = l.outgoing.ReplyTimeout, l.outgoing.NoReply
	l.describe(f)

	start := len(l.output.buf)
	out, replySize := l.decoder.codec.Encode(l.output.buf, &l.request)
	if l.checkEncoded(len(out)-start) != nil {
		l.unencodable = new(l.window.removeNewest())
		l.matcher.free(l.unencodable.id)
		return false
	}
	if l.changes.watched() {
		f.plainRead = replies.IsPlainRead(l.rules.Protocol, l.request.Payload)
		l.noteChange(f)
	}
	l.source.requests++
	l.output.buf = out
	f.replySize = int32(replySize)
	l.window.place(f, start, len(out))

	l.machineOf(t).MarkSent(t, true)
	l.written = from.unit
	l.health.Written(from.unit, f.timeout)
	switch {
	case !l.rules.proved:
	case f.noReply:
		l.accounts.of(from.unit).WrittenWithoutReply(now)
	default:
		l.expectReply(f)
	}
	return true
}

// expectReply tells its unit's account of f, which is in l.request.
func (l *Link) expectReply(f *flight) {
	a := l.accounts.of(f.lane.unit)
	a.Written(&l.request, f.timeout)
	a.unit = f.lane.unit
	a.from = l.input.end()
	a.deadline = l.outgoing.Deadline
	a.aborted = false
	l.body.begin(a.unit)
	if l.echo.state == echoUntested {
		f.showsEcho = !l.mirrors(a.Latest().Payload, a.Latest().Unit)
	}
}

// failUnencodable ends the command that Transmit could not encode, or whose fence it
// could not. Transmit itself may make no mail.
func (l *Link) failUnencodable(now core.Time) {
	f := l.unencodable
	l.unencodable = nil
	t, cause := f.ticket, errUnencodable
	if t.ID == 0 {
		t = l.accounts.of(f.lane.unit).waiter
	} else if l.machineOf(t).Wanted(t, now, &l.outgoing) {
		l.describe(f)
		out, _ := l.decoder.codec.Encode(nil, &l.request)
		cause = cmp.Or(l.checkEncoded(len(out)), cause)
		l.forgetPayload()
	}
	l.giveUp(t, cause)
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
	r.InDoubt = l.rules.proved && l.accounts.of(f.lane.unit).OwesRequests()
}

// writeBody answers a prompt with the body, or with the abort if the command is
// over or has none, or if the prompt may be an earlier command's. Either way the device
// gets its time again for the final line.
func (l *Link) writeBody(now core.Time) {
	a := l.accounts.of(l.body.unit)
	o := &l.output
	o.reset()
	switch r := a.Latest(); {
	case r.Body != nil && l.rules.countsBody(r):
		// The device takes whatever follows its prompt for the body, so there is no abort.
		if l.body.prompted && !l.body.again {
			o.buf = append(o.buf, r.Body...)
		}
	case r.Body != nil && !l.body.again && !a.StillBlocked() && l.machineOf(r.Ticket).Wanted(r.Ticket, now, nil):
		o.buf = append(append(o.buf, r.Body...), l.rules.Traits.BodyEnd...)
	default:
		o.buf = append(o.buf, l.rules.Traits.BodyAbort...)
		a.aborted = r.Body != nil
	}
	if len(o.buf) == 0 {
		l.body.written()
		return
	}
	l.body.startWrite()
	if a.State() == replies.OnWire {
		// A start before the buffer says that the flight cannot be taken back.
		l.window.place(l.window.newest(), -1, len(o.buf))
	}
	o.commit(now.Add(a.Timeout()))
	l.startWrite(now, o.finishBy)
}
