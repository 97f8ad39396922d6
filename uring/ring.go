//go:build linux

// Package uring is a small io_uring for streams: connect, read and write with
// absolute deadlines, submitted in batches and reaped by the same thread. A wait
// can let completions gather, and another thread can cut that short. It starts no
// goroutine and does not allocate after [New].
//
// A [Ring] belongs to the goroutine that made it, which must be locked to its
// thread from before New until after Close. A buffer belongs to the kernel
// until its completion has been reaped, and the caller must keep it reachable.
// Closing a descriptor cancels nothing: cancel, reap, and then close.
//
// It has no registered descriptors, multishot receives or provided buffers, and
// has the kernel post every completion. For short requests and replies, none of those
// options makes a difference that can be measured.
package uring

import (
	"errors"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Forever makes [Ring.Enter] wait without a limit.
const Forever time.Duration = -1

const (
	needed = featSingleMmap | featNoDrop | featSubmitStable | featFastPoll | featExtArg | featNativeWorkers

	// Standing reads make completions outnumber the entries of one submission.
	// Beyond this the kernel keeps them on a slower list; none is lost.
	completionsPerEntry = 8

	// maxGathered is enough completions for a wake-up to cost next to nothing for each.
	maxGathered = 64
)

// Ring is a submission queue and its completion queue.
type Ring struct {
	fd       int
	deferred bool
	gathers  bool
	flags    uintptr // of every enter
	broken   error   // the error of a submission that was forced by a full queue
	mappings [][]byte

	// Shared with the kernel. An entry is written before the atomic store of the
	// tail that announces it, and read after the atomic load of that tail.
	sqHead, sqTail *atomic.Uint32
	cqHead, cqTail *atomic.Uint32
	sqes           []sqe
	cqes           []cqe

	queued uint32 // the submission tail, ahead of the shared one until Enter
	reaped uint32 // the completion head, ahead of the shared one until Enter
	ready  uint32 // the completion tail as last seen

	// The kernel is given the addresses of these, so they must not be on a stack,
	// which Go may move.
	deadlines []unix.KernelTimespec // one for each entry
	wait      unix.KernelTimespec
	arg       getEventsArg
	escaped   *byte // storing a buffer here makes the compiler put it on the heap
}

// New sets up a ring that takes the given number of entries, from 2 to 4096,
// in one submission; more are submitted in several. Where io_uring is missing
// or forbidden the error wraps ENOSYS or EPERM, and where it is too old,
// [errors.ErrUnsupported].
func New(entries int) (*Ring, error) {
	if entries < 2 || entries > 4096 {
		return nil, fmt.Errorf("a ring has from 2 to 4096 entries, not %d", entries)
	}
	r, err := setup(entries, setupSingleIssuer|setupDeferTaskrun)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.1
		r, err = setup(entries, 0)
	}
	return r, err
}

func setup(entries int, flags uint32) (*Ring, error) {
	p := params{flags: flags | setupCQSize, cqEntries: uint32(entries) * completionsPerEntry}
	fd, _, errno := unix.Syscall(unix.SYS_IO_URING_SETUP, uintptr(entries), uintptr(unsafe.Pointer(&p)), 0)
	if errno != 0 {
		return nil, os.NewSyscallError("io_uring_setup", errno)
	}
	r := &Ring{fd: int(fd), deferred: flags&setupDeferTaskrun != 0}
	r.gathers = r.deferred && p.features&featMinTimeout != 0
	r.flags = enterExtArg
	if p.features&featNoIOWait != 0 {
		r.flags |= enterNoIOWait // or else a CPU that idles with a read standing shows as waiting for a disk
	}
	if err := r.attach(&p); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Ring) attach(p *params) error {
	if missing := needed &^ p.features; missing != 0 {
		return fmt.Errorf("io_uring lacks the features %#x: %w", missing, errors.ErrUnsupported)
	}
	rings, err := r.mmap(offsetRings, max(p.sq.array+4*p.sqEntries, p.cq.cqes+p.cqEntries*uint32(unsafe.Sizeof(cqe{}))))
	if err != nil {
		return err
	}
	sqes, err := r.mmap(offsetSQEs, p.sqEntries*uint32(unsafe.Sizeof(sqe{})))
	if err != nil {
		return err
	}
	word := func(offset uint32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Add(rings, offset)) }
	r.sqHead, r.sqTail = word(p.sq.head), word(p.sq.tail)
	r.cqHead, r.cqTail = word(p.cq.head), word(p.cq.tail)
	r.sqes = unsafe.Slice((*sqe)(sqes), p.sqEntries)
	r.cqes = unsafe.Slice((*cqe)(unsafe.Add(rings, p.cq.cqes)), p.cqEntries)
	r.deadlines = make([]unix.KernelTimespec, p.sqEntries)
	for i := range p.sqEntries {
		word(p.sq.array + 4*i).Store(i)
	}
	return nil
}

func (r *Ring) mmap(offset int64, size uint32) (unsafe.Pointer, error) {
	mem, err := unix.Mmap(r.fd, offset, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	r.mappings = append(r.mappings, mem)
	return unsafe.Pointer(&mem[0]), nil
}

// Deferred reports whether the kernel finishes operations only inside Enter,
// as it does from Linux 6.1 on, which saves interrupting the thread.
func (r *Ring) Deferred() bool { return r.deferred }

// Gathers reports whether [Ring.Gather] keeps to a budget, as it does from Linux 6.12 on.
func (r *Ring) Gathers() bool { return r.gathers }

// Close releases the ring, which must not be used again. Operations that have
// a buffer must have been reaped.
func (r *Ring) Close() error {
	if r.fd < 0 {
		return os.ErrClosed
	}
	err := unix.Close(r.fd)
	for _, mem := range r.mappings {
		err = errors.Join(err, unix.Munmap(mem))
	}
	*r = Ring{fd: -1}
	return err
}

// Enter submits what is queued and, unless a completion is ready, waits up to
// timeout for one; a signal may end the wait early. It reports whether the
// kernel has delivered anything. It may deliver only some of what has
// happened, so to see everything, call it until it reports false.
func (r *Ring) Enter(timeout time.Duration) (delivered bool, err error) {
	return r.Gather(1, 0, timeout)
}

// Gather is [Ring.Enter], except that for the length of the budget it waits for count
// completions, or at most 64, so that one wake-up serves several. After that one is enough.
// The budget is ignored unless it is shorter than a timeout that is not [Forever], and
// before Linux 6.12.
func (r *Ring) Gather(count int, budget, timeout time.Duration) (delivered bool, err error) {
	if r.broken != nil {
		return false, r.broken
	}
	var want uintptr
	r.arg.timeout, r.arg.minWait = 0, 0
	if timeout != 0 {
		want = 1
	}
	if count > 1 && r.gathers && budget >= time.Microsecond && budget < timeout {
		want, r.arg.minWait = uintptr(min(count, r.mostGathered())), uint32(min(budget/time.Microsecond, math.MaxUint32))
	}
	if timeout > 0 {
		r.wait = timespec(timeout)
		r.arg.timeout = uint64(uintptr(unsafe.Pointer(&r.wait)))
	}
	r.cqHead.Store(r.reaped)
	err = r.enter(want, enterGetEvents)
	r.ready = r.cqTail.Load()
	return r.ready != r.reaped, err
}

// FinishInterrupt runs the empty operations of the [Ring.ReadAndInterrupt] that has just been
// reaped. Each would otherwise end a later Enter. Like Enter, it submits and delivers.
func (r *Ring) FinishInterrupt() error {
	want := r.mostGathered() - 1
	for i := r.reaped; i != r.ready; i++ {
		if r.cqes[i&uint32(len(r.cqes)-1)].tag != 0 {
			want++
		}
	}
	r.wait = timespec(time.Millisecond) // in case the kernel ran out of memory, and broke the chain
	r.arg.timeout, r.arg.minWait = uint64(uintptr(unsafe.Pointer(&r.wait))), 0
	r.cqHead.Store(r.reaped)
	err := r.enter(uintptr(want), enterGetEvents)
	r.ready = r.cqTail.Load()
	return err
}

func (r *Ring) mostGathered() int { return min(maxGathered, len(r.sqes)) }

func (r *Ring) enter(want, flags uintptr) error {
	r.sqTail.Store(r.queued)
	// Not RawSyscall: a wait that the scheduler cannot see stalls the collector.
	_, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, uintptr(r.fd), uintptr(r.queued-r.sqHead.Load()),
		want, flags|r.flags, uintptr(unsafe.Pointer(&r.arg)), unsafe.Sizeof(r.arg))
	switch errno {
	case 0, unix.ETIME, unix.EINTR, unix.EAGAIN, unix.EBUSY: // what was not submitted stays queued
		return nil
	}
	return os.NewSyscallError("io_uring_enter", errno)
}

// Completion is the result of one operation.
type Completion struct {
	Tag   uint64
	N     int        // bytes transferred, or a poll's events
	Errno unix.Errno // ECANCELED after a cancel or a deadline
}

// Reap returns the next completion that the last Enter delivered.
func (r *Ring) Reap() (c Completion, ok bool) {
	for r.reaped != r.ready {
		e := r.cqes[r.reaped&uint32(len(r.cqes)-1)]
		r.reaped++
		switch {
		case e.tag == 0: // of a linked timeout, an empty operation or a cancel; the operation's own completion has the result
		case e.result < 0:
			return Completion{Tag: e.tag, Errno: unix.Errno(-e.result)}, true
		default:
			return Completion{Tag: e.tag, N: int(e.result)}, true
		}
	}
	return Completion{}, false
}

func timespec(d time.Duration) unix.KernelTimespec {
	return unix.KernelTimespec{Sec: int64(d / time.Second), Nsec: int64(d % time.Second)}
}
