package core

import (
	"context"
	"math/bits"
	"time"

	"github.com/devsdk/devsdk/ledger"
)

// Machine makes every decision about one device's tickets, and is only for
// runtimes. It belongs to the owner: only its [Machine.Slots] may be used by other
// goroutines. It runs no callback, but counts each event in the books and
// appends it to the outbox.
type Machine struct {
	out      *Outbox
	state    State
	kept     int32 // the first of the slots kept for Accept, which are chained by Live.later
	quota    int32
	ordinary int32 // the part of it that commands outside an exclusive sequence may fill
	urgent   int32 // how many live commands are urgent
	live     deadlines
	history  history
	books    ledger.Books

	shared Slots

	strays ledger.Strays
	cause  error // why the device is not ready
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
		out:      out,
		quota:    int32(c.Quota),
		ordinary: int32(c.Quota),
		kept:     noSlot,
		live:     newDeadlines(),
		history:  history{endings: make([]ending, c.History)},
		cause:    errStarting,
	}
	m.shared.init(c, rooms)
	return m, nil
}

// Slots returns the half of the machine that other goroutines may use.
func (m *Machine) Slots() *Slots { return &m.shared }

// Books returns the machine's books. They are not a copy: later calls change them.
func (m *Machine) Books() *ledger.Books {
	m.books.Queued = m.shared.Queued()
	m.books.Pending = m.books.Queued - m.shared.head.Load()
	m.books.Live = uint64(m.live.count)
	return &m.books
}

// AnyUrgent reports whether an urgent command is live.
func (m *Machine) AnyUrgent() bool { return m.urgent > 0 }

// Find returns t's command, or nil unless t is live.
func (m *Machine) Find(t Ticket) *Live {
	if i := t.ID & m.shared.indexMask; i < uint64(len(m.live.bySlot)) && t.Instance == m.shared.instance {
		if c := &m.live.bySlot[i]; c.id == t.ID && c.slot != nil && c.slot.generation == t.Generation {
			return c
		}
	}
	return nil
}

// Wanted returns the command with one of this machine's ticket ids if it may still be written or
// completed: it is live, not cancelled and not past its deadline. Otherwise it returns nil.
func (m *Machine) Wanted(id uint64, now Time) *Live {
	if i := id & m.shared.indexMask; i < uint64(len(m.live.bySlot)) {
		if c := &m.live.bySlot[i]; c.slot != nil && c.slot.stamp.Load() == id && !c.expired(now) {
			return c
		}
	}
	return nil
}

// Complete ends t with its reply and reports true. It reports false if t has
// already ended, was cancelled or is past its deadline, and the caller should then
// count the reply with [Machine.Stray].
func (m *Machine) Complete(t Ticket, reply []byte, now Time) bool {
	c := m.Find(t)
	if c == nil || m.endIfOver(c, now) {
		return false
	}
	m.CompleteWanted(c, reply, now)
	return true
}

// CompleteWanted is Complete for a command that Wanted has just returned for the same time.
func (m *Machine) CompleteWanted(c *Live, reply []byte, now Time) {
	latency := time.Duration(now - c.slot.submitted)
	m.end(c, Completed, reply, nil).Latency = latency
}

// TimeOut ends t, if it is live, as TimedOut.
func (m *Machine) TimeOut(t Ticket, cause error) {
	if c := m.Find(t); c != nil {
		m.end(c, TimedOut, nil, cause)
	}
}

// Fail ends t, if it is live, as Failed.
func (m *Machine) Fail(t Ticket, cause error) {
	if c := m.Find(t); c != nil {
		m.end(c, Failed, nil, cause)
	}
}

// Sweep ends the commands that were cancelled or are past their deadline. It
// may be called at any time: an early call ends nothing.
func (m *Machine) Sweep(now Time) {
	if m.shared.anyCancel.Load() {
		m.sweepCancelled(now)
	}
	for m.live.count > 0 && now >= m.Next() && m.endIfOver(&m.live.bySlot[m.live.earliest().slot], now) {
	}
}

func (m *Machine) sweepCancelled(now Time) {
	s := &m.shared
	s.anyCancel.Store(false)
	for word := range s.cancels {
		for set := s.cancels[word].Swap(0); set != 0; set &= set - 1 {
			// A command that is still pending is judged when it is admitted.
			if i := word*32 + bits.TrailingZeros32(set); i < len(m.live.bySlot) && m.live.bySlot[i].slot != nil {
				m.endIfOver(&m.live.bySlot[i], now)
			}
		}
	}
}

// Next returns the earliest deadline, when Sweep is next needed, or [Never].
func (m *Machine) Next() Time { return m.live.earliest().at }

// endIfOver ends c if it was cancelled or is past its deadline, and reports whether it did.
func (m *Machine) endIfOver(c *Live, now Time) bool {
	switch {
	case c.cancelled():
		m.end(c, Cancelled, nil, context.Canceled)
	case !c.expired(now):
		return false
	case c.sent:
		m.end(c, TimedOut, nil, errDeadline)
	default:
		m.end(c, TimedOut, nil, ErrExpired)
	}
	return true
}

// end gives c its last event. Nothing else counts one or frees a slot.
func (m *Machine) end(c *Live, kind Kind, reply []byte, cause error) *Delivery {
	d := m.out.add()
	d.Receiver, d.Event.Payload, d.Event.Err = c.receiver, reply, cause
	d.Event.Ticket, d.Event.Tag, d.Event.Kind, d.Event.MaybeSent = m.ticket(c), c.slot.tag, kind, c.sent

	switch kind {
	case Completed:
		m.books.Completed++
		d.Event.MaybeSent = false
	case TimedOut:
		m.books.TimedOut++
	case Cancelled:
		m.books.Cancelled++
	case Failed:
		m.books.Failed++
	default:
		m.books.Rejected++
	}
	if kind != Rejected {
		if c.slot.urgent {
			m.urgent--
		}
		e := m.history.add()
		e.idLow, e.idHigh, e.generation, e.wireID = uint32(c.id), uint32(c.id>>32), uint16(c.slot.generation), c.wireID
		if kind == Completed {
			e.idHigh |= completedBit
		}
		m.live.remove(c)
	}

	c.slot.stamp.Store(0)
	c.slot, c.receiver = nil, nil
	if i := m.shared.index(c.id); c.direct {
		c.later, m.kept = m.kept, i
	} else {
		m.free(c, i)
	}
	return d
}

// free gives up the memory of c, which has ended in slot i.
func (m *Machine) free(c *Live, i int32) {
	if large := c.large; large != nil {
		c.large = nil
		m.shared.pool.Put(large)
	}
	m.shared.release(i)
}

func (m *Machine) ticket(c *Live) Ticket { return Ticket{m.shared.instance, c.slot.generation, c.id} }
