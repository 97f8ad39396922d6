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

// Slots is the half of a [Machine] that any goroutine may use: the bounded ingress
// and the memory of every command that has a ticket. It is only for runtimes. No
// method blocks, locks or allocates.
type Slots struct {
	// Fixed.
	instance   uint64
	indexMask  uint64 // an id is its serial number above its slot
	lastSerial uint64 // the last whose id stays below cancelledBit
	rooms      rooms  // dropped once the machine has closed

	// The serial numbers in (head, tail] are pending.
	tail atomic.Uint64 // with closedBit
	head atomic.Uint64

	// The free list is a stack, so that a quiet device keeps using the same few
	// slots and the other rooms are never touched. The word holds the top
	// slot's index and, above it, a count of changes that prevents the ABA problem.
	free atomic.Uint64

	generation atomic.Uint32
	anyCancel  atomic.Bool

	// cancelling counts the calls of Cancel that are under way, for which the slots'
	// memory must stay. Its sign bit is set once a stop has left nothing to cancel.
	cancelling atomic.Int32

	// Fixed.
	ingress    int32
	count      int32 // of slots
	maxPayload int32
	pool       PayloadPool // for payloads that do not fit a room

	// The ingress: serial number n is in cells[n%len(cells)] as its slot plus one, and an
	// empty cell is zero. The other two have what a slot cannot hold, at the same place.
	cells     []atomic.Uint32
	receivers []Receiver
	large     [][]byte // from the pool; nil if every payload fits a room

	firstReceiver Receiver // that of slot 0, in whichever cell it is

	cancels []atomic.Uint32 // where the owner should look for cancellations: a bit for each slot
}

func (s *Slots) init(c Config, r rooms) {
	s.instance = c.Instance
	s.ingress = int32(c.Ingress)
	count := c.Ingress + c.Quota
	s.count = int32(count)
	shift := bits.Len(uint(count - 1))
	s.indexMask = 1<<shift - 1
	s.lastSerial = math.MaxInt64 >> shift
	s.maxPayload = int32(c.MaxPayload)
	s.rooms, s.pool = r, c.LargePayloads
	s.cells = make([]atomic.Uint32, 1<<bits.Len(uint(c.Ingress-1)))
	if c.AllocateReceivers != nil {
		s.receivers = c.AllocateReceivers(len(s.cells))
	} else {
		s.receivers = make([]Receiver, len(s.cells))
	}
	if c.MaxPayload > r.payloadSize {
		s.large = make([][]byte, len(s.cells))
	}
	s.cancels = make([]atomic.Uint32, (count+31)/32)
	s.generation.Store(1)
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
	var data []byte
	size := len(c.Payload) + len(c.Body)
	if size > s.rooms.payloadSize {
		var err error
		if data, err = s.makeRoom(size); err != nil {
			return Ticket{}, err
		}
	}
	serial, err := s.reserve()
	if err != nil {
		if data != nil {
			s.pool.Put(data)
		}
		return Ticket{}, err
	}
	i := s.claim()
	sl, cell := s.rooms.slot(int(i)), s.cellOf(serial)
	t := s.issue(sl, i, serial)
	if data != nil {
		s.large[cell] = data
	} else {
		data = sl.room(size)
	}
	sl.sequence = sequence
	sl.fill(c, data, now, deadline)
	*s.receiverOf(i, cell) = c.Receiver

	// The owner reads all that only after it has seen this store.
	s.cells[cell].Store(uint32(i + 1))
	return t, nil
}

// makeRoom returns a buffer from the pool, for a payload that does not fit a slot.
func (s *Slots) makeRoom(size int) ([]byte, error) {
	switch {
	case size > int(s.maxPayload):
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
		case tail >= s.head.Load()+uint64(s.ingress):
			return 0, errIngressFull
		case s.tail.CompareAndSwap(tail, tail+1):
			return tail + 1, nil
		}
	}
}

// claim pops a free slot. There is one for every reservation: the owner moves the head only
// while it holds no more slots than the quota.
func (s *Slots) claim() (i int32) {
	for {
		top := s.free.Load()
		i := uint16(top)
		if s.free.CompareAndSwap(top, successor(top, i+1+uint16(s.rooms.slot(int(i)).skip.Load()))) {
			return int32(i)
		}
	}
}

// issue stamps the claimed slot i with the ticket for a serial number.
func (s *Slots) issue(sl *slot, i int32, serial uint64) Ticket {
	t := Ticket{s.instance, s.generation.Load(), s.id(serial, uint64(i))}
	sl.generation = t.Generation
	sl.stamp.Store(t.ID)
	return t
}

// release puts slot i on the free list.
func (s *Slots) release(i int32) {
	sl := s.rooms.slot(int(i))
	for {
		top := s.free.Load()
		if skip := uint32(uint16(top) - uint16(i) - 1); sl.skip.Load() != skip {
			sl.skip.Store(skip)
		}
		if s.free.CompareAndSwap(top, successor(top, uint16(i))) {
			return
		}
	}
}

// successor returns the free list's next word: slot i on top, and the count raised.
func successor(top uint64, i uint16) uint64 {
	return (top>>indexBits+1)<<indexBits | uint64(i)
}

// Cancel asks the owner to end t as Cancelled, and reports whether this call
// marked it. The reply may still win. It needs no room in the ingress. Whatever it
// reports, it may have kept [Machine.Finish] from closing the machine.
func (s *Slots) Cancel(t Ticket) bool {
	i := s.index(t.ID)
	if t.Instance != s.instance || int64(t.ID) <= 0 || i >= s.count || !s.beginCancel() {
		return false
	}
	defer s.endCancel()
	// No id is used twice, so an old ticket cannot match a newer stamp.
	if !s.rooms.slot(int(i)).stamp.CompareAndSwap(t.ID, t.ID|cancelledBit) {
		return false
	}
	// The owner clears these in the opposite order, so it cannot miss one.
	s.cancels[i/32].Or(1 << (i % 32))
	s.anyCancel.Store(true)
	return true
}

// beginCancel reports whether the slots' memory may be used until endCancel.
func (s *Slots) beginCancel() bool {
	if s.cancelling.Load() < 0 { // a call that comes too late is not even counted
		return false
	}
	if s.cancelling.Add(1) < 0 {
		s.endCancel()
		return false
	}
	return true
}

func (s *Slots) endCancel() { s.cancelling.Add(-1) }

// barCancels turns away every later Cancel, and reports whether none is under way. Calls that
// kept overlapping could otherwise hold up a stop for ever.
func (s *Slots) barCancels() bool { return s.cancelling.Or(math.MinInt32)&math.MaxInt32 == 0 }

// Close closes the ingress for good. A command that was queued just before still
// gets its Rejected event.
func (s *Slots) Close() { s.tail.Or(closedBit) }

// Closed reports whether Close has been called.
func (s *Slots) Closed() bool { return s.tail.Load()&closedBit != 0 }

// Queued is the number of tickets handed out so far.
func (s *Slots) Queued() uint64 { return s.tail.Load() &^ closedBit }

func (s *Slots) id(serial, slot uint64) uint64 { return serial*(s.indexMask+1) + slot }

func (s *Slots) index(id uint64) int32 { return int32(id & s.indexMask) }

// receiverOf returns where the receiver is kept while slot i is in a cell.
func (s *Slots) receiverOf(i int32, cell int) *Receiver {
	if i == 0 {
		return &s.firstReceiver
	}
	return &s.receivers[cell]
}

func (s *Slots) cellOf(serial uint64) int { return int(serial) & (len(s.cells) - 1) }
