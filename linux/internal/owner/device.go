package owner

import (
	"log/slog"
	"sync/atomic"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
)

// Hooks are how a device speaks, apart from its tickets' receivers. All run on
// the owner.
type Hooks struct {
	// Published follows every change to what Status, Condition and Room report.
	// Closed is the last thing that a device does. Both are needed.
	Published, Closed func()

	// These are callbacks, and may be nil.
	State       func(state core.State, cause error)
	Unsolicited func(payload []byte)
	Damaged     func(cause error)
	Tap         func(op backend.Op, data []byte)
	Logger      *slog.Logger
}

// Device is one link on a loop. Its exported methods, but for SubmitFromCallback, are for any
// goroutine. None waits for a turn or a callback: Status and Replies wait only while the
// owner is storing to the board.
type Device struct {
	// Fixed.
	loop    *Loop
	rules   *link.Rules
	machine *core.Machine // only its Slots are for any goroutine
	hooks   Hooks

	// The owner's.
	link      *link.Link
	results   [backend.Close + 1]*backend.Completion // in this turn, by operation
	port      int                                    // negative until the owner first sees the device
	timer     int                                    // its place in the heap, counted from 1
	pace      pace
	visited   bool
	listening bool
	accepted  bool // a callback has had a command accepted, which is not yet published
	urgent    bool // it is counted in the budget
	debugging bool // the logger wants its tickets
	tracing   bool // and its bytes
	routine   bool // the latest failure was only an idle connection being closed

	// Shared.
	posted       atomic.Bool
	postedUrgent atomic.Bool
	nextPosted   *Device // belongs to whoever set posted, and then to the owner
	recovering   atomic.Bool
	clears       atomic.Int32 // calls of Clear that the owner has yet to act on
	sequenceOver atomic.Uint64
	board        board

	// The owner's, and seldom needed.
	newPort func(id int) backend.Port // nil once it has been called
	release func()
	logged  string // the latest failure that was logged as a warning
}

// NewDevice returns a device that does nothing until Start. Any goroutine may
// call it.
func (l *Loop) NewDevice(e backend.Endpoint, r *link.Rules, m link.Memory, h Hooks) (*Device, error) {
	wire, err := link.New(r, m, &l.mail)
	if err != nil {
		return nil, err
	}
	d := &Device{
		loop: l, rules: r, hooks: h,
		link: wire, machine: wire.Machine(), port: -1, newPort: e.NewPort, release: e.Release,
	}
	d.publish(nil)
	return d, nil
}

// Start hands the device to the owner, which connects it.
func (d *Device) Start() { d.loop.post(d) }

// Submit queues c, which link.Rules.Prepare has passed.
func (d *Device) Submit(c *core.Command, now, deadline core.Time) (core.Ticket, error) {
	return d.SubmitIn(0, c, now, deadline)
}

// SubmitIn is Submit for a command of an exclusive sequence. The sequences are
// numbered from 1, and must not overlap.
func (d *Device) SubmitIn(sequence uint64, c *core.Command, now, deadline core.Time) (core.Ticket, error) {
	t, err := d.machine.Slots().SubmitIn(sequence, c, now, deadline)
	if err != nil {
		return t, err
	}
	if c.Urgent {
		d.postedUrgent.Store(true)
	}
	d.loop.post(d)
	return t, nil
}

// SubmitFromCallback is Submit for the owner, in a callback. In one of this device's own callbacks
// the command may skip the ingress, unless it would overtake something posted, such as a Recover.
func (d *Device) SubmitFromCallback(c *core.Command, now, deadline core.Time) (core.Ticket, error) {
	if d.loop.serving == d && !d.posted.Load() {
		if t := d.link.Accept(c, now, deadline); t.ID != 0 {
			d.accepted = true
			return t, nil
		}
	}
	return d.SubmitIn(0, c, now, deadline)
}

// EndSequence lets the commands that wait for an exclusive sequence go on.
func (d *Device) EndSequence(sequence uint64) {
	d.sequenceOver.Store(sequence)
	d.loop.post(d)
}

// Cancel asks for t to end as cancelled.
func (d *Device) Cancel(t core.Ticket) {
	if d.machine.Slots().Cancel(t) || d.Stopping() { // the call may have held up the stop
		d.loop.post(d)
	}
}

// Recover asks for the link to be reopened.
func (d *Device) Recover() {
	d.recovering.Store(true)
	d.loop.post(d)
}

// Clear asks for the link to be reopened, and for what the device owes to be
// forgotten.
func (d *Device) Clear() {
	d.clears.Add(1)
	d.loop.post(d)
}

// Stop closes the ingress and asks the owner to do the rest.
func (d *Device) Stop() {
	d.machine.Slots().Close()
	d.loop.post(d)
}

// Changes is linux.Device.Changes.
func (d *Device) Changes(unit uint8) uint64 { return d.link.Changes(unit) }

// Stopping reports whether Stop has been called.
func (d *Device) Stopping() bool { return d.machine.Slots().Closed() }

func (d *Device) closed() bool { return d.machine.State() == core.StateClosed }

// serve decides everything that has become decidable, at one reading of the
// clock, and only then tells anybody.
func (d *Device) serve() {
	l := d.loop
	if d.hooks.Logger != nil || d.hooks.Tap != nil {
		d.watch()
	}
	now := l.now
	if l.stale {
		now = l.readClock()
	}
	starting := d.machine.State() == core.StateStarting
	d.takeResults(now)
	recovering, clears := d.recovering.Load(), d.clears.Load()
	switch {
	case clears > 0 && !d.Stopping():
		d.link.Clear(now)
	case recovering && !starting && !d.Stopping():
		d.link.Recover(now)
	}
	if over := d.sequenceOver.Load(); over != 0 {
		d.link.EndSequence(over)
	}
	admitted := d.link.Tick(now)

	mail := &l.mail
	news := len(mail.Events)+len(mail.Notices) > 0
	if news || admitted || recovering || clears > 0 {
		d.publish(mail.Events)
		if recovering {
			// A Recover that this swallows came while the device was starting.
			d.recovering.Store(false)
		}
		if clears > 0 {
			d.clears.Add(-clears)
		}
		d.hooks.Published()
	}
	if news {
		d.deliver(mail)
	}
}

// takeWrite reports whether the link has taken a write of n bytes in this turn.
func (d *Device) takeWrite(n int, now core.Time) bool {
	if !d.visited || d.showsTraffic() || !d.link.TakeWrite(n, now) {
		return false
	}
	d.pace.askedAt = now
	if d.pace.quick && d.loop.Scheduler != nil && !d.loop.budget.inUse() {
		d.loop.spin.begin(&d.pace)
	}
	return true
}

// takeResults takes a write before a read, so that a link that is lost knows
// what the kernel took.
func (d *Device) takeResults(now core.Time) {
	if c := d.results[backend.Open]; c != nil {
		d.link.Opened(c.Err, now)
	}
	if c := d.results[backend.Write]; c != nil {
		d.link.Wrote(c.N, c.Err, now)
	}
	if c := d.results[backend.Read]; c != nil {
		d.loop.spin.heard(&d.pace, now)
		d.link.Received(c.N, c.Err, now)
	}
	if d.results[backend.Close] != nil {
		d.link.Closed()
	}
	d.results = [len(d.results)]*backend.Completion{}
}
