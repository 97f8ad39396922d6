//go:build linux

package host

import (
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/dialin"
)

// dialInTimeout is the default wait for a device, which redials at its own pace.
const dialInTimeout = time.Minute

// dialIn is the transport for a TCP connection that the device makes.
type dialIn struct {
	tcp     // looks after the connection
	address address.Address

	own     *dialin.Listener // nil if the listener is shared, or not yet bound
	mailbox *dialin.Mailbox  // nil until it is bound
	wait    *time.Timer      // nil unless an open is waiting for the device

	// These were noted together, when a caller last came or the connection was taken.
	caller   uint64 // the serial of the latest caller
	received uint64 // the bytes that the connection had received
}

func newDialIn(a address.Address, s Settings) kind {
	d := &dialIn{tcp: tcp{Settings: s}, address: a, mailbox: s.Mailbox}
	e := backend.Endpoint{Heartbeat: a.DialIn.Heartbeat, ConnectTimeout: dialInTimeout, Release: d.release}
	return kind{Endpoint: e, transport: d}
}

// open binds the device's own listener the first time. That then stays, so that the
// device can dial again at any moment.
func (d *dialIn) open(p *port, deadline core.Time) {
	if d.mailbox != nil {
		d.await(p, deadline)
		return
	}
	var l *dialin.Listener
	var m *dialin.Mailbox
	var err error
	p.host.offOwner(func() { l, m, err = listenFor(d.address, d.warnOnOwner(p.host)) }, func() {
		d.own = l
		d.mailbox = m
		switch {
		case p.closing:
			p.opened(backend.ErrInterrupted)
		case err != nil:
			p.opened(err)
		default:
			d.await(p, deadline)
		}
	})
}

// warnOnOwner passes the listener's warnings to the device's logger, which only the owner
// may call.
func (d *dialIn) warnOnOwner(h *Host) func(error, int) {
	warn := dialin.LogTo(d.Logger)
	if warn == nil {
		return nil
	}
	return func(refusal error, count int) {
		h.post(func() {
			defer func() { _ = recover() }() // a logger that panics must not end the owner
			warn(refusal, count)
		})
	}
}

func listenFor(a address.Address, warn func(error, int)) (*dialin.Listener, *dialin.Mailbox, error) {
	l, err := dialin.Listen(a.HostPort(), dialin.Config{Allow: a.DialIn.Networks(), Warn: warn})
	if err != nil {
		return nil, nil, err
	}
	m, err := l.Expect(a.DialIn.ID, a.DialIn.Heartbeat)
	l.Start()
	return l, m, err
}

func (d *dialIn) await(p *port, deadline core.Time) {
	var wait *time.Timer
	limit := time.Duration(deadline - Now())
	wait = time.AfterFunc(limit, func() {
		p.host.post(func() {
			if d.wait == wait {
				d.mailbox.DismissRivals()
				d.opened(p, d.absence(limit))
			}
		})
	})
	d.wait = wait
	p.cancelOpen = func() { d.opened(p, backend.ErrInterrupted) }
	d.mailbox.Watch(func() { p.host.post(func() { d.look(p) }) })
	d.look(p)
}

// look acts on what is in the mailbox.
func (d *dialIn) look(p *port) {
	if d.wait == nil {
		if p.fd >= 0 {
			d.meetCaller(p)
		}
		return
	}
	d.caller = d.mailbox.Newest()
	d.received = 0
	conn, err := d.mailbox.Take()
	if conn == nil && err == nil {
		return
	}
	var fd int
	if err == nil {
		fd, err = detach(conn)
	}
	if err == nil {
		p.isSocket, p.endOfInput = true, io.EOF
		err = p.adopt(fd)
	}
	if err == nil {
		err = d.connected(p)
	}
	d.opened(p, err)
}

// meetCaller acts on a caller that has come while the device is connected.
func (d *dialIn) meetCaller(p *port) {
	if !d.mailbox.Superseded() {
		d.findRivals(p.fd)
		return
	}
	// The device has given up the old connection, though its FIN may never come.
	// Input that has arrived is still read, and then the link opens the new one.
	// Only reading is shut down: a FIN of ours would count as an unacknowledged byte.
	p.endOfInput = backend.ErrReplaced
	_ = unix.Shutdown(p.fd, unix.SHUT_RD) // which fails only if it has ended already
}

// findRivals tells the mailbox which callers the connection has sent data after. It
// asks the kernel, whose count includes the input that the owner has yet to read.
func (d *dialIn) findRivals(fd int) {
	// The serial is read first, so all that was sent before that caller came is counted.
	caller := d.mailbox.Newest()
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil {
		return
	}
	const fin = 1 // the end of the input counts as a byte
	if info.Bytes_received > d.received+fin {
		d.mailbox.MarkRivals(d.caller)
	}
	d.caller = caller
	d.received = info.Bytes_received
}

func (d *dialIn) close(fd int, drain bool) func() {
	d.findRivals(fd)
	d.mailbox.Vacate()
	return d.tcp.close(fd, drain)
}

func (d *dialIn) opened(p *port, err error) {
	d.wait.Stop()
	d.wait = nil
	p.opened(err)
}

// absence explains a wait in vain. A shared listener's refusals may be of any
// device, so it logs them instead.
func (d *dialIn) absence(limit time.Duration) error {
	err := fmt.Errorf("the device did not dial in within %v", limit.Round(100*time.Millisecond))
	if d.own != nil && d.own.Refusal() != nil {
		return fmt.Errorf("%w; %w", err, d.own.Refusal())
	}
	return err
}

func (d *dialIn) release() {
	if d.mailbox != nil {
		d.mailbox.Close()
	}
	if d.own != nil {
		d.own.Close()
	}
}
