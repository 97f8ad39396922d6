// Package testrtos lets Go tests call the C code of freertos/, in the words of package
// core. Only tests import it.
//
// The C files here are symbolic links, because Go's build cache sees no file outside a
// package's folder. A test in test/freertos checks that none is missing.
package testrtos

// #cgo CFLAGS: -std=gnu99
// #include <stdlib.h>
// #include "machine.h"
// #include "vectors.h"
import "C"

import (
	"context"
	"errors"
	"io"
	"testing"
	"unsafe"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/ledger"
)

// The capacities with which the C code is compiled.
const (
	Ingress    = C.DEVSDK_INGRESS
	Quota      = C.DEVSDK_QUOTA
	History    = C.DEVSDK_HISTORY
	MaxPayload = C.DEVSDK_MAX_PAYLOAD
)

var causes = map[C.devsdk_status_t]error{
	C.DEVSDK_ERR_INVALID:   core.ErrInvalid,
	C.DEVSDK_ERR_TOO_LONG:  core.ErrInvalid,
	C.DEVSDK_ERR_FULL:      core.ErrFull,
	C.DEVSDK_ERR_CLOSED:    core.ErrClosed,
	C.DEVSDK_ERR_EXHAUSTED: core.ErrExhausted,
	C.DEVSDK_ERR_NO_REPLY:  core.ErrNoReply,
	C.DEVSDK_ERR_EXPIRED:   core.ErrExpired,
	C.DEVSDK_ERR_CANCELLED: context.Canceled,
	C.DEVSDK_ERR_LINK_DOWN: core.ErrLinkDown,
	C.DEVSDK_ERR_BAD_REPLY: core.ErrBadReply,
	C.DEVSDK_ERR_DOUBTFUL:  core.ErrDoubtful,

	C.DEVSDK_ERR_SHORT_WRITE: io.ErrShortWrite,
}

var states = map[C.devsdk_state_t]core.State{
	C.DEVSDK_STATE_STARTING: core.StateStarting,
	C.DEVSDK_STATE_READY:    core.StateReady,
	C.DEVSDK_STATE_FAILED:   core.StateFailed,
	C.DEVSDK_STATE_STOPPING: core.StateStopping,
	C.DEVSDK_STATE_CLOSED:   core.StateClosed,
}

// Cause strips a Go error to the bare cause that C would give for it.
func Cause(err error) error {
	if errors.Is(err, core.ErrDoubtful) { // which matches other causes too
		return core.ErrDoubtful
	}
	for _, cause := range causes {
		if errors.Is(err, cause) {
			return cause
		}
	}
	return err
}

// RunVectors returns the line of the first step of the vectors that fails in C, or 0.
func RunVectors() int { return int(C.devsdk_run_vectors()) }

// Machine is the C core. Its times have whatever unit the caller gives them.
type Machine struct {
	m     *C.devsdk_machine_t
	reply *[MaxPayload]byte
}

// NewMachine returns a machine that is starting.
func NewMachine(t testing.TB, instance uint64, quota int) *Machine {
	m := &Machine{m: allocate[C.devsdk_machine_t](t), reply: allocate[[MaxPayload]byte](t)}
	C.devsdk_machine_init(m.m, C.uint64_t(instance), C.uint8_t(quota))
	m.m.outbox = allocate[C.devsdk_outbox_t](t)
	return m
}

// Submit is [core.Slots.Submit].
func (m *Machine) Submit(c *core.Command, deadline core.Time) (core.Ticket, error) {
	command := toCommand(c)
	defer C.free(unsafe.Pointer(command.payload))
	var t C.devsdk_ticket_t
	status := C.devsdk_machine_submit(m.m, &command, C.devsdk_time_t(deadline), &t)
	return fromTicket(t), causes[status]
}

// Cancel is [core.Slots.Cancel].
func (m *Machine) Cancel(t core.Ticket) bool {
	return bool(C.devsdk_machine_cancel(m.m, toTicket(t)))
}

// Close is [core.Slots.Close].
func (m *Machine) Close() { C.devsdk_machine_close_ingress(m.m) }

// Admit is [core.Machine.Admit].
func (m *Machine) Admit(now core.Time) { C.devsdk_machine_admit(m.m, C.devsdk_time_t(now)) }

// Sweep is [core.Machine.Sweep].
func (m *Machine) Sweep(now core.Time) { C.devsdk_machine_sweep(m.m, C.devsdk_time_t(now)) }

// Next is [core.Machine.Next].
func (m *Machine) Next() core.Time { return fromTime(C.devsdk_machine_next(m.m)) }

// Write marks a command as sent and returns its payload, if it is still wanted.
func (m *Machine) Write(t core.Ticket, now core.Time) (payload []byte, wanted bool) {
	slot := C.devsdk_machine_find(m.m, C.uint64_t(t.ID))
	if slot == nil || !C.devsdk_machine_wanted(slot, C.devsdk_time_t(now)) {
		return nil, false
	}
	slot.sent = true
	return fromBytes(&slot.payload[0], C.size_t(slot.size)), true
}

// Reply completes a command, or counts the reply as a stray.
func (m *Machine) Reply(t core.Ticket, reply []byte, now core.Time) {
	size := copy(m.reply[:], reply)
	C.devsdk_machine_reply(m.m, toTicket(t), toBytes(m.reply[:]), C.size_t(size), C.devsdk_time_t(now))
}

// TimeOut is [core.Machine.TimeOut], with [core.ErrNoReply].
func (m *Machine) TimeOut(t core.Ticket) {
	C.devsdk_machine_give_up(m.m, C.uint64_t(t.ID), C.DEVSDK_ERR_NO_REPLY)
}

// Fail is [core.Machine.Fail], with [core.ErrBadReply].
func (m *Machine) Fail(t core.Ticket) {
	C.devsdk_machine_give_up(m.m, C.uint64_t(t.ID), C.DEVSDK_ERR_BAD_REPLY)
}

// Up is [core.Machine.Up].
func (m *Machine) Up() { C.devsdk_machine_up(m.m) }

// Down is [core.Machine.Down], with [core.ErrLinkDown].
func (m *Machine) Down() { C.devsdk_machine_down(m.m) }

// Restart is [core.Machine.Restart].
func (m *Machine) Restart() error { return causes[C.devsdk_machine_restart(m.m)] }

// Stop is [core.Machine.Stop].
func (m *Machine) Stop() { C.devsdk_machine_stop(m.m) }

// Finish is [core.Machine.Finish].
func (m *Machine) Finish() { C.devsdk_machine_finish(m.m) }

// Events empties the outbox.
func (m *Machine) Events() (events []core.Event) {
	for _, d := range m.m.outbox.items[:m.m.outbox.count] {
		e := d.event
		events = append(events, core.Event{
			Ticket: fromTicket(e.ticket), Payload: fromBytes(e.payload, e.size), Err: causes[e.cause],
			Kind: core.Kind(e.kind), MaybeSent: bool(e.maybe_sent),
		})
	}
	m.m.outbox.count = 0
	return events
}

// Snapshot is what both cores can say of themselves.
type Snapshot struct {
	Books      ledger.Books
	Strays     ledger.Strays
	State      core.State
	Generation uint32
}

// Snapshot returns the books, the strays and the state.
func (m *Machine) Snapshot() Snapshot {
	var s C.devsdk_snapshot_t
	C.devsdk_machine_snapshot(m.m, &s)
	b, strays := s.books, s.strays
	return Snapshot{
		Books: ledger.Books{
			Queued: uint64(b.queued), Accepted: uint64(b.accepted), Rejected: uint64(b.rejected), Pending: uint64(b.pending),
			Completed: uint64(b.completed), TimedOut: uint64(b.timed_out), Cancelled: uint64(b.cancelled),
			Failed: uint64(b.failed), Live: uint64(b.live),
		},
		Strays: ledger.Strays{
			Late: uint64(strays.late), Duplicate: uint64(strays.duplicate), Stale: uint64(strays.stale), Unknown: uint64(strays.unknown),
		},
		State: states[s.state], Generation: uint32(s.generation),
	}
}
