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
	// An operation and its timeout must go in the same submission.
	for r.queued-r.sqHead.Load()+2 > uint32(len(r.sqes)) {
		r.broken = r.enter(0, 0)
		if r.broken != nil {
			return
		}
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
