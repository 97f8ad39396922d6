//go:build linux

package tty

import (
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Close discards the output that the kernel still has, lets the hardware finish
// sending what it holds, and releases the port.
func (p *Port) Close() {
	// Only if needed: on a pty a flush takes back bytes that count as delivered.
	if p.queued() > 0 {
		_ = unix.IoctlSetInt(p.fd, unix.TCFLSH, unix.TCOFLUSH)
	}
	if p.queued() > 0 { // most USB drivers ignore a flush
		p.release(0)
	} else {
		p.release(p.fifoTime())
	}
}

// release closes the port, and gives its output the time of grace to leave.
// Errors here mean that the port is gone, and its settings with it.
func (p *Port) release(grace time.Duration) {
	for _, undo := range slices.Backward(p.undo) {
		undo()
	}
	// A child between fork and exec shares the lock, and would keep it.
	_ = unix.Flock(p.fd, unix.LOCK_UN)
	closeWithin(p.fd, grace)
}

func (p *Port) queued() uint32 {
	n, _ := unix.IoctlGetUint32(p.fd, unix.TIOCOUTQ)
	return n
}

// fifoTime is ample for the bytes in a UART or an adapter, which no queue counts.
func (p *Port) fifoTime() time.Duration { return 100*time.Millisecond + 512*p.charTime }

// awaitTransmitter waits until a UART has sent its last bit. It polls, since
// tcdrain waits for ever if flow control has stopped the port.
func (p *Port) awaitTransmitter() {
	for start := time.Now(); time.Since(start) < p.fifoTime(); time.Sleep(time.Millisecond) {
		if status, err := unix.IoctlGetUint32(p.fd, unix.TIOCSERGETLSR); err != nil || status&unix.TIOCSER_TEMT != 0 {
			return
		}
	}
}

// closeWithin closes fd, and after the time of grace interrupts the close.
//
// Closing a tty waits up to 30 s for its output, and no open can proceed
// meanwhile. Only root may shorten that, but any signal ends the wait, and the
// driver then discards the output. The Go runtime sends itself SIGURG all the
// time, so one more does no harm.
func closeWithin(fd int, grace time.Duration) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	thread, closed := unix.Gettid(), make(chan struct{})
	defer close(closed)
	go func() {
		// The signal is repeated, since one may come before the wait has begun.
		for pause := grace; ; pause = 10 * time.Millisecond {
			select {
			case <-closed:
				return
			case <-time.After(pause):
				_ = unix.Tgkill(os.Getpid(), thread, unix.SIGURG)
			}
		}
	}()
	_ = unix.Close(fd)
}
