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
	rooms, err := newRooms(c)
	if err != nil {
		return nil, err
	}
	m := &Machine{
		out:     out,
		quota:   c.Quota,
		history: history{endings: make([]uint64, c.History)},
		cause:   errStarting,
	}
	m.shared.init(c, rooms)
	m.live = newDeadlines(m.shared.slots)
	return m, nil
}

// Slots returns the half of the machine that other goroutines may use.
func (m *Machine) Slots() *Slots { return &m.shared }

// Ledger returns the machine's counts. They are not a copy: later calls change them.
func (m *Machine) Ledger() *ledger.Ledger {
	m.ledger.Queued = m.shared.Queued()
	m.ledger.Pending = m.ledger.Queued - m.shared.head.Load()
	m.ledger.Live = uint64(m.live.count)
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
			cmd := s.slots[i].command
			dst = append(dst, Admission{})
			a := &dst[len(dst)-1] // filled in place, which saves a copy
			a.Ticket, a.Unit, a.Urgent, a.Sequence = m.ticket(cmd), cmd.unit, cmd.urgent, cmd.sequence
		}
	}
	s.head.Store(head)
	return dst
}

// admit decides on the command in slot i and reports whether it is live.
func (m *Machine) admit(i int, now Time) bool {
	sl := &m.shared.slots[i]
	if err := m.reasonToReject(sl); err != nil {
		m.end(sl, Rejected, nil, err)
		return false
	}
	m.ledger.Accepted++
	m.live.add(i)
	if last, ok := sl.receiver.(*lastOnly); ok {
		sl.receiver = last.next // unwrap it, and skip the event that it would drop
	} else {
		m.emit(sl, Accepted)
	}
	return !sl.over(now) || !m.endIfOver(sl, now)
}

func (m *Machine) reasonToReject(sl *slot) error {
	switch {
	case m.shared.Closed():
		return ErrClosed
	case m.state != StateReady:
		return m.cause
	case sl.generation != m.Generation():
		return errGeneration
	case m.live.count == m.quota, m.reserved && sl.sequence == 0 && m.live.count == m.quota-1:
		return errQuotaFull
	}
	return nil
}

// Outgoing is what a runtime needs in order to send a live command, and is only
// for runtimes. Its slices are valid until the command ends, when their memory may
// be unmapped: keep no pointer to it.
type Outgoing struct {
	Payload, Body   []byte
	Deadline        Time
	ReplyTimeout    time.Duration
	NoReply, Urgent bool
}

// Wanted reports whether t may still be written: it is live, not cancelled
// and not past its deadline. If so, and dst is not nil, it fills dst.
func (m *Machine) Wanted(t Ticket, now Time, dst *Outgoing) bool {
	sl := m.find(t)
	if sl == nil || sl.over(now) {
		return false
	}
	if dst != nil {
		buf := m.shared.buffer(sl.command)
		dst.Payload, dst.Body = buf[:sl.size], nil
		if sl.bodySize >= 0 {
			dst.Body = buf[sl.size:][:sl.bodySize]
		}
		dst.Deadline, dst.ReplyTimeout, dst.NoReply = sl.deadline, sl.replyTimeout, sl.noReply
		dst.Urgent = sl.urgent
	}
	return true
}

// MarkSent records whether any byte of t has been handed to the kernel, which
// decides [Event.MaybeSent].
func (m *Machine) MarkSent(t Ticket, sent bool) {
	if sl := m.find(t); sl != nil {
		sl.sent = sent
	}
}

// Complete ends t with its reply and reports true. It reports false if t has
// already ended, was cancelled or is past its deadline, and the caller should then
// count the reply with [Machine.Stray].
func (m *Machine) Complete(t Ticket, reply []byte, now Time) bool {
	sl := m.find(t)
	if sl == nil || sl.over(now) && m.endIfOver(sl, now) {
		return false
	}
	m.ledger.Latency.Record(time.Duration(now - sl.submitted))
	m.end(sl, Completed, reply, nil)
	return true
}

// TimeOut ends t, if it is live, as TimedOut.
func (m *Machine) TimeOut(t Ticket, cause error) {
	if sl := m.find(t); sl != nil {
		m.end(sl, TimedOut, nil, cause)
	}
}

// Fail ends t, if it is live, as Failed.
func (m *Machine) Fail(t Ticket, cause error) {
	if sl := m.find(t); sl != nil {
		m.end(sl, Failed, nil, cause)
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
				if sl := &s.slots[word*32+bits.TrailingZeros32(set)]; sl.place != notLive {
					m.endIfOver(sl, now)
				}
			}
		}
	}
	for m.live.count > 0 && now >= m.Next() && m.endIfOver(&s.slots[m.live.earliest().slot], now) {
	}
}

// Next returns the earliest deadline, when Sweep is next needed, or [Never].
func (m *Machine) Next() Time { return m.live.earliest().at }

func (sl *slot) expired(now Time) bool { return now >= sl.deadline }

// over reports whether nobody waits for the command any more.
func (sl *slot) over(now Time) bool { return sl.cancelled() || sl.expired(now) }

// endIfOver ends the live command in sl if it was cancelled or is past its
// deadline, and reports whether it did.
func (m *Machine) endIfOver(sl *slot, now Time) bool {
	switch {
	case sl.cancelled():
		m.end(sl, Cancelled, nil, context.Canceled)
	case !sl.expired(now):
		return false
	case sl.sent:
		m.end(sl, TimedOut, nil, errDeadline)
	default:
		m.end(sl, TimedOut, nil, ErrExpired)
	}
	return true
}

// end gives the command in sl its last event. Nothing else counts one or
// frees a slot.
func (m *Machine) end(sl *slot, kind Kind, reply []byte, cause error) {
	e := m.emit(sl, kind)
	e.Payload, e.Err = reply, cause
	e.MaybeSent = sl.sent && kind != Completed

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
		m.live.remove(sl)
		m.history.remember(e.Ticket.ID, kind == Completed)
	}
	m.shared.release(m.shared.index(sl.id))
}

func (m *Machine) emit(sl *slot, kind Kind) *Event {
	*m.out = append(*m.out, Delivery{})
	d := &(*m.out)[len(*m.out)-1]
	d.Receiver, d.Event.Ticket, d.Event.Tag, d.Event.Kind = sl.receiver, m.ticket(sl.command), sl.tag, kind
	return &d.Event
}

// find returns the slot of t, or nil unless t is live.
func (m *Machine) find(t Ticket) *slot {
	if i := t.ID & m.shared.indexMask; i < uint64(len(m.shared.slots)) && t.Instance == m.shared.instance {
		if sl := &m.shared.slots[i]; sl.place != notLive && sl.id == t.ID && sl.generation == t.Generation {
			return sl
		}
	}
	return nil
}

func (m *Machine) ticket(cmd *command) Ticket {
	return Ticket{m.shared.instance, cmd.generation, cmd.id}
}
