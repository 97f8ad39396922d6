//go:build linux

package uring

import (
	"math/bits"
	"time"
	"unsafe"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"
)

// Op holds the arguments that all operations share.
type Op struct {
	// Tag comes back in the completion. It must not be zero.
	Tag uint64

	// FD is the descriptor. It must stay open until the completion is reaped.
	FD int

	// Deadline, unless zero, is the reading of CLOCK_MONOTONIC at which the kernel
	// cancels the operation if it is waiting. One that can proceed at once does
	// so even after its deadline.
	Deadline time.Duration
}

// Recv queues a read from a socket.
func (r *Ring) Recv(op Op, buf []byte) {
	r.queue(op, sqe{opcode: opRecv, address: r.address(buf), length: uint32(len(buf))})
}

// RecvLater is [Ring.Recv] for a socket that is unlikely to have input yet. From Linux 6.1 on
// it saves the kernel a first attempt.
func (r *Ring) RecvLater(op Op, buf []byte) {
	e := sqe{opcode: opRecv, address: r.address(buf), length: uint32(len(buf))}
	if r.deferred {
		e.priority = recvPollFirst
	}
	r.queue(op, e)
}

// Send queues a write to a socket, with send(2) flags. It may be partial, and
// never raises SIGPIPE.
func (r *Ring) Send(op Op, buf []byte, flags int) {
	r.queue(op, sqe{opcode: opSend, address: r.address(buf), length: uint32(len(buf)), opFlags: uint32(flags | unix.MSG_NOSIGNAL)})
}

// Read queues a read from any other stream. Open a tty with O_NONBLOCK, or it
// can stall Enter, and expect EAGAIN and EINTR.
func (r *Ring) Read(op Op, buf []byte) {
	r.queue(op, sqe{opcode: opRead, offset: filePosition, address: r.address(buf), length: uint32(len(buf))})
}

// ReadAndInterrupt is [Ring.Read] without a deadline, for an eventfd. A read that fills buf
// ends a [Ring.Gather] at once, even one that has yet to begin: as many empty operations are
// linked to it as a Gather may wait for. Call [Ring.FinishInterrupt] on reaping it.
func (r *Ring) ReadAndInterrupt(op Op, buf []byte) {
	count := r.mostGathered()
	if !r.makeRoom(count) {
		return
	}
	e := sqe{opcode: opRead, tag: op.Tag, fd: int32(op.FD), offset: filePosition, address: r.address(buf), length: uint32(len(buf))}
	for range count - 1 {
		e.flags = sqeIOLink
		r.push(e)
		e = sqe{opcode: opNop}
	}
	r.push(e)
}

// Write queues a write to a stream that is not a socket. It may be partial.
func (r *Ring) Write(op Op, buf []byte) {
	r.queue(op, sqe{opcode: opWrite, offset: filePosition, address: r.address(buf), length: uint32(len(buf))})
}

// Connect queues a connect to the address whose struct sockaddr is given.
func (r *Ring) Connect(op Op, sockaddr []byte) {
	r.queue(op, sqe{opcode: opConnect, address: r.address(sockaddr), offset: uint64(len(sockaddr))})
}

// Poll queues a wait for poll(2) events.
func (r *Ring) Poll(op Op, events uint16) {
	mask := uint32(events)
	if cpu.IsBigEndian { // the field was once 16 bits wide
		mask = bits.RotateLeft32(mask, 16)
	}
	r.queue(op, sqe{opcode: opPollAdd, opFlags: mask})
}

// Cancel queues the cancellation of the operation with the given tag. That
// operation still completes, perhaps with success.
func (r *Ring) Cancel(tag uint64) {
	r.queue(Op{FD: -1}, sqe{opcode: opAsyncCancel, address: tag})
}

func (r *Ring) queue(op Op, e sqe) {
	if !r.makeRoom(2) {
		return
	}
	e.tag, e.fd = op.Tag, int32(op.FD)
	if op.Deadline == 0 {
		r.push(e)
		return
	}
	e.flags |= sqeIOLink
	deadline := &r.deadlines[r.push(e)]
	*deadline = timespec(op.Deadline)
	r.push(sqe{opcode: opLinkTimeout, fd: -1, address: uint64(uintptr(unsafe.Pointer(deadline))), length: 1, opFlags: timeoutAbs})
}

// makeRoom makes room for entries that are linked, and so must go in the same submission.
// It reports false if the ring is broken.
func (r *Ring) makeRoom(entries int) bool {
	for r.queued-r.sqHead.Load()+uint32(entries) > uint32(len(r.sqes)) {
		r.broken = r.enter(0, 0)
		if r.broken != nil {
			return false
		}
	}
	return true
}

func (r *Ring) push(e sqe) (index uint32) {
	index = r.queued & uint32(len(r.sqes)-1)
	r.sqes[index] = e
	r.queued++
	return index
}

func (r *Ring) address(buf []byte) uint64 {
	r.escaped = unsafe.SliceData(buf)
	return uint64(uintptr(unsafe.Pointer(r.escaped)))
}
