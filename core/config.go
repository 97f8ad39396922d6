package core

import "fmt"

// Config sizes a [Machine]. All its memory is allocated at the start.
type Config struct {
	Instance   uint64
	Ingress    int // commands queued and not yet seen by the owner
	Quota      int // commands accepted and not yet ended; with Ingress at most 65536
	History    int // endings remembered, to name stray replies; at most 4096
	MaxPayload int // bytes in a command; all slots together hold at most 1 GiB

	// Allocate, unless nil, provides the memory for the payloads in place of the
	// Go heap. It is not touched again once the machine is closed.
	Allocate func(size int) ([]byte, error)
}

const (
	maxHistory  = 4096
	maxPayloads = 1 << 30
)

func (c Config) check() error {
	switch {
	case c.Ingress < 1 || c.Quota < 1 || c.Ingress > maxSlots-c.Quota:
		return fmt.Errorf("%w: ingress %d and quota %d must each be at least 1, and together at most %d",
			ErrInvalid, c.Ingress, c.Quota, maxSlots)
	case c.History < 1 || c.History > maxHistory:
		return fmt.Errorf("%w: history %d is not from 1 to %d", ErrInvalid, c.History, maxHistory)
	case c.MaxPayload < 0 || c.MaxPayload > maxPayloads/(c.Ingress+c.Quota):
		return fmt.Errorf("%w: ingress + quota = %d payloads of %d bytes do not fit in 1 GiB",
			ErrInvalid, c.Ingress+c.Quota, c.MaxPayload)
	}
	return nil
}

func (c Config) payloads() ([]byte, error) {
	size := (c.Ingress + c.Quota) * c.MaxPayload
	if c.Allocate == nil {
		return make([]byte, size), nil
	}
	return c.Allocate(size)
}
