//go:build linux

package linux

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
)

const (
	// A payload of up to roomSize bytes fits its slot, as [core.Config] says. One of up
	// to spareSize gets a buffer of that size, and up to maxSpares of those are kept for
	// reuse. A larger one is mapped for its command.
	roomSize  = 4 << 10
	spareSize = 64 << 10
	maxSpares = 128

	// maxLargeBytes bounds the buffers that one device's commands hold at a time.
	maxLargeBytes = 1 << 30
)

var (
	errLargeBytes = fmt.Errorf("%w: the device's commands already hold 1 GiB of payloads", core.ErrFull)
	errNoMemory   = fmt.Errorf("%w: the payload cannot be copied: %w", core.ErrFull, unix.ENOMEM)
)

// mapping is the memory for a device's payloads: one block with a little room for
// every slot, and a [core.PayloadPool] for payloads that need more.
//
// It is mapped from the kernel, so that pages which are never used cost nothing
// and Submit never allocates on the Go heap. That heap may later grow into an
// unmapped range, and the collector then crashes on any pointer left over. So no
// pointer to a payload may outlast its command.
type mapping struct {
	slots []byte

	// Shared. Whoever swaps a buffer out of spares is its only holder.
	spares []atomic.Pointer[[spareSize]byte]
	inUse  atomic.Int64 // bytes that Get has given and Put has not taken back
	freed  atomic.Bool
}

// keepSpares makes the list of spare buffers, unless no payload can need one.
func (m *mapping) keepSpares(maxPayload int) {
	if maxPayload > roomSize {
		m.spares = make([]atomic.Pointer[[spareSize]byte], maxSpares)
	}
}

// allocate maps the slots' block.
func (m *mapping) allocate(size int) (_ []byte, err error) {
	m.slots, err = mapMemory(size)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes for payloads: %w", size, err)
	}
	_ = unix.Madvise(m.slots, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
	return m.slots, nil
}

// Get implements [core.PayloadPool].
func (m *mapping) Get(size int) ([]byte, error) {
	room := max(size, spareSize)
	if m.inUse.Add(int64(room)) > maxLargeBytes {
		m.inUse.Add(-int64(room))
		return nil, errLargeBytes
	}
	if room == spareSize {
		if spare := m.takeSpare(); spare != nil {
			return spare[:size], nil
		}
	}
	buf, err := mapMemory(room)
	if err != nil {
		m.inUse.Add(-int64(room))
		return nil, errNoMemory
	}
	return buf[:size], nil
}

// Put implements [core.PayloadPool].
func (m *mapping) Put(buf []byte) {
	buf = buf[:cap(buf)]
	m.inUse.Add(-int64(len(buf)))
	if len(buf) != spareSize || !m.keepSpare((*[spareSize]byte)(buf)) {
		unmapMemory(buf)
	}
	// A Submit that loses its race with a stop may come here after free. This stores
	// and then looks at the flag, and free does the reverse, so one sees the other.
	if m.freed.Load() {
		m.unmapSpares()
	}
}

func (m *mapping) takeSpare() *[spareSize]byte {
	for i := range m.spares {
		if spare := m.spares[i].Load(); spare != nil && m.spares[i].CompareAndSwap(spare, nil) {
			return spare
		}
	}
	return nil
}

func (m *mapping) keepSpare(spare *[spareSize]byte) bool {
	for i := range m.spares {
		if m.spares[i].Load() == nil && m.spares[i].CompareAndSwap(nil, spare) {
			return true
		}
	}
	return false
}

func (m *mapping) unmapSpares() {
	for spare := m.takeSpare(); spare != nil; spare = m.takeSpare() {
		unmapMemory(spare[:])
	}
}

// free unmaps everything. The device must have closed, or never have started.
func (m *mapping) free() {
	m.freed.Store(true)
	m.unmapSpares()
	slots := m.slots
	m.slots = nil
	unmapMemory(slots)
}

// mapMemory avoids unix.Mmap, which takes a lock and allocates.
func mapMemory(size int) ([]byte, error) {
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(p), size), nil
}

func unmapMemory(buf []byte) {
	_ = unix.MunmapPtr(unsafe.Pointer(unsafe.SliceData(buf)), uintptr(len(buf)))
}
