package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
)

// habits are the ways of a device that stay the same through a run.
type habits struct {
	server        bool     // it hands its output to whoever is connected, or connects next
	dropsWhenBusy bool     // it is deaf while it works on a request
	echoes        bool     // its adapter sends back all that is written
	greets        []string // the lines with which it begins a connection
	greetsFirst   bool     // at once, ahead of the replies that it still owes

	// Of a Modbus converter.
	stampsNewest bool          // a reply gets the id of the newest request
	givesUpAfter time.Duration // it then sends exception 11, though the unit may yet answer
}

// peer is the device at the far end. Where replies are ambiguous it sends them in
// order, and a duplicate comes together with an original that is not late.
type peer struct {
	habits
	kept []byte // for the next connection

	rest     []byte // of a message that is being sent in pieces
	then     func() // once that has gone
	messages int    // that were sent in pieces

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
	if d.givesUpAfter > 0 {
		d.after(d.givesUpAfter, func() { d.giveUp(c) })
	}
	if d.prompting != nil { // the driver has lost its place, and that command is spoilt
		d.drop(d.prompting)
		d.prompting = nil
	}
	switch {
	case d.dropsWhenBusy && d.busyBefore(c):
		d.logf(d.Name, "the device is busy, and drops %v", c)
		d.drop(c)
	case c.answer == nil:
		d.drop(c)
	case c.hasBody:
		d.prompting, d.prompted = c, false
		d.inOrder(c, func() {
			if !d.strikes(droppedReply) {
				d.work(d.delay(c), func() { d.prompt(c) })
			}
		})
	default:
		d.answer(c, c.answer)
	}
}

// giveUp is the converter's timeout for c, which a reply to c or to a later request ends.
func (d *device) giveUp(c *command) {
	if d.record(c).answered >= c.position || !d.reaches(c) {
		return
	}
	d.logf(d.Name, "the converter gives up on %v", c)
	c.heard, c.reported = true, true
	d.record(c).reportedAt = d.now
	d.limit(c, d.now.Add(d.holdOf(c)))
	d.send(d.wrap(c, absent(c.payload)))
	for _, o := range d.recent { // the driver may take it for a report on any of these
		if o != c && d.sameOrder(o, c) {
			o.contested = true
		}
	}
}

// reaches reports whether what the device says about c is still passed on.
func (d *device) reaches(c *command) bool {
	return d.server || c.connection == d.connection || c.hasBody
}

// greet begins a new connection. No request on it is answered before its greeting is over.
func (d *device) greet() {
	if len(d.greets) == 0 {
		return
	}
	if d.waitsOutGreeting() {
		d.greetings++
	}
	c := &command{number: greetingNumber, connection: d.connection, touched: true, sentAt: d.now}
	d.recent = append(d.recent, c)
	if !d.greetsFirst {
		d.inOrder(c, func() { d.sendGreeting(c, d.greets) })
		return
	}
	for _, line := range d.greets {
		d.emit(d.wrap(c, []byte(line)))
	}
	d.finish(c)
}

func (d *device) sendGreeting(c *command, lines []string) {
	if len(lines) == 0 {
		d.finish(c)
		return
	}
	var takes time.Duration
	if d.strikes(lateGreeting) {
		takes = d.upTo(pick(&d.dice, 150*ms, 500*ms))
		d.excused = true // its lines may run into a reply
	}
	d.work(takes, func() {
		if c.connection == d.connection {
			d.send(d.wrap(c, []byte(lines[0])))
		}
		d.sendGreeting(c, lines[1:])
	})
}

func (d *device) prompt(c *command) {
	if d.prompting == c && !d.prompted {
		d.prompted = true
		d.send([]byte("\r\n> "))
	}
}

// bodyTaken follows the kernel's taking of a body or its abort.
func (d *device) bodyTaken(aborted bool) {
	takenAt := d.now
	d.endsUnderWay++
	d.carry(transit{
		arrive: func() {
			d.endsUnderWay--
			d.endBody(aborted, takenAt)
		},
		lose: func() {
			d.endsUnderWay--
			if d.prompting != nil {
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
		d.answer(c, c.answer)
		return
	}
	d.limit(c, takenAt.Add(d.holdOf(c)))
	c.heard, d.excused = true, true // the command may have timed out before
	d.answer(c, []byte("OK"))
}

func (d *device) answer(c *command, answer []byte) {
	d.inOrder(c, func() {
		if d.strikes(droppedReply) {
			d.logf(d.Name, "the device drops %v", c)
			d.drop(c)
			return
		}
		d.work(d.delay(c), func() {
			if d.reaches(c) {
				d.reply(c, d.wrap(c, answer))
			} else {
				d.drop(c)
			}
		})
	})
}

// wrap frames an answer to c, with the device's quirks.
func (d *device) wrap(c *command, answer []byte) []byte {
	r := c.request
	switch {
	case d.Quirks.ZeroID:
		r.id = 0
	case d.stampsNewest:
		r.id = d.newestID
	}
	if d.Quirks.AnyUnit {
		r.unit = uint8(1 + d.IntN(9))
	}
	return d.dialect.wrap(r, answer)
}

// reply sends the framed answer to c, with whatever goes wrong on the way.
func (d *device) reply(c *command, out []byte) {
	d.logf(d.Name, "the device answers %v", c)
	if d.dialect.checked && d.strikes(damagedReply) {
		out[d.IntN(len(out))] ^= 1 << d.IntN(8)
		d.excused = true
	}
	if d.strikes(otherUnit) && d.dialect.units && !d.dialect.ids && !d.Quirks.AnyUnit {
		d.send(d.dialect.wrap(request{unit: 9}, registers(&command{number: 0xFFFF, registers: 1})))
		d.noisy = true
	}
	if d.strikes(noise) {
		d.send([]byte(d.dialect.noise))
		d.noisy = true
	}
	split := d.port.connected && d.strikes(splitReply)
	switch {
	case !d.strikes(duplicateReply):
	case !d.ambiguous():
		d.unruly = true
		d.after(d.upTo(300*ms), func() { d.send(out) })
	case d.alone(c):
		d.unruly, split = true, false
		d.port.nextRead = len(out) // the copy waits in the kernel
		out = bytes.Repeat(out, 2)
	}

	d.flush()
	c.heard, c.answered = true, true
	u := d.record(c)
	d.unruly = d.unruly || c.position < u.answered
	u.answered = max(u.answered, c.position)
	d.rest = out
	d.then = func() {
		c.repliedAt = d.now
		d.finish(c)
	}
	if split {
		d.excused = d.excused || d.dialect.checked // a fragment can hide the start of the next frame
		d.messages++
		d.trickle(d.messages)
	} else {
		d.flush()
	}
}

// alone reports whether a reply to c that leaves now will arrive before the next
// request. A duplicate that does not is beyond any driver.
func (d *device) alone(c *command) bool {
	awaited := !c.contested && !c.reported && d.now < c.sentAt.Add(c.timeout)
	return awaited && d.record(c).newest == c && c.connection == d.connection && d.port.connected && d.stalled == neither
}

// send sends a whole message, after the rest of the one before.
func (d *device) send(message []byte) {
	d.flush()
	d.emit(message)
}

// trickle sends the next piece of a reply, unless a later message has flushed it.
func (d *device) trickle(message int) {
	switch {
	case message != d.messages:
		return
	case d.calm || len(d.rest) == 0 || d.oneIn(3):
		d.flush()
		return
	}
	n := d.IntN(len(d.rest))
	d.emit(d.rest[:n])
	d.rest = d.rest[n:]
	if string(d.rest) == "\n" && d.then != nil {
		d.then() // AT and SCPI need not wait for this
		d.excused = true
	}
	d.after(d.upTo(80*ms), func() { d.trickle(message) })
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
		d.holdBack(data)
	case d.port.connected:
		d.port.arrive(data)
	case d.server:
		d.kept = append(d.kept, data...)
	}
}

func (d *device) echo(data []byte) {
	if d.echoes {
		data = slices.Clone(data)
		d.carry(transit{arrive: func() { d.send(data) }, lose: func() {}})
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
	if d.dialect.greeting != nil && !d.LocalPort { // the driver must allow for a greeting
		d.records[0].inStep = false
	}
	if d.greetsFirst {
		d.greet()
	}
	d.emit(d.kept)
	d.kept = nil
	if !d.greetsFirst {
		d.greet()
	}
}
