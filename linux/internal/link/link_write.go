package link

import (
	"cmp"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
)

var errUnencodable = fmt.Errorf("%w: the protocol's Encode appended no bytes", core.ErrInvalid)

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
	case l.window.len() > 0 && l.sourceSpent(): // its replies must come first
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
	case l.sourceSpent(): // until Listen has renewed it
	case l.drained || !l.rules.ordered:
		if l.input.len() > 0 {
			l.discardUnfinishedGreeting(now)
		}
		before := l.window.len()
		l.output.reset()
		l.encodeAny(now)
		l.startBatch(before, now)
	}
}

func (l *Link) startWrite(now, deadline core.Time) {
	l.port.Write(l.output.startWrite(now, deadline), deadline)
}

// startBatch writes the requests that have been added to a window of the given length, to
// the earliest of their deadlines.
func (l *Link) startBatch(before int, now core.Time) {
	l.forgetPayload()
	if l.window.len() == before {
		return
	}
	l.output.requests = l.window.len() - before
	l.conn.requests += uint64(l.output.requests)
	l.written = l.window.newest().lane.unit
	if before == 0 {
		l.noted.reset()
		l.decoder.gathered = 0
	}
	if l.echo.state != echoIgnored {
		l.expectEcho()
	}
	l.port.Write(l.output.startWrite(now, l.output.earliest), l.output.earliest)
}

// encodeAny appends to the output whatever may be written now.
func (l *Link) encodeAny(now core.Time) {
	for from, ok := l.nextLane(); ok; from, ok = l.nextLane() {
		l.healthy = false
		c, loaded := l.load(from, now)
		if !loaded {
			continue
		}
		l.queue.passTurn(from, l.health.Suspect(from.unit))
		a := l.accounts.of(from.unit)
		l.request.InDoubt = a.OwesRequests()
		if !l.encode(c, l.addFlight(from, l.outgoing.timeout), l.outgoing.deadline) {
			return
		}
		l.output.mute = l.output.mute || l.request.NoReply
		if l.request.NoReply && l.rules.proved {
			a.WrittenWithoutReply(now)
		}
		if !l.batchGoesOn() || l.conn.packets {
			return
		}
	}
}

// batchGoesOn reports whether another request may follow in the same write.
func (l *Link) batchGoesOn() bool { return !l.output.full() && l.pacer.Batches() }

// load makes l.request what to write for a lane that nextLane returned: its next command,
// which it returns, or a fence. It reports false if there is nothing to write for that command.
func (l *Link) load(from lane, now core.Time) (c *core.Live, loaded bool) {
	var t core.Ticket
	switch {
	case from.mend:
		return nil, l.loadMend(now)
	case !l.setup.done():
		t = l.setup.running.Ticket
	case from.exclusive:
		t = l.ticket(l.exclusive.pop())
	default:
		t = l.ticket(l.queue.pop(from))
	}
	c = l.wanted(t, now)
	if c == nil {
		return nil, false // it has ended, or the next Tick ends it
	}
	l.loadCommand(t, c)
	l.outgoing = outgoing{c.Deadline(), c.ReplyTimeout()}
	if !l.setup.done() { // its ticket has no deadline
		l.outgoing.deadline = now.Add(l.outgoing.timeout)
	}
	if !l.rules.proved || c.NoReply() {
		return c, true
	}
	return l.loadProved(c, from, now)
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

func (l *Link) addFlight(from lane, timeout time.Duration) *flight {
	f := l.window.add()
	f.lane, f.timeout = from, timeout
	return f
}

// encode appends l.request, which is c or else a fence, to the output, as the new flight f. It
// reports false if the codec made nothing of it that can be sent; the next Tick then fails it.
func (l *Link) encode(c *core.Live, f *flight, deadline core.Time) bool {
	r, o := &l.request, &l.output
	if l.matcher.hasIDs() {
		f.id = l.matcher.ids.take(&l.window)
	}
	f.ticket, f.noReply, f.unit = r.Ticket, r.NoReply, l.units.number(f.lane.unit)
	r.ID, r.Unit = f.id, f.unit
	out, replySize := l.decoder.codec.Encode(o.buf, r)
	if l.checkEncoded(len(out)-len(o.buf)) != nil {
		l.unencodable, l.healthy = new(l.window.removeNewest()), false
		return false
	}
	f.replySize = int32(replySize)
	l.window.placeNew(f, len(o.buf), len(out))
	o.buf, o.earliest = out, min(o.earliest, deadline)
	l.health.Written(f.lane.unit, f.timeout)
	if c != nil {
		c.MarkSent(f.id)
	}
	if l.changes.watched() {
		f.plainRead = replies.IsPlainRead(l.rules.Protocol, r.Payload)
		l.noteChange(f)
	}
	if l.rules.proved && !f.noReply {
		l.expectReply(f, deadline)
	}
	return true
}

// expectReply tells its unit's account of f, which is in l.request.
func (l *Link) expectReply(f *flight, deadline core.Time) {
	a := l.accounts.of(f.lane.unit)
	a.Written(&l.request, f.timeout)
	a.unit = f.lane.unit
	a.from = l.input.end()
	a.deadline = deadline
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
	} else if l.describe(f, now) {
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

// describe makes l.request that of f, unless nobody waits for its command.
func (l *Link) describe(f *flight, now core.Time) bool {
	c := l.wanted(f.ticket, now)
	if c == nil {
		return false
	}
	l.loadCommand(f.ticket, c)
	r := &l.request
	r.ID, r.Unit = f.id, f.unit
	r.InDoubt = l.accounts.of(f.lane.unit).OwesRequests()
	return true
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
	case r.Body != nil && !l.body.again && !a.StillBlocked() && l.wanted(r.Ticket, now) != nil:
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
		l.window.placeBody(l.window.newest(), len(o.buf))
	}
	o.commit(now.Add(a.Timeout()))
	l.startWrite(now, o.finishBy)
}
