//go:build linux

package host

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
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
// to 5 s. So the owner reads only when a poll has shown input, and leaves every write to a writer.
type device struct {
	// Fixed once it is attached.
	fd          int
	signalsRoom bool // its driver's poll has POLLOUT
	port        *port
	writer      writer

	// The owner's.
	state    writeState
	closing  bool
	deadline core.Time
	empties  int // empty packets in a row, each with more input behind it

	// Shared with the writer. The packet is a copy, since a write that is stuck outlasts the port's.
	packet   []byte
	inDriver sync.WaitGroup
}

// writeState is where the port's write stands.
type writeState uint8

const (
	writeIdle    writeState = iota
	writeRunning            // the writer has it
	writePausing            // it found no room
)

// writer makes a device's writes away from the owner, one at a time.
type writer interface {
	// start writes the device's packet. When the driver has returned, the writer marks
	// inDriver done, and calls the device's returned on the owner.
	start(deadline core.Time)

	// stop interrupts a write that is running, if it can. No other follows.
	stop()
}

// newDevice checks that fd can be served, and discards its old input. It may block.
func newDevice(fd int) (connection, error) {
	if err := checkPollable(fd); err != nil {
		return connection{}, err
	}
	if err := discardInput(fd); err != nil {
		return connection{}, err
	}
	d := &device{fd: fd, signalsRoom: pollNow(fd, unix.POLLOUT)&unix.POLLOUT != 0}
	return connection{fd: fd, closer: d, framing: packets}, nil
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
	// After EAGAIN the ring waits for POLLOUT, which rpmsg over virtio long did not have.
	if r, ok := p.host.engine.(*ring); ok && r.ring.RetriesOnWorker() && d.signalsRoom {
		d.writer = r.newWorker(d)
	} else {
		d.writer = newThread(d)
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
	if d.closing || Now() >= d.deadline {
		d.finish(0, backend.ErrInterrupted)
		return
	}
	d.state = writeRunning
	d.inDriver.Add(1)
	d.writer.start(d.deadline)
}

// returned takes the writer's result. ECANCELED stands for a write that it did not make.
func (d *device) returned(n int, errno unix.Errno) {
	switch size := len(d.packet); {
	case d.state != writeRunning: // it was abandoned
	case errno == unix.ECANCELED:
		d.finish(0, backend.ErrInterrupted)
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
	d.writer.stop()
	if d.state == writePausing {
		d.finish(0, backend.ErrInterrupted)
	}
}

// close keeps the descriptor, and with it the lock on the device, for as long as a write is in
// the driver. Otherwise that write could come after those of the next connection.
func (d *device) close(fd int, _ bool) func() {
	d.interrupt() // the port's Close could not, if it came during the open
	return func() {
		d.inDriver.Wait()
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
