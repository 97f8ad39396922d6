package virtual

import (
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// Backend implements [backend.Backend] on the network of the bubble in which it was made.
type Backend struct {
	// Fixed.
	bubble Bubble
	now    func() core.Time
	woken  chan struct{}

	// The owner's.
	ports []*port // those that are open
	done  []backend.Completion
}

// NewBackend returns a backend whose clock is now, which must follow [time.Now].
func (b Bubble) NewBackend(now func() core.Time) *Backend {
	return &Backend{bubble: b, now: now, woken: make(chan struct{}, 1)}
}

// NewPort returns a closed port for an address that [Check] has passed.
func (b *Backend) NewPort(id int, a address.Address) backend.Port {
	return &port{backend: b, id: id, address: a}
}

// Now implements [backend.Backend].
func (b *Backend) Now() core.Time { return b.now() }

// Wake implements [backend.Backend].
func (b *Backend) Wake() {
	select {
	case b.woken <- struct{}{}:
	default:
	}
}

// Wait implements [backend.Backend].
func (b *Backend) Wait(dst []backend.Completion, now, until core.Time) []backend.Completion {
	until = min(until, b.tryPorts())
	if len(b.done) > 0 || until <= now {
		return b.collect(dst)
	}
	// With no timer pending, synctest can report a test that would wait for ever.
	var due <-chan time.Time
	if until != core.Never {
		due = time.After(time.Duration(until - now))
	}
	select {
	case <-b.woken:
	case <-due:
	}
	return b.Drain(dst)
}

// Submit implements [backend.Backend].
func (b *Backend) Submit(dst []backend.Completion) []backend.Completion { return b.collect(dst) }

// Drain implements [backend.Backend].
func (b *Backend) Drain(dst []backend.Completion) []backend.Completion {
	b.tryPorts()
	return b.collect(dst)
}

// tryPorts completes what it can, and returns the earliest deadline of what is left.
func (b *Backend) tryPorts() core.Time {
	earliest := core.Never
	for _, p := range b.ports {
		p.tryRead()
		earliest = min(earliest, p.retryWrite())
	}
	return earliest
}

func (b *Backend) collect(dst []backend.Completion) []backend.Completion {
	dst = append(dst, b.done...)
	b.done = b.done[:0]
	return dst
}
