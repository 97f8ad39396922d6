package server

import (
	"context"
	"slices"
	"sync"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Store is a [Handler] that keeps one unit's tables in memory, and answers with them
// whichever unit is asked. Each value is a 16-bit register, or a bit as 0 or 1.
//
// The zero value has no addresses. A request that touches an undefined address, or
// writes to a read-only one, gets exception 2 and changes nothing. The methods are safe
// to use while clients do: each call, like each request, is atomic.
type Store struct {
	// Identity answers function 43/14. Set it before serving.
	Identity Identity

	// OnWrite, unless nil, is told of each range that a client has written, before the
	// reply is sent. It may use the store, and is called concurrently for different
	// clients. Set it before serving.
	OnWrite func(r *Request, to modbus.Address, count int)

	mu     sync.Mutex
	tables memory
}

// Define adds count addresses, with the value 0. Clients may read them, and write those
// that are holding registers or coils. An address that exists keeps its value.
func (s *Store) Define(from modbus.Address, count int) error {
	return s.define(from, count, writable)
}

// DefineReadOnly is like [Store.Define], but only [Store.Set] can change the values.
// Where ranges overlap, the later call decides.
func (s *Store) DefineReadOnly(from modbus.Address, count int) error {
	return s.define(from, count, readOnly)
}

func (s *Store) define(from modbus.Address, count int, a access) error {
	if err := checkRange(from, count); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t, end := &s.tables[from.Table], int(from.Offset)+count
	if more := end - len(t.values); more > 0 {
		t.values = append(t.values, make([]uint16, more)...)
		t.access = append(t.access, make([]access, more)...)
	}
	for i := int(from.Offset); i < end; i++ {
		t.access[i] = a
	}
	return nil
}

// Set stores values from an address onwards, which must all be defined. For a bit, any
// value but 0 is 1.
func (s *Store) Set(to modbus.Address, values ...uint16) error {
	return s.use(to, len(values), func(stored []uint16) {
		copy(stored, values)
		if to.Table.HasBits() {
			for i, v := range stored {
				stored[i] = min(v, 1)
			}
		}
	})
}

// Get fills dst with the values from an address onwards, which must all be defined.
func (s *Store) Get(from modbus.Address, dst []uint16) error {
	return s.use(from, len(dst), func(stored []uint16) { copy(dst, stored) })
}

// use calls f with a range's values, under the lock.
func (s *Store) use(from modbus.Address, count int, f func(stored []uint16)) error {
	if err := checkRange(from, count); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.tables.span(from, count, readOnly)
	if stored == nil {
		return invalid("the %d addresses from %v are not all defined", count, from)
	}
	f(stored)
	return nil
}

func checkRange(from modbus.Address, count int) error {
	switch {
	case from.Table > modbus.Discrete:
		return invalid("there is no %v", from.Table)
	case count < 1:
		return invalid("a range of %d addresses is empty", count)
	case count > mbwire.MaxAddress+1-int(from.Offset):
		return invalid("%d addresses from %v run past the last, %d", count, from, mbwire.MaxAddress)
	}
	return nil
}

// ServeModbus answers the functions that [Answer] and [Identity] do.
func (s *Store) ServeModbus(ctx context.Context, dst []byte, r *Request) ([]byte, error) {
	if mbwire.IsDeviceID(r.PDU) {
		return s.Identity.ServeModbus(ctx, dst, r)
	}
	dst, err := s.answer(dst, r)
	if err == nil && s.OnWrite != nil {
		if to, count := written(r.PDU); count > 0 {
			s.OnWrite(r, to, count)
		}
	}
	return dst, err
}

func (s *Store) answer(dst []byte, r *Request) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return Answer(dst, r, &s.tables)
}

// access is what clients may do with an address. Each level includes those before it.
type access uint8

const (
	_ access = iota // undefined
	readOnly
	writable
)

// memory is the four tables as clients see them. Each reaches to its last defined address.
type memory [modbus.Discrete + 1]struct {
	values []uint16
	access []access
}

// span returns the values of a range in which every address has the access needed, or nil.
func (m *memory) span(from modbus.Address, count int, needed access) []uint16 {
	t, start, end := &m[from.Table], int(from.Offset), int(from.Offset)+count
	if end > len(t.values) || slices.Min(t.access[start:end]) < needed {
		return nil
	}
	return t.values[start:end]
}

func (m *memory) Read(from modbus.Address, dst []uint16) error {
	if copy(dst, m.span(from, len(dst), readOnly)) == 0 {
		return modbus.IllegalDataAddress
	}
	return nil
}

func (m *memory) Write(to modbus.Address, values []uint16) error {
	if copy(m.span(to, len(values), writable), values) == 0 {
		return modbus.IllegalDataAddress
	}
	return nil
}
