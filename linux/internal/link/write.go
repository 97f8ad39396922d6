package link

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// verdictGrace is how long deadlines wait for a write that has reached its own
// to be reaped. Only that tells which of its commands the kernel took.
const verdictGrace = 20 * time.Millisecond

type output struct {
	// The link's own copy of the bytes being written, and how many the kernel has
	// taken. Between writes, what remains is the rest of a single frame.
	out      []byte
	taken    int
	batch    int       // no frame is added to an output longer than this
	finishBy core.Time // for that rest, or zero

	writing            bool
	writeFrom, writeBy core.Time

	notBefore core.Time // pauses and gaps
	waryUntil core.Time // input before this may be the tail of a reply that was cut
	lineFree  core.Time // when a serial port will have sent all that it was given

	written  *unit // the latest written to
	sequel   *unit // is to be sent its body, or told that none will come
	inSequel bool  // the output is one of those two
}

// verdictBy is when deadlines stop waiting for the running write.
func (l *Link) verdictBy() core.Time {
	if !l.writing {
		return 0
	}
	return l.writeBy.Add(verdictGrace)
}

// sweepTime holds the deadlines' clock just short of the running write's own
// while its verdict is awaited. Earlier deadlines and cancels do not wait.
func (l *Link) sweepTime(now core.Time) core.Time {
	if now < l.verdictBy() {
		return min(now, l.writeBy-1)
	}
	return now
}

// sendAt returns when something new can be written.
func (l *Link) sendAt() core.Time {
	if l.phase != up || l.writing || l.sequel == nil && (len(l.flying) >= l.Window || l.nextQueue() == nil) {
		return core.Never
	}
	return l.notBefore
}

// nextQueue is pick, except that setup commands go first and one at a time.
func (l *Link) nextQueue() *queue {
	switch {
	case l.machine.Slots().Closed(): // even if the owner has yet to act on the stop
		return nil
	case l.setupDone == len(l.Setup):
		return l.pick()
	case len(l.flying) > 0 || l.owed > 0:
		return nil
	}
	return &l.unit(l.Setup[l.setupDone].Unit).urgent
}

func (l *Link) write(now core.Time) {
	switch {
	case l.writing:
	case l.taken < len(l.out):
		l.startWrite(now, l.finishBy)
	case now < l.notBefore:
	case l.sequel != nil:
		l.writeSequel(now)
	case l.drained || !l.holds:
		l.writeBatch(now)
	}
}

func (l *Link) startWrite(now, deadline core.Time) {
	l.writing, l.writeFrom, l.writeBy = true, now, deadline
	l.port.Write(l.out[l.taken:], deadline)
}

// writeBatch writes every command that is ready, to its earliest deadline.
func (l *Link) writeBatch(now core.Time) {
	before, deadline := len(l.flying), core.Never
	for len(l.flying) < l.Window {
		q := l.nextQueue()
		if q == nil {
			break
		}
		t := l.take(q)
		if !l.wanted(t, now) {
			continue // it has ended, or the next Tick ends it
		}
		if len(l.flying) == before {
			l.out, l.taken, l.finishBy = l.out[:0], 0, 0
		}
		l.passTurn(q)
		l.encode(t, q)
		deadline = min(deadline, l.outgoing.Deadline)
		if len(l.out) > l.batch || max(l.Traits.Gap, l.Quirks.Gap) > 0 {
			break
		}
	}
	if len(l.flying) == before {
		return
	}
	if before == 0 {
		l.seen, l.misfit, l.gathered, l.waryUntil = sawNothing, nil, 0, 0
	}
	if l.Quirks.Echo {
		l.expectEcho()
	}
	l.startWrite(now, deadline)
}

func (l *Link) take(q *queue) core.Ticket {
	if l.setupDone < len(l.Setup) {
		return l.newSetupTicket()
	}
	return l.ticket(l.pop(q))
}

// encode appends l.outgoing to the output and puts it in the window.
func (l *Link) encode(t core.Ticket, q *queue) {
	u, f := q.unit, l.addFlight()
	f.ticket, f.queue, f.timeout, f.noReply, f.writing = t, q, l.outgoing.ReplyTimeout, l.outgoing.NoReply, true
	if l.ids != nil {
		f.id = l.ids.take()
	}
	l.describe(f)

	start := len(l.out)
	var replySize int
	l.out, replySize = l.codec.Encode(l.out, &l.request)
	f.start, f.end, f.size, f.replySize = int32(start), int32(len(l.out)), int32(len(l.out)-start), int32(replySize)
	l.unsent += int(f.size)

	l.machine.MarkSent(t, true)
	l.written, u.timeout = u, f.timeout
	if l.holds && !f.noReply {
		l.lend(u)
	}
}

// describe fills l.request from f and l.outgoing.
func (l *Link) describe(f *flight) {
	r := &l.request
	r.Ticket, r.ID, r.Unit, r.NoReply = f.ticket, f.id, f.queue.unit.Unit, f.noReply
	r.Payload, r.Body = l.outgoing.Payload, l.outgoing.Body
}

// writeSequel answers a prompt with the body, or with the abort if the command
// is over or has none. Either way the device gets its time again for the final
// line.
func (l *Link) writeSequel(now core.Time) {
	u := l.sequel
	l.sequel, l.taken, l.finishBy = nil, 0, now.Add(u.timeout)
	if u.request.Body != nil && l.wanted(u.request.Ticket, now) {
		l.out = append(append(l.out[:0], u.request.Body...), l.Traits.BodyEnd...)
	} else {
		l.out = append(l.out[:0], l.Traits.BodyAbort...)
	}
	if len(l.out) == 0 {
		return
	}
	l.inSequel = true
	if !u.Held {
		f := &l.flying[0]
		l.unsent += len(l.out) - int(f.size)
		f.writing, f.start, f.end, f.size = true, -1, int32(len(l.out)), int32(len(l.out))
	}
	l.startWrite(now, l.finishBy)
}
