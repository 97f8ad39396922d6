//go:build linux

package host

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/uring"
)

// gathering is how a ring lets completions share a wake-up. To such a wait a Wake is just one
// completion among others, so Hurry has an eventfd of its own.
type gathering struct {
	budget  time.Duration
	asked   int          // ports that have written, and have read nothing since
	eventfd atomic.Int32 // shared; -1 until there is a budget
	armed   bool         // a read of it is running
	count   [8]byte
}

// CanGather implements [backend.Gatherer].
func (h *Host) CanGather() bool {
	r, ok := h.engine.(*ring)
	return ok && r.ring.Gathers()
}

// Gather implements [backend.Gatherer].
func (h *Host) Gather(budget time.Duration) {
	r := h.engine.(*ring)
	g := &r.gathering
	g.budget = 0
	if budget == 0 {
		return
	}
	if g.eventfd.Load() < 0 {
		fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
		if err != nil {
			return // so nothing waits, until a descriptor is free
		}
		g.eventfd.Store(int32(fd))
	}
	if !g.armed {
		g.armed = true
		r.ring.ReadAndInterrupt(uring.Op{Tag: hurryTag, FD: int(g.eventfd.Load())}, g.count[:])
	}
	g.budget = budget
}

// Hurry implements [backend.Gatherer].
func (h *Host) Hurry() {
	if fd := h.engine.(*ring).gathering.eventfd.Load(); fd >= 0 {
		h.signal(int(fd))
	}
}

// hurried follows the read of the eventfd.
func (r *ring) hurried() {
	r.gathering.armed = false
	_ = r.ring.FinishInterrupt() // a ring that is broken fails the next enter too
}

// finished counts the end of an operation.
func (g *gathering) finished(p *port, op backend.Op) {
	asked := op == backend.Write && p.ops[backend.Read].running
	switch {
	case asked && !p.asked:
		g.asked++
	case !asked && p.asked:
		g.asked--
	}
	p.asked = asked
}

// expected returns how many completions a wait may gather. A write's is not kept
// waiting, since the reply timeout starts with it. Nor is any when a timer is near: a
// reply that came in time must not be judged after its deadline.
func (r *ring) expected(timeout time.Duration) int {
	if budget := r.gathering.budget; budget == 0 || r.writing || timeout < 2*budget {
		return 1
	}
	return r.gathering.asked
}

func (r *ring) closeGathering() {
	g := &r.gathering
	for g.armed {
		r.ring.Cancel(hurryTag)
		r.enter(uring.Forever)
	}
	if fd := g.eventfd.Load(); fd >= 0 {
		_ = unix.Close(int(fd))
	}
}
