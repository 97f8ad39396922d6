//go:build linux

package loopback

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/internal/address"
)

const (
	// Input starts small, for thousands of quiet connections, and doubles while
	// reads fill it: up to maxBatch, or for one long line up to maxInput.
	minInput = 2 << 10
	maxBatch = 256 << 10
	maxInput = 2 << 20

	// maxDelayed bounds a connection's waiting replies. Further ones are lost.
	maxDelayed = 4096

	// splitPause lets the client read the first part of a reply by itself.
	splitPause = 200 * time.Microsecond
)

// conn is one socket connection, or one pty.
type conn struct {
	// Shared.
	device  *Device
	stream  io.ReadWriteCloser
	done    chan struct{} // closed with the stream
	delayed atomic.Int32

	// writing is a lock, held across both parts of a split reply. It is a channel because
	// a wait for a mutex stops virtual time, and the pause between the parts with it.
	writing chan struct{}

	received, sent func([]byte) // from [Options.NewTap]

	// The serving goroutine's.
	session session
	dice    *rand.Rand
	request Request
	out     []byte // the replies to this read so far
	over    bool   // it has hung up, and ignores the rest of this read
}

func newConn(d *Device, stream io.ReadWriteCloser, serial uint64) *conn {
	c := &conn{device: d, stream: stream, done: make(chan struct{}), dice: rand.New(rand.NewPCG(d.seed, serial))}
	c.writing = make(chan struct{}, 1)
	c.received, c.sent = func([]byte) {}, func([]byte) {}
	if d.newTap != nil {
		c.received, c.sent = d.newTap()
	}
	c.session = d.dialect.open(c)
	return c
}

// serve answers all the requests of each read in one write.
func (c *conn) serve() {
	if s, ok := c.stream.(*udpSocket); ok {
		s.serve(c)
		return
	}
	defer c.hangUp()
	if c.device.address.Kind == address.UnixPacket {
		c.servePackets()
		return
	}
	in, kept := make([]byte, minInput), 0
	for !c.over && kept < maxInput {
		n, err := c.stream.Read(in[kept:])
		if err != nil {
			return
		}
		end := kept + n
		c.received(in[kept:end])
		used := c.consume(in[:end])
		c.flush()
		if kept = end - used; used > 0 {
			copy(in, in[used:end])
		}
		if end == len(in) && (end < maxBatch || kept == end) && kept < maxInput {
			in = append(in, make([]byte, len(in))...)
		}
	}
}

// servePackets answers each message by itself, and joins nothing of one to the next.
func (c *conn) servePackets() {
	in := make([]byte, maxBatch)
	for !c.over {
		n, err := c.stream.Read(in)
		if err != nil {
			return
		}
		c.answerPacket(in[:n])
	}
}

func (c *conn) answerPacket(in []byte) {
	c.received(in)
	c.consume(in)
	c.flush()
}

// consume acts on the whole requests in the input, and returns the bytes used.
func (c *conn) consume(in []byte) (used int) {
	for used < len(in) && !c.over {
		n, found := c.session.next(in[used:], &c.request)
		if n == 0 {
			break
		}
		used += n
		if found {
			c.respond()
		}
		if len(c.out) > maxBatch {
			c.flush()
		}
	}
	return used
}

func (c *conn) respond() {
	var r Response
	if c.device.handler != nil {
		r = c.device.handler(c.request)
	}
	start := len(c.out)
	switch {
	case r.HangUp:
		c.hangUpAfter(r.Delay)
	case r.Silent:
	case r.Payload != nil:
		c.out = c.session.wrap(c.out, r.Payload)
	default:
		c.out = c.session.answer(c.out, &c.request)
	}
	if len(c.out) == start {
		return
	}
	if faults := c.device.faults.Load(); faults != nil || r.Delay > 0 {
		reply := bytes.Clone(c.out[start:])
		c.out = c.out[:start]
		c.misbehave(reply, r.Delay, faults.roll(c.dice))
	} else {
		c.session.answered()
	}
}

// send sends a reply after a delay, in two parts if cut is not zero.
func (c *conn) send(reply []byte, cut int, delay time.Duration) {
	switch {
	case delay > 0:
		to := c.client()
		c.after(delay, func() { c.writeTo(to, reply, cut) })
	case cut > 0:
		c.write(append(c.out, reply...), len(c.out)+cut)
		c.out = c.out[:0]
	default:
		c.out = append(c.out, reply...)
	}
}

func (c *conn) hangUpAfter(delay time.Duration) {
	if delay > 0 {
		c.after(delay, c.hangUp)
	} else {
		c.over = true
	}
}

// fail hangs up, and keeps the first such cause for [Device.Close] to return.
func (c *conn) fail(cause error) {
	c.device.failure.CompareAndSwap(nil, &cause)
	c.over = true
}

// after calls f after a delay, unless the connection ends first.
func (c *conn) after(delay time.Duration, f func()) {
	wait := func() {
		select {
		case <-time.After(delay):
			f()
		case <-c.done:
		}
	}
	if c.device.dialect.inOrder {
		c.flush()
		wait()
	} else if c.delayed.Load() < maxDelayed {
		c.delayed.Add(1)
		c.device.running.Go(func() {
			defer c.delayed.Add(-1)
			wait()
		})
	}
}

func (c *conn) flush() {
	if len(c.out) > 0 {
		c.write(c.out, 0)
		c.out = c.out[:0]
	}
}

// write writes b, pausing at cut unless that is zero. Any goroutine may call
// it. Errors are left for the next read to find.
func (c *conn) write(b []byte, cut int) { c.writeTo(c.stream, b, cut) }

func (c *conn) writeTo(to io.Writer, b []byte, cut int) {
	c.writing <- struct{}{}
	defer func() { <-c.writing }()
	// The tap comes first, or the request that follows could be shown before these bytes.
	if cut > 0 {
		c.sent(b[:cut])
		_, _ = to.Write(b[:cut])
		time.Sleep(splitPause)
	}
	c.sent(b[cut:])
	_, _ = to.Write(b[cut:])
}
