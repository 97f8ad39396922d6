package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/devsdk/devsdk/core"
)

// caller is the program that uses a device, from other goroutines and from
// callbacks.
type caller struct {
	budget    int // of actions left in the storm
	stopped   bool
	stoppedAt core.Time
	revived   bool
	probe     *command // the revival's latest
	probes    int      // that have failed in a row, with the device well
	panics    uint64

	watchesChanges bool
	onlyUrgent     bool // in the revival, so that no command waits for a fence
}

// How many commands in a row may fail for a unit that is well again. One that ignores
// fences costs a command or two for each that is tried.
const (
	maxProbes         = 40
	maxProbesUnfenced = 120
)

func (d *device) storm() {
	d.owned.Start()
	d.budget = 20 + d.IntN(80)
	pace := pick(&d.dice, 3*ms, 20*ms, 100*ms)
	var next func()
	next = func() {
		for range 1 + d.IntN(3) {
			d.act()
		}
		if d.budget > 0 {
			d.after(d.upTo(pace), next)
		} else {
			d.Wake() // for the phase to end
		}
	}
	d.after(d.upTo(pace), next)
}

func (d *device) act() {
	// Commands that are sure to be rejected prove less, so they are rarer.
	if d.budget == 0 || (d.state != core.StateReady || len(d.open) >= d.Quota) && !d.oneIn(8) {
		return
	}
	d.budget--
	switch {
	case d.strikes(earlyStop):
		d.stop()
	case d.strikes(recovery), d.NoReconnect && d.state == core.StateFailed:
		d.logf(d.Name, "recover")
		d.owned.Recover()
	case d.strikes(disconnect) && d.port.connected:
		d.hangUp()
	case d.strikes(outage):
		d.beginOutage()
	default:
		d.submitSome()
	}
}

func (d *device) submitSome() {
	c := &command{unit: d.someUnit(), urgent: d.oneIn(8), timeout: pick(&d.dice, 0, 0, 0, shortestTimeout, 60*ms)}
	c.mute = d.dialect.mute && d.oneIn(6)
	if c.mute {
		c.unit = 0
	}
	c.hasBody = d.dialect.bodies && d.oneIn(3)
	c.writes = d.dialect.units && !c.mute && d.oneIn(6)
	c.refused = d.dialect.refusal != nil && d.strikes(refusal)
	if d.queue(c, d.upTo(pick(&d.dice, 10*ms, 100*ms, time.Second, 5*time.Second))) && d.strikes(cancel) {
		d.after(d.upTo(pick(&d.dice, ms, 20*ms, 300*ms)), func() {
			d.logf(d.Name, "cancel %v", c)
			c.cancelled = true
			d.owned.Cancel(c.ticket)
		})
	}
}

// compose gives c its payload, and the answer that the device has for it.
func (d *device) compose(c *command) {
	c.registers = cmp.Or(d.registers, 1+d.IntN(3))
	c.payload = d.dialect.payload(c)
	c.answer = d.dialect.answer(c)
	if c.refused {
		c.answer = d.dialect.refusal(c.payload)
	}
}

// queue submits c, and reports whether it was given a ticket.
func (d *device) queue(c *command, budget time.Duration) bool {
	c.number, c.queuedAt, c.deadline = len(d.commands), d.now, d.now.Add(budget)
	d.compose(c)
	out := core.Command{
		Payload: bytes.Clone(c.payload), Unit: c.unit, NoReply: c.mute, Urgent: c.urgent,
		ReplyTimeout: c.timeout, Tag: uint64(c.number), Receiver: d,
	}
	c.timeout = cmp.Or(c.timeout, d.ReplyTimeout)
	if c.hasBody {
		out.Body = bodyOf(c)
	}
	err := d.rules.Prepare(&out)
	if err == nil {
		submit := d.owned.Submit
		if d.calling && !d.oneIn(4) {
			submit = d.owned.SubmitFromCallback
		}
		c.ticket, err = submit(&out, d.now, c.deadline)
	}
	clear(out.Payload)
	clear(out.Body)
	if err != nil {
		d.logf(d.Name, "refused: %v", err)
		d.expect(d.stopped && errors.Is(err, core.ErrClosed) || errors.Is(err, core.ErrFull) && d.books.Pending >= uint64(d.Ingress),
			nil, "a command was refused without reason")
		return false
	}
	d.logf(d.Name, "submit %v: unit %d, urgent %t, deadline in %v, reply timeout %v", c, c.unit, c.urgent, budget, c.timeout)
	d.queued(c)
	return true
}

func bodyOf(c *command) []byte { return fmt.Appendf(nil, "body %d", c.number) }

// Receive implements [core.Receiver].
func (d *device) Receive(e core.Event) {
	d.checkEvent(e)
	d.inCallback()
}

// inCallback does what callbacks do.
func (d *device) inCallback() {
	d.checkCallback()
	d.maybeStall()
	if d.oneIn(6) {
		d.calling = true
		pick(&d.dice, d.devices...).act()
		d.calling = false
	}
	if d.strikes(callbackPanic) {
		d.panics++
		panic("a careless callback")
	}
}

func (d *device) stop() {
	d.logf(d.Name, "stop")
	if !d.stopped {
		d.stopped, d.stoppedAt = true, d.now
	}
	d.owned.Stop()
}

// revive tries, once a second, until a command to each unit has had its own reply.
func (d *device) revive() {
	unit := uint8(0)
	if d.dialect.units {
		unit = 1
	}
	if d.probe != nil {
		unit = d.probe.unit
	}
	if d.probe != nil && d.probe.served {
		unit++
		d.probes = 0
	}
	d.revived = d.stopped || int(unit) > d.units || unit > 0 && !d.dialect.units
	if d.revived {
		d.Wake()
		return
	}
	if d.NoReconnect && d.state == core.StateFailed {
		d.owned.Recover()
	}
	if len(d.open) == 0 {
		if d.working == 0 {
			d.probes++
		}
		d.expect(d.probes <= maxProbes || !d.fenceWorks() && d.probes <= maxProbesUnfenced, nil, "service does not resume")
		d.probe = &command{unit: unit, urgent: d.onlyUrgent, hasBody: d.dialect.bodies}
		d.queue(d.probe, time.Minute)
	}
	d.after(time.Second, d.revive)
}
