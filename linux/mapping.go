//go:build linux

package linux

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// mapping is the memory for a device's payloads. Every slot has room for the
// largest command, and little of that is ever used. On the Go heap it would all
// be cleared, and would count towards the next collection.
type mapping []byte

func (m *mapping) allocate(size int) ([]byte, error) {
	mem, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("reserve %d bytes for payloads: %w", size, err)
	}
	_ = unix.Madvise(mem, unix.MADV_NOHUGEPAGE) // fails only where there are no huge pages
	*m = mem
	return mem, nil
}

func (m *mapping) free() { _ = unix.Munmap(*m) }
