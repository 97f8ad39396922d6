package core

import (
	"sync/atomic"
	"time"
	"unsafe"
)

// heapRoom is how many bytes of the first slots are on the Go heap, so that a Modbus
// device with one command at a time never touches a page from [Config.Allocate].
const heapRoom = 352

// slot holds one command from Submit to its last event. Its payload follows it in memory.
// It has no pointers, because the collector does not look into that memory. The zero
// value is a free slot, so one that is never used is never touched.
type slot struct {
	// Shared. The stamp is the command's id, with cancelledBit once it is
	// cancelled, and zero while the slot is free.
	stamp atomic.Uint64
	skip  atomic.Uint32 // on the free list, slot i lies on slot i+1+skip

	// Written by Submit before it fills the ingress cell, then the owner's.
	generation   uint32
	tag          uint64
	sequence     uint64
	submitted    Time
	deadline     Time
	replyTimeout time.Duration
	size         int32 // of the payload
	bodySize     int32 // negative without a body
	unit         uint8
	noReply      bool
	urgent       bool
}

const slotSize = int(unsafe.Sizeof(slot{}))

// fill copies c to the slot, and its payload and body to data.
func (sl *slot) fill(c *Command, data []byte, now, deadline Time) {
	sl.tag, sl.submitted, sl.deadline, sl.replyTimeout = c.Tag, now, deadline, c.ReplyTimeout
	sl.unit, sl.noReply, sl.urgent = c.Unit, c.NoReply, c.Urgent
	sl.bodySize = -1
	if c.Body != nil {
		sl.bodySize = int32(copy(data[len(c.Payload):], c.Body))
	}
	sl.size = int32(copy(data, c.Payload))
}

// room returns the first size bytes of the memory that follows the slot.
func (sl *slot) room(size int) []byte {
	return (*[maxPayloads]byte)(unsafe.Add(unsafe.Pointer(sl), slotSize))[:size:size]
}

// rooms is the memory of the slots, each with room for a payload.
type rooms struct {
	payloadSize int
	stride      int
	first, rest []byte
}

func newRooms(c Config) (r rooms, err error) {
	const alignment = 8
	r.payloadSize = c.slotRoom()
	r.stride = (slotSize + r.payloadSize + alignment) / alignment * alignment // so that even an empty room has an address
	size := (c.Ingress + c.Quota) * r.stride
	onHeap := size
	if c.Allocate != nil && size > heapRoom {
		onHeap = heapRoom / r.stride * r.stride
		r.rest, err = c.Allocate(size - onHeap)
	}
	r.first = make([]byte, onHeap)
	return r, err
}

func (r *rooms) slot(i int) *slot {
	at := i * r.stride
	if at < len(r.first) {
		return (*slot)(unsafe.Pointer(&r.first[at]))
	}
	return (*slot)(unsafe.Pointer(&r.rest[at-len(r.first)]))
}
