//go:build linux

package host

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/uring"
)

const (
	ringEntries = 256

	// A tag is attempt<<32 | (port+1)<<opBits | op, and never a pointer.
	opBits   = 2
	wakeTag  = math.MaxUint64
	hurryTag = wakeTag - 1
)

// ring is the io_uring engine.
type ring struct {
	host          *Host
	ring          *uring.Ring
	gathering     gathering
	writing       bool // a write has been queued since the last enter
	reading       bool // and so has a read
	wakeArmed     bool // a read of the eventfd is running
	writeRequeued bool // a write has been queued again, and not yet submitted
	wakes         [8]byte
}

func newRing(h *Host) (engine, error) {
	r, err := uring.New(ringEntries)
	if err != nil {
		return nil, err
	}
	// A seccomp filter may allow the setup and deny the rest.
	if _, err := r.Enter(0); err != nil {
		_ = r.Close()
		return nil, err
	}
	e := &ring{host: h, ring: r}
	e.gathering.eventfd.Store(-1)
	return e, nil
}

func (*ring) watch(*port) error { return nil }

func (*ring) forget(*port) {}

func tagOf(p *port, op backend.Op) uint64 {
	return uint64(p.ops[op].attempt)<<32 | uint64(p.id+1)<<opBits | uint64(op)
}

func (r *ring) start(p *port, op backend.Op) {
	o := &p.ops[op]
	o.attempt++
	r.writing = r.writing || op == backend.Write
	r.reading = r.reading || op == backend.Read
	u := uring.Op{Tag: tagOf(p, op), FD: p.fd}
	if o.deadline != core.Never {
		u.Deadline = time.Duration(max(o.deadline, 1))
	}
	switch {
	case o.polling && op == backend.Read:
		r.ring.Poll(u, unix.POLLIN)
	case o.polling:
		r.ring.Poll(u, unix.POLLOUT)
	case op == backend.Open:
		r.ring.Connect(u, o.buf)
	case op == backend.Read && !p.isSocket:
		r.ring.Read(u, o.buf)
	case op == backend.Read && p.ops[backend.Write].running: // the reply cannot have come yet
		r.ring.RecvLater(u, o.buf)
	case op == backend.Read:
		r.ring.Recv(u, o.buf)
	case !p.isSocket:
		r.ring.Write(u, o.buf)
	default:
		// Nearly every send fits at once, and a timeout would add a fifth to its
		// cost. So it is told not to wait; if it must, the poll has the timeout.
		u.Deadline = 0
		r.ring.Send(u, o.buf, unix.MSG_DONTWAIT)
	}
}

func (r *ring) cancel(p *port, op backend.Op) { r.ring.Cancel(tagOf(p, op)) }

func (r *ring) submit() bool {
	r.wait(0)
	return true
}

func (r *ring) wait(timeout time.Duration) bool {
	if timeout != 0 && !r.wakeArmed {
		r.wakeArmed = true
		r.ring.Read(uring.Op{Tag: wakeTag, FD: r.host.eventfd}, r.wakes[:])
	}
	// Input that a new read finds at once may have waited already. Gathering it would
	// cost a budget for each datagram of a burst, and for each piece of a long reply.
	more := r.reading && r.expected(timeout) > 1 && r.enter(0) || r.enter(timeout)
	// A write that was queued again is submitted now. Left for the next wait, it
	// would follow the callbacks, and might leave after its deadline.
	for r.writeRequeued {
		r.writeRequeued = false
		r.enter(0)
	}
	return more
}

func (r *ring) enter(timeout time.Duration) bool {
	more, err := r.ring.Gather(r.expected(timeout), r.gathering.budget, timeout)
	r.writing, r.reading = false, false
	if err != nil {
		// The kernel may still write to our buffers, and can no longer be asked.
		panic(fmt.Errorf("devsdk: the ring broke, as when other code closes its descriptor: %w", err))
	}
	for c, ok := r.ring.Reap(); ok; c, ok = r.ring.Reap() {
		if c.Tag == wakeTag {
			r.wakeArmed = false
			continue
		}
		if c.Tag == hurryTag {
			r.hurried()
			continue
		}
		p, op := r.host.ports[uint32(c.Tag)>>opBits-1], backend.Op(c.Tag%(1<<opBits))
		if c.Tag == tagOf(p, op) {
			r.completed(p, op, c)
		}
	}
	return more
}

// completed finishes an operation, or starts it again if it did nothing.
func (r *ring) completed(p *port, op backend.Op, c uring.Completion) {
	o := &p.ops[op]
	polled := o.polling && c.Errno == 0
	o.polling = false
	switch again := polled || c.Errno == unix.EINTR || c.Errno == unix.EAGAIN && op != backend.Open; {
	case !again:
		r.finish(p, op, c.N, c.Errno)
	case p.closing || Now() >= o.deadline: // the kernel would run it even after its deadline
		r.finish(p, op, 0, unix.ECANCELED)
	case polled && op == backend.Write && c.N&(unix.POLLOUT|unix.POLLERR|unix.POLLHUP) == 0:
		// The kernel adds POLLRDHUP to every poll, so there is no waiting for room
		// once the peer has stopped sending. The read is about to end the link.
		r.finish(p, op, 0, unix.EPIPE)
	default:
		o.polling = c.Errno == unix.EAGAIN
		r.writeRequeued = r.writeRequeued || op == backend.Write && !o.polling
		r.start(p, op)
	}
}

func (r *ring) finish(p *port, op backend.Op, n int, errno unix.Errno) {
	r.gathering.finished(p, op)
	p.finish(op, n, errno)
}

func (r *ring) close() {
	for r.wakeArmed {
		r.ring.Cancel(wakeTag)
		r.enter(uring.Forever)
	}
	r.closeGathering()
	_ = r.ring.Close()
}
