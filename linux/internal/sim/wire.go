package sim

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// maxRequests is many times what the commands of a run and their fences come to.
const maxRequests = 5000

// wire is the half of the oracle that checks what is written.
type wire struct {
	connection  int
	connectedAt core.Time
	carried     int  // commands on this connection
	setUp       bool // it has had the setup command
	newestID    uint16
	requests    int

	half  []byte     // what the kernel has taken of a frame
	batch []piece    // the frames in the running write
	owed  []*command // sent, and their replies may still come
}

type piece struct {
	command    *command // nil for a body or its abort
	request    request
	start, end int // in the write; the start is negative if it was half written
}

// checkWrite takes a write apart as it is started.
func (d *device) checkWrite(buf []byte) {
	d.expect(len(buf) > 0, nil, "an empty write")
	d.expect(d.now >= d.connectedAt.Add(d.Quirks.ConnectPause), nil, "written during the pause after connecting")
	unfinished := slices.IndexFunc(d.batch, func(p piece) bool { return p.start < 0 })
	previous := d.batch
	d.batch = nil
	in, at := slices.Concat(d.half, buf), -len(d.half)
	for len(in) > 0 && d.err == nil {
		r, size := d.dialect.parse(in)
		d.expect(size > 0 && r.payload != nil, nil, "a frame is damaged, or follows a half-written one")
		p := piece{request: r, start: at, end: at + size}
		switch {
		case d.err != nil:
		case at < 0:
			p.command = previous[unfinished].command
			d.expect(bytes.Equal(r.payload, previous[unfinished].request.payload), nil, "a frame follows a half-written one")
		case bytes.HasSuffix(r.payload, []byte(ctrlZ)) && d.dialect.bodies:
			d.checkBody(r.payload)
		case string(r.payload) != escape:
			p.command = d.checkRequest(r)
		}
		d.batch, in, at = append(d.batch, p), in[size:], p.end
	}
}

func (d *device) checkBody(body []byte) {
	c := d.prompting
	if latest := d.recent[len(d.recent)-1]; latest.contested && c != latest {
		return // it cannot be known that the prompt was an earlier command's
	}
	d.expect(c != nil && string(body) == string(bodyOf(c))+ctrlZ, c, "a body that was not asked for")
	if c != nil {
		d.checkWanted(c)
	}
}

func (d *device) checkWanted(c *command) {
	d.expect(c.accepted && c.last == 0, c, "written though it is not live")
	d.expect(!c.cancelled, c, "written after it was cancelled")
	d.expect(d.reading < c.deadline, c, "written at or past its deadline")
}

func (d *device) checkRequest(r request) *command {
	var c *command
	switch n := d.dialect.number(r.payload); {
	case n == 0 && d.Setup != nil && bytes.Equal(r.payload, d.setup.payload):
		c = new(d.setup) // or a fence, since it is a read that has been repeated
		c.unit, c.timeout = r.unit, shortestTimeout
	case n > 0 && n < len(d.commands) && bytes.Equal(r.payload, d.commands[n].payload):
		c = d.commands[n]
		d.expect(r.unit == c.unit, c, "written to another unit")
		d.checkWanted(c)
		d.checkOrder(c)
		if !d.setUp && d.Setup != nil {
			d.checkLostPlace(c, "written before the setup command")
			d.setUp = true
		}
		d.expect(d.carried == 0 || !d.Quirks.ConnectionPerCommand, c, "written on a used connection")
	default:
		c = d.checkFence(r)
	}
	d.expect(!c.touched && !c.lent, c, "written twice")
	if d.prompting != nil && d.endsUnderWay == 0 {
		d.checkLostPlace(c, "written where the modem expects a body")
	}
	c.lent, c.request, c.connection = true, r, d.connection
	d.checkRoom(c)
	if !c.mute {
		d.written(c)
		u := d.record(c)
		u.newest, u.inStep = c, false
		d.requests++
		d.expect(d.requests < maxRequests, nil, "the driver never stops sending requests")
		c.position, c.pardons = d.requests, d.pardons()
	}
	return c
}

// checkOrder looks for a command that c has wrongly overtaken.
func (d *device) checkOrder(c *command) {
	for _, o := range d.open {
		waiting := o.accepted && !o.lent && !o.touched && !o.cancelled && d.reading < o.deadline
		ahead := o.urgent && !c.urgent || o.urgent == c.urgent && o.number < c.number
		d.expect(!waiting || !ahead || o.unit != c.unit, c, "written out of order")
	}
}

// checkRoom checks the window, the holds and the ids against what is owed.
func (d *device) checkRoom(c *command) {
	flying := len(d.batch)
	d.owed = slices.DeleteFunc(d.owed, func(o *command) bool { return o.repliedAt != 0 || o.connection != d.connection && d.now >= d.latest(o) })
	for _, o := range d.owed {
		due, here := o.sentAt.Add(o.timeout), o.connection == d.connection
		if !o.heard && !o.contested && d.now < min(due, d.latest(o)) && (here || d.holds()) {
			flying++
		}
		if d.holds() && d.sameOrder(o, c) && !o.contested {
			d.expect(d.now >= d.latest(o), c, "written to a unit that is held")
		}
		if d.dialect.ids && d.dialect.units && here {
			d.expect(o.request.id != c.request.id, c, "a wire id was reused while owed")
		}
	}
	d.expect(flying < d.Window, c, "written beyond the window")
}

// take gives the device the bytes that the kernel took.
func (d *device) take(data []byte) {
	if d.stalled != neither {
		d.unacknowledged += len(data)
	}
	d.echo(data)
	half := slices.Concat(d.half, data)
	d.half = nil
	for i := range d.batch {
		p := &d.batch[i]
		if p.start >= len(data) {
			break
		}
		if p.command != nil {
			p.command.touched = true
		}
		if p.end > len(data) {
			d.half, p.start = half[len(half)-len(data)+p.start:], -1
			break
		}
		p.start = 0
		d.arrived(p)
	}
	if d.strikes(disconnect) {
		d.hangUp()
	}
}

func (d *device) arrived(p *piece) {
	c := p.command
	if c == nil {
		d.bodyTaken(string(p.request.payload) == escape)
		return
	}
	c.sentAt = d.now
	if !d.port.inUse { // the driver has closed the port, and times the reply from then
		c.contested = true
	}
	if c.number <= 0 {
		d.record(c).fence = c
	}
	if c.number == 0 {
		d.setUp = true
	} else if c.number > 0 || d.Setup == nil { // a fence may be for the setup command
		d.carried++
	}
	if !c.mute {
		d.owed = append(d.owed, c)
		d.carry(transit{
			arrive: func() {
				d.newestID = c.request.id
				d.serve(c)
			},
			lose: func() { d.drop(c) },
		})
	}
}

func (d *device) writeReaped() {
	for _, p := range d.batch {
		if p.command != nil {
			p.command.lent = false
		}
	}
}
