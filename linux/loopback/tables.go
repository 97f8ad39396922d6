//go:build linux

package loopback

import (
	"sync"
	"sync/atomic"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Table is one of a Modbus unit's four tables, with addresses 0 to 65535. It is
// safe to use while clients do: each call, like each request, is atomic.
type Table[T uint16 | bool] struct {
	mu      *sync.Mutex
	initial func(address int) T
	pages   [(mbwire.MaxAddress + 1) / pageSize]*[pageSize]T // nil until written
}

const pageSize = 256

// Holding returns a unit's holding registers. Register N starts with the value N.
func (d *Device) Holding(unit uint8) *Table[uint16] { return &d.bus.unit(unit).holding }

// Input returns a unit's input registers. Register N starts with the value N.
func (d *Device) Input(unit uint8) *Table[uint16] { return &d.bus.unit(unit).input }

// Coils returns a unit's coils, which start off.
func (d *Device) Coils(unit uint8) *Table[bool] { return &d.bus.unit(unit).coils }

// Discrete returns a unit's discrete inputs, which start off.
func (d *Device) Discrete(unit uint8) *Table[bool] { return &d.bus.unit(unit).discrete }

// Get returns the value at an address.
func (t *Table[T]) Get(address uint16) T {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.get(int(address))
}

// Read fills dst with the values from an address onwards.
func (t *Table[T]) Read(address uint16, dst []T) error {
	return t.each(address, len(dst), func(i, at int) { dst[i] = t.get(at) })
}

// Set stores values from an address onwards.
func (t *Table[T]) Set(address uint16, values ...T) error {
	return t.each(address, len(values), func(i, at int) { t.set(at, values[i]) })
}

func (t *Table[T]) each(address uint16, count int, f func(i, at int)) error {
	if int(address)+count-1 > mbwire.MaxAddress {
		return invalid("%d values from address %d go past the last address, %d", count, address, mbwire.MaxAddress)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range count {
		f(i, int(address)+i)
	}
	return nil
}

func (t *Table[T]) get(address int) T {
	if page := t.pages[address/pageSize]; page != nil {
		return page[address%pageSize]
	}
	return t.initial(address)
}

func (t *Table[T]) set(address int, value T) {
	page := &t.pages[address/pageSize]
	if *page == nil {
		*page = new([pageSize]T)
		for i := range pageSize {
			(*page)[i] = t.initial(address/pageSize*pageSize + i)
		}
	}
	(*page)[address%pageSize] = value
}

// unit is one Modbus server.
type unit struct {
	mu              sync.Mutex // for all four tables
	holding, input  Table[uint16]
	coils, discrete Table[bool]
}

func newUnit() *unit {
	own := func(address int) uint16 { return uint16(address) }
	off := func(int) bool { return false }
	u := new(unit)
	u.holding.mu, u.input.mu, u.coils.mu, u.discrete.mu = &u.mu, &u.mu, &u.mu, &u.mu
	u.holding.initial, u.input.initial, u.coils.initial, u.discrete.initial = own, own, off, off
	return u
}

// bus is a device's Modbus units, which all its connections share.
type bus struct {
	exists [256]bool
	asked  [256]atomic.Bool
	units  [256]atomic.Pointer[unit] // nil until used
}

func (b *bus) init(units []uint8) {
	for id := range b.exists {
		b.exists[id] = len(units) == 0
	}
	for _, id := range units {
		b.exists[id] = true
	}
}

func (b *bus) unit(id uint8) *unit {
	if b.units[id].Load() == nil {
		b.units[id].CompareAndSwap(nil, newUnit())
	}
	return b.units[id].Load()
}
