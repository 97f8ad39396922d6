package sim

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// absent is a converter's answer for a unit that gave it none.
var absent = []byte{mbwire.ReadHolding | mbwire.ExceptionBit, 11}

// peer is the device at the far end. Where replies are ambiguous it sends them in
// order, and a duplicate comes together with an original that is not late.
type peer struct {
	server bool   // it hands its output to whoever is connected, or connects next
	kept   []byte // for the next connection

	rest     []byte // of a message that is being sent in pieces
	then     func() // once that has gone
	messages int    // that were sent in pieces
	whole    bool   // the next message is not to be split

	limits       map[*command]core.Time // bounds that are nearer than the usual
	prompting    *command               // whose body the modem waits for
	prompted     bool
	endsUnderWay int // bodies and aborts that the network has yet to deliver
}

// latest returns until when the driver must wait for c's reply.
func (d *device) latest(c *command) core.Time {
	if limit, ok := d.limits[c]; ok {
		return limit
	}
	return c.sentAt.Add(c.timeout + d.holdOf(c))
}

// limit brings forward the time until which the driver must wait for c's reply.
func (d *device) limit(c *command, to core.Time) {
	if d.limits == nil {
		d.limits = map[*command]core.Time{}
	}
	d.limits[c] = min(d.latest(c), to)
}

func (d *device) serve(c *command) {
	switch {
	case d.dropsWhenBusy && d.busyBefore(c):
		d.logf(d.Name, "the device is busy, and drops %v", c)
		d.drop(c)
	case c.hasBody:
		d.prompting, d.prompted = c, false
		d.inOrder(c, func() {
			if !d.strikes(droppedReply) {
				takes, _ := d.delay(c)
				d.after(takes, func() { d.prompt(c) })
			}
		})
	case d.dialect.units && !c.contested() && d.now == c.sentAt && d.strikes(absentUnit):
		d.after(d.upTo(5*ms), func() {
			c.heard = true
			d.limit(c, d.now.Add(d.holdOf(c)))
			d.send(d.wrap(c, absent), d.now, nil)
			if d.oneIn(2) {
				d.answer(c, d.dialect.answer(c.number))
			} else {
				d.finish(c)
			}
		})
	default:
		d.answer(c, d.dialect.answer(c.number))
	}
}

func (d *device) prompt(c *command) {
	if d.prompting == c && !d.prompted {
		d.prompted = true
		d.send([]byte("\r\n> "), d.now, nil)
	}
}

// bodyTaken follows the kernel's taking of a body or its abort.
func (d *device) bodyTaken(aborted bool) {
	takenAt := d.now
	d.endsUnderWay++
	d.carry(transit{
		arrive: func() { d.endsUnderWay--; d.endBody(aborted, takenAt) },
		lose: func() {
			if d.endsUnderWay--; d.prompting != nil {
				d.limit(d.prompting, d.now) // the abort is sent again, but with no new hold
			}
		},
	})
}

// endBody takes a body or its abort. At other times a modem ignores ESC.
func (d *device) endBody(aborted bool, takenAt core.Time) {
	c := d.prompting
	if c == nil {
		return
	}
	d.prompt(c)
	d.prompting, c.sentAt = nil, takenAt
	if !aborted {
		d.answer(c, d.dialect.answer(c.number))
		return
	}
	d.limit(c, takenAt.Add(d.holdOf(c)))
	c.heard, d.excused = true, true // the command may have timed out before
	d.answer(c, []byte("OK"))
}

func (d *device) answer(c *command, answer []byte) {
	d.inOrder(c, func() {
		if d.strikes(droppedReply) {
			c.dropped = !c.heard
			d.finish(c)
			return
		}
		takes, by := d.delay(c)
		d.after(takes, func() {
			if !d.server && c.connection != d.connection && !c.hasBody {
				d.drop(c)
				return
			}
			out := d.disturb(c, d.wrap(c, answer))
			c.heard = true
			d.send(out, by, func() {
				c.repliedAt = d.now
				d.finish(c)
			})
		})
	})
}

// wrap frames an answer to c, with the device's quirks.
func (d *device) wrap(c *command, answer []byte) []byte {
	r := c.request
	switch {
	case d.Quirks.ZeroID:
		r.id = 0
	case d.Quirks.HoldUnits:
		r.id = d.newestID
	}
	if d.Quirks.AnyUnit {
		r.unit = uint8(1 + d.IntN(9))
	}
	return d.dialect.wrap(r, answer)
}

func (d *device) disturb(c *command, out []byte) []byte {
	// The driver can count only on replies that overlap no other request.
	alone := !d.ambiguous() || !c.contested() && d.now < d.latest(c) && d.stalled == neither
	if d.dialect.checked && alone && d.strikes(damagedReply) {
		out[d.IntN(len(out))] ^= 1 << d.IntN(8)
		d.excused = true
	}
	if d.strikes(otherUnit) && d.dialect.units && !d.dialect.ids && !d.Quirks.AnyUnit {
		d.send(d.dialect.wrap(request{unit: 9}, d.dialect.answer(0xFFFF)), d.now, nil)
	}
	if alone && d.strikes(duplicateReply) {
		if d.ambiguous() {
			c.heard, d.whole = true, true
			return bytes.Repeat(out, 2)
		}
		d.after(d.upTo(300*ms), func() { d.send(out, d.now, nil) })
	}
	if d.strikes(noise) {
		d.send([]byte(d.dialect.noise), d.now, nil)
	}
	return out
}

// send sends a message, perhaps in pieces, all of it by the given time.
func (d *device) send(message []byte, by core.Time, then func()) {
	d.flush()
	d.rest, d.then = message, then
	if d.whole || by <= d.now || !d.port.connected || !d.strikes(splitReply) {
		d.whole = false
		d.flush()
		return
	}
	d.messages++
	d.trickle(d.messages, by)
}

// trickle sends the next piece of a message, unless a later one has flushed it.
func (d *device) trickle(message int, by core.Time) {
	switch {
	case message != d.messages:
		return
	case d.now >= by || len(d.rest) == 0 || d.oneIn(3):
		d.flush()
		return
	}
	n := d.IntN(len(d.rest))
	d.emit(d.rest[:n])
	if d.rest = d.rest[n:]; string(d.rest) == "\n" && d.then != nil {
		d.then() // AT and SCPI need not wait for this
		d.excused = true
	}
	d.at(min(by, d.now.Add(d.upTo(80*ms))), func() { d.trickle(message, by) })
	if d.strikes(disconnect) {
		d.hangUp()
	}
}

func (d *device) flush() {
	d.emit(d.rest)
	if d.then != nil {
		d.then()
	}
	d.rest, d.then = nil, nil
}

func (d *device) emit(data []byte) {
	switch {
	case len(data) == 0:
	case d.stalled == towardsDriver:
		d.toDriver = append(d.toDriver, data...)
	case d.port.connected:
		d.port.arrive(data)
	case d.server:
		d.kept = append(d.kept, data...)
	}
}

func (d *device) echo(data []byte) {
	if d.Quirks.Echo {
		data = slices.Clone(data)
		d.carry(transit{arrive: func() { d.send(data, d.now, nil) }, lose: func() {}})
		d.excused = true
	}
}

func (d *device) hangUp() {
	d.logf(d.Name, "the device hangs up")
	d.port.cut()
	if d.Medium.CharTime > 0 { // after an unplugging nothing is waited for
		for _, c := range slices.Concat(d.owed, d.recent) {
			d.limit(c, d.now)
		}
	}
}

func (d *device) connectionLost() {
	// Modbus TCP cannot find its place again in the middle of a frame.
	if !d.server || d.dialect.ids && d.dialect.units {
		d.rest = nil
	}
	d.excused = true
	d.endOutage(false)
	for _, c := range d.recent {
		if c.touched && c.sentAt == 0 && !c.finished { // it was cut off
			d.drop(c)
		}
	}
}

func (d *device) newConnection() {
	d.connection++
	d.unacknowledged = 0
	d.connectedAt, d.carried, d.setUp, d.half, d.batch = d.now, 0, false, nil, nil
	d.emit(d.kept)
	d.kept = nil
}
