package core

import (
	"time"
	"unsafe"
)

// heapRoom is how many bytes of the first slots' room are on the Go heap, so that a
// device with few commands at a time never touches a page from [Config.Allocate].
const heapRoom = 1 << 10

// command is the part of a slot that needs memory only while the slot is in use. It
// has no pointers, because the collector does not look into that memory.
type command struct {
	// Written by Submit before it fills the ingress cell, then the owner's.
	id           uint64
	tag          uint64
	sequence     uint64
	submitted    Time
	deadline     Time
	replyTimeout time.Duration
	generation   uint32
	size         int32 // of the payload
	bodySize     int32 // negative without a body
	unit         uint8
	noReply      bool
	urgent       bool

	// The owner's.
	sent           bool
	earlier, later int32 // its neighbours in the list of deadlines, or noSlot
}

const commandSize = int(unsafe.Sizeof(command{}))

// rooms is each slot's memory for a command, followed by that for a payload.
type rooms struct {
	payloadSize int
	stride      int
	firstCount  int // of the slots whose room is in first
	first, rest []byte
}

func newRooms(c Config) (r rooms, err error) {
	const alignment = 8
	count := c.Ingress + c.Quota
	r.payloadSize, r.firstCount = c.slotRoom(), count
	r.stride = (commandSize + r.payloadSize + alignment - 1) / alignment * alignment
	if c.Allocate != nil && count*r.stride > heapRoom {
		r.firstCount = heapRoom / r.stride
		r.rest, err = c.Allocate((count - r.firstCount) * r.stride)
	}
	r.first = make([]byte, r.firstCount*r.stride)
	return r, err
}

// command returns the command in the room of slot i.
func (r *rooms) command(i int) *command {
	block := r.first
	if i >= r.firstCount {
		block, i = r.rest, i-r.firstCount
	}
	return (*command)(unsafe.Pointer(&block[i*r.stride]))
}

// payload returns the memory that follows c in its room.
func (r *rooms) payload(c *command) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(c)), commandSize+r.payloadSize)[commandSize:]
}
