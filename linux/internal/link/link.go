// Package link decides what goes on one device's wire and what the bytes that
// come back belong to: the send queue, the window, wire ids, reply timeouts,
// holds, turns among units, and when to open and close.
//
// Like core it has no clock and makes no system call. The owner serves a link
// in two steps. First it reports completions and calls Tick, and then delivers
// the Mail. Later, with no callback in between, it calls Listen, drains the
// backend if asked to, calls Transmit, and submits.
package link

import (
	"math/rand/v2"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/proto"
)

// maxTransfer bounds one read or one batch of writes, and with it the time
// that a device can take from the others in one turn.
const maxTransfer = 64 << 10

// Link is one device's wire. It belongs to the owner.
type Link struct {
	*Rules
	machine *core.Machine
	mail    *Mail
	port    backend.Port
	codec   proto.Codec

	connection
	output
	input
	queues
	flights
	health

	// Scratch for calls through interfaces, where a local would be allocated.
	request  proto.Request
	message  proto.Message
	outgoing core.Outgoing
}

// New returns a link that starts connecting once it has a port. Its events and
// notices go to mail.
func New(r *Rules, mail *Mail) (*Link, error) {
	machine, err := core.NewMachine(core.Config{
		Instance: r.Instance, Ingress: r.Ingress, Quota: r.Quota, History: r.History,
		MaxPayload: r.Traits.MaxPayload, Allocate: r.Allocate,
	}, &mail.Events)
	if err != nil {
		return nil, err
	}
	l := &Link{Rules: r, machine: machine, mail: mail}
	l.random = rand.New(rand.NewPCG(r.Instance, 0))
	l.backoff = r.MinBackoff
	// Buffers for longer messages grow when one comes.
	l.batch = l.batchSize(r.Traits.MaxRequest)
	l.out = make([]byte, 0, l.batch+min(r.Traits.MaxRequest, maxTransfer))
	l.in = make([]byte, 0, min(l.inputLimit(), maxTransfer+minRead))
	l.nodes = make([]node, 1, 2*r.Quota+1)
	l.store = make([]flight, 0, 2*r.Window)
	l.earliest = core.Never
	if r.Traits.Match == proto.ByID {
		l.ids = newWireIDs(uint16(r.Instance), r.History)
	}
	l.silences = newSilences(r.Traits.Hint)
	return l, nil
}

// batchSize is the room for all but one of a window of frames.
func (l *Link) batchSize(frame int) int {
	return int(min(int64(l.Window-1)*int64(frame), maxTransfer))
}

// Attach gives the link its port.
func (l *Link) Attach(p backend.Port) { l.port = p }

// Machine returns the machine that holds the link's tickets.
func (l *Link) Machine() *core.Machine { return l.machine }

// Tick does what is due or was posted: timeouts, cancels, admissions, a stop.
// It reports whether it admitted a command, which need not make any mail.
func (l *Link) Tick(now core.Time) (admitted bool) {
	if l.machine.Slots().Closed() {
		l.stop(now)
	}
	l.judge(now)
	l.endHolds(now)
	l.review(now)
	if l.fault != nil {
		l.drop(l.fault)
	}
	l.machine.Sweep(l.sweepTime(now))
	l.manage(now)

	l.mail.admitted = l.machine.Admit(l.mail.admitted[:0], now)
	for i := range l.mail.admitted {
		l.enqueue(&l.mail.admitted[i], now)
	}
	l.finish(now)
	return len(l.mail.admitted) > 0
}

// Listen reports whether the link cannot go on until it has seen all the input
// that has arrived. The owner then drains the backend, and calls Drained if
// that completed nothing for this link.
func (l *Link) Listen(now core.Time) (drain bool) {
	if l.phase != up {
		return false
	}
	if now >= min(l.earliest, l.silenceAt()) || l.holds && now >= l.sendAt() {
		l.read(now)
		return true
	}
	return false
}

// Drained says that the link has had all the input that arrived before now.
func (l *Link) Drained(now core.Time) {
	if l.reading {
		l.settle(now)
		l.drained = true
	}
}

// Transmit starts the operations that the link is ready for. It makes no mail.
func (l *Link) Transmit(now core.Time) {
	switch l.phase {
	case closed:
		l.open(now)
	case up:
		l.write(now)
		l.read(now)
	}
	l.drained = false
}

// Next returns when the link must be served even if nothing completes.
func (l *Link) Next() core.Time {
	deadline := l.machine.Next()
	if deadline >= l.writeBy {
		deadline = max(deadline, l.verdictBy())
	}
	return min(deadline, l.earliest, l.holdsEnd(), l.silenceAt(), l.sendAt(), l.manageAt())
}

// wireTime is how long n bytes take on a serial line.
func (l *Link) wireTime(n int) time.Duration { return time.Duration(n) * l.Medium.CharTime }
