package core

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
func (m *Machine) Reserve(keep bool) {
	m.ordinary = m.quota
	if keep {
		m.ordinary--
	}
}

// Pending reports whether Admit may find anything.
func (m *Machine) Pending() bool { return m.shared.Queued() != m.shared.head.Load() }

// Admit accepts or rejects what is in the ingress, and appends to dst the
// commands that are now live. One call takes at most [Config.Ingress] commands.
func (m *Machine) Admit(dst []Admission, now Time) []Admission {
	s := &m.shared
	m.ReleaseKept()
	head := s.head.Load()
	for {
		cell := s.cellOf(head + 1)
		filled := s.cells[cell].Load()
		if filled == 0 { // a Submit may have reserved it, and not yet filled it
			break
		}
		head++
		if c := m.take(cell, s.id(head, uint64(filled-1))); m.admit(c, now) {
			dst = append(dst, Admission{})
			a := &dst[len(dst)-1] // filled in place, which saves a copy
			a.Ticket, a.Unit, a.Urgent, a.Sequence = m.ticket(c), c.slot.unit, c.slot.urgent, c.slot.sequence
		}
	}
	s.head.Store(head)
	return dst
}

// take empties a cell of the ingress, and returns the command that was in it.
func (m *Machine) take(cell int, id uint64) *Live {
	s := &m.shared
	i := s.index(id)
	c, receiver := m.entry(i), s.receiverOf(i, cell)
	c.id, c.slot, c.receiver, c.direct = id, s.rooms.slot(int(i)), *receiver, false
	*receiver = nil
	s.cells[cell].Store(0)
	if s.large != nil {
		c.large, s.large[cell] = s.large[cell], nil
	}
	return c
}

// entry starts the owner's record of the command in slot i.
func (m *Machine) entry(i int32) *Live {
	for int(i) >= len(m.live.bySlot) {
		m.live.bySlot = append(m.live.bySlot, Live{})
	}
	c := &m.live.bySlot[i]
	c.sent, c.wireID = false, 0
	return c
}

// admit decides on c and reports whether it is live.
func (m *Machine) admit(c *Live, now Time) bool {
	if err := m.reasonToReject(c.slot); err != nil {
		m.end(c, Rejected, nil, err)
		return false
	}
	m.accept(c)
	return !c.over(now) || !m.endIfOver(c, now)
}

func (m *Machine) reasonToReject(sl *slot) error {
	switch {
	case m.shared.Closed():
		return ErrClosed
	case m.state != StateReady:
		return m.cause
	case sl.generation != m.Generation():
		return errGeneration
	case m.live.count == m.quota, sl.sequence == 0 && m.live.count >= m.ordinary:
		return errQuotaFull
	}
	return nil
}

func (m *Machine) accept(c *Live) {
	m.books.Accepted++
	if c.slot.urgent {
		m.urgent++
	}
	m.live.add(c, m.shared.index(c.id))
	if last, ok := c.receiver.(*lastOnly); ok {
		c.receiver = last.next // unwrap it, and skip the event that it would drop
	} else {
		d := m.out.add()
		d.Receiver, d.Event.Payload, d.Event.Err = c.receiver, nil, nil
		d.Event.Ticket, d.Event.Tag, d.Event.Kind, d.Event.MaybeSent = m.ticket(c), c.slot.tag, Accepted, false
	}
}

// Accept is [Slots.Submit] and Admit in one step, for a command of the owner's own. It
// does nothing, and returns the zero Ticket, unless the ingress is empty and the command
// would be accepted and stay live.
func (m *Machine) Accept(command *Command, now, deadline Time) Ticket {
	s := &m.shared
	size := len(command.Payload) + len(command.Body)
	head := s.head.Load()
	if m.state != StateReady || m.live.count >= m.ordinary || now >= deadline || size > s.rooms.payloadSize || head == s.lastSerial {
		return Ticket{}
	}
	// The command still takes its number from the ingress, which must be open and empty.
	if !s.tail.CompareAndSwap(head, head+1) {
		return Ticket{}
	}
	var c *Live
	i := m.kept
	if i != noSlot {
		c = &m.live.bySlot[i]
		m.kept, c.sent, c.wireID = c.later, false, 0
	} else {
		i = s.claim()
		c = m.entry(i)
	}
	s.head.Store(head + 1)
	sl := s.rooms.slot(int(i))
	t := s.issue(sl, i, head+1)
	c.id, c.slot, c.receiver, c.direct = t.ID, sl, command.Receiver, true
	sl.fill(command, sl.room(size), now, deadline)
	m.accept(c)
	return t
}

// ReleaseKept frees the slots that were kept for Accept. A command that came by Accept is likely
// to be followed by another, so at its ending the owner keeps its slot, which spares each of the two
// a visit to the shared free list. Call this once the callbacks have had their chance.
func (m *Machine) ReleaseKept() {
	for m.kept != noSlot {
		m.releaseFirstKept()
	}
}

func (m *Machine) releaseFirstKept() {
	i := m.kept
	m.kept = m.live.bySlot[i].later
	m.shared.release(i)
}
