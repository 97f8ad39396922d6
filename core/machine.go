package core

import (
	"context"
	"math/bits"
	"time"

	"github.com/devsdk/devsdk/ledger"
)

// Machine makes every decision about one device's tickets, and is only for
// runtimes. It belongs to the owner: only its [Machine.Slots] may be used by other
// goroutines. It runs no callback, but counts each event in the ledger and
// appends it to the outbox.
type Machine struct {
	shared Slots

	out      *Outbox
	quota    int
	reserved bool // one place of the quota is kept for an exclusive sequence
	live     deadlines
	history  history
	ledger   ledger.Ledger
	state    State
	cause    error // why the device is not ready
}

// NewMachine returns a machine that is starting, in generation 1. It is only for
// runtimes.
func NewMachine(c Config, out *Outbox) (*Machine, error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	payloads, err := c.payloads()
	if err != nil {
		return nil, err
	}
	m := &Machine{
		out:     out,
		quota:   c.Quota,
		live:    make(deadlines, 0, c.Quota),
		history: history{endings: make([]uint64, c.History)},
		cause:   errStarting,
	}
	m.shared.init(c, payloads)
	return m, nil
}

// Slots returns the half of the machine that other goroutines may use.
func (m *Machine) Slots() *Slots { return &m.shared }

// Ledger returns the machine's counts. They are not a copy: later calls change them.
func (m *Machine) Ledger() *ledger.Ledger {
	m.ledger.Queued = m.shared.Queued()
	m.ledger.Pending = m.ledger.Queued - m.shared.head.Load()
	m.ledger.Live = uint64(len(m.live))
	return &m.ledger
}

// Admission is a command that was accepted and now waits to be written. It is
// only for runtimes.
type Admission struct {
	Ticket   Ticket
	Unit     uint8
	Urgent   bool
	Sequence uint64 // as given to [Slots.SubmitIn], or 0
}

// Reserve keeps one place of the quota for the commands of an exclusive sequence,
// or gives it back. The commands that wait for the sequence could otherwise leave it
// no room.
func (m *Machine) Reserve(keep bool) { m.reserved = keep }

// Admit accepts or rejects what is in the ingress, and appends to dst the
// commands that are now live. One call takes at most [Config.Ingress] commands.
func (m *Machine) Admit(dst []Admission, now Time) []Admission {
	s := &m.shared
	head := s.head.Load()
	for {
		// A cell that is reserved but not yet filled still has an older id.
		id := s.cell(head + 1).Load()
		if id>>s.shift != head+1 {
			break
		}
		head++
		if i := s.index(id); m.admit(i, now) {
			dst = append(dst, Admission{m.ticket(i), s.slots[i].unit, s.slots[i].urgent, s.slots[i].sequence})
		}
	}
	s.head.Store(head)
	return dst
}

// admit decides on the command in slot i and reports whether it is live.
func (m *Machine) admit(i int, now Time) bool {
	sl := &m.shared.slots[i]
	if err := m.reasonToReject(sl); err != nil {
		m.end(i, Rejected, nil, err)
		return false
	}
	m.ledger.Accepted++
	sl.liveID = sl.id()
	m.live.add(m.shared.slots, i)
	if last, ok := sl.receiver.(*lastOnly); ok {
		sl.receiver = last.next // unwrap it, and skip the event that it would drop
	} else {
		m.emit(i, Accepted)
	}
	return !sl.over(now) || !m.endIfOver(i, now)
}

func (m *Machine) reasonToReject(sl *slot) error {
	switch {
	case m.shared.Closed():
		return ErrClosed
	case m.state != StateReady:
		return m.cause
	case sl.generation != m.Generation():
		return errGeneration
	case len(m.live) == m.quota, m.reserved && sl.sequence == 0 && len(m.live) == m.quota-1:
		return errQuotaFull
	}
	return nil
}

// Outgoing is what a runtime needs in order to send a live command, and is only
// for runtimes. Its slices are valid until the command ends, when their memory may
// be unmapped: keep no pointer to it.
type Outgoing struct {
	Payload, Body []byte
	Deadline      Time
	ReplyTimeout  time.Duration
	NoReply       bool
}

// Wanted reports whether t may still be written: it is live, not cancelled
// and not past its deadline. If so, and dst is not nil, it fills dst.
func (m *Machine) Wanted(t Ticket, now Time, dst *Outgoing) bool {
	i, ok := m.find(t)
	if !ok {
		return false
	}
	sl := &m.shared.slots[i]
	if sl.over(now) {
		return false
	}
	if dst != nil {
		buf := m.shared.buffer(i)
		dst.Payload, dst.Body = buf[:sl.size], nil
		if sl.bodySize >= 0 {
			dst.Body = buf[sl.size:][:sl.bodySize]
		}
		dst.Deadline, dst.ReplyTimeout, dst.NoReply = sl.deadline, sl.replyTimeout, sl.noReply
	}
	return true
}

// MarkSent records whether any byte of t has been handed to the kernel, which
// decides [Event.MaybeSent].
func (m *Machine) MarkSent(t Ticket, sent bool) {
	if i, ok := m.find(t); ok {
		m.shared.slots[i].sent = sent
	}
}

// Complete ends t with its reply and reports true. It reports false if t has
// already ended, was cancelled or is past its deadline, and the caller should then
// count the reply with [Machine.Stray].
func (m *Machine) Complete(t Ticket, reply []byte, now Time) bool {
	i, ok := m.find(t)
	if !ok || m.shared.slots[i].over(now) && m.endIfOver(i, now) {
		return false
	}
	m.ledger.Latency.Record(time.Duration(now - m.shared.slots[i].submitted))
	m.end(i, Completed, reply, nil)
	return true
}

// TimeOut ends t, if it is live, as TimedOut.
func (m *Machine) TimeOut(t Ticket, cause error) {
	if i, ok := m.find(t); ok {
		m.end(i, TimedOut, nil, cause)
	}
}

// Fail ends t, if it is live, as Failed.
func (m *Machine) Fail(t Ticket, cause error) {
	if i, ok := m.find(t); ok {
		m.end(i, Failed, nil, cause)
	}
}

// Sweep ends the commands that were cancelled or are past their deadline. It
// may be called at any time: an early call ends nothing.
func (m *Machine) Sweep(now Time) {
	s := &m.shared
	if s.anyCancel.Load() {
		s.anyCancel.Store(false)
		for word := range s.cancels {
			for set := s.cancels[word].Swap(0); set != 0; set &= set - 1 {
				// A command that is still pending is judged when it is admitted.
				if i := word*32 + bits.TrailingZeros32(set); s.slots[i].place != 0 {
					m.endIfOver(i, now)
				}
			}
		}
	}
	for len(m.live) > 0 && m.endIfOver(int(m.live[0].slot), now) {
	}
}

// Next returns the earliest deadline, when Sweep is next needed, or [Never].
func (m *Machine) Next() Time {
	if len(m.live) == 0 {
		return Never
	}
	return m.live[0].at
}

func (sl *slot) expired(now Time) bool { return now >= sl.deadline }

// over reports whether nobody waits for the command any more.
func (sl *slot) over(now Time) bool { return sl.cancelled() || sl.expired(now) }

// endIfOver ends the live command in slot i if it was cancelled or is past its
// deadline, and reports whether it did.
func (m *Machine) endIfOver(i int, now Time) bool {
	switch sl := &m.shared.slots[i]; {
	case sl.cancelled():
		m.end(i, Cancelled, nil, context.Canceled)
	case !sl.expired(now):
		return false
	case sl.sent:
		m.end(i, TimedOut, nil, errDeadline)
	default:
		m.end(i, TimedOut, nil, ErrExpired)
	}
	return true
}

// end gives the command in slot i its last event. Nothing else counts one or
// frees a slot.
func (m *Machine) end(i int, kind Kind, reply []byte, cause error) {
	e := m.emit(i, kind)
	e.Payload, e.Err = reply, cause
	e.MaybeSent = m.shared.slots[i].sent && kind != Completed

	switch kind {
	case Completed:
		m.ledger.Completed++
	case TimedOut:
		m.ledger.TimedOut++
	case Cancelled:
		m.ledger.Cancelled++
	case Failed:
		m.ledger.Failed++
	default:
		m.ledger.Rejected++
	}
	if kind != Rejected {
		m.live.remove(m.shared.slots, i)
		m.history.remember(e.Ticket.ID, kind == Completed)
	}
	m.shared.release(i)
}

func (m *Machine) emit(i int, kind Kind) *Event {
	sl := &m.shared.slots[i]
	*m.out = append(*m.out, Delivery{})
	d := &(*m.out)[len(*m.out)-1]
	d.Receiver, d.Event.Ticket, d.Event.Tag, d.Event.Kind = sl.receiver, m.ticket(i), sl.tag, kind
	return &d.Event
}

// find returns the slot of t, if t is live.
func (m *Machine) find(t Ticket) (int, bool) {
	i := int(t.ID & m.shared.indexMask)
	return i, i < len(m.shared.slots) && m.shared.slots[i].holds(t) && t.Instance == m.shared.instance
}

// holds reports whether the slot's command is live, and has t's id and generation.
func (sl *slot) holds(t Ticket) bool {
	return sl.place != 0 && sl.liveID == t.ID && sl.generation == t.Generation
}

func (m *Machine) ticket(i int) Ticket {
	sl := &m.shared.slots[i]
	return Ticket{m.shared.instance, sl.generation, sl.id()}
}
