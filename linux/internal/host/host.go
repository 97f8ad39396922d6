//go:build linux

// Package host is the backend for a real kernel. A transport knows how one kind
// of link is opened and closed, and an engine, io_uring or epoll, moves the bytes.
// Any transport runs on either engine.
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

	// submit hands the kernel the operations that have been started, and reports whether
	// that has also done the work of a wait without sleep.
	submit() (waited bool)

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
	waited bool // the latest Submit was as good as a Wait without sleep

	// Shared.
	finished atomic.Pointer[task] // newest first
	eventfd  int
	wakers   atomic.Int32 // goroutines inside Wake; negative once closing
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
	h.engine, err = newEngine(h)
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	h.alarm = newAlarm()
	return h, nil
}

// Close releases the host. Every port must be closed.
func (h *Host) Close() {
	// Wait for every Wake that is running: once the eventfd is closed its number
	// may be reused, and the write would go to some other file.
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
func (h *Host) Wake() { h.signal(h.eventfd) }

// signal writes to an eventfd of the host or its engine, unless that is closed.
func (h *Host) signal(eventfd int) {
	if h.wakers.Load() < 0 {
		return
	}
	if h.wakers.Add(1) > 0 {
		_, _ = unix.Write(eventfd, one) // cannot fail on an open eventfd
	}
	h.wakers.Add(-1)
}

// Now implements [backend.Backend].
func (*Host) Now() core.Time { return Now() }

// Wait implements [backend.Backend].
func (h *Host) Wait(dst []backend.Completion, now, until core.Time) []backend.Completion {
	switch {
	case until != 0 && len(h.done) == 0:
		h.engine.wait(h.prepareSleep(now, until))
	case !h.waited:
		h.engine.wait(0)
	}
	h.waited = false
	return h.collect(dst)
}

// prepareSleep returns the engine's timeout.
func (h *Host) prepareSleep(now, until core.Time) time.Duration {
	timeout := max(time.Duration(until-now), 0)
	if timeout > alarmAfter && now >= h.alarm.renewAt {
		h.alarm.renew(now)
	}
	if until == core.Never {
		return -1
	}
	return timeout
}

// Submit implements [backend.Backend].
func (h *Host) Submit(dst []backend.Completion) []backend.Completion {
	h.waited = h.engine.submit()
	if !h.waited {
		return h.takeDone(dst)
	}
	return h.collect(dst)
}

// Drain implements [backend.Backend]. The loop ends, because each completion
// uses up an operation and no new one is started meanwhile.
func (h *Host) Drain(dst []backend.Completion) []backend.Completion {
	for h.engine.wait(0) {
	}
	return h.collect(dst)
}

func (h *Host) collect(dst []backend.Completion) []backend.Completion {
	if h.finished.Load() != nil {
		h.runTasks()
	}
	return h.takeDone(dst)
}

// runTasks runs the tasks in the order in which they were posted.
func (h *Host) runTasks() {
	var oldest *task
	for t := h.finished.Swap(nil); t != nil; {
		older := t.next
		t.next = oldest
		oldest, t = t, older
	}
	for oldest != nil {
		t := oldest
		oldest = t.next // first, since running t may get it posted again
		t.then()
	}
}

func (h *Host) takeDone(dst []backend.Completion) []backend.Completion {
	if len(dst) == 0 { // trading slices saves a copy
		dst, h.done = h.done, dst
		return dst
	}
	dst = append(dst, h.done...)
	h.done = h.done[:0]
	return dst
}

// task is what is left for the owner to do after some work that ran off it.
type task struct {
	then func()
	next *task
}

// offOwner runs work on a goroutine of its own, and afterwards then on the owner.
func (h *Host) offOwner(work, then func()) {
	go func() {
		work()
		h.post(then)
	}()
}

// post has the owner run then, unless the host closes first. Any goroutine may call it.
func (h *Host) post(then func()) { h.postTask(&task{then: then}) }

// postTask is post for a task that is used over and over. It must have run since it was last posted.
func (h *Host) postTask(t *task) {
	for t.next = h.finished.Load(); !h.finished.CompareAndSwap(t.next, t); {
		t.next = h.finished.Load()
	}
	h.Wake()
}
