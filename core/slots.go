package core

import (
	"fmt"
	"math"
	"math/bits"
	"sync/atomic"
)

const (
	// maxSlots bounds ingress + quota: an index must fit the free list's word.
	maxSlots  = 1 << indexBits
	indexBits = 16

	closedBit    = 1 << 63 // in Slots.tail
	cancelledBit = 1 << 63 // in slot.stamp; ids stay below it
)

// slot holds one command from Submit to its last event.
type slot struct {
	// Shared. The stamp is the command's id, with cancelledBit once it is
	// cancelled, and zero while the slot is free.
	stamp atomic.Uint64
	next  atomic.Uint32 // the slot under this one on the free list

	place int32 // the owner's: where it is among the deadlines

	// Written by Submit before it fills the ingress cell, then the owner's. They are
	// nil while the slot is free.
	receiver Receiver
	*command
}

// Slots is the half of a [Machine] that any goroutine may use: the bounded ingress
// and the memory of every command that has a ticket. It is only for runtimes. No
// method blocks, locks or allocates.
type Slots struct {
	// Fixed.
	instance   uint64
	ingress    uint64
	shift      uint // an id is its serial number << shift | its slot
	indexMask  uint64
	lastSerial uint64 // the last whose id stays below cancelledBit
	maxPayload int
	slots      []slot
	rooms      rooms       // dropped once the machine has closed
	pool       PayloadPool // for payloads that do not fit a room
	large      [][]byte    // by slot: what it has from the pool; nil if every payload fits

	// The ingress: serial number n is in cells[n%len(cells)] as its id, and the
	// numbers in (head, tail] are pending.
	cells []atomic.Uint64
	tail  atomic.Uint64 // with closedBit
	head  atomic.Uint64

	// The free list is a stack, so that a quiet device keeps using the same few
	// slots and the other rooms are never touched. The word holds the top
	// slot's index and, above it, a count of changes that prevents the ABA problem.
	free atomic.Uint64

	generation atomic.Uint32

	// Where the owner should look for cancellations: a bit for each slot.
	cancels   []atomic.Uint32
	anyCancel atomic.Bool
}

func (s *Slots) init(c Config, r rooms) {
	n := c.Ingress + c.Quota
	s.instance = c.Instance
	s.ingress = uint64(c.Ingress)
	s.shift = uint(bits.Len(uint(n - 1)))
	s.indexMask = 1<<s.shift - 1
	s.lastSerial = math.MaxInt64 >> s.shift
	s.maxPayload = c.MaxPayload
	s.slots = make([]slot, n)
	s.rooms, s.pool = r, c.LargePayloads
	if c.MaxPayload > r.payloadSize {
		s.large = make([][]byte, n)
	}
	s.cells = make([]atomic.Uint64, 1<<bits.Len(uint(c.Ingress-1)))
	s.cancels = make([]atomic.Uint32, (n+31)/32)
	s.generation.Store(1)
	for i := n - 1; i >= 0; i-- {
		s.push(i)
	}
}

// Submit copies c into the ingress and returns its ticket, for which one Accepted
// or one Rejected event will follow. After an error no event follows. It uses
// deadline and ignores c.Deadline, since only the caller has a clock.
func (s *Slots) Submit(c *Command, now, deadline Time) (Ticket, error) {
	return s.SubmitIn(0, c, now, deadline)
}

// SubmitIn is Submit for a command of an exclusive sequence, which the runtime
// numbers from 1. Such a command may take the place that [Machine.Reserve] keeps.
func (s *Slots) SubmitIn(sequence uint64, c *Command, now, deadline Time) (Ticket, error) {
	var large []byte
	if size := len(c.Payload) + len(c.Body); size > s.rooms.payloadSize {
		var err error
		if large, err = s.makeRoom(size); err != nil {
			return Ticket{}, err
		}
	}
	serial, err := s.reserve()
	if err != nil {
		if large != nil {
			s.pool.Put(large)
		}
		return Ticket{}, err
	}
	i := s.claim()
	t := Ticket{s.instance, s.generation.Load(), serial<<s.shift | uint64(i)}

	sl, cmd := &s.slots[i], s.rooms.command(i)
	buf := s.rooms.payload(cmd)
	if large != nil {
		s.large[i], buf = large, large
	}
	cmd.size, cmd.bodySize = int32(copy(buf, c.Payload)), -1
	if c.Body != nil {
		cmd.bodySize = int32(copy(buf[cmd.size:], c.Body))
	}
	cmd.id, cmd.generation, cmd.tag, cmd.sequence = t.ID, t.Generation, c.Tag, sequence
	cmd.submitted, cmd.deadline, cmd.replyTimeout = now, deadline, c.ReplyTimeout
	cmd.unit, cmd.noReply, cmd.urgent, cmd.sent = c.Unit, c.NoReply, c.Urgent, false
	sl.receiver, sl.command = c.Receiver, cmd
	sl.stamp.Store(t.ID)

	// The owner reads the slot only after it has seen this store.
	s.cell(serial).Store(t.ID)
	return t, nil
}

// makeRoom returns a buffer from the pool, for a payload that does not fit a slot.
func (s *Slots) makeRoom(size int) ([]byte, error) {
	switch {
	case size > s.maxPayload:
		return nil, fmt.Errorf("%w: a payload of %d bytes is over the limit of %d", ErrInvalid, size, s.maxPayload)
	case s.Closed():
		return nil, ErrClosed
	}
	return s.pool.Get(size)
}

// reserve takes the next place in the ingress. One word orders it against
// every other Submit and against Close, and nothing can fail after it.
func (s *Slots) reserve() (serial uint64, err error) {
	for {
		// The head is read second, so a full ingress was full at that moment.
		tail := s.tail.Load()
		switch {
		case tail&closedBit != 0:
			return 0, ErrClosed
		case tail == s.lastSerial:
			return 0, ErrExhausted
		case tail >= s.head.Load()+s.ingress:
			return 0, errIngressFull
		case s.tail.CompareAndSwap(tail, tail+1):
			return tail + 1, nil
		}
	}
}

// claim pops a free slot. There is one for every reservation: the owner moves
// the head only past commands that it has released or counted in the quota.
func (s *Slots) claim() int {
	for {
		top := s.free.Load()
		i := int(top % maxSlots)
		if s.free.CompareAndSwap(top, successor(top, s.slots[i].next.Load())) {
			return i
		}
	}
}

func (s *Slots) release(i int) {
	if s.large != nil && s.large[i] != nil {
		large := s.large[i]
		s.large[i] = nil
		s.pool.Put(large)
	}
	sl := &s.slots[i]
	sl.receiver, sl.command = nil, nil
	sl.stamp.Store(0)
	s.push(i)
}

// push puts slot i on the free list.
func (s *Slots) push(i int) {
	for next := &s.slots[i].next; ; {
		top := s.free.Load()
		next.Store(uint32(top % maxSlots))
		if s.free.CompareAndSwap(top, successor(top, uint32(i))) {
			return
		}
	}
}

// successor returns the free list's next word: slot i on top, and the count raised.
func successor(top uint64, i uint32) uint64 {
	return (top>>indexBits+1)<<indexBits | uint64(i)
}

// Cancel asks the owner to end t as Cancelled, and reports whether this call
// marked it. The reply may still win. It needs no room in the ingress.
func (s *Slots) Cancel(t Ticket) bool {
	i, ok := s.slotOf(t)
	// No id is used twice, so an old ticket cannot match a newer stamp.
	if !ok || !s.slots[i].stamp.CompareAndSwap(t.ID, t.ID|cancelledBit) {
		return false
	}
	// The owner clears these in the opposite order, so it cannot miss one.
	s.cancels[i/32].Or(1 << (i % 32))
	s.anyCancel.Store(true)
	return true
}

// Close closes the ingress for good. A command that was queued just before still
// gets its Rejected event.
func (s *Slots) Close() { s.tail.Or(closedBit) }

// Closed reports whether Close has been called.
func (s *Slots) Closed() bool { return s.tail.Load()&closedBit != 0 }

// Queued is the number of tickets handed out so far.
func (s *Slots) Queued() uint64 { return s.tail.Load() &^ closedBit }

// slotOf returns the slot that t names, unless t cannot be one of this device's.
func (s *Slots) slotOf(t Ticket) (i int, ok bool) {
	i = s.index(t.ID)
	return i, t.Instance == s.instance && int64(t.ID) > 0 && i < len(s.slots)
}

func (s *Slots) index(id uint64) int { return int(id & s.indexMask) }

func (s *Slots) cell(serial uint64) *atomic.Uint64 {
	return &s.cells[serial&uint64(len(s.cells)-1)]
}

// buffer returns the memory that has the payload and the body of cmd.
func (s *Slots) buffer(cmd *command) []byte {
	if s.large != nil && s.large[s.index(cmd.id)] != nil {
		return s.large[s.index(cmd.id)]
	}
	return s.rooms.payload(cmd)
}

func (sl *slot) cancelled() bool { return sl.stamp.Load()&cancelledBit != 0 }
