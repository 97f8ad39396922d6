package virtual

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"syscall"
	"time"
)

const (
	// latency is how long a request takes to reach the device. With none, a client that
	// asks again after each reply would never wait, and the clock would stand still.
	latency = time.Millisecond

	// capacity bounds the unread bytes in each direction, as a socket's buffer does.
	capacity = 256 << 10
)

var errBusy = errors.New("the port is already open")

// pipe is a connection or a serial line. Its methods are the driver's end, and never
// block. The device's end is a Conn.
type pipe struct {
	serial bool

	mu                 sync.Mutex
	changed            sync.Cond // for the device
	wake               func()    // for the driver; nil unless it has the pipe open
	toDevice, toDriver bytes.Buffer
	driverGone         bool // never on a serial line, whose device cannot tell
	deviceGone         bool
}

func newPipe(serial bool) *pipe {
	p := &pipe{serial: serial}
	p.changed.L = &p.mu
	return p
}

// open has wake called whenever a read or a write may be worth trying again.
func (p *pipe) open(wake func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.wake != nil {
		return errBusy
	}
	p.wake = wake
	if p.serial {
		p.toDriver.Reset() // as opening a tty does
		p.changed.Broadcast()
	}
	return nil
}

// read returns neither bytes nor an error if it would have to wait.
func (p *pipe) read(buf []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.toDriver.Len() == 0 && !p.deviceGone {
		return 0, nil
	}
	p.changed.Broadcast()
	return p.toDriver.Read(buf)
}

// write returns neither bytes nor an error if it would have to wait.
func (p *pipe) write(buf []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deviceGone {
		return 0, syscall.EPIPE
	}
	p.changed.Broadcast()
	return fill(&p.toDevice, buf), nil
}

// close leaves what was written for the device to read, as on a Unix socket.
func (p *pipe) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wake = nil
	p.driverGone = !p.serial
	p.changed.Broadcast()
}

// wakeDriver needs the lock.
func (p *pipe) wakeDriver() {
	if p.wake != nil {
		p.wake()
	}
}

// fill adds as much of data as there is room for, and returns how much that was.
func fill(queue *bytes.Buffer, data []byte) int {
	n := min(len(data), capacity-queue.Len())
	queue.Write(data[:n])
	return n
}

// Conn is the device's end of a connection or a serial line.
type Conn struct{ pipe *pipe }

// Read waits for at least one byte. It returns io.EOF once either end has closed, but
// first gives what the driver wrote before it closed.
func (c *Conn) Read(buf []byte) (int, error) {
	p := c.pipe
	p.mu.Lock()
	for p.toDevice.Len() == 0 && !p.driverGone && !p.deviceGone {
		p.changed.Wait()
	}
	arriving := p.toDevice.Len() > 0
	p.mu.Unlock()
	if arriving {
		time.Sleep(latency)
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.toDevice.Len() == capacity {
		p.wakeDriver()
	}
	return p.toDevice.Read(buf)
}

// Write waits until there has been room for all of data.
func (c *Conn) Write(data []byte) (n int, err error) {
	p := c.pipe
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.driverGone && !p.deviceGone {
		n += fill(&p.toDriver, data[n:])
		p.wakeDriver()
		if n == len(data) {
			return n, nil
		}
		p.changed.Wait()
	}
	return n, io.ErrClosedPipe
}

// Close hangs up, and interrupts a Read or a Write.
func (c *Conn) Close() error {
	p := c.pipe
	p.mu.Lock()
	defer p.mu.Unlock()
	p.deviceGone = true
	p.toDevice.Reset()
	p.wakeDriver()
	p.changed.Broadcast()
	return nil
}
