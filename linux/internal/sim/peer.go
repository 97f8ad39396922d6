package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// absent is a converter's answer for a unit that gave it none.
var absent = []byte{mbwire.ReadHolding | mbwire.ExceptionBit, 11}

// peer is the device at the far end. Where replies are ambiguous it stays within
// the documented bound: none comes after its timeout and hold, and a duplicate
// comes together with the original.
type peer struct {
	server bool   // it hands its output to whoever is connected, or connects next
	kept   []byte // for the next connection

	rest     []byte // of a message that is being sent in pieces
	then     func() // once that has gone
	messages int    // that were sent in pieces
	whole    bool   // the next message is not to be split

	limits    map[*command]core.Time // bounds that are nearer than the usual
	prompting *command               // whose body the modem waits for
	prompted  bool
}

// latest returns when c's reply can no longer come.
func (d *device) latest(c *command) core.Time {
	if limit, ok := d.limits[c]; ok {
		return limit
	}
	return c.sentAt.Add(c.timeout + d.holdOf(c))
}

// holdFromNow bounds c's reply by one hold, which may be all that it is given.
func (d *device) holdFromNow(c *command) {
	if d.limits == nil {
		d.limits = map[*command]core.Time{}
	}
	d.limits[c] = min(d.latest(c), d.now.Add(d.holdOf(c)))
}

// delay returns how long the device takes over c.
func (d *device) delay(c *command) time.Duration {
	room := time.Duration(d.latest(c) - d.now)
	switch {
	case !d.strikes(lateReply):
		return d.upTo(min(5*ms, room))
	case d.ambiguous():
		return pick(&d.dice, d.upTo(room), room-1, min(c.timeout, room-1))
	}
	return pick(&d.dice, d.upTo(10*room), c.timeout, time.Duration(max(c.deadline-d.now, 0)))
}

func (d *device) serve(c *command) {
	switch {
	case c.hasBody:
		d.prompting, d.prompted = c, false
		if !d.strikes(droppedReply) {
			d.after(d.delay(c), func() { d.prompt(c) })
		}
	case d.dialect.units && d.strikes(absentUnit):
		d.after(d.upTo(5*ms), func() {
			c.heard = true
			d.holdFromNow(c)
			d.send(d.wrap(c, absent), d.now, nil)
			if d.oneIn(2) {
				d.answer(c, d.dialect.answer(c.number))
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

// endBody takes a body or its abort. At other times a modem ignores ESC.
func (d *device) endBody(aborted bool) {
	c := d.prompting
	if c == nil {
		return
	}
	d.prompt(c)
	d.prompting = nil
	if !aborted {
		c.sentAt = d.now
		d.answer(c, d.dialect.answer(c.number))
		return
	}
	c.sentAt = d.now
	d.holdFromNow(c)
	c.heard, d.excused = true, true // the command may have timed out before
	d.answer(c, []byte("OK"))
}

func (d *device) answer(c *command, answer []byte) {
	if d.strikes(droppedReply) {
		return
	}
	d.after(d.delay(c), func() {
		if !d.server && c.connection != d.connection && !c.hasBody {
			return
		}
		out := d.disturb(c, d.wrap(c, answer))
		c.heard = true
		d.send(out, d.latest(c)-1, func() { c.repliedAt = d.now })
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
	if d.dialect.checked && d.strikes(damagedReply) {
		out[d.IntN(len(out))] ^= 1 << d.IntN(8)
		d.excused = true
	}
	if d.strikes(otherUnit) && d.dialect.units && !d.dialect.ids && !d.Quirks.AnyUnit {
		d.send(d.dialect.wrap(request{unit: 9}, d.dialect.answer(0xFFFF)), d.now, nil)
	}
	if d.strikes(duplicateReply) {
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
	case d.port.connected:
		d.port.arrive(data)
	case d.server:
		d.kept = append(d.kept, data...)
	}
}

func (d *device) echo(data []byte) {
	if d.Quirks.Echo {
		d.send(slices.Clone(data), d.now, nil)
		d.excused = true
	}
}

func (d *device) hangUp() {
	d.logf(d.Name, "the device hangs up")
	d.port.cut()
}

func (d *device) connectionLost() {
	// Modbus TCP cannot find its place again in the middle of a frame.
	if !d.server || d.dialect.ids && d.dialect.units {
		d.rest = nil
	}
	d.excused = true
}

func (d *device) newConnection() {
	d.connection++
	d.connectedAt, d.carried, d.setUp, d.half, d.batch = d.now, 0, false, nil, nil
	d.emit(d.kept)
	d.kept = nil
}
