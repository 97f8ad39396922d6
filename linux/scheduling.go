//go:build linux

package linux

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/host"
)

const (
	// The Go runtime preempts a goroutine that has not yielded for 10 ms, waits in
	// system calls included, and then checks on it every 20 µs for a while. Yielding
	// first saves up to a sixth of the CPU.
	yieldEvery = 8 * time.Millisecond

	// longestSpin is about what parking and waking a goroutine across threads
	// costs in a virtual machine.
	longestSpin = 100 * time.Microsecond
	longestRest = 1024
)

// manners is how the owner shares processors with other goroutines.
type manners struct {
	turnAt, yieldAt core.Time
	cramped         bool // there is only one processor
	woke            bool // a caller of Do, in this turn
}

// yield keeps a busy owner from being preempted. Where there is one processor,
// which the owner would take into its wait, it also lets woken callers run,
// which raises their rate by about half.
func (m *manners) yield() {
	now := host.Now()
	due, busy := now >= m.yieldAt, now < m.turnAt.Add(yieldEvery)
	if due {
		m.yieldAt, m.cramped = now.Add(yieldEvery), runtime.GOMAXPROCS(0) == 1
	}
	if due && busy || m.woke && m.cramped {
		runtime.Gosched()
	}
	m.turnAt, m.woke = now, false
}

// spinner saves a lone caller the cost of parking when its device answers
// sooner than that. Each miss doubles the number of calls that do not try, so a
// slower device costs about 0.1 µs a call. A fast one gives three times the rate.
// Waking the caller by a futex instead of a channel gains nothing.
type spinner struct {
	rest, backoff atomic.Int32 // a race between callers only blurs the counts
}

func (s *spinner) spin(ended chan struct{}) {
	if s.rest.Add(-1) >= 0 {
		return
	}
	for until := host.Now().Add(longestSpin); len(ended) == 0 && host.Now() < until; {
	}
	if len(ended) > 0 {
		s.backoff.Store(s.backoff.Load() / 2)
		s.rest.Store(0)
		return
	}
	s.backoff.Store(min(2*s.backoff.Load()+1, longestRest))
	s.rest.Store(s.backoff.Load())
}
