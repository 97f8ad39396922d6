//go:build linux

package uring

// The kernel's structures and numbers, from include/uapi/linux/io_uring.h.

const (
	setupCQSize       = 1 << 3
	setupSingleIssuer = 1 << 12
	setupDeferTaskrun = 1 << 13

	featSingleMmap    = 1 << 0
	featNoDrop        = 1 << 1
	featSubmitStable  = 1 << 2
	featFastPoll      = 1 << 5
	featExtArg        = 1 << 8
	featNativeWorkers = 1 << 9
	featMinTimeout    = 1 << 15
	featNoIOWait      = 1 << 17

	enterGetEvents = 1 << 0
	enterExtArg    = 1 << 3
	enterNoIOWait  = 1 << 7

	offsetRings = 0
	offsetSQEs  = 0x10000000

	opNop         = 0
	opPollAdd     = 6
	opAsyncCancel = 14
	opLinkTimeout = 15
	opConnect     = 16
	opRead        = 22
	opWrite       = 23
	opSend        = 26
	opRecv        = 27

	sqeIOLink     = 1 << 2
	timeoutAbs    = 1 << 0
	recvPollFirst = 1 << 0

	// filePosition as an offset means the file's current position, as a stream needs.
	filePosition = ^uint64(0)
)

type params struct {
	sqEntries, cqEntries uint32
	flags                uint32
	_                    [2]uint32 // for a polling thread
	features             uint32
	_                    [4]uint32

	sq struct {
		head, tail uint32
		_          [4]uint32
		array      uint32
		_          [3]uint32
	}
	cq struct {
		head, tail uint32
		_          [3]uint32
		cqes       uint32
		_          [4]uint32
	}
}

type sqe struct {
	opcode   uint8
	flags    uint8
	priority uint16 // for a socket, more flags
	fd       int32
	offset   uint64
	address  uint64
	length   uint32
	opFlags  uint32
	tag      uint64
	_        [3]uint64
}

type cqe struct {
	tag    uint64
	result int32
	_      uint32
}

type getEventsArg struct {
	_       [3]uint32 // a signal mask and its size
	minWait uint32    // in microseconds
	timeout uint64
}
