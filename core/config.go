package core

import "fmt"

// Config sizes a [Machine], and is only for runtimes. All the memory that Submit
// needs is allocated at the start, except what it takes from LargePayloads.
type Config struct {
	Instance   uint64
	Ingress    int // commands queued and not yet seen by the owner
	Quota      int // commands accepted and not yet ended; with Ingress at most 65536
	History    int // endings remembered, to name stray replies; at most 4096
	MaxPayload int // bytes in a command; at most 1 GiB

	// Allocate, unless nil, provides the slots' room for commands in place of the
	// Go heap, aligned to 8 bytes. It is called at most once, for up to 1 GiB of
	// payloads and 80 bytes for each slot, and must return zeros. A machine that has
	// closed keeps no pointer into that memory.
	Allocate func(size int) ([]byte, error)

	// AllocateReceivers, unless nil, provides the room for the receivers in the ingress. It is
	// called once. A machine with one command at a time never touches that room.
	AllocateReceivers func(count int) []Receiver

	// LargePayloads, unless nil, provides the memory for each payload over 4 KiB.
	// Without it, each of the Ingress + Quota slots has room for MaxPayload.
	LargePayloads PayloadPool
}

// PayloadPool provides a buffer for the life of one command, and is only for
// runtimes. Any goroutine may call it, even once the machine has closed, and it
// should neither lock nor allocate.
type PayloadPool interface {
	// Get returns a buffer of the given length. [Slots.Submit] passes on its error.
	Get(size int) ([]byte, error)

	// Put takes back a buffer, to which the machine no longer has a pointer.
	Put(buf []byte)
}

const (
	maxHistory   = 4096
	maxPayloads  = 1 << 30
	smallPayload = 4 << 10
)

func (c Config) check() error {
	switch {
	case c.Ingress < 1 || c.Quota < 1 || c.Ingress > maxSlots-c.Quota:
		return fmt.Errorf("%w: ingress %d and quota %d must each be at least 1, and together at most %d",
			ErrInvalid, c.Ingress, c.Quota, maxSlots)
	case c.History < 1 || c.History > maxHistory:
		return fmt.Errorf("%w: history %d is not from 1 to %d", ErrInvalid, c.History, maxHistory)
	case c.MaxPayload < 0 || c.MaxPayload > maxPayloads:
		return fmt.Errorf("%w: a payload limit of %d bytes is not from 0 to 1 GiB", ErrInvalid, c.MaxPayload)
	case c.slotRoom() > maxPayloads/(c.Ingress+c.Quota):
		return fmt.Errorf("%w: ingress + quota = %d payloads of %d bytes do not fit in 1 GiB",
			ErrInvalid, c.Ingress+c.Quota, c.MaxPayload)
	}
	return nil
}

// slotRoom is the largest payload that a slot holds by itself.
func (c Config) slotRoom() int {
	if c.LargePayloads != nil {
		return min(c.MaxPayload, smallPayload)
	}
	return c.MaxPayload
}
