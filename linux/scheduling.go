//go:build linux

package linux

import (
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/host"
	"github.com/devsdk/devsdk/linux/internal/owner"
)

const (
	// The Go runtime preempts a goroutine that has not yielded for 10 ms, waits in
	// system calls included, and then checks on it every 20 µs for a while. Yielding
	// first saves up to a sixth of the CPU.
	yieldEvery = 8 * time.Millisecond

	// followUp is time enough for a caller that spins to submit its next command.
	followUp = 5 * time.Microsecond

	// offerTaken is longer than an offer of the CPU lasts if no other thread runs.
	offerTaken = 5 * time.Microsecond
)

// yielder decides when the owner gives its processor to other goroutines.
type yielder struct {
	loop                *owner.Loop
	lastTurn, nextYield core.Time
	singleProc          bool // GOMAXPROCS is 1
	wokeCaller          bool // a caller of Do was woken in this turn
	wokeSpinner         bool // and it was spinning, so it is running now
}

// Yield calls the scheduler often enough that a busy owner is never preempted. With
// a single processor it also lets woken callers run, since the owner would
// otherwise keep that processor while it waits in the kernel.
//
// A caller that was spinning gets a moment to follow up. Its command then goes out in
// this turn, and the owner need not sleep and be woken for it.
func (y *yielder) Yield(now core.Time) {
	busy := time.Duration(now-y.lastTurn) < yieldEvery
	y.lastTurn = now
	if now >= y.nextYield {
		y.nextYield, y.singleProc = now+core.Time(yieldEvery), runtime.GOMAXPROCS(0) == 1
		if busy {
			runtime.Gosched()
		}
	}
	if !y.wokeCaller {
		return
	}
	if y.singleProc {
		runtime.Gosched()
	}
	if y.wokeSpinner {
		for until := host.Now().Add(followUp); !y.loop.Posted() && host.Now() < until; {
			offerCPU()
		}
	}
	y.wokeCaller, y.wokeSpinner = false, false
}

// OfferCPU implements [owner.Scheduler].
func (y *yielder) OfferCPU() (needed bool) {
	start := host.Now()
	offerCPU()
	return y.singleProc && host.Now() > start.Add(offerTaken)
}

// spinner lets a lone caller of Do busy-wait for its reply, which is cheaper than
// parking if the device answers within owner.LongestSpin, and gives three times the rate.
// Each spin that takes longer, whether for the device or for a busy CPU, doubles the
// number of calls that skip it, so a slower device costs about 0.1 µs a call.
// Waking the caller by a futex instead of a channel gains nothing.
type spinner struct {
	skips, backoff atomic.Int32 // a race between callers only makes the counts inexact
	spinning       atomic.Bool
}

func (s *spinner) spin(ended chan struct{}) {
	if s.skips.Add(-1) >= 0 {
		return
	}
	s.spinning.Store(true)
	inTime := true
	for until := host.Now().Add(owner.LongestSpin); inTime && len(ended) == 0; inTime = host.Now() < until {
		offerCPU()
	}
	s.spinning.Store(false)
	if inTime {
		s.backoff.Store(s.backoff.Load() / 2)
		s.skips.Store(0)
		return
	}
	s.backoff.Store(min(2*s.backoff.Load()+1, owner.MaxSkips))
	s.skips.Store(s.backoff.Load())
}

// offerCPU is the body of a busy wait. The kernel often wakes a thread on its waker's
// CPU, so the one that is waited for may be ready to run on this very one.
func offerCPU() { _, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0) }
