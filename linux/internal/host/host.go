//go:build linux

// Package host is the backend for a real kernel. Opening and closing links is
// written once, over an engine that moves the bytes: io_uring or epoll.
package host

import (
	"encoding/binary"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// engine runs a port's connects, reads and writes, and reports the result of
// each to port.finish.
type engine interface {
	watch(p *port) error // p has a new descriptor
	forget(p *port)      // it is idle, and about to be closed
	start(p *port, op backend.Op)
	cancel(p *port, op backend.Op)

	// wait sleeps for at most timeout, or without limit if that is negative, and
	// reports whether a further call might find more.
	wait(timeout time.Duration) (more bool)
	close()
}

// Host implements [backend.Backend]. The goroutine that makes it must stay
// locked to its thread until Close.
type Host struct {
	// The owner's.
	engine engine
	ports  []*port
	done   []backend.Completion
	alarm  alarm

	// Shared.
	errands atomic.Pointer[errand] // finished, newest first
	eventfd int
	wakers  atomic.Int32 // goroutines inside Wake; negative once closing
}

// NewUring returns a host on io_uring.
func NewUring() (*Host, error) { return open(newRing) }

// NewEpoll returns a host on epoll.
func NewEpoll() (*Host, error) { return open(newEpoll) }

func open(newEngine func(*Host) (engine, error)) (*Host, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("eventfd", err)
	}
	h := &Host{eventfd: fd}
	if h.engine, err = newEngine(h); err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	h.alarm = newAlarm()
	return h, nil
}

// Close releases the host. Every port must be closed.
func (h *Host) Close() {
	// The descriptor's number is reused at once, so no Wake may still hold it.
	const closing = -1 << 30
	h.wakers.Add(closing)
	for h.wakers.Load() != closing {
		runtime.Gosched()
	}
	h.engine.close()
	h.alarm.stop()
	_ = unix.Close(h.eventfd)
}

var one = binary.NativeEndian.AppendUint64(nil, 1)

// Wake implements [backend.Backend].
func (h *Host) Wake() {
	if h.wakers.Load() < 0 {
		return
	}
	if h.wakers.Add(1) > 0 {
		_, _ = unix.Write(h.eventfd, one) // an open eventfd takes it
	}
	h.wakers.Add(-1)
}

// Now implements [backend.Backend].
func (*Host) Now() core.Time { return Now() }

// Wait implements [backend.Backend].
func (h *Host) Wait(dst []backend.Completion, until core.Time) []backend.Completion {
	if until == 0 || len(h.done) > 0 {
		h.engine.wait(0)
	} else {
		h.sleep(until)
	}
	return h.collect(dst)
}

// sleep does not spin first. That would make one connection half as fast again,
// but for up to two fifths more CPU.
func (h *Host) sleep(until core.Time) {
	now := Now()
	if until > now.Add(alarmAfter) {
		h.alarm.set(now)
	}
	if until == core.Never {
		h.engine.wait(-1)
	} else {
		h.engine.wait(max(time.Duration(until-now), 0))
	}
}

// Drain implements [backend.Backend]. It ends because nothing is started anew.
func (h *Host) Drain(dst []backend.Completion) []backend.Completion {
	for h.engine.wait(0) {
	}
	return h.collect(dst)
}

func (h *Host) collect(dst []backend.Completion) []backend.Completion {
	if h.errands.Load() != nil {
		for e := h.errands.Swap(nil); e != nil; e = e.next {
			e.then()
		}
	}
	dst = append(dst, h.done...)
	h.done = h.done[:0]
	return dst
}

// errand is work that may block, and so runs off the owner.
type errand struct {
	then func()
	next *errand
}

// offOwner runs work on a goroutine of its own, and afterwards then on the owner.
func (h *Host) offOwner(work, then func()) {
	go func() {
		work()
		e := &errand{then: then}
		for e.next = h.errands.Load(); !h.errands.CompareAndSwap(e.next, e); {
			e.next = h.errands.Load()
		}
		h.Wake()
	}()
}
