package sim

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
)

const (
	grace  = 20 * ms         // how long an ending may wait for a write to be reaped
	linger = 2 * time.Second // how long a stop waits for a reply that is owed
)

// These stand for the number of what no caller submitted.
const (
	fenceNumber = -1 - iota
	greetingNumber
)

// command is all that the oracle knows of one. Fences and greetings are kept in the
// same way, since they take their turn in the device.
type command struct {
	number    int
	ticket    core.Ticket
	payload   []byte
	answer    []byte // nil if the device ignores it
	queuedAt  core.Time
	deadline  core.Time
	timeout   time.Duration
	unit      uint8
	registers int // that it reads, in Modbus

	urgent, mute, hasBody, writes, refused bool

	cancelled, accepted bool
	last                core.Kind // zero until its last event
	served              bool      // it has completed with its own reply

	request    request
	connection int
	position   int       // among all the requests that were written
	pardons    uint64    // as counted when it was written
	lent       bool      // it is in a write that is not reaped
	touched    bool      // the kernel took a byte of it
	sentAt     core.Time // the kernel took its last byte, or its body's
	heard      bool      // something has come back for it
	reported   bool      // a converter has given up on it
	answered   bool      // the device has begun to send its answer
	repliedAt  core.Time // its whole reply had left the device

	contested  bool // the reply to an earlier request could follow its write
	dropped    bool // the device never answers it
	finished   bool // the device will send nothing more for it
	finishedAt core.Time
}

func (c *command) String() string {
	if c.number == fenceNumber {
		return fmt.Sprintf("the fence %q", c.payload)
	}
	return fmt.Sprint("#", c.number)
}

// oracle checks what callers are told.
type oracle struct {
	commands []*command // by number
	open     []*command // those that are still owed an event
	books    ledger.Books
	state    core.State
	closed   bool
	wrong    uint64 // replies that went to another command

	// excused is set once a fault may have hidden a reply that came in time.
	excused bool
}

func (d *device) expect(ok bool, c *command, otherwise string) {
	if ok || d.err != nil {
		return
	}
	if c != nil {
		otherwise = fmt.Sprintf("%v: %s", c, otherwise)
	}
	d.logf(d.Name, "VIOLATION %s", otherwise)
	d.err = fmt.Errorf("%s (%s): %s", d.Name, d.dialect.name, otherwise)
}

func (d *device) queued(c *command) {
	d.expect(!d.stopped, c, "queued after a stop")
	d.expect(!d.waiting || d.woken, c, "queued without waking the owner")
	if previous := d.commands[c.number-1]; previous != nil {
		d.expect(c.ticket.ID > previous.ticket.ID, c, "its id did not rise")
	}
	d.commands, d.open = append(d.commands, c), append(d.open, c)
	d.books.Queued++
	d.books.Pending++
}

func (d *device) checkEvent(e core.Event) {
	c := d.commands[e.Tag]
	d.logf(d.Name, "%v %v %q, maybe sent %t, %v", c, e.Kind, e.Payload, e.MaybeSent, e.Err)
	first := e.Kind == core.Accepted || e.Kind == core.Rejected
	d.expect(e.Ticket == c.ticket, c, "an event with another's ticket")
	d.expect(c.last == 0 && first != c.accepted, c, "an event that was not owed")
	d.expect((e.Err == nil) == (e.Kind == core.Accepted || e.Kind == core.Completed), c, "an event with the wrong kind of cause")
	d.count(e.Kind)
	if e.Kind == core.Accepted {
		c.accepted = true
		d.expect(d.books.Live <= uint64(d.Quota), c, "accepted over the quota")
		return
	}
	c.last = e.Kind
	d.open = slices.DeleteFunc(d.open, func(o *command) bool { return o == c })
	if e.Kind == core.Completed {
		d.checkCompleted(c, e)
		return
	}
	d.expect(e.MaybeSent || !c.touched && !c.lent, c, "MaybeSent is wrongly false")
	d.expect(!e.MaybeSent || c.touched || c.lent, c, "MaybeSent is wrongly true")
	d.checkCause(c, e)
}

func (d *device) checkCompleted(c *command, e core.Event) {
	d.expect(d.reading < c.deadline, c, "completed at or past its deadline")
	switch {
	case c.mute:
		d.expect(c.sentAt != 0, c, "completed before it was sent")
		d.expect(len(e.Payload) == 0, c, "completed with another's reply")
		d.expect(d.reading >= c.sentAt.Add(d.Medium.CharTime), c, "completed while it was on the line")
	case c.answered && bytes.Equal(e.Payload, c.answer):
		d.ownReply(c)
	case c.reported && bytes.Equal(e.Payload, absent(c.payload)):
	default:
		d.wrong++
		d.checkLostPlace(c, "completed with another's reply")
	}
}

func (d *device) checkCause(c *command, e core.Event) {
	switch {
	case e.Kind == core.Cancelled:
		d.expect(c.cancelled || d.stopped, c, "cancelled by nobody")
	case errors.Is(e.Err, core.ErrDoubtful):
		d.expect(e.Kind == core.Failed && e.MaybeSent, c, "doubtful though it was not sent")
		d.expect(d.holds() || d.hasFences(), c, "doubtful on a link that trusts its ids")
	case e.Kind == core.TimedOut && d.reading < c.deadline && !c.touched:
		d.checkUnsentTimeout(c)
	case e.Kind == core.TimedOut && d.reading < c.deadline:
		due := c.sentAt.Add(c.timeout)
		d.expect(c.sentAt != 0 && d.reading >= due, c, "timed out early")
		d.expect(d.excused || c.contested || c.repliedAt == 0 || c.repliedAt >= due, c, "timed out though its reply had arrived")
	case errors.Is(e.Err, core.ErrDeadUnit):
		d.expect(!e.MaybeSent && !c.urgent && d.DeadAfter > 0, c, "failed for a dead unit without reason")
	}
}

func (d *device) count(k core.Kind) {
	b := &d.books
	switch k {
	case core.Accepted:
		b.Pending, b.Accepted, b.Live = b.Pending-1, b.Accepted+1, b.Live+1
	case core.Rejected:
		b.Pending, b.Rejected = b.Pending-1, b.Rejected+1
	case core.Completed:
		b.Live, b.Completed = b.Live-1, b.Completed+1
	case core.TimedOut:
		b.Live, b.TimedOut = b.Live-1, b.TimedOut+1
	case core.Cancelled:
		b.Live, b.Cancelled = b.Live-1, b.Cancelled+1
	case core.Failed:
		b.Live, b.Failed = b.Live-1, b.Failed+1
	}
}

// checkBooks compares the driver's books with the oracle's. In a callback they
// may be ahead, by the rest of the batch.
func (d *device) checkBooks(exact bool) {
	status := d.owned.Status()
	got, own := status.Ledger.Books, d.books
	if d.transcript != nil {
		d.logf(d.Name, "status %v, %+v, %+v, %+v, %+v, in doubt %t", status.State, got, status.Ledger.Strays, status.Replies, status.Units, status.InDoubt)
	}
	if d.watchesChanges {
		d.logf(d.Name, "changes %d, %d", d.owned.Changes(0), d.owned.Changes(1))
	}
	d.expect(status.Ledger.Latency.Count() == got.Completed, nil, "a completed command has no latency")
	d.expect(got.Check() == nil, nil, "the books do not balance")
	d.expect(got.Queued == own.Queued && got.Accepted >= own.Accepted && got.Rejected >= own.Rejected && got.Ended() >= own.Ended(),
		nil, "a callback ran before its event was in the books")
	d.expect(!exact || got == own, nil, "the books differ from the caller's count")
	d.expect(status.Panics == d.panics, nil, "panics are miscounted")
}

func (d *device) checkCallback() {
	d.expect(!d.closed, nil, "a callback after the close")
	d.expect(d.loop.InCallback(), nil, "the loop does not know that it is in a callback")
	d.expect(!d.writing, nil, "a callback between a write's checks and its submission")
	d.expect(d.calledOn == nil || d.calledOn == d, nil, "events were decided on a clock reading older than a callback")
	d.calledOn, d.idleTurns = d, 0
	if d.oneIn(8) {
		d.checkBooks(false)
	}
}

// checkSleep runs as the owner goes to sleep.
func (d *device) checkSleep(until core.Time) {
	for _, c := range d.open {
		d.expect(c.accepted, c, "the owner sleeps while it is in the ingress")
		d.expect(!c.cancelled && !d.stopped, c, "the owner sleeps though it is cancelled")
		d.expect(until <= c.deadline.Add(grace), c, "the owner sleeps past its deadline")
	}
}

var successors = [...][]core.State{
	core.StateStarting: {core.StateReady, core.StateFailed, core.StateStopping},
	core.StateReady:    {core.StateStarting, core.StateFailed, core.StateStopping},
	core.StateFailed:   {core.StateStarting, core.StateStopping},
	core.StateStopping: {core.StateClosed},
	core.StateClosed:   nil,
}

func (d *device) onState(state core.State, cause error) {
	d.logf(d.Name, "%v, %v", state, cause)
	d.expect(slices.Contains(successors[d.state], state), nil, "a change of state that is not in the table")
	d.expect(d.books.Live == 0, nil, "a command outlived READY")
	d.state = state
	d.inCallback()
}

func (d *device) onClosed() {
	d.closed = true
	d.expect(d.state == core.StateClosed && len(d.open) == 0, nil, "closed with events still owed")
	d.expect(!d.port.inUse && d.port.ops == [4]*operation{}, nil, "closed with the port in use")
	d.checkBooks(true)
	for _, c := range d.owed {
		over := c.repliedAt != 0 || d.now >= min(d.latest(c), d.stoppedAt.Add(linger))
		d.expect(over || c.contested || !d.holds(), c, "closed while its reply may still come")
	}
}
