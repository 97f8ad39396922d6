//go:build linux

package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

const (
	// retryPause is the wait before a write that found no room is tried again.
	retryPause = time.Millisecond

	// maxBacklog is more packets than a driver keeps for a reader: hidraw keeps 64, and
	// rpmsg has 256 buffers. One that gives more in a row, and never runs dry, is making them up.
	maxBacklog = 4096
)

var (
	errNoPoll   = errors.New("the device's driver has no poll, so it cannot tell when a message has come")
	errNeverDry = errors.New("the device's driver always claims to have input, so it cannot tell when a message has come")
	errStuck    = errors.New("the driver does not respond")
)

// device is an open character device, on which one read or write is one packet.
//
// Its driver is not trusted to honour O_NONBLOCK: hidraw's write waits for the USB transfer, for up
// to 5 s. So the owner reads only when a poll has shown input, and leaves every write to the
// writer, a goroutine. That goes for io_uring too: some kernels retry a write that has waited for
// room on the thread that submitted it, even with IOSQE_ASYNC, and no probe tells which.
type device struct {
	// Fixed once it is attached.
	fd    int
	port  *port
	start chan struct{} // has the writer make one write, and is closed to end it

	// The owner's.
	state   writeState
	closing bool
	empties int // empty packets in a row, each with more input behind it

	// The writer's while a write is running.
	packet   []byte // a copy, since a write that is stuck outlasts the port's
	deadline core.Time
	written  int
	err      error
	report   task // takes those results to the owner

	ended chan struct{} // closed once the writer has left the driver for good
}

// writeState is where the port's write stands.
type writeState uint8

const (
	writeIdle    writeState = iota
	writeRunning            // the writer has it
	writePausing            // it found no room
)

// newDevice checks that fd can be served, and discards its old input. It may block.
func newDevice(fd int) (connection, error) {
	if err := checkPollable(fd); err != nil {
		return connection{}, err
	}
	if err := discardInput(fd); err != nil {
		return connection{}, err
	}
	return connection{fd: fd, closer: &device{fd: fd}, framing: packets}, nil
}

// checkPollable refuses a driver such as i2c-dev, spidev or mtd. There a read is an action on
// the device and not a wait for it, and nothing would show that all input has been read.
func checkPollable(fd int) error {
	probe, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	defer unix.Close(probe)
	err = unix.EpollCtl(probe, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{})
	if errors.Is(err, unix.EPERM) {
		return errNoPoll
	}
	return os.NewSyscallError("epoll_ctl", err)
}

// discardInput drops what came before the open, which may be a reply to another process.
// It also finds a driver whose poll is always true, before the owner has relied on that.
func discardInput(fd int) error {
	var buf []byte
	for range maxBacklog {
		if !readable(fd) {
			return nil
		}
		if buf == nil {
			buf = make([]byte, 64<<10)
		}
		if _, errno := errnoOf(unix.Read(fd, buf)); errno != 0 && errno != unix.EAGAIN && errno != unix.EINTR {
			return os.NewSyscallError("read", errno)
		}
	}
	return errNeverDry
}

// attach makes d the device of p, until it is closed.
func (d *device) attach(p *port) {
	d.port, p.device = p, d
	d.start, d.ended = make(chan struct{}, 1), make(chan struct{})
	d.report.then = d.returned
	go d.runWriter(writeDevice)
}

var writeDevice = unix.Write // a test plays the driver

// runWriter makes the writes.
func (d *device) runWriter(write func(fd int, packet []byte) (int, error)) {
	defer close(d.ended)
	for range d.start {
		d.written, d.err = 0, backend.ErrInterrupted
		if Now() < d.deadline {
			d.written, d.err = write(d.fd, d.packet)
		}
		d.port.host.postTask(&d.report)
	}
}

// inputEnded follows a read of no bytes. Some drivers report a lost device by nothing else.
func (d *device) inputEnded() bool {
	events := pollNow(d.fd, unix.POLLIN)
	if events == 0 {
		d.empties = 0
		return false
	}
	d.empties++
	return events&(unix.POLLHUP|unix.POLLERR) != 0 || d.empties > maxBacklog
}

func (d *device) write(buf []byte, deadline core.Time) {
	d.packet = append(d.packet[:0], buf...)
	d.deadline = deadline
	d.try()
}

func (d *device) try() {
	if d.closing {
		d.finish(0, backend.ErrInterrupted)
		return
	}
	d.state = writeRunning
	d.start <- struct{}{}
}

// returned takes the writer's result.
func (d *device) returned() {
	n, errno := errnoOf(d.written, d.err)
	switch size := len(d.packet); {
	case d.state != writeRunning: // it was abandoned
	case errors.Is(d.err, backend.ErrInterrupted):
		d.finish(0, d.err)
	case errno == unix.EAGAIN, errno == unix.ENOMEM, errno == unix.ENOBUFS: // older rpmsg says ENOMEM
		d.pause()
	case refusesPacket(errno):
		d.finish(0, refusedPacket(errno, size))
	case errno != 0: // even EINTR, since the driver may have been waiting for its transfer
		d.fail(errno)
	case n < size: // the rest would be a packet of its own
		d.fail(fmt.Errorf("%w, of %d bytes out of %d", io.ErrShortWrite, n, size))
	default:
		d.finish(size, nil)
	}
}

func (d *device) pause() {
	if d.closing {
		d.finish(0, backend.ErrInterrupted)
		return
	}
	d.state = writePausing
	time.AfterFunc(retryPause, func() { d.port.host.post(d.resume) })
}

func (d *device) resume() {
	if d.state == writePausing {
		d.try()
	}
}

func (d *device) fail(cause error) {
	d.finish(0, fmt.Errorf("%w (%w)", cause, backend.ErrMaybeWritten))
}

func (d *device) finish(n int, err error) {
	d.state = writeIdle
	d.port.complete(backend.Write, n, err)
}

// interrupt begins a close.
func (d *device) interrupt() {
	if d.closing {
		return
	}
	d.closing = true
	close(d.start)
	if d.state == writePausing {
		d.finish(0, backend.ErrInterrupted)
	}
}

// close keeps the descriptor, and with it the lock on the device, for as long as a write is in
// the driver. Otherwise that write could come after those of the next connection.
func (d *device) close(fd int, _ bool) func() {
	d.interrupt() // the port's Close could not, if it came during the open
	return func() {
		<-d.ended
		_ = unix.Close(fd)
	}
}

// detach ends a close, which has given up on a write that is still running.
func (d *device) detach() {
	if d.state == writeRunning {
		d.fail(errStuck)
	}
	d.port.device = nil
}
