package testrtos

// #include <stdlib.h>
// #include "machine.h"
import "C"

import (
	"testing"
	"unsafe"

	"github.com/devsdk/devsdk/core"
)

// allocate returns zeroed memory to which C may keep pointers until the test ends.
func allocate[T any](t testing.TB) *T {
	var zero T
	p := C.calloc(1, C.size_t(unsafe.Sizeof(zero)))
	t.Cleanup(func() { C.free(p) })
	return (*T)(p)
}

// toCommand returns a command whose payload the caller must free.
func toCommand(c *core.Command) C.devsdk_command_t {
	return C.devsdk_command_t{
		payload: (*C.uint8_t)(C.CBytes(c.Payload)), size: C.size_t(len(c.Payload)),
		reply_timeout_ms: C.uint32_t(c.ReplyTimeout.Milliseconds()),
		unit:             C.uint8_t(c.Unit), no_reply: C.bool(c.NoReply), urgent: C.bool(c.Urgent),
	}
}

func toTicket(t core.Ticket) *C.devsdk_ticket_t {
	return &C.devsdk_ticket_t{instance: C.uint64_t(t.Instance), generation: C.uint32_t(t.Generation), id: C.uint64_t(t.ID)}
}

func fromTicket(t C.devsdk_ticket_t) core.Ticket {
	return core.Ticket{Instance: uint64(t.instance), Generation: uint32(t.generation), ID: uint64(t.id)}
}

func toBytes(b []byte) *C.uint8_t { return (*C.uint8_t)(unsafe.SliceData(b)) }

// fromBytes returns a copy, which is nil if it is empty.
func fromBytes(p *C.uint8_t, size C.size_t) []byte {
	return append([]byte(nil), unsafe.Slice((*byte)(p), size)...)
}

func fromTime(t C.devsdk_time_t) core.Time { return core.Time(min(t, C.devsdk_time_t(core.Never))) }
