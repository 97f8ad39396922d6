package testrtos

// #include <stdlib.h>
// #include "link.h"
import "C"

import (
	"math"
	"testing"
	"time"
	"unsafe"

	"github.com/devsdk/devsdk/core"
)

// Units is how many units the C link has accounts for.
const Units = C.DEVSDK_UNITS

// LinkConfig is the part of devsdk_config_t that tests vary, and where the link's
// doings go.
type LinkConfig struct {
	Frames       bool // or else Modbus RTU
	Baud, Window int
	ReplyTimeout time.Duration
	Hold         time.Duration
	NoFences     bool

	Wrote       func(request []byte)
	Heard       func(core.Event)
	Unsolicited func(payload []byte)
}

// Link is the C link under an owner with a virtual clock, which counts nanoseconds as
// Go's does. Time passes only in RunTo.
type Link struct {
	Now  core.Time
	Room int // bytes that the write function will still take

	t       testing.TB
	config  LinkConfig
	link    *C.devsdk_link_t
	turn    *C.devsdk_turn_t
	machine Machine
	input   []byte
	fedAt   C.devsdk_time_t
	posted  bool
	readTo  C.devsdk_time_t
}

// NewLink returns a link that is ready, with instance 1.
func NewLink(t testing.TB, c LinkConfig) *Link {
	l := &Link{Room: math.MaxInt, posted: true, t: t, config: c, link: allocate[C.devsdk_link_t](t), turn: allocate[C.devsdk_turn_t](t)}
	config := C.devsdk_config_t{
		protocol: &C.devsdk_modbus_rtu, instance: 1, baud: C.uint32_t(c.Baud), window: C.uint8_t(c.Window),
		reply_timeout_ms: C.uint32_t(c.ReplyTimeout.Milliseconds()), hold_ms: C.uint32_t(c.Hold.Milliseconds()),
		no_fences: C.bool(c.NoFences),
	}
	if c.Frames {
		config.protocol = &C.devsdk_frames
	}
	if !C.devsdk_link_init(l.link, &config, 0) {
		t.Fatalf("the C link refuses %+v", c)
	}
	l.machine.m = &l.link.machine
	C.devsdk_link_begin(l.link, l.turn)
	l.machine.Up()
	return l
}

// Submit queues a command that may take so long, or with 0 the default time.
func (l *Link) Submit(c *core.Command, within time.Duration) (core.Ticket, error) {
	command := toCommand(c)
	defer C.free(unsafe.Pointer(command.payload))
	command.deadline_ms = C.uint32_t(within.Milliseconds())
	l.posted = true
	var t C.devsdk_ticket_t
	status := C.devsdk_link_submit(l.link, &command, l.micros(), &t)
	return fromTicket(t), causes[status]
}

// Cancel posts a cancel.
func (l *Link) Cancel(t core.Ticket) {
	l.machine.Cancel(t)
	l.posted = true
}

// Stop posts a stop.
func (l *Link) Stop() {
	l.machine.Close()
	l.posted = true
}

// Feed makes bytes arrive.
func (l *Link) Feed(in []byte) {
	if len(in) > 0 {
		l.input = append(l.input, in...)
		l.fedAt = l.micros()
	}
}

// Recover takes the link down and up again.
func (l *Link) Recover() {
	C.devsdk_link_down(l.link)
	if err := l.machine.Restart(); err != nil {
		l.t.Fatal(err)
	}
	l.machine.Up()
	l.deliver()
	l.posted = true
}

// Snapshot returns the machine's.
func (l *Link) Snapshot() Snapshot { return l.machine.Snapshot() }

// Doubt is devsdk_doubt_t.
type Doubt struct {
	Caught, Doubtful, Fences, Forgiven uint64
	Now                                bool
}

// Doubt returns what has come of lost and late replies.
func (l *Link) Doubt() Doubt {
	d := C.devsdk_link_doubt(l.link)
	return Doubt{uint64(d.caught), uint64(d.doubtful), uint64(d.fences), uint64(d.forgiven), bool(d.now)}
}

// Account is the part of a unit's account that tests look at.
type Account struct {
	Fencing, LetThrough bool // what its latest request is

	AnswersTwice bool
	TwoKnown     bool // it has answered fences of two shapes

	ListFull  bool // one more run would merge two
	Mending   bool // an urgent command has failed for want of a fence
	Outage    bool // it has been silent since it ignored a fence
	Promising bool // a fence on trial has had a reply that may be its own
	Retrying  bool // every fence has been tried in vain, and is being tried again
}

// Account returns that of a unit, which is zero if it has none.
func (l *Link) Account(unit uint8) Account {
	a := C.devsdk_accounts_find(&l.link.bus.accounts, C.uint8_t(unit))
	if a == nil {
		return Account{}
	}
	incident := &a.incident
	return Account{
		Fencing:      a.role == C.ROLE_FENCE,
		LetThrough:   a.role == C.ROLE_LET_THROUGH,
		AnswersTwice: a.trust == C.ANSWERS_TWICE,
		TwoKnown:     a.known[1].size > 0,
		ListFull:     incident.owed.runs == C.OWED_RUNS,
		Mending:      bool(incident.mending),
		Outage:       bool(incident.outage),
		Promising: a.role == C.ROLE_FENCE && a.state == C.ACCOUNT_IDLE && a.heard == C.HEARD_OWN && !bool(a.fence.confirmed) &&
			incident.owed.runs > 1 && incident.missed&a.fence.own == 0,
		Retrying: incident.rounds > 0 && a.state != C.ACCOUNT_RESTING,
	}
}

// Writing returns, during a write, the command that is being written or fenced.
func (l *Link) Writing() []byte {
	return fromBytes(&l.link.writing.payload[0], C.size_t(l.link.writing.size))
}

// Overrun tells the link that input has been lost for want of room.
func (l *Link) Overrun() {
	l.link.input.overrun = true
	l.serve()
	l.link.input.overrun = false
}

// RunTo lets time pass. Like the runtime, it serves the link only after a post, for as
// much input as the link wants, and at the times that the link asks for.
func (l *Link) RunTo(t core.Time) {
	for range 10_000 {
		if !l.posted && len(l.input) < int(C.devsdk_link_wanted(l.link)) {
			next := fromTime(C.devsdk_link_next(l.link))
			if next > t/core.Time(time.Microsecond) {
				l.Now = t
				return
			}
			l.Now = max(l.Now, next*core.Time(time.Microsecond))
		}
		l.posted = l.runTurn()
	}
	l.t.Fatal("the C link spins")
}

// runTurn reports whether another turn must follow at this time.
func (l *Link) runTurn() (again bool) {
	if l.serve() {
		return true
	}
	l.transmit()
	// As on Linux, a write that is due goes before a pause or a timeout at that instant.
	again = l.readTo < l.micros()
	l.readTo = l.micros()
	return again
}

// serve reports whether more may be left to decide at this time.
func (l *Link) serve() (more bool) {
	var room C.size_t
	in := C.devsdk_link_room(l.link, &room)
	n := copy(unsafe.Slice((*byte)(in), room), l.input)
	l.input = l.input[n:]
	if n > 0 {
		C.devsdk_link_received(l.link, C.size_t(n), l.fedAt)
	}
	C.devsdk_link_tick(l.link, l.readTo, l.micros())
	more = len(l.input) > 0 || l.turn.unsolicited != nil
	l.deliver()
	return more
}

func (l *Link) transmit() {
	if size := C.devsdk_link_encode(l.link, l.micros()); size > 0 {
		taken := min(size, C.size_t(l.Room))
		l.Room -= int(taken)
		l.config.Wrote(fromBytes(&l.turn.bytes[0], taken))
		C.devsdk_link_wrote(l.link, size, taken, l.micros())
		l.deliver()
	}
}

func (l *Link) deliver() {
	for _, e := range l.machine.Events() {
		l.config.Heard(e)
	}
	if l.turn.unsolicited != nil {
		l.config.Unsolicited(fromBytes(l.turn.unsolicited, l.turn.unsolicited_size))
	}
	C.devsdk_link_begin(l.link, l.turn)
}

func (l *Link) micros() C.devsdk_time_t { return C.devsdk_time_t(time.Duration(l.Now).Microseconds()) }
